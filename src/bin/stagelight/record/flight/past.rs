//! Remembers what the dropped packets of one process mean for its later ones.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use prost::Message;
use stagelight_analysis::Packets;
use stagelight_protos::perfetto::{self, GpuCounterEvent, TrackDescriptor, track_event};
use stagelight_protos::ring::TracePacket;

use super::ring::Piece;

#[derive(Clone, Default)]
pub struct Past {
    /// This many of the process's closed pieces are still in the ring.
    pub pieces_left: usize,
    pub stages: u64,
    /// The tracks that were described, by uuid.
    pub tracks: BTreeMap<u64, TrackDescriptor>,
    /// The last value of each counter track, by uuid.
    pub values: BTreeMap<u64, CounterValue>,
    /// The encoded schemas of the extensions that were declared.
    pub extensions: BTreeSet<Vec<u8>>,
    /// The latest descriptor of each set of GPU counter tracks, with its time, by their names and by
    /// whether it gives them their groups, which only their first does.
    pub gpu_counters: BTreeMap<(Vec<String>, bool), (u64, GpuCounterEvent)>,
    /// The encoded packets that say what the trace is.
    pub about: BTreeSet<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub struct CounterValue {
    pub time: u64,
    pub value: i64,
}

impl Past {
    pub fn absorb(&mut self, piece: &Piece) -> io::Result<()> {
        self.stages += piece.stages;
        let mut packets = Packets::new(&piece.packets[..]);
        while let Some(bytes) = packets.next_packet()? {
            let packet = TracePacket::decode(bytes)?;
            let time = packet.timestamp();
            // Threads come and go without bound, and each piece describes its own.
            if let Some(track) = packet.track_descriptor
                && track.thread.is_none()
            {
                self.tracks.insert(track.uuid(), track);
            }
            if let Some(event) = packet.track_event
                && event.r#type() == track_event::Type::Counter
                // A frame's time holds for that frame alone, and is the only value with a fraction.
                && let Some(value) = event.counter_value
            {
                self.values
                    .insert(event.track_uuid(), CounterValue { time, value });
            }
            if packet.stagelight_about.is_some() {
                let about = perfetto::TracePacket {
                    stagelight_about: packet.stagelight_about,
                    trace_attributes: packet.trace_attributes,
                    ..perfetto::TracePacket::default()
                };
                self.about.insert(about.encode_to_vec());
            }
            if let Some(extension) = packet.extension_descriptor {
                self.extensions.extend(extension.extension_set);
            }
            if let Some(event) = packet.gpu_counter_event
                && let Some(descriptor) = event.counter_descriptor
            {
                let names = descriptor.specs.iter().map(|spec| spec.name().to_owned());
                let key = (names.collect(), !descriptor.counter_groups.is_empty());
                let declaration = GpuCounterEvent {
                    counter_descriptor: Some(descriptor),
                    gpu_id: event.gpu_id,
                    counters: Vec::new(),
                };
                self.gpu_counters.insert(key, (time, declaration));
            }
        }
        Ok(())
    }
}
