//! Splits a trace into its packets.

use std::io::{self, BufRead, ErrorKind, Read};

/// Each packet is field 1 of the file's one message.
const PACKET_KEY: u8 = 1 << 3 | 2;

/// Reads one packet at a time, so that a trace of any size takes little memory.
#[derive(Debug)]
pub struct Packets<R> {
    input: R,
    packet: Vec<u8>,
}

impl<R: BufRead> Packets<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            packet: Vec::new(),
        }
    }

    /// The next packet's bytes, or `None` at the end of the trace.
    pub fn next_packet(&mut self) -> io::Result<Option<&[u8]>> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        if self.byte()? != PACKET_KEY {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "not a Perfetto trace",
            ));
        }
        let mut length = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            length |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        self.packet.clear();
        let read = (&mut self.input)
            .take(length)
            .read_to_end(&mut self.packet)?;
        if read as u64 != length {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(Some(&self.packet))
    }

    fn byte(&mut self) -> io::Result<u8> {
        let mut byte = [0];
        self.input.read_exact(&mut byte)?;
        Ok(byte[0])
    }
}
