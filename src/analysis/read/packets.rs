//! Splits a stream into its packets.

use std::io::{self, ErrorKind, Read};

use prost::encoding::WireType;
use stagelight_protos::PACKET_FIELD;

const PACKET_KEY: u8 = (PACKET_FIELD as u8) << 3 | WireType::LengthDelimited as u8;
const LONGEST_HEADER: usize = 11;
const READ_SIZE: usize = 256 << 10;
const LARGEST_PACKET: usize = 32 << 20;

/// Reads one packet at a time, so that a trace of any size takes little memory.
#[derive(Debug)]
pub struct Packets<R> {
    input: R,
    buffer: Vec<u8>,
    /// The unread part of `buffer` begins here.
    at: usize,
    /// So many bytes have been taken out of `buffer`.
    drained: u64,
    /// This error comes after what is in `buffer`.
    failure: Option<io::Error>,
}

impl<R: Read> Packets<R> {
    /// `input` needs no buffering.
    pub fn new(input: R) -> Self {
        Self {
            input,
            buffer: Vec::new(),
            at: 0,
            drained: 0,
            failure: None,
        }
    }

    /// Returns the next packet's bytes, or `None` at the end. The error is `UnexpectedEof` within a
    /// packet, `InvalidData` where none begins, and `FileTooLarge` for one past the limit.
    #[inline]
    pub fn next_packet(&mut self) -> io::Result<Option<&[u8]>> {
        let mut header = self.peek(LONGEST_HEADER);
        let available = header.len();
        match header.split_off_first() {
            Some(&PACKET_KEY) => {}
            Some(_) => return Err(ErrorKind::InvalidData.into()),
            None => return self.failure.take().map_or(Ok(None), Err),
        }
        let length = match prost::encoding::decode_varint(&mut header) {
            Ok(length) if length <= LARGEST_PACKET as u64 => length as usize,
            Ok(_) => {
                return Err(io::Error::new(
                    ErrorKind::FileTooLarge,
                    "a packet is larger than 32 MiB",
                ));
            }
            Err(_) if available < LONGEST_HEADER => return Err(self.ended_early()),
            Err(_) => return Err(ErrorKind::InvalidData.into()),
        };
        let whole = available - header.len() + length;
        if self.peek(whole).len() < whole {
            return Err(self.ended_early());
        }
        self.at += whole;
        Ok(Some(&self.buffer[self.at - length..self.at]))
    }

    /// Returns how many bytes the packets so far have taken.
    pub fn position(&self) -> u64 {
        self.drained + self.at as u64
    }

    fn ended_early(&mut self) -> io::Error {
        self.failure
            .take()
            .unwrap_or(ErrorKind::UnexpectedEof.into())
    }

    /// Returns all that is unread. That is at least `wanted` bytes, unless the input ends first.
    #[inline]
    fn peek(&mut self, wanted: usize) -> &[u8] {
        if self.buffer.len() - self.at < wanted && self.failure.is_none() {
            self.drained += self.at as u64;
            self.buffer.drain(..std::mem::take(&mut self.at));
            let mut more = (&mut self.input).take(wanted.max(READ_SIZE) as u64);
            self.failure = more.read_to_end(&mut self.buffer).err();
        }
        &self.buffer[self.at..]
    }
}
