//! Joins the traces of several embedded services into one file.

use std::fs::File;
use std::io::{self, Write};

use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};
use stagelight::analysis::Packets;
use stagelight::protos::perfetto::TracePacket;

/// The sequence of a service's own packets.
const SERVICE_SEQUENCE: u32 = 1;

pub struct Merger {
    file: File,
    length: u64,
    /// The process whose service describes the trace: its clocks, config and system.
    describer: Option<u32>,
}

impl Merger {
    pub fn new(file: File) -> Self {
        Self {
            file,
            length: 0,
            describer: None,
        }
    }

    /// If it fails, the file still ends with a whole packet.
    pub fn append(&mut self, process: u32, delivered: &[u8]) -> io::Result<()> {
        let mut merged = Vec::with_capacity(delivered.len());
        let mut packets = Packets::new(delivered);
        while let Some(bytes) = packets.next_packet()? {
            let packet = TracePacket::decode(bytes)?;
            let sequence = packet.trusted_packet_sequence_id();
            // A service's events would tell readers that the trace ended with one process.
            if sequence == SERVICE_SEQUENCE
                && (*self.describer.get_or_insert(process) != process
                    || packet.service_event.is_some())
            {
                continue;
            }
            // Every service numbers its sequences alike. Of two values for a field, the last counts.
            let renumbered =
                (process > 0 && sequence != SERVICE_SEQUENCE).then_some(process << 8 | sequence);
            let amendment = TracePacket {
                trusted_packet_sequence_id: renumbered,
                ..TracePacket::default()
            };
            encode_key(1, WireType::LengthDelimited, &mut merged);
            encode_varint((bytes.len() + amendment.encoded_len()) as u64, &mut merged);
            merged.extend_from_slice(bytes);
            amendment.encode_raw(&mut merged);
        }
        let written = self.file.write_all(&merged);
        match written {
            Ok(()) => self.length += merged.len() as u64,
            Err(_) => _ = self.file.set_len(self.length),
        }
        written
    }
}
