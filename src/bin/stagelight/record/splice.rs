//! Adds our own packets to a trace that `traced` has written.

use anyhow::Result;
use prost::Message;
use stagelight_analysis::Packets;
use stagelight_protos::envelope::TracePacket;

use super::wire::{SERVICE_SEQUENCE, Writer};
use crate::output::Output;

/// Puts the packets right after those that describe the trace. At its end they would be too late
/// for a reader that sorts as it goes. A failure leaves the trace as it was.
pub fn splice(ours: &Output, trace: &mut Output) -> Result<()> {
    let spliced = trace.another()?;
    let mut writer = Writer::new(spliced.file()?);
    let mut ours = Some(Packets::new(ours.file()?));
    let mut packets = Packets::new(trace.file()?);
    loop {
        let packet = packets.next_packet()?;
        let sequence = packet
            .map(TracePacket::decode)
            .transpose()?
            .map(|packet| packet.trusted_packet_sequence_id());
        if let Some(mut ours) = ours.take_if(|_| sequence != Some(SERVICE_SEQUENCE)) {
            while let Some(own) = ours.next_packet()? {
                writer.copy(own)?;
            }
        }
        let Some(packet) = packet else { break };
        writer.copy(packet)?;
    }
    writer.finish()?;
    *trace = spliced;
    Ok(())
}
