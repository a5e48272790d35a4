//! What a session makes of counters: their tracks, their gaps, and what it says about them.

use std::sync::Arc;

use smallvec::smallvec;
use stagelight_format::counters::Counter;
use stagelight_format::counters::readings::{Gap, Readings};
use stagelight_format::counters::request::{Collection, Request};
use stagelight_format::encode::sequence::PacketSink;
use stagelight_format::encode::tracks::TrackPackets;
use stagelight_format::timeline::{
    Arguments, Boundary, Event, InstantEvent, Kind, Lane, LogLine, Severity, StageBatch,
};
use stagelight_format::trace_names::{category, notice};

use super::accounts::Accounts;
use super::counter_labels::LabelSums;
use super::counter_tracks::{CounterTracks, Sample};
use crate::host;
use crate::producer::sdk::Tracer;

const TRACK: &str = "GPU counters";
const HELD_BY_ANOTHER: &str =
    "an earlier session collects other counters, so this one gets none until that has ended";

/// Both data sources of a session have one: stages take their values from it.
pub struct CounterSession {
    pub request: Arc<Request>,
    tracks: CounterTracks,
    label_sums: LabelSums,
    /// What has been logged. It is short, because the request and the devices bound it.
    logged: Vec<String>,
    /// The collection that was last logged about.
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

    /// A batch's values, if they are what this session asked for.
    pub fn readings<'a>(&self, batch: &'a StageBatch) -> Option<&'a Readings> {
        let readings = batch.readings.as_deref();
        readings.filter(|it| it.collection.request.serves(&self.request))
    }

    /// For a session whose frames are labels. `frames` are those that `batch` ends.
    pub fn follow_label_frames(&mut self, batch: &StageBatch, frames: Option<&mut StageBatch>) {
        if self.request.boundary != Boundary::Frame {
            return;
        }
        // Frames of presents are no work of a queue.
        if let Some(call) = batch.call {
            let readings = self.readings(batch);
            (self.label_sums).add(batch.queue.number, call.serial, readings);
        }
        if let Some(frames) = frames {
            self.label_sums.attach(frames);
        }
    }

    pub fn greet(&mut self, packets: &mut TrackPackets<impl PacketSink>) {
        for complaint in self.request.complaints.clone() {
            self.log(packets, Severity::Error, complaint);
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
            self.explain(packets, &readings.collection, &batch.queue.device_name);
            for place in 0..readings.stages.len() {
                let gap = readings.amounts(place).iter().find_map(|it| it.gap());
                gap.inspect(|&gap| accounts.count_gap(gap, 1));
            }
        } else if batch.readings.is_some() && !self.request.is_empty() {
            self.log(packets, Severity::Warning, HELD_BY_ANOTHER.into());
            let stages = batch.stages.iter();
            let due = stages.filter(|it| self.request.boundary.measures(it.kind));
            accounts.count_gap(Gap::OtherSession, due.count() as u64);
        }
    }

    /// Puts the values of the batch's stage at `place` on their tracks.
    pub fn write(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        batch: &StageBatch,
        place: usize,
    ) {
        let Some(readings) = self.readings(batch) else {
            return;
        };
        let collection = &*readings.collection;
        announce(packets, collection);
        if let Some(time) = readings.stages[place].time.clone() {
            let frame = batch.stages.first().filter(|it| it.kind == Kind::Frame);
            let sample = Sample {
                queue: &batch.queue,
                lane: frame.map_or(Lane::Work, |it| it.lane),
                collection,
                time,
                amounts: readings.amounts(place),
            };
            self.tracks.write(packets, &sample);
        }
    }

    fn explain(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        collection: &Arc<Collection>,
        device: &str,
    ) {
        announce(packets, collection);
        let earlier = self.explained.replace(collection.clone());
        if earlier.is_some_and(|it| Arc::ptr_eq(&it, collection)) {
            return;
        }
        // Without the number that tells devices on one card apart.
        let card = device.rsplit_once(" #").map_or(device, |(card, _)| card);
        for complaint in &collection.complaints {
            self.log(packets, Severity::Error, format!("{card}: {complaint}"));
        }
        for (reason, names) in &collection.left_out {
            let text = format!("{card}: left out {}: {reason}", names.join(", "));
            self.log(packets, Severity::Warning, text);
        }
    }

    /// On our own sequence, so that it needs no `gpu.log` in the config.
    fn log(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        severity: Severity,
        text: String,
    ) {
        if !self.logged.contains(&text) {
            self.logged.push(text.clone());
            packets.event(&Event::Log(LogLine {
                time: host::boot_time(),
                severity,
                tag: "counters",
                text,
            }));
        }
    }
}

/// Once after each fresh start.
fn announce(packets: &mut TrackPackets<impl PacketSink>, collection: &Collection) {
    if !packets.item.is_first_use(collection.layout) {
        return;
    }
    write_notice(packets, collection, &collection.counters);
    for (reason, names) in &collection.left_out {
        let mut left_out = name_counters(names);
        left_out.push((notice::REASON, reason.clone().into()));
        write_instant(packets, notice::LEFT_OUT, left_out);
    }
}

/// For a session that gets none of the counters, but whose timings they disturb.
pub fn announce_disturbance(packets: &mut TrackPackets<Tracer>) {
    if packets.item.is_first_use(u64::MAX) {
        let arguments = smallvec![(notice::DISTURBS_TIMING, "true".into())];
        write_instant(packets, notice::COLLECTED, arguments);
    }
}

fn write_notice(
    packets: &mut TrackPackets<impl PacketSink>,
    collection: &Collection,
    given: &[Counter],
) {
    let names = Vec::from_iter(given.iter().map(|it| it.name.as_str()));
    let summable = Vec::from_iter(given.iter().filter(|it| it.sums).map(|it| it.name.as_str()));
    let disturbs = collection.disturbs_timing().to_string();
    let mut arguments = name_counters(&names);
    arguments.extend([
        (notice::SUMMABLE, notice::list(&summable).into()),
        (notice::BOUNDARY, collection.request.boundary.name().into()),
        (notice::DISTURBS_TIMING, disturbs.into()),
    ]);
    write_instant(packets, notice::COLLECTED, arguments);
}

fn name_counters(names: &[impl AsRef<str>]) -> Arguments {
    let mut arguments: Arguments = smallvec![(notice::COUNTERS, notice::list(names).into())];
    arguments.extend(notice::with_commas(names).map(|it| (notice::WITH_COMMAS, it.into())));
    arguments
}

fn write_instant(
    packets: &mut TrackPackets<impl PacketSink>,
    name: &'static str,
    arguments: Arguments,
) {
    packets.moment(&InstantEvent {
        track: TRACK.into(),
        name,
        category: category::COUNTERS,
        time: host::boot_time(),
        arguments,
    });
}
