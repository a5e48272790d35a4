//! What a session makes of counters: their tracks, their gaps, and what it says about them.

use std::iter::once;
use std::sync::Arc;

use stagelight_format::counters::readings::{Gap, Readings};
use stagelight_format::counters::request::{Collection, Request};
use stagelight_format::encode::sequence::PacketSink;
use stagelight_format::encode::tracks::TrackPackets;
use stagelight_format::facts::CounterNotice;
use stagelight_format::timeline::{Boundary, Kind, Lane, LogLine, Severity, StageBatch};
use stagelight_format::trace_names::notice;

use super::accounts::Accounts;
use super::counter_labels::LabelSums;
use super::counter_tracks::{CounterTracks, Sample};
use crate::host;
use crate::producer::sdk::Tracer;

const HELD_BY_ANOTHER: &str =
    "an earlier session collects other counters, so this one gets none until that has ended";

/// Both data sources of a session have one: stages take their values from it.
pub struct CounterSession {
    pub request: Arc<Request>,
    tracks: CounterTracks,
    label_sums: LabelSums,
    /// These lines have been logged. They are few, because the request and the devices bound them.
    logged: Vec<String>,
    /// The latest lines were about this collection.
    explained: Option<Arc<Collection>>,
}

impl CounterSession {
    pub fn new(request: Arc<Request>) -> Self {
        Self {
            request,
            tracks: CounterTracks::default(),
            label_sums: LabelSums::default(),
            logged: Vec::new(),
            explained: None,
        }
    }

    /// Returns a batch's values, if they are what this session asked for.
    pub fn readings<'a>(&self, batch: &'a StageBatch) -> Option<&'a Readings> {
        let readings = batch.readings.as_deref();
        readings.filter(|readings| readings.collection.request.serves(&self.request))
    }

    /// Adds up the values of frames that are labels. `frames` are those that `batch` ends.
    pub fn follow_label_frames(&mut self, batch: &StageBatch, frames: Option<&mut StageBatch>) {
        if self.request.boundary != Boundary::Frame {
            return;
        }
        // Frames of presents are no work of a queue.
        if let Some(call) = batch.call {
            let readings = self.readings(batch);
            self.label_sums
                .add(batch.queue.number, call.serial, readings);
        }
        if let Some(frames) = frames {
            self.label_sums.attach(frames);
        }
    }

    pub fn log_complaints(&mut self, packets: &mut TrackPackets<impl PacketSink>) {
        for complaint in self.request.complaints.clone() {
            self.log(packets, Severity::Error, complaint, None);
        }
    }

    /// Tells what is collected and what is not, and counts a batch's gaps.
    pub fn account(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        accounts: &mut Accounts,
        batch: &StageBatch,
    ) {
        if let Some(readings) = self.readings(batch) {
            self.explain(packets, &readings.collection, &batch.queue.gpu_name);
            for index in 0..readings.stages.len() {
                let gap = readings
                    .amounts(index)
                    .iter()
                    .find_map(|amount| amount.gap());
                gap.inspect(|&gap| accounts.count_gap(gap, 1));
            }
        } else if batch.readings.is_some() && self.request.needs_queries() {
            self.log(packets, Severity::Warning, HELD_BY_ANOTHER.into(), None);
            let stages = batch.stages.iter();
            let due = stages.filter(|stage| self.request.boundary.measures(stage.kind));
            accounts.count_gap(Gap::OtherSession, due.count() as u64);
        }
    }

    /// Puts the values of the batch's stage at `index` on their tracks.
    pub fn write(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        batch: &StageBatch,
        index: usize,
    ) {
        let Some(readings) = self.readings(batch) else {
            return;
        };
        let collection = &*readings.collection;
        announce(packets, collection);
        if let Some(time) = readings.stages[index].time.clone() {
            let frame = batch
                .stages
                .first()
                .filter(|stage| stage.kind == Kind::Frame);
            let sample = Sample {
                queue: &batch.queue,
                lane: frame.map_or(Lane::Work, |frame| frame.lane),
                collection,
                time,
                amounts: readings.amounts(index),
            };
            self.tracks.write(packets, &sample);
        }
    }

    fn explain(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        collection: &Arc<Collection>,
        gpu_name: &str,
    ) {
        announce(packets, collection);
        let earlier = self.explained.replace(collection.clone());
        if earlier.is_some_and(|earlier| Arc::ptr_eq(&earlier, collection)) {
            return;
        }
        for complaint in &collection.complaints {
            self.log(
                packets,
                Severity::Error,
                format!("{gpu_name}: {complaint}"),
                None,
            );
        }
        for left_out in collection.left_out_notices() {
            let text = format!("{gpu_name}: {}", notice::sentence(&left_out));
            self.log(packets, Severity::Warning, text, Some(&left_out));
        }
    }

    /// Writes a line once. It goes on our own sequence, so that it needs no `gpu.log` in the
    /// config.
    fn log(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        severity: Severity,
        text: String,
        repeats: Option<&CounterNotice>,
    ) {
        if self.logged.contains(&text) {
            return;
        }
        self.logged.push(text.clone());
        let line = LogLine {
            time: host::boot_time(),
            severity,
            tag: "counters",
            text,
        };
        packets.log_line(&line, repeats);
    }
}

/// Writes a collection's notices, once after each fresh start.
fn announce(packets: &mut TrackPackets<impl PacketSink>, collection: &Collection) {
    if packets.group.is_first_use(collection.layout) {
        for notice in once(collection.collected_notice()).chain(collection.left_out_notices()) {
            packets.counter_notice(&notice, host::boot_time());
        }
    }
}

/// Tells a session that gets none of the counters that they disturb its timings.
pub fn announce_disturbance(packets: &mut TrackPackets<Tracer>) {
    if packets.group.is_first_use(u64::MAX) {
        let notice = CounterNotice {
            disturbs_timing: true,
            ..CounterNotice::default()
        };
        packets.counter_notice(&notice, host::boot_time());
    }
}
