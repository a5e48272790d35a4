//! Changes packets without knowing all their fields.

use std::io;

use prost::encoding::{DecodeContext, WireType, bytes, decode_key, decode_varint};
use prost::encoding::{encode_key, encode_varint, skip_field};

pub const STATE_CLEARED: u32 = 1;
/// The sequence of a service's own packets.
pub const SERVICE_SEQUENCE: u32 = 1;
/// The sequence of the packets that `record` writes. No service gets that far.
pub const OWN_SEQUENCE: u32 = 255;

/// Fields of a packet.
pub const TRACK_EVENT: u32 = 11;
pub const TRACK: u32 = 60;

/// Adds a packet, made of these parts, to the contents of a trace file.
pub fn frame(parts: &[&[u8]], trace: &mut Vec<u8>) {
    encode_key(1, WireType::LengthDelimited, trace);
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
