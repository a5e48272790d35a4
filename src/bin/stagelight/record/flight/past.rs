//! What the dropped packets of one process mean for its later ones.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use prost::Message;
use stagelight_analysis::Packets;
use stagelight_protos::event_type::COUNTER;
use stagelight_protos::rewrite::{CounterDescriptor, CounterEvent, Packet, Track};

use super::ring::Piece;

#[derive(Clone, Default)]
pub struct Past {
    /// How many of the process's closed pieces are still in the ring.
    pub pieces_left: usize,
    pub stages: u64,
    /// By uuid.
    pub tracks: BTreeMap<u64, Declared>,
    /// The time and the last value of each counter track, by uuid.
    pub values: BTreeMap<u64, (u64, i64)>,
    pub extensions: BTreeSet<Vec<u8>>,
    /// The latest descriptor of each set of GPU counter tracks, with its time, by their names.
    pub gpu_counters: BTreeMap<Vec<String>, (u64, CounterEvent)>,
}

#[derive(Clone)]
pub struct Declared {
    pub track: Track,
    pub descriptor: Vec<u8>,
}

impl Declared {
    pub fn decode(descriptor: Vec<u8>) -> io::Result<Self> {
        let track = Track::decode(&descriptor[..])?;
        Ok(Self { track, descriptor })
    }
}

impl Past {
    pub fn absorb(&mut self, piece: &Piece) -> io::Result<()> {
        self.stages += piece.stages;
        let mut packets = Packets::new(&piece.packets[..]);
        while let Some(bytes) = packets.next_packet()? {
            let packet = Packet::decode(bytes)?;
            let time = packet.timestamp();
            if let Some(declared) = packet.track.map(Declared::decode).transpose()? {
                // Threads come and go without bound, and each piece names its own.
                if declared.track.thread.is_none() {
                    self.tracks.insert(declared.track.uuid(), declared);
                }
            }
            if let Some(event) = packet.track_event.filter(|it| it.r#type() == COUNTER) {
                let value = (time, event.counter_value());
                self.values.insert(event.track_uuid(), value);
            }
            self.extensions.extend(packet.extensions);
            if let Some(event) = packet.counter_event
                && let Some(descriptor) = &event.descriptor
            {
                let entries = CounterDescriptor::decode(&descriptor[..])?.entries;
                let names = entries.into_iter().filter_map(|it| it.name).collect();
                self.gpu_counters.insert(names, (time, event));
            }
        }
        Ok(())
    }
}
