//! One session's stream of packets, and what has been interned on it.

use perfetto_sdk::protos::trace::trace_packet::TracePacketSequenceFlags as Flags;
use rustc_hash::{FxHashMap, FxHashSet};

use super::sdk::Tracer;
use super::wire::Encoder;
use super::wire::fields::Packet;

/// A ring buffer overwrites interned names along with the oldest packets. Starting afresh this
/// often bounds what that costs, whatever the config says, and bounds our tables too.
const FRESH_START_BYTES: usize = 32 << 10;

/// What a reader knows from the packets since the last fresh start.
#[derive(Debug, Default)]
pub struct Interned {
    /// From the hash of a stage's kind and name to its id.
    pub stages: FxHashMap<u64, u64>,
    pub tracks: FxHashSet<u64>,
}

#[derive(Debug, Default)]
pub struct Sequence {
    packet: Encoder,
    interned: Interned,
    /// `None` when the next packet must start afresh.
    bytes_since_start: Option<usize>,
    pub uncommitted_bytes: usize,
}

impl Sequence {
    pub fn start_afresh(&mut self) {
        self.bytes_since_start = None;
    }

    /// Writes a packet that may use interned data. Returns false if the SDK dropped it.
    #[inline]
    pub fn write_interned(
        &mut self,
        tracer: &mut Tracer,
        time: u64,
        fill: impl FnOnce(&mut Encoder, &mut Interned),
    ) -> bool {
        let mut flags = Flags::SeqNeedsIncrementalState as u32;
        if (self.bytes_since_start).is_none_or(|bytes| bytes > FRESH_START_BYTES) {
            flags |= Flags::SeqIncrementalStateCleared as u32;
            self.interned.stages.clear();
            self.interned.tracks.clear();
            self.bytes_since_start = Some(0);
        }
        self.packet.clear();
        self.packet.uint(Packet::SequenceFlags, flags);
        fill(&mut self.packet, &mut self.interned);
        self.send(tracer, time)
    }

    /// Writes a packet that stands by itself.
    pub fn write(&mut self, tracer: &mut Tracer, time: u64, fill: impl FnOnce(&mut Encoder)) {
        self.packet.clear();
        fill(&mut self.packet);
        self.send(tracer, time);
    }

    #[inline]
    fn send(&mut self, tracer: &mut Tracer, time: u64) -> bool {
        self.packet.uint(Packet::Timestamp, time);
        let length = self.packet.bytes().len();
        self.uncommitted_bytes += length;
        let written = tracer.write(self.packet.bytes());
        let so_far = self.bytes_since_start.filter(|_| written);
        self.bytes_since_start = so_far.map(|bytes| bytes + length);
        written
    }
}
