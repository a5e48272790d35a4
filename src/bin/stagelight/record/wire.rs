//! Changes packets without knowing all their fields, and writes traces of them.

use std::io::{self, BufWriter, Write};

use prost::Message;
use prost::encoding::{DecodeContext, WireType, bytes, decode_key, decode_varint};
use prost::encoding::{encode_key, encode_varint, skip_field};
use stagelight_protos::PACKET_FIELD;
use stagelight_protos::event_type::COUNTER;
use stagelight_protos::rewrite::{Packet, TrackEvent};
use stagelight_protos::sequence_flags::STATE_CLEARED;

/// The sequence of a service's own packets.
pub const SERVICE_SEQUENCE: u32 = 1;
/// The sequence of the packets that `record` writes. No service gets that far.
const OWN_SEQUENCE: u32 = 255;

/// Fields of a packet.
pub const TRACK_EVENT: u32 = 11;
pub const STAGE: u32 = 53;
pub const TRACK: u32 = 60;
pub const LOG: u32 = 63;
/// A field of a track event.
pub const ANNOTATIONS: u32 = 4;

/// Adds a packet, made of these parts, to the contents of a trace file.
pub fn frame(parts: &[&[u8]], trace: &mut Vec<u8>) {
    encode_key(PACKET_FIELD, WireType::LengthDelimited, trace);
    encode_varint(parts.iter().map(|it| it.len() as u64).sum(), trace);
    parts.iter().for_each(|it| trace.extend_from_slice(it));
}

/// `message`, with the nested message in the field `number` replaced, or removed on `None`.
pub fn edit(
    mut message: &[u8],
    number: u32,
    mut replace: impl FnMut(&[u8]) -> Option<Vec<u8>>,
) -> io::Result<Vec<u8>> {
    let mut edited = Vec::with_capacity(message.len());
    while !message.is_empty() {
        let field = message;
        let (found, kind) = decode_key(&mut message)?;
        let mut value = message;
        skip_field(kind, found, &mut message, DecodeContext::default())?;
        if (found, kind) != (number, WireType::LengthDelimited) {
            edited.extend_from_slice(&field[..field.len() - message.len()]);
            continue;
        }
        let length = decode_varint(&mut value)? as usize;
        if let Some(replacement) = replace(&value[..length]) {
            bytes::encode(number, &replacement, &mut edited);
        }
    }
    Ok(edited)
}

/// The number of the first field of `message` that holds a message.
pub fn first_nested(mut message: &[u8]) -> Option<u32> {
    loop {
        match decode_key(&mut message).ok()? {
            (number, WireType::LengthDelimited) => return Some(number),
            (number, kind) => skip_field(kind, number, &mut message, Default::default()).ok()?,
        }
    }
}

/// Writes a trace of copied packets and our own.
pub struct Writer<W: Write> {
    file: BufWriter<W>,
    framed: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(file: W) -> Self {
        Self {
            file: BufWriter::with_capacity(1 << 20, file),
            framed: Vec::new(),
        }
    }

    pub fn copy(&mut self, packet: &[u8]) -> io::Result<()> {
        self.framed.clear();
        frame(&[packet], &mut self.framed);
        self.file.write_all(&self.framed)
    }

    /// To be called before our first packet.
    pub fn begin_own_sequence(&mut self) -> io::Result<()> {
        self.write(Packet {
            flags: Some(STATE_CLEARED),
            ..Packet::default()
        })
    }

    pub fn write(&mut self, mut packet: Packet) -> io::Result<()> {
        packet.sequence = Some(OWN_SEQUENCE);
        self.copy(&packet.encode_to_vec())
    }

    pub fn declare(&mut self, track: Vec<u8>) -> io::Result<()> {
        self.write(Packet {
            track: Some(track),
            ..Packet::default()
        })
    }

    pub fn write_event(&mut self, time: u64, event: TrackEvent) -> io::Result<()> {
        self.write(Packet {
            timestamp: Some(time),
            track_event: Some(event),
            ..Packet::default()
        })
    }

    pub fn write_value(
        &mut self,
        track: u64,
        time: u64,
        value: i64,
        categories: Vec<String>,
    ) -> io::Result<()> {
        let event = TrackEvent {
            r#type: Some(COUNTER),
            track_uuid: Some(track),
            counter_value: Some(value),
            categories,
            ..TrackEvent::default()
        };
        self.write_event(time, event)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.file.flush()
    }
}
