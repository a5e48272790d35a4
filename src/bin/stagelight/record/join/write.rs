//! Writes the first run's trace again, with what the later runs add.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;

use anyhow::Result;
use prost::Message;
use stagelight_analysis::Packets;
use stagelight_format::counters::Device;
use stagelight_format::counters::request::LeftOut;
use stagelight_format::encode::counter_descriptor::{Entry, descriptor_of};
use stagelight_format::trace_names::{self, extra};
use stagelight_protos::facts::Account;
use stagelight_protos::facts::account::Subject;
use stagelight_protos::perfetto::gpu_counter_event::GpuCounter;
use stagelight_protos::perfetto::gpu_render_stage_event::ExtraData;
use stagelight_protos::perfetto::{
    CounterDescriptor, DebugAnnotation, GpuCounterDescriptor, GpuCounterEvent, GpuRenderStageEvent,
    TracePacket, TrackDescriptor, TrackEvent,
};
use stagelight_protos::{fields, join};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::index::{Process, Track};
use super::{Join, notice};
use crate::record::wire::{self, Writer};

/// Says which counters the runs have collected between them.
pub struct Coverage<'a> {
    pub devices: &'a [Device],
    /// The passes of the later runs had the counters with these names.
    pub added: Vec<&'a str>,
    /// No pass that was run had the counters with these names.
    pub left_out: Vec<&'a str>,
}

/// The first run said on this track and at this time which counters were in other passes.
struct NoticePosition {
    track: u64,
    time: u64,
}

impl Join {
    pub fn write(&self, first: File, joined: File, coverage: &Coverage) -> Result<()> {
        let mut writer = Writer::new(joined);
        let notice_position = self.copy_with_values(first, &mut writer, coverage)?;
        writer.begin_own_sequence()?;

        let not_run = Vec::from_iter(coverage.left_out.iter().map(|&name| name.to_owned()));
        let not_run = (!not_run.is_empty()).then(|| LeftOut::PassNotRun.notice(not_run));
        if let Some(NoticePosition { track, time }) = notice_position {
            for left_out in self.later_refusals.iter().chain(&not_run) {
                writer.write(notice::instant(left_out, track, time))?;
            }
        }
        let mut unused_ids = (1..).filter(|id| !self.first.counter_ids.contains(id));
        for process in self.first.processes.values() {
            write_gaps(&mut writer, process)?;
            for track in process.tracks.values() {
                write_counter_tracks(&mut writer, track, coverage.devices, &mut unused_ids)?;
            }
        }
        Ok(writer.finish()?)
    }

    /// Copies the first run's packets. It removes the notices about other passes, and returns where
    /// the first of them was.
    fn copy_with_values(
        &self,
        first: File,
        writer: &mut Writer<File>,
        coverage: &Coverage,
    ) -> Result<Option<NoticePosition>> {
        let stages = self.first.tracks().flat_map(|track| &track.stages);
        let gained_values: HashMap<_, _> = stages
            .filter(|stage| !stage.values.is_empty())
            .map(|stage| (stage.event_id, &stage.values))
            .collect();
        let (added, summable) = self.added_counters(coverage);

        let mut notice_position = None;
        let mut packets = Packets::new(first);
        while let Some(bytes) = packets.next_packet()? {
            let packet = join::TracePacket::decode(bytes)?;
            let time = packet.timestamp();
            let is_frame = packet.stagelight_frame.is_some();
            let stage = packet.gpu_render_stage_event.or(packet.stagelight_frame);
            let gained = stage.and_then(|stage| gained_values.get(&stage.event_id()));
            let edited = match (gained, packet.stagelight_counter_notice) {
                (Some(values), _) => with_values(bytes, values, is_frame)?,
                (_, Some(left_out)) if notice::is_of_other_passes(&left_out) => {
                    if let Some(event) = packet.track_event {
                        let track = event.track_uuid();
                        notice_position.get_or_insert(NoticePosition { track, time });
                    }
                    notice::remove(bytes)?
                }
                (_, Some(mut collected)) if collected.boundary.is_some() => {
                    collected.counters.extend_from_slice(&added);
                    collected.summable.extend_from_slice(&summable);
                    notice::replace(bytes, &collected)?
                }
                _ => bytes.to_vec(),
            };
            writer.copy(&edited)?;
        }
        Ok(notice_position)
    }

    /// Returns the counters that the later runs did collect, and the summable ones among them.
    fn added_counters(&self, coverage: &Coverage) -> (Vec<String>, Vec<String>) {
        let refused = || {
            self.later_refusals
                .iter()
                .flat_map(|notice| &notice.counters)
        };
        let offered = || {
            coverage
                .devices
                .iter()
                .flat_map(|device| &device.listing.counters)
        };
        let mut added = Vec::from_iter(coverage.added.iter().map(|&name| name.to_owned()));
        added.retain(|name| !refused().any(|refused| refused == name));
        let mut summable = added.clone();
        summable.retain(|name| offered().any(|counter| counter.name == *name && counter.sums));
        (added, summable)
    }
}

/// Adds values to the packet of a stage or a frame. A frame's slice shows them as arguments.
fn with_values(packet: &[u8], values: &[ExtraData], is_frame: bool) -> io::Result<Vec<u8>> {
    let extend = |packet: &[u8], field: fields::TracePacket, addition: Vec<u8>| {
        wire::edit(packet, field, |event| Some([event, &addition].concat()))
    };
    let extras = GpuRenderStageEvent {
        extra_data: values.to_vec(),
        ..GpuRenderStageEvent::default()
    }
    .encode_to_vec();
    if !is_frame {
        return extend(packet, fields::TracePacket::GpuRenderStageEvent, extras);
    }
    let argument = |value: &ExtraData| DebugAnnotation {
        name: value.name.clone(),
        string_value: value.value.clone(),
        ..DebugAnnotation::default()
    };
    let arguments = TrackEvent {
        debug_annotations: values.iter().map(argument).collect(),
        ..TrackEvent::default()
    };
    let packet = extend(packet, fields::TracePacket::StagelightFrame, extras)?;
    extend(
        &packet,
        fields::TracePacket::TrackEvent,
        arguments.encode_to_vec(),
    )
}

fn write_gaps(writer: &mut Writer<File>, process: &Process) -> Result<()> {
    for (cause, &stages) in &process.gaps {
        let account = Account::of(Subject::StagesWithoutCounters, cause);
        let name = trace_names::account(&account);
        let uuid = xxh3_64_with_seed(name.as_bytes(), process.accounts);
        writer.describe_track(TrackDescriptor {
            uuid: Some(uuid),
            name: Some(name),
            parent_uuid: Some(process.accounts),
            counter: Some(CounterDescriptor {
                unit_name: Some(trace_names::account_unit(account.subject()).into()),
                ..CounterDescriptor::default()
            }),
            stagelight_account: Some(account),
            ..TrackDescriptor::default()
        })?;
        writer.write_counter_value(uuid, process.time().end, stages, Vec::new())?;
    }
    Ok(())
}

struct CounterTrack {
    id: u32,
    last_sample_time: Option<u64>,
}

/// Writes samples as the layer does: each holds for the time that ends with it, and a 0 marks idle
/// time. A track begins with its first value that is not 0.
fn write_counter_tracks(
    writer: &mut Writer<File>,
    track: &Track,
    devices: &[Device],
    unused_ids: &mut impl Iterator<Item = u32>,
) -> Result<()> {
    let device = devices
        .iter()
        .find(|device| device.listing.gpu_id == track.gpu_id);
    let offered = device.map_or(&[][..], |device| &device.listing.counters);
    let mut write = |time, counter_descriptor: Option<_>, counters: Vec<_>| {
        if counter_descriptor.is_none() && counters.is_empty() {
            return Ok(());
        }
        writer.write(TracePacket {
            timestamp: Some(time),
            gpu_counter_event: Some(GpuCounterEvent {
                counter_descriptor,
                counters,
                gpu_id: Some(track.gpu_id),
            }),
            ..TracePacket::default()
        })
    };
    let mut counter_tracks = BTreeMap::new();
    let mut latest = 0;
    for stage in track.stages.iter().filter(|stage| !stage.values.is_empty()) {
        let (start, end) = (stage.time.start.max(latest), stage.time.end.max(latest));
        let (mut undeclared, mut zeros, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for value in &stage.values {
            let name = value.name().strip_prefix(extra::COUNTER);
            let Some(counter) = offered.iter().find(|counter| Some(&*counter.name) == name) else {
                continue;
            };
            if value.value().parse() == Ok(0.0) && !counter_tracks.contains_key(&counter.name) {
                continue;
            }
            let counter_track = counter_tracks.entry(&counter.name).or_insert_with(|| {
                let id = unused_ids.next().unwrap_or_default();
                let track_name = trace_names::counter_track(&counter.name, &track.name);
                undeclared.push(Entry::first(id, track_name, counter));
                CounterTrack {
                    id,
                    last_sample_time: None,
                }
            });
            if counter_track.last_sample_time.replace(end) != Some(start) {
                zeros.push(sample(counter_track.id, "0"));
            }
            values.push(sample(counter_track.id, value.value()));
        }
        if !undeclared.is_empty() {
            let descriptor = GpuCounterDescriptor::decode(&descriptor_of(undeclared)[..])?;
            write(start, Some(descriptor), Vec::new())?;
        }
        write(start, None, zeros)?;
        write(end, None, values)?;
        latest = end;
    }
    Ok(())
}

fn sample(id: u32, value: &str) -> GpuCounter {
    let integer = value.parse().ok();
    GpuCounter {
        counter_id: Some(id),
        int_value: integer,
        double_value: value.parse().ok().filter(|_| integer.is_none()),
    }
}
