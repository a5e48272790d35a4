//! Joins the traces of several embedded services into one.

use std::io;

use prost::Message;
use stagelight_analysis::Packets;
use stagelight_protos::envelope::TracePacket;

use super::wire::{self, SERVICE_SEQUENCE};

#[derive(Default)]
pub struct Merger {
    /// The service of this process describes the trace: its clocks, config and system.
    describer: Option<u32>,
}

/// Returns the index of the process that wrote a sequence of the merged trace.
pub fn process_of(sequence: u32) -> u32 {
    sequence >> 8
}

impl Merger {
    /// Returns what a delivery adds to the trace.
    pub fn merge(&mut self, process: u32, delivered: &[u8]) -> io::Result<Vec<u8>> {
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
            let is_renumbered = process > 0 && sequence != SERVICE_SEQUENCE;
            // Of two values for a field, the last counts.
            let amendment = TracePacket {
                // Every service numbers its sequences alike.
                trusted_packet_sequence_id: is_renumbered.then_some(process << 8 | sequence),
                // The service says so of any sequence that was quiet while its buffer wrapped. That
                // buffer is never full, and the layer counts what it drops itself.
                previous_packet_dropped: packet.previous_packet_dropped.map(|_| 0),
                ..TracePacket::default()
            };
            wire::append_packet(&[bytes, &amendment.encode_to_vec()], &mut merged);
        }
        Ok(merged)
    }
}
