//! Encodes frames as slices of their process, and their times as a graph.
//!
//! Perfetto takes every render stage for work of the GPU, so a frame must not be one. Our own
//! readers find the frame whole in the packet that begins its slice.

use std::fmt;

use stagelight_protos::fields::{
    CounterDescriptor, DebugAnnotation, TracePacket, TrackDescriptor, TrackEvent,
};
use stagelight_protos::perfetto::track_event::Type;

use super::sequence::PacketSink;
use super::stages::{BatchPackets, nothing_more, track_name};
use super::tracks::TrackPackets;
use super::wire::Encoder;
use crate::timeline::{Detail, Note, Stage};
use crate::trace_names::extra::{COUNTER, FRAME, FRAME_ID, PARTIAL, QUEUE, UNFINISHED};
use crate::trace_names::{self, category, frames};

/// Labels that stand for frames may lie within each other, and are kept apart up to this depth.
const MOST_ROWS: usize = 16;

/// Holds what a session has written on its tracks of frames, in the order of their first use.
#[derive(Default)]
pub struct FrameTracks(Vec<FrameTrack>);

struct FrameTrack {
    id: u64,
    name: String,
    graph_name: String,
    /// The last frame of each row ends at this time. An end closes the latest slice of its row, so
    /// frames that overlap need rows of their own.
    rows: Vec<u64>,
    /// The end of a frame on this row, at this time, was dropped. Later frames would lie within it.
    unended: Option<(u64, u64)>,
}

impl FrameTrack {
    fn take_row(&mut self, frame: &Stage) -> u64 {
        let free = self.rows.iter().position(|&end| end <= frame.start);
        let row = free.unwrap_or(self.rows.len().min(MOST_ROWS - 1));
        self.rows.resize(self.rows.len().max(row + 1), 0);
        self.rows[row] = frame.end;
        row as u64
    }
}

impl FrameTracks {
    pub fn write(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        batch: &BatchPackets,
        frame: &Stage,
    ) {
        let track = self.track_of(batch, frame);
        // Two devices of one process may have the same name.
        let graph = packets.process.track_uuid(frames::TIME) ^ (track.id << 32);
        let row = graph.wrapping_add(1 + track.take_row(frame));
        let process = packets.process_track(frame.start);
        packets.describe_track(row, process, &track.name, frame.start, |_| {});
        if let Some((row, time)) = track.unended {
            packets.end_slice(row, time);
            track.unended.take_if(|_| packets.group.is_whole());
        }
        packets.group.write(frame.start, |packet, interned| {
            batch.stage_in(
                TracePacket::StagelightFrame,
                packet,
                interned,
                frame,
                nothing_more,
            );
            packet.message(TracePacket::TrackEvent, |event| {
                event.uint(TrackEvent::Type, Type::SliceBegin as u32);
                event.uint(TrackEvent::TrackUuid, row);
                event.text(TrackEvent::Categories, category::FRAME);
                name_and_arguments(event, batch, frame);
            });
        });
        let has_begun = packets.group.is_whole();
        packets.end_slice(row, frame.end);
        if has_begun && !packets.group.is_whole() {
            track.unended = Some((row, frame.end));
        }
        if batch.batch.has_frame_time(frame) {
            packets.describe_track(graph, process, &track.graph_name, frame.start, |track| {
                track.message(TrackDescriptor::Counter, |counter| {
                    counter.text(CounterDescriptor::UnitName, frames::UNIT);
                    counter.text(CounterDescriptor::YAxisShareKey, frames::TIME);
                });
            });
            let time = frames::in_unit(frame.end - frame.start);
            packets.group.write(frame.start, |packet, _| {
                packet.message(TracePacket::TrackEvent, |event| {
                    event.uint(TrackEvent::Type, Type::Counter as u32);
                    event.uint(TrackEvent::TrackUuid, graph);
                    event.fixed(TrackEvent::DoubleCounterValue, time.to_bits());
                });
            });
        }
    }

    fn track_of(&mut self, batch: &BatchPackets, frame: &Stage) -> &mut FrameTrack {
        let id = batch.track_id(frame);
        let known = self.0.iter().position(|track| track.id == id);
        let index = known.unwrap_or(self.0.len());
        if known.is_none() {
            let name = track_name(&batch.batch.queue, frame.lane, batch.process);
            let graph_name = match index {
                0 => frames::TIME.into(),
                _ => trace_names::counter_track(frames::TIME, &name),
            };
            self.0.push(FrameTrack {
                id,
                name,
                graph_name,
                rows: Vec::new(),
                unended: None,
            });
        }
        &mut self.0[index]
    }
}

fn name_and_arguments(event: &mut Encoder, batch: &BatchPackets, frame: &Stage) {
    for note in batch.batch.notes_on(frame.id) {
        match *note {
            Note::Frame(number) => {
                event.formatted(TrackEvent::Name, format_args!("Frame {number}"));
                event.message(TrackEvent::DebugAnnotations, |annotation| {
                    annotation.text(DebugAnnotation::Name, FRAME);
                    annotation.uint(DebugAnnotation::UintValue, number);
                });
            }
            Note::FrameId(id) => argument(event, &FRAME_ID, &id),
            Note::Queue(ref queue) => argument(event, &QUEUE, &queue.name),
            Note::Partial => argument(event, &PARTIAL, &true),
            Note::After(_) | Note::AfterDisplay | Note::AfterHost => {}
        }
    }
    if frame.detail == Detail::Unfinished {
        argument(event, &UNFINISHED, &true);
    }
    if let Some(readings) = batch.readings {
        for (counter, value) in readings.values_of(frame.id) {
            argument(event, &format_args!("{COUNTER}{}", counter.name), &value);
        }
    }
}

#[inline(never)]
fn argument(event: &mut Encoder, name: &dyn fmt::Display, value: &dyn fmt::Display) {
    event.message(TrackEvent::DebugAnnotations, |annotation| {
        annotation.formatted(DebugAnnotation::Name, name);
        annotation.formatted(DebugAnnotation::StringValue, value);
    });
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use prost::Message;
    use stagelight_protos::perfetto;

    use super::*;
    use crate::encode::identity::Identity;
    use crate::encode::sequence::Sequence;
    use crate::settings::Settings;
    use crate::timeline::{Api, QueueInfo, StageBatch};

    /// Keeps the edges of slices as `row+time` and `row-time`, and drops one end.
    struct Edges {
        kept: Vec<String>,
        rows: Vec<u64>,
        dropped_end: Option<u64>,
    }

    impl PacketSink for Edges {
        fn write(&mut self, packet: &[u8]) -> bool {
            let packet = perfetto::TracePacket::decode(packet).unwrap();
            let (time, event) = (packet.timestamp(), packet.track_event.unwrap_or_default());
            let sign = match event.r#type() {
                Type::SliceBegin => '+',
                Type::SliceEnd if self.dropped_end.take_if(|end| *end == time).is_some() => {
                    return false;
                }
                Type::SliceEnd => '-',
                _ => return true,
            };
            self.rows.push(event.track_uuid());
            self.kept
                .push(format!("{}{sign}{time}", event.track_uuid() - self.rows[0]));
            true
        }
    }

    fn edges(frames: &[Range<u64>], dropped_end: Option<u64>) -> String {
        let queue = QueueInfo {
            number: 0,
            device: 0,
            api: Api::Vulkan,
            handle: 0,
            gpu_id: 0,
            name: "Frames 0".into(),
            gpu_name: String::new(),
            device_name: String::new(),
            model: String::new(),
            driver: String::new(),
        };
        let process = &Identity::foreign(1, "game");
        let batch = BatchPackets {
            batch: &StageBatch::new(queue.into(), 0),
            process,
            settings: &Settings::default(),
            readings: None,
        };
        let mut sink = Edges {
            kept: Vec::new(),
            rows: Vec::new(),
            dropped_end,
        };
        let (mut sequence, mut tracks) = (Sequence::default(), FrameTracks::default());
        for time in frames {
            let group = sequence.group(&mut sink);
            tracks.write(
                &mut TrackPackets { group, process },
                &batch,
                &Stage::frame(1, time.clone(), 0),
            );
        }
        sink.kept.join(" ")
    }

    #[test]
    fn frames_that_overlap_get_rows_of_their_own() {
        assert_eq!(edges(&[1..5, 3..8, 5..9], None), "0+1 0-5 1+3 1-8 0+5 0-9");
    }

    #[test]
    fn an_end_that_was_dropped_comes_before_the_next_frame() {
        assert_eq!(
            edges(&[1..5, 5..9, 9..12], Some(5)),
            "0+1 0-5 0+5 0-9 0+9 0-12"
        );
    }
}
