//! Adds `report`'s conclusions about frames to a trace, for whoever opens it in the UI.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};

use anyhow::{Result, ensure};
use prost::Message;
use stagelight_analysis::{Cause, FrameReport, FrameTrack, Packets, SlowFrame, Slowness, Trace};
use stagelight_format::trace_names::{SEPARATOR, category, extra, frames};
use stagelight_protos::outline;
use stagelight_protos::perfetto::track_event::Type;
use stagelight_protos::perfetto::{
    CounterDescriptor, DebugAnnotation, TracePacket, TrackDescriptor, TrackEvent,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::splice::splice;
use super::wire::Writer;
use crate::output::Output;
use crate::say;

/// No service counts this far, and no process has this index.
const SEQUENCE: u32 = 0xffff_fd00;

/// Says who has written a trace, which decides how much time its marks may take and where they go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Record,
    /// Readers sort such a trace as they go, so marks at its end would be too late.
    Traced,
    /// The recording goes on, and waits for the save.
    FlightRecorder,
}

/// A failure leaves the trace as it was, and whole.
pub fn add(output: &mut Output, origin: Origin) {
    if let Err(error) = try_to_add(output, origin) {
        let name = output.name.display();
        say(format_args!(
            "stutters are not marked in {name}, but `report` finds them: {error:#}"
        ));
    }
}

fn try_to_add(output: &mut Output, origin: Origin) -> Result<()> {
    let most_mib = if origin == Origin::FlightRecorder {
        32
    } else {
        1024
    };
    let mut file = output.file()?;
    let length = file.seek(SeekFrom::End(0))?;
    ensure!(length <= most_mib << 20, "it has over {most_mib} MiB");
    let trace = Trace::read(output.file()?)?;
    let processes = process_tracks(output.file()?)?;
    if origin == Origin::Traced {
        let marks = output.another()?;
        write(&trace, &processes, &marks.file()?)?;
        return splice(&marks, output);
    }
    Ok(write(&trace, &processes, &file).inspect_err(|_| _ = file.set_len(length))?)
}

/// Returns the uuid of each process's track. Our packets cannot speak for another machine's.
fn process_tracks(file: File) -> Result<HashMap<i32, u64>> {
    let mut tracks = HashMap::new();
    let mut packets = Packets::new(file);
    while let Some(bytes) = packets.next_packet()? {
        if let Ok(packet) = outline::TracePacket::decode(bytes)
            && packet.machine_id() == 0
            && let Some(track) = packet.track_descriptor
            && let Some(process) = &track.process
        {
            tracks.insert(process.pid(), track.uuid());
        }
    }
    Ok(tracks)
}

fn write(trace: &Trace, processes: &HashMap<i32, u64>, file: &File) -> io::Result<()> {
    let mut writer = Writer::new(file);
    let tracks = trace.frame_tracks();
    for (index, track) in (0..).zip(tracks) {
        let Some(&process) = processes.get(&track.process.pid) else {
            continue;
        };
        let siblings = tracks.iter().filter(|other| other.process == track.process);
        let mut marks = Marks {
            writer: &mut writer,
            process,
            index,
            suffix: (siblings.count() > 1).then_some(&track.name),
        };
        marks.gpu_busy(track)?;
        marks.stutters(&FrameReport::of_track(trace, track, Slowness::default()).slow)?;
    }
    writer.finish()
}

/// Writes the marks of one track of frames.
struct Marks<'a, 'f> {
    writer: &'a mut Writer<&'f File>,
    /// The process's track has this uuid.
    process: u64,
    index: u64,
    suffix: Option<&'a str>,
}

impl Marks<'_, '_> {
    fn gpu_busy(&mut self, track: &FrameTrack) -> io::Result<()> {
        if track
            .frames()
            .iter()
            .all(|frame| frame.spent()[Cause::Gpu] == 0)
        {
            return Ok(());
        }
        let counter = CounterDescriptor {
            unit_name: Some(frames::UNIT.into()),
            y_axis_share_key: Some(frames::TIME.into()),
            ..CounterDescriptor::default()
        };
        let uuid = self.describe(frames::GPU_BUSY, Some(counter))?;
        for frame in track.frames().iter().filter(|frame| !frame.is_partial()) {
            let value = TrackEvent {
                double_counter_value: Some(frames::in_unit(frame.spent()[Cause::Gpu])),
                ..TrackEvent::default()
            };
            self.event(uuid, frame.start(), Type::Counter, value)?;
        }
        Ok(())
    }

    fn stutters(&mut self, slow: &[SlowFrame]) -> io::Result<()> {
        let mut stutters = slow.iter().filter(|frame| !frame.paced).peekable();
        if stutters.peek().is_none() {
            return Ok(());
        }
        let uuid = self.describe(frames::STUTTERS, None)?;
        let mut end = 0;
        for stutter in stutters {
            let mark = TrackEvent {
                name: Some(stutter.explanation()),
                categories: vec![category::STUTTER.into()],
                debug_annotations: vec![DebugAnnotation {
                    name: Some(extra::FRAME.into()),
                    uint_value: Some(stutter.frame),
                    ..DebugAnnotation::default()
                }],
                ..TrackEvent::default()
            };
            // Slices that overlap would take each other's ends.
            if stutter.start < end {
                self.event(uuid, stutter.start, Type::Instant, mark)?;
                continue;
            }
            end = stutter.start + stutter.duration;
            self.event(uuid, stutter.start, Type::SliceBegin, mark)?;
            self.event(uuid, end, Type::SliceEnd, TrackEvent::default())?;
        }
        Ok(())
    }

    fn describe(&mut self, name: &str, counter: Option<CounterDescriptor>) -> io::Result<u64> {
        let uuid = xxh3_64_with_seed(name.as_bytes(), self.process ^ self.index);
        let parts = Vec::from_iter([name].into_iter().chain(self.suffix));
        self.send(TracePacket {
            track_descriptor: Some(TrackDescriptor {
                uuid: Some(uuid),
                name: Some(parts.join(SEPARATOR)),
                parent_uuid: Some(self.process),
                counter,
                ..TrackDescriptor::default()
            }),
            ..TracePacket::default()
        })?;
        Ok(uuid)
    }

    /// A packet that names no clock is on the trace's own, as the times of a [`Trace`] are.
    fn event(&mut self, track: u64, time: u64, kind: Type, event: TrackEvent) -> io::Result<()> {
        self.send(TracePacket {
            timestamp: Some(time),
            track_event: Some(TrackEvent {
                r#type: Some(kind.into()),
                track_uuid: Some(track),
                ..event
            }),
            ..TracePacket::default()
        })
    }

    fn send(&mut self, mut packet: TracePacket) -> io::Result<()> {
        packet.trusted_packet_sequence_id = Some(SEQUENCE);
        self.writer.copy(&packet.encode_to_vec())
    }
}
