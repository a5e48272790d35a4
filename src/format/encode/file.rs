//! Writes a trace straight to a file, for work that another profiler recorded. It uses the layer's
//! packets, and starts no SDK.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use stagelight_protos::facts::Account;
use stagelight_protos::facts::account::Subject;
use stagelight_protos::fields::{Trace, TracePacket, TrackDescriptor};

use super::about::attribute;
use super::identity::Identity;
use super::sequence::{PacketSink, Sequence};
use super::stages::{BatchPackets, extra};
use super::tracks::{SliceBegin, ThreadTrack, TrackPackets};
use super::wire::Encoder;
use crate::settings::Settings;
use crate::timeline::{Argument, Detail, Kind, QueueInfo, Stage, StageBatch};
use crate::trace_names::category;

/// Readers take sequence 1 for the tracing service's own.
const SEQUENCE_ID: u32 = 2;

#[derive(Clone, Copy)]
pub enum Track<'a> {
    /// The process has a track of this name.
    Named(&'a str),
    /// Row 0 is the thread's own track. The other rows hold the slices that cannot nest there.
    Thread { thread: ThreadTrack<'a>, row: u32 },
}

pub struct Slice<'a> {
    pub track: Track<'a>,
    pub begin: SliceBegin<'a>,
    pub end: u64,
    /// If the slice stands for a file's header, these are the file's keys for its arguments.
    pub header_keys: &'a [&'a str],
}

/// Describes a stage that the other profiler timed.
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

/// Says what is missing from the other profiler's recording.
pub struct Omissions {
    pub untimed_stages: u64,
    /// So many lines of the profiler's file could not be used.
    pub unusable_lines: u64,
    pub is_cut_off: bool,
}

pub struct TraceFile<W: Write> {
    sink: FileSink<W>,
    sequence: Sequence,
    process: Identity,
    settings: Settings,
    stages_written: u64,
}

impl<W: Write> TraceFile<W> {
    /// `output` needs no buffering.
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

    /// Writes entries that become rows of the trace processor's `metadata` table.
    pub fn attributes(&mut self, time: u64, entries: &[(&str, Argument)]) -> io::Result<()> {
        self.sequence.write(&mut self.sink, time, |packet| {
            packet.message(TracePacket::TraceAttributes, |attributes| {
                for (key, value) in entries {
                    attribute(attributes, key, value);
                }
            });
        });
        self.sink.take_outcome()
    }

    /// A track's slices must come in the order of their starts, parents first.
    pub fn slice(&mut self, slice: Slice) -> io::Result<()> {
        let mut packets = self.track_packets();
        let time = slice.begin.time;
        let track = match slice.track {
            Track::Named(name) => packets.child_track(name, time, |_| {}),
            Track::Thread { thread, row: 0 } => packets.thread_track(thread, time),
            Track::Thread { thread, row } => row_track(&mut packets, thread, row, time),
        };
        packets.begin_slice(track, &slice.begin, |packet| {
            for key in slice.header_keys {
                packet.text(TracePacket::StagelightHeaderKeys, key);
            }
        });
        packets.end_slice(track, slice.end);
        self.sink.take_outcome()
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
        let add_extras = |event: &mut Encoder| {
            for (name, value) in foreign.extras {
                extra(event, name, value);
            }
        };
        self.sequence
            .write_interned(&mut self.sink, stage.start, |packet, interned| {
                packets.stage_with(packet, interned, &stage, add_extras);
            });
        self.stages_written += 1;
        self.sink.take_outcome()
    }

    /// Writes the accounts that the layer would, so that readers know what the trace lacks.
    pub fn finish(mut self, time: u64, omissions: Omissions) -> io::Result<()> {
        let category = if omissions.is_cut_off {
            category::CUT_OFF
        } else {
            category::FINAL
        };
        let stages_written = self.stages_written;
        let mut packets = self.track_packets();
        let mut write = |subject, cause, total| {
            packets.account(&Account::of(subject, cause), time, total, Some(category));
        };
        write(Subject::StagesWritten, "", stages_written);
        if omissions.untimed_stages > 0 {
            let cause = "the profiler has no times for them";
            write(Subject::StagesUntimed, cause, omissions.untimed_stages);
        }
        if omissions.unusable_lines > 0 {
            let source = "the profiler's file";
            write(Subject::EventsLost, source, omissions.unusable_lines);
        }
        self.sink.take_outcome()?;
        self.sink.output.flush()
    }

    fn track_packets(&mut self) -> TrackPackets<'_, FileSink<W>> {
        TrackPackets {
            group: self.sequence.group(&mut self.sink),
            process: &self.process,
        }
    }
}

/// Describes a further row of a thread if that is due, and returns its uuid. The rows share a name,
/// so the UI shows them as one track.
fn row_track(
    packets: &mut TrackPackets<impl PacketSink>,
    thread: ThreadTrack,
    row: u32,
    time: u64,
) -> u64 {
    let parent = packets.thread_track(thread, time);
    let uuid = packets.process.track_uuid(&format!("{parent} {row}"));
    packets.group.describe(uuid, time, |packet| {
        packet.message(TracePacket::TrackDescriptor, |track| {
            track.uint(TrackDescriptor::Uuid, uuid);
            track.uint(TrackDescriptor::ParentUuid, parent);
            track.text(TrackDescriptor::Name, "Overlapping");
        });
    });
    uuid
}

struct FileSink<W: Write> {
    output: BufWriter<W>,
    framed: Encoder,
    /// A sink can only say that a packet was dropped, so the error waits here.
    failure: Option<io::Error>,
}

impl<W: Write> FileSink<W> {
    fn take_outcome(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}

impl<W: Write> PacketSink for FileSink<W> {
    /// Frames the packet and adds its sequence, as the tracing service would.
    fn write(&mut self, packet: &[u8]) -> bool {
        self.framed.clear();
        self.framed.message(Trace::Packet, |framed| {
            framed.append(packet);
            framed.uint(TracePacket::TrustedPacketSequenceId, SEQUENCE_ID);
        });
        if self.failure.is_none() {
            self.failure = self.output.write_all(self.framed.bytes()).err();
        }
        self.failure.is_none()
    }
}
