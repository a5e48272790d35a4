//! Encodes a packet into memory. Copying that into the SDK takes half as long as setting each
//! field through it, and lets a packet be built from borrowed text.

use std::fmt::{Display, Write};

use prost::Message;
use prost::encoding::{WireType, encode_varint};
use stagelight_protos::fields::Field;

/// Holds the fields of one message, as far as they have been added.
#[derive(Debug, Default)]
pub struct Encoder(Vec<u8>);

impl Encoder {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds fields that are encoded already.
    #[inline]
    pub fn append(&mut self, fields: &[u8]) {
        self.0.extend_from_slice(fields);
    }

    #[inline(always)]
    pub fn uint(&mut self, field: impl Field, value: impl Into<u64>) {
        self.key(field, WireType::Varint);
        self.varint(value.into());
    }

    #[inline(always)]
    fn key(&mut self, field: impl Field, kind: WireType) {
        self.varint(u64::from(field.number() << 3 | kind as u32));
    }

    /// This is faster than `prost`'s function, which checks for room before each byte.
    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        if value < 0x80 {
            return self.0.push(value as u8);
        }
        let start = self.0.len();
        self.0.extend_from_slice(&[0; 10]);
        for (index, byte) in self.0[start..][..10].iter_mut().enumerate() {
            *byte = value as u8 | 0x80;
            value >>= 7;
            if value == 0 {
                *byte &= 0x7f;
                return self.0.truncate(start + index + 1);
            }
        }
    }

    /// Adds to the body of a string field, much faster than formatting does.
    #[inline]
    pub fn decimal(&mut self, number: impl itoa::Integer) {
        // There are too few bytes to be worth a call of `memcpy`.
        for digit in itoa::Buffer::new().format(number).bytes() {
            self.0.push(digit);
        }
    }

    #[inline]
    pub fn int(&mut self, field: impl Field, value: i32) {
        self.uint(field, i64::from(value) as u64);
    }

    pub fn fixed(&mut self, field: impl Field, value: u64) {
        self.key(field, WireType::SixtyFourBit);
        self.0.extend(value.to_le_bytes());
    }

    #[inline(always)]
    pub fn data(&mut self, field: impl Field, bytes: &[u8]) {
        self.key(field, WireType::LengthDelimited);
        self.varint(bytes.len() as u64);
        self.append(bytes);
    }

    #[inline(always)]
    pub fn text(&mut self, field: impl Field, text: &str) {
        self.data(field, text.as_bytes());
    }

    #[inline]
    pub fn formatted(&mut self, field: impl Field, value: impl Display) {
        self.message(field, |text| _ = write!(text, "{value}"));
    }

    /// Adds a message that `prost` encodes. That suits small messages which are written seldom.
    pub fn whole_message(&mut self, field: impl Field, message: &impl Message) {
        self.message(field, |body| message.encode_raw(&mut body.0));
    }

    /// Adds a nested message or a string, whose body `fill` writes.
    #[inline(always)]
    pub fn message(&mut self, field: impl Field, fill: impl FnOnce(&mut Self)) {
        self.key(field, WireType::LengthDelimited);
        // Nearly every length fits one byte.
        self.0.push(0);
        let body = self.0.len();
        fill(self);
        let length = self.0.len() - body;
        match length {
            ..0x80 => self.0[body - 1] = length as u8,
            _ => self.widen_length(body, length),
        }
    }

    #[inline(never)]
    fn widen_length(&mut self, body: usize, length: usize) {
        let mut prefix = [0; 10];
        encode_varint(length as u64, &mut &mut prefix[..]);
        let used = prost::length_delimiter_len(length);
        self.0
            .splice(body - 1..body, prefix[..used].iter().copied());
    }
}

/// Writing text adds to the body of a string field.
impl Write for Encoder {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use stagelight_protos::fields;
    use stagelight_protos::perfetto::TracePacket;

    use super::*;

    #[test]
    fn numbers_of_every_width_decode() {
        for value in (0..64).flat_map(|bits| [1 << bits, u64::MAX >> bits]) {
            let mut packet = Encoder::default();
            packet.uint(fields::TracePacket::Timestamp, value);
            assert_eq!(
                TracePacket::decode(packet.bytes()).unwrap().timestamp(),
                value
            );
        }
    }

    #[test]
    fn nested_lengths_of_every_width_decode() {
        for length in [0, 125, 126, 127, 128, 20_000] {
            let name = "n".repeat(length);
            let mut packet = Encoder::default();
            packet.message(fields::TracePacket::TrackDescriptor, |track| {
                track.text(fields::TrackDescriptor::Name, &name)
            });
            let decoded = TracePacket::decode(packet.bytes()).unwrap();
            assert_eq!(decoded.track_descriptor.unwrap().name(), name);
        }
    }
}
