//! A trace written straight to a file, for work that another profiler recorded. It uses the layer's
//! packets, and starts no SDK.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use stagelight_protos::PACKET_FIELD;

use super::fields::{Attribute, Attributes, Packet, Track as TrackField};
use super::identity::Identity;
use super::sequence::{PacketSink, Sequence};
use super::stages::{BatchPackets, extra};
use super::tracks::{Opening, TrackPackets, Unit};
use super::wire::Encoder;
use crate::settings::Settings;
use crate::timeline::{Argument, Detail, Kind, QueueInfo, Stage, StageBatch};
use crate::trace_names;

/// The field `TracePacket.trace_attributes`, which the SDK does not name.
const TRACE_ATTRIBUTES: u32 = 126;
/// The service's own packets have 1.
const SEQUENCE_ID: u32 = 2;

#[derive(Clone, Copy)]
pub enum Track<'a> {
    /// A track of the process, by its name.
    Named(&'a str),
    /// Lane 0 is the thread's own track, and the others are for slices that cannot nest there.
    Thread { id: u32, name: &'a str, lane: u32 },
}

pub struct Slice<'a> {
    pub track: Track<'a>,
    pub opening: Opening<'a>,
    pub end: u64,
}

pub struct ForeignStage<'a> {
    pub queue: Arc<QueueInfo>,
    pub id: u64,
    pub submission: u32,
    pub start: u64,
    pub end: u64,
    pub kind: Kind,
    pub name: &'a str,
    pub detail: Detail,
    pub extras: &'a [(&'a str, Argument<'a>)],
}

/// What is missing from the other profiler's recording.
pub struct Lacks {
    pub untimed_stages: u64,
    /// Of its file, which could not be used.
    pub lines: u64,
    pub end: bool,
}

pub struct TraceFile<W: Write> {
    sink: FileSink<W>,
    sequence: Sequence,
    process: Identity,
    settings: Settings,
    stages_written: u64,
}

impl<W: Write> TraceFile<W> {
    /// Does its own buffering.
    pub fn new(output: W, pid: u32, process_name: &str) -> Self {
        Self {
            sink: FileSink {
                output: BufWriter::with_capacity(256 << 10, output),
                framed: Encoder::default(),
                failure: None,
            },
            sequence: Sequence::default(),
            process: Identity::foreign(pid, process_name),
            settings: Settings::default(),
            stages_written: 0,
        }
    }

    /// They become rows of the `metadata` table.
    pub fn attributes(&mut self, time: u64, entries: &[(&str, Argument)]) -> io::Result<()> {
        self.sequence.write(&mut self.sink, time, |packet| {
            packet.message(TRACE_ATTRIBUTES, |attributes| {
                for (key, value) in entries {
                    attributes.message(Attributes::Attribute as u32, |attribute| {
                        attribute.text(Attribute::Key as u32, key);
                        attribute.formatted(Attribute::StringValue as u32, value);
                    });
                }
            });
        });
        self.sink.outcome()
    }

    /// A track's slices must come in the order of their starts, parents first.
    pub fn slice(&mut self, slice: Slice) -> io::Result<()> {
        let (mut packets, time) = (self.track_packets(), slice.opening.time);
        let track = match slice.track {
            Track::Named(name) => packets.child_track(name, None, time),
            Track::Thread { id, name, lane } => {
                let thread = packets.thread_track(id, name, time);
                match lane {
                    0 => thread,
                    _ => lane_track(&mut packets, thread, lane, time),
                }
            }
        };
        packets.begin_slice(track, &slice.opening);
        packets.end_slice(track, slice.end);
        self.sink.outcome()
    }

    pub fn stage(&mut self, foreign: ForeignStage) -> io::Result<()> {
        let mut batch = StageBatch::new(foreign.queue, 0);
        let stage = Stage {
            name: batch.text.add(foreign.name),
            detail: foreign.detail,
            submission: foreign.submission,
            ..Stage::blank(foreign.id, foreign.kind, foreign.start..foreign.end, 0)
        };
        let packets = BatchPackets {
            batch: &batch,
            process: &self.process,
            settings: &self.settings,
            readings: None,
        };
        let extras = |event: &mut Encoder| {
            (foreign.extras.iter()).for_each(|(name, value)| extra(event, name, value));
        };
        (self.sequence).write_interned(&mut self.sink, stage.start, |packet, interned| {
            packets.stage_with(packet, interned, &stage, extras);
        });
        self.stages_written += 1;
        self.sink.outcome()
    }

    /// Writes the accounts that the layer would, so that readers know what the trace lacks.
    pub fn finish(mut self, time: u64, lacks: Lacks) -> io::Result<()> {
        let category = Some(match lacks.end {
            true => trace_names::CUT_OFF,
            false => trace_names::FINAL,
        });
        let written = self.stages_written;
        let mut packets = self.track_packets();
        let mut total =
            |name, value| packets.counter((name, Unit::UnitCount), time, value, category);
        total(trace_names::STAGES_WRITTEN, written);
        let untimed = format!("{}the profiler has no times for them", trace_names::UNTIMED);
        let lost = format!("{} from the profiler's file", trace_names::EVENTS_LOST);
        for (name, count) in [(&untimed, lacks.untimed_stages), (&lost, lacks.lines)] {
            if count > 0 {
                total(name, count);
            }
        }
        self.sink.outcome()?;
        self.sink.output.flush()
    }

    fn track_packets(&mut self) -> TrackPackets<'_, FileSink<W>> {
        TrackPackets {
            item: self.sequence.item(&mut self.sink),
            process: &self.process,
        }
    }
}

/// A thread's lanes share a name, so the UI shows them as one track.
fn lane_track(
    packets: &mut TrackPackets<impl PacketSink>,
    thread: u64,
    lane: u32,
    time: u64,
) -> u64 {
    let uuid = packets.process.track_uuid(&format!("{thread} {lane}"));
    packets.item.describe(uuid, time, |packet| {
        packet.message(Packet::TrackDescriptor, |track| {
            track.uint(TrackField::Uuid, uuid);
            track.uint(TrackField::ParentUuid, thread);
            track.text(TrackField::Name, "Overlapping");
        });
    });
    uuid
}

struct FileSink<W: Write> {
    output: BufWriter<W>,
    framed: Encoder,
    failure: Option<io::Error>,
}

impl<W: Write> FileSink<W> {
    fn outcome(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}

impl<W: Write> PacketSink for FileSink<W> {
    /// Adds what the service would.
    fn write(&mut self, packet: &[u8]) -> bool {
        self.framed.clear();
        self.framed.message(PACKET_FIELD, |framed| {
            framed.append(packet);
            framed.uint(Packet::TrustedPacketSequenceId, SEQUENCE_ID);
        });
        if self.failure.is_none() {
            self.failure = self.output.write_all(self.framed.bytes()).err();
        }
        self.failure.is_none()
    }
}
