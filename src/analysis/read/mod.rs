//! The one streaming reader behind every command.

mod accounts;
mod assemble;
mod calls;
mod catalogue;
mod clocks;
mod counter_notices;
mod details;
mod events;
mod extras;
mod input;
mod memory;
mod packets;
mod parser;
mod pipelines;
mod ruler;
mod sampled;
mod sequence;
mod stacks;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use prost::Message;
use stagelight_protos::outline::TracePacket;

pub use packets::Packets;

use super::{Integrity, Iteration, Trace};
use input::Allowance;
use parser::Parser;

/// Says why a trace could not be read. One that is merely cut off or damaged is read as far as it
/// goes.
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

/// Says how many stages a trace holds, and what it lacks. It takes little memory to find out.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The trace holds so many stages.
    pub stages: u64,
    /// The trace holds so many frames.
    pub frames: u64,
    /// This says what the trace lacks.
    pub integrity: Integrity,
    /// These are the sentences of [`Trace::sensors_left_out`].
    pub sensors_left_out: Vec<String>,
}

impl Summary {
    /// Reads a whole trace.
    pub fn read(file: impl Read) -> Result<Self, ReadError> {
        Self::read_with(file, &mut |_| {})
    }

    /// Reads a whole trace, and shows `visit` each packet, decompressed.
    pub fn read_with(mut file: impl Read, visit: &mut dyn FnMut(&[u8])) -> Result<Self, ReadError> {
        let parser = parse(&mut file, false, visit)?;
        Ok(Self {
            stages: parser.tracks.iter().map(|track| track.count).sum(),
            frames: parser.frame_count,
            integrity: parser.integrity,
            sensors_left_out: parser.sampled.left_out.sentences(),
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
        parse(&mut input, true, &mut |_| {}).map(|parser| assemble::trace(parser, None))
    }

    /// Reads a trace as [`Self::read`] does, and takes its iterations in place of any frames.
    pub fn read_by_iteration(
        mut input: impl Read,
        iteration: Iteration,
    ) -> Result<Self, ReadError> {
        parse(&mut input, true, &mut |_| {}).map(|parser| assemble::trace(parser, Some(iteration)))
    }
}

/// This is not generic, so that the reader is compiled once, and not again in each crate that calls
/// it.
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
                if !self.any_packet {
                    return Err(ErrorKind::InvalidData.into());
                }
                continue;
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
