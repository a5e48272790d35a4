//! The one streaming reader behind every command.

mod accounts;
mod catalogue;
mod clocks;
mod counter_lists;
mod events;
mod extras;
mod input;
mod packets;
mod parser;
mod sequence;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use prost::Message;
use rustc_hash::FxHashMap;
use stagelight_protos::perfetto::TracePacket;

pub use packets::Packets;

use super::{Frame, FrameTrack, Integrity, Queue, Trace};
use catalogue::{Catalogue, Numbered, TrackKey};
use input::Allowance;
use parser::Parser;

/// Why a trace could not be read. One that is merely cut off or damaged is read as far as it goes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file is of another kind.
    #[error("not a Perfetto trace: {0}")]
    NotATrace(&'static str),
    /// A packet is larger than 32 MiB, or compressed data expands more than 200-fold.
    #[error("past the reader's limits: {0}")]
    TooLarge(String),
    /// The system could not read the file.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// How many stages a trace holds, and what it lacks. It takes little memory to find out.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The number of stages.
    pub stages: u64,
    /// The number of frames.
    pub frames: u64,
    /// What is missing.
    pub integrity: Integrity,
}

impl Summary {
    /// Reads a whole trace.
    pub fn read(file: impl Read) -> Result<Self, ReadError> {
        Self::read_with(file, &mut |_| {})
    }

    /// Also shows `visit` each packet, decompressed.
    pub fn read_with(mut file: impl Read, visit: &mut dyn FnMut(&[u8])) -> Result<Self, ReadError> {
        let parser = parse(&mut file, false, visit)?;
        Ok(Self {
            stages: parser.tracks.iter().map(|track| track.count).sum(),
            frames: parser.frame_count,
            integrity: parser.integrity,
        })
    }
}

impl Trace {
    /// Reads a trace file, which may be compressed with gzip or zstd.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        Self::read(File::open(path)?)
    }

    /// Reads a trace from a stream, which needs no buffering.
    pub fn read(mut input: impl Read) -> Result<Self, ReadError> {
        read_trace(&mut input)
    }
}

fn read_trace(file: &mut dyn Read) -> Result<Trace, ReadError> {
    let Parser {
        catalogue,
        tracks,
        frames,
        events,
        integrity,
        ..
    } = parse(file, true, &mut |_| {})?;
    // Two entries may turn out to mean the same.
    let mut names = Numbered::default();
    let entries = catalogue.stages.values.iter();
    let numbers: Vec<_> = entries
        .map(|&it| names.number(catalogue.stage_name(it)))
        .collect();

    let (mut identities, mut queues) = (Numbered::default(), Vec::<Queue>::new());
    for (&key, mut track) in catalogue
        .tracks
        .values
        .iter()
        .zip(tracks)
        .filter(|it| it.1.count > 0)
    {
        let queue = catalogue.queue(key);
        let foreign_id = track.holds_labels.is_none().then_some((key.name, key.id));
        let identity = (
            queue.gpu.clone(),
            queue.name.clone(),
            key.pid,
            key.machine,
            foreign_id,
        );
        let index = identities.number(identity) as usize;
        if index == queues.len() {
            queues.push(queue);
        }
        for stage in &mut track.stages {
            stage.name = numbers[stage.name as usize];
        }
        for counted in &mut track.counted {
            counted.stage.name = numbers[counted.stage.name as usize];
        }
        let queue = &mut queues[index];
        join(&mut queue.buffers, track.buffers);
        join(&mut queue.counted, track.counted);
        match track.holds_labels {
            Some(true) => join(&mut queue.labels, track.stages),
            _ => join(&mut queue.work, track.stages),
        }
    }
    let mut trace = Trace::new(queues, names.values, integrity);
    trace.frame_tracks = frame_tracks(frames, &catalogue, trace.queues());
    let activity = events.finish(&catalogue, &mut trace);
    super::frames::explain(&mut trace, activity);
    super::counters::sum_over_frames(&mut trace);
    super::counters::count_unplaced(&mut trace);
    Ok(trace)
}

/// Copies nothing where `all` is empty.
fn join<T>(all: &mut Vec<T>, mut more: Vec<T>) {
    match all.is_empty() {
        true => *all = more,
        false => all.append(&mut more),
    }
}

fn frame_tracks(
    frames: FxHashMap<TrackKey, Vec<(Frame, u32)>>,
    catalogue: &Catalogue,
    queues: &[Queue],
) -> Vec<FrameTrack> {
    let mut tracks = BTreeMap::new();
    for (key, frames) in frames {
        let Some(track) = catalogue.frame_track(key) else {
            continue;
        };
        let own: Vec<_> = (0..)
            .zip(queues)
            .filter(|it| track.has_queue(it.1))
            .collect();
        // A queue that only presents has no stages, and tells nothing of the frame.
        let busiest = own.iter().max_by_key(|it| it.1.work.len());
        let place = |(mut frame, queue): (Frame, u32)| {
            let named = own.iter().find(|it| it.1.name == catalogue.text_of(queue));
            frame.queue = named.or(busiest).map(|it| it.0);
            frame
        };
        let frames = frames.into_iter().map(place).collect();
        let identity = (track.process.pid, track.gpu.clone(), track.name.clone());
        join(&mut tracks.entry(identity).or_insert(track).frames, frames);
    }
    for track in tracks.values_mut() {
        track.frames.sort_by_key(|it| (it.start(), it.number()));
    }
    tracks.into_values().collect()
}

/// Not generic, so that the reader is compiled once, and not again in each crate that calls it.
fn parse(
    file: &mut dyn Read,
    keeps_stages: bool,
    visit: &mut dyn FnMut(&[u8]),
) -> Result<Parser, ReadError> {
    let allowance = Allowance::new();
    let (stream, head) = allowance.open(file)?;
    let mut reader = Reader {
        parser: Parser::default(),
        allowance: &allowance,
        any_packet: false,
        visit,
    };
    reader.parser.keeps_stages = keeps_stages;
    match reader.packets(stream, false) {
        Err(error) if error.raw_os_error().is_some() => return Err(error.into()),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            return Err(ReadError::TooLarge(error.to_string()));
        }
        _ if !reader.any_packet => return Err(ReadError::NotATrace(input::describe(&head))),
        Err(_) => reader.parser.integrity.cut_off = true,
        Ok(()) => {}
    }
    // A text file that starts with a line break can look like one short packet.
    let empty = reader.parser.tracks.is_empty();
    if empty && reader.parser.integrity.cut_off && input::as_text(&head).is_some() {
        return Err(ReadError::NotATrace(input::describe(&head)));
    }
    reader.parser.finish();
    Ok(reader.parser)
}

struct Reader<'a> {
    parser: Parser,
    allowance: &'a Allowance,
    any_packet: bool,
    visit: &'a mut dyn FnMut(&[u8]),
}

impl Reader<'_> {
    fn packets(&mut self, stream: impl Read, nested: bool) -> io::Result<()> {
        let mut packets = Packets::new(stream);
        while let Some(bytes) = packets.next_packet()? {
            let mut packet = TracePacket::default();
            if packet.merge(bytes).is_err() {
                self.parser.integrity.packets_lost = true;
                match self.any_packet {
                    true => continue,
                    false => return Err(ErrorKind::InvalidData.into()),
                }
            }
            self.any_packet = true;
            let inner = match (&packet.compressed_packets, &packet.zstd_compressed_packets) {
                (Some(deflated), _) => self.allowance.deflate(deflated),
                (None, Some(frames)) => self.allowance.zstd(&frames[..]),
                (None, None) => {
                    self.parser.add(&packet, bytes);
                    (self.visit)(bytes);
                    continue;
                }
            };
            // Perfetto never compresses twice.
            match (!nested).then(|| self.packets(inner, true)) {
                Some(Ok(())) => {}
                Some(Err(error)) if error.kind() == ErrorKind::FileTooLarge => return Err(error),
                Some(Err(_)) | None => self.parser.integrity.packets_lost = true,
            }
        }
        Ok(())
    }
}
