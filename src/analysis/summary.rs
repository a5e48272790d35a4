//! How many stages a trace holds, and how many it lacks.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader};

use flate2::bufread::ZlibDecoder;
use prost::Message;

use super::Packets;
use crate::counter_names;
use crate::protos::perfetto::TracePacket;

#[derive(Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    pub stages: u64,
    /// Stages that ran and were dropped, by cause.
    pub lost: BTreeMap<String, u64>,
    /// Stages that ran where Vulkan allows no timestamp, by cause.
    pub untimed: BTreeMap<String, u64>,
    /// Whether the service ran out of room, and so dropped data that nobody counted.
    pub buffer_overran: bool,
}

impl Summary {
    pub fn read(trace: impl BufRead) -> io::Result<Self> {
        let mut scan = Scan::default();
        let mut packets = Packets::new(trace);
        while let Some(packet) = packets.next_packet()? {
            let packet = TracePacket::decode(packet)?;
            if let Some(compressed) = &packet.compressed_packets {
                let mut inner = Packets::new(BufReader::new(ZlibDecoder::new(&compressed[..])));
                while let Some(packet) = inner.next_packet()? {
                    scan.add(TracePacket::decode(packet)?);
                }
            }
            scan.add(packet);
        }
        Ok(scan.finish())
    }
}

#[derive(Default)]
struct Scan {
    summary: Summary,
    /// The name and latest value of each of our counter tracks.
    counters: HashMap<u64, (String, u64)>,
}

impl Scan {
    fn add(&mut self, packet: TracePacket) {
        let stage = packet.gpu_render_stage_event;
        self.summary.stages += u64::from(stage.is_some_and(|stage| stage.event_id.is_some()));
        if let Some(track) = packet.track_descriptor
            && track.name().starts_with("stagelight ")
        {
            let counter = (track.name().to_owned(), 0);
            self.counters.entry(track.uuid()).or_insert(counter);
        }
        if let Some(event) = packet.track_event
            && let Some((_, value)) = self.counters.get_mut(&event.track_uuid())
        {
            *value = event.counter_value() as u64;
        }
        for buffer in packet.trace_stats.iter().flat_map(|it| &it.buffer_stats) {
            self.summary.buffer_overran |=
                buffer.chunks_overwritten() | buffer.chunks_discarded() > 0;
        }
    }

    fn finish(mut self) -> Summary {
        for (name, value) in self.counters.into_values() {
            for (prefix, causes) in [
                (counter_names::LOST, &mut self.summary.lost),
                (counter_names::UNTIMED, &mut self.summary.untimed),
            ] {
                if let Some(cause) = name.strip_prefix(prefix) {
                    let total = causes.entry(cause.to_owned()).or_default();
                    *total = total.saturating_add(value);
                }
            }
        }
        self.summary
    }
}
