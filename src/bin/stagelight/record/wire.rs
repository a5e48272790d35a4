//! Changes packets without knowing all their fields, and writes traces of them.

use std::io::{self, BufWriter, Write};

use prost::Message;
use prost::encoding::{DecodeContext, WireType, bytes, decode_key, decode_varint};
use prost::encoding::{encode_key, encode_varint, skip_field};
use stagelight_protos::PACKET_FIELD;
use stagelight_protos::facts::Recording;
use stagelight_protos::fields::Field;
use stagelight_protos::perfetto::{TracePacket, TrackDescriptor, TrackEvent, track_event};
use stagelight_protos::sequence_flags::STATE_CLEARED;

/// A tracing service writes its own packets on this sequence.
pub const SERVICE_SEQUENCE: u32 = 1;
/// `record` writes its own packets on this sequence. No embedded service counts that far.
const OWN_SEQUENCE: u32 = 255;

/// Adds a packet, made of these parts, to the contents of a trace file.
pub fn append_packet(parts: &[&[u8]], trace: &mut Vec<u8>) {
    encode_key(PACKET_FIELD, WireType::LengthDelimited, trace);
    encode_varint(parts.iter().map(|part| part.len() as u64).sum(), trace);
    for part in parts {
        trace.extend_from_slice(part);
    }
}

/// Returns a packet that says how the recording went. It belongs to no sequence, so it can follow
/// the packets of any service.
pub fn recording_packet(recording: Recording) -> TracePacket {
    TracePacket {
        stagelight_recording: Some(recording),
        ..TracePacket::default()
    }
}

/// Returns `message` with each nested message in `field` replaced, or removed on `None`.
pub fn edit(
    mut message: &[u8],
    field: impl Field,
    mut replace: impl FnMut(&[u8]) -> Option<Vec<u8>>,
) -> io::Result<Vec<u8>> {
    let mut edited = Vec::with_capacity(message.len());
    while !message.is_empty() {
        let from_key = message;
        let (number, wire_type) = decode_key(&mut message)?;
        let mut value = message;
        skip_field(wire_type, number, &mut message, DecodeContext::default())?;
        if (number, wire_type) != (field.number(), WireType::LengthDelimited) {
            edited.extend_from_slice(&from_key[..from_key.len() - message.len()]);
            continue;
        }
        let length = decode_varint(&mut value)? as usize;
        if let Some(replacement) = replace(&value[..length]) {
            bytes::encode(number, &replacement, &mut edited);
        }
    }
    Ok(edited)
}

/// Returns `message` without the nested messages in `field`.
pub fn without(message: &[u8], field: impl Field) -> io::Result<Vec<u8>> {
    edit(message, field, |_| None)
}

/// Returns the number of the first field of `message` that holds a message.
pub fn first_nested(mut message: &[u8]) -> Option<u32> {
    loop {
        match decode_key(&mut message).ok()? {
            (number, WireType::LengthDelimited) => return Some(number),
            (number, wire_type) => {
                skip_field(wire_type, number, &mut message, DecodeContext::default()).ok()?;
            }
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
        append_packet(&[packet], &mut self.framed);
        self.file.write_all(&self.framed)
    }

    /// This must come before the first packet that is written and not copied.
    pub fn begin_own_sequence(&mut self) -> io::Result<()> {
        self.write(TracePacket {
            sequence_flags: Some(STATE_CLEARED),
            ..TracePacket::default()
        })
    }

    pub fn write(&mut self, mut packet: TracePacket) -> io::Result<()> {
        packet.trusted_packet_sequence_id = Some(OWN_SEQUENCE);
        self.copy(&packet.encode_to_vec())
    }

    pub fn describe_track(&mut self, track: TrackDescriptor) -> io::Result<()> {
        self.write(TracePacket {
            track_descriptor: Some(track),
            ..TracePacket::default()
        })
    }

    pub fn write_counter_value(
        &mut self,
        track: u64,
        time: u64,
        value: i64,
        categories: Vec<String>,
    ) -> io::Result<()> {
        self.write(TracePacket {
            timestamp: Some(time),
            track_event: Some(TrackEvent {
                r#type: Some(track_event::Type::Counter.into()),
                track_uuid: Some(track),
                counter_value: Some(value),
                categories,
                ..TrackEvent::default()
            }),
            ..TracePacket::default()
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.file.flush()
    }
}
