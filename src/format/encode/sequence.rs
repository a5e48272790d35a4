//! One session's stream of packets, and what has been interned on it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::fields::{Defaults, Flags, Packet};
use super::wire::Encoder;

/// A ring buffer overwrites interned names along with the oldest packets. Starting afresh this
/// often bounds what that costs, whatever the config says, and bounds our tables too.
const FRESH_START_BYTES: usize = 32 << 10;

/// Readers move only times that name their clock, to that of another machine or of a config's
/// `primary_trace_clock`.
const BOOTTIME: u32 = 6;

/// Where packets go.
pub trait PacketSink {
    /// Returns false if the packet was dropped.
    fn write(&mut self, packet: &[u8]) -> bool;
}

/// What a reader knows from the packets since the last fresh start.
#[derive(Debug, Default)]
pub struct Interned {
    /// From the hash of a stage's kind and name to its id.
    pub stages: FxHashMap<u64, u64>,
    /// Likewise for the names and categories of track events.
    pub names: FxHashMap<u64, u64>,
    /// The ids of what has been described, such as tracks.
    pub tracks: FxHashSet<u64>,
}

#[derive(Debug, Default)]
pub struct Sequence {
    packet: Encoder,
    interned: Interned,
    /// `None` when the next item must start afresh.
    bytes_since_start: Option<usize>,
    /// Whether the next packet must tell of a fresh start.
    cleared: bool,
    pub uncommitted_bytes: usize,
}

impl Sequence {
    pub fn start_afresh(&mut self) {
        self.bytes_since_start = None;
    }

    /// Begins packets that a reader must get all or none of.
    #[inline]
    pub fn item<'a, S: PacketSink>(&'a mut self, sink: &'a mut S) -> Item<'a, S> {
        if (self.bytes_since_start).is_none_or(|bytes| bytes > FRESH_START_BYTES) {
            self.interned.stages.clear();
            self.interned.names.clear();
            self.interned.tracks.clear();
            (self.bytes_since_start, self.cleared) = (Some(0), true);
        }
        Item {
            sequence: self,
            sink,
        }
    }

    /// Writes a packet that may use interned data. Returns false if it was dropped.
    #[inline]
    pub fn write_interned(
        &mut self,
        sink: &mut impl PacketSink,
        time: u64,
        fill: impl FnOnce(&mut Encoder, &mut Interned),
    ) -> bool {
        let mut item = self.item(sink);
        item.write(time, fill);
        item.is_whole()
    }

    /// Writes a packet that stands by itself. Returns false if it was dropped.
    pub fn write(
        &mut self,
        sink: &mut impl PacketSink,
        time: u64,
        fill: impl FnOnce(&mut Encoder),
    ) -> bool {
        self.packet.clear();
        self.packet.uint(Packet::TimestampClockId, BOOTTIME);
        fill(&mut self.packet);
        self.send(sink, time)
    }

    #[inline]
    fn send(&mut self, sink: &mut impl PacketSink, time: u64) -> bool {
        self.packet.uint(Packet::Timestamp, time);
        let length = self.packet.bytes().len();
        self.uncommitted_bytes += length;
        let written = sink.write(self.packet.bytes());
        let so_far = self.bytes_since_start.filter(|_| written);
        self.bytes_since_start = so_far.map(|bytes| bytes + length);
        written
    }
}

/// Packets with no fresh start between them. Once one is dropped, so are the rest.
pub struct Item<'a, S> {
    sequence: &'a mut Sequence,
    sink: &'a mut S,
}

impl<S: PacketSink> Item<'_, S> {
    pub fn is_whole(&self) -> bool {
        self.sequence.bytes_since_start.is_some()
    }

    #[inline]
    pub fn write(&mut self, time: u64, fill: impl FnOnce(&mut Encoder, &mut Interned)) {
        self.write_flagged(Flags::SeqNeedsIncrementalState as u32, time, fill);
    }

    /// Whether this is the first call with this id since the fresh start.
    pub fn is_first_use(&mut self, id: u64) -> bool {
        self.sequence.interned.tracks.insert(id)
    }

    /// Writes a descriptor, unless that with this id has been written since the fresh start.
    pub fn describe(&mut self, id: u64, time: u64, fill: impl FnOnce(&mut Encoder)) {
        if self.is_first_use(id) {
            self.write_flagged(0, time, |packet, _| fill(packet));
        }
    }

    #[inline]
    fn write_flagged(
        &mut self,
        mut flags: u32,
        time: u64,
        fill: impl FnOnce(&mut Encoder, &mut Interned),
    ) {
        if !self.is_whole() {
            return;
        }
        let sequence = &mut *self.sequence;
        sequence.packet.clear();
        if std::mem::take(&mut sequence.cleared) {
            flags |= Flags::SeqIncrementalStateCleared as u32;
            sequence
                .packet
                .message(Packet::TracePacketDefaults, |defaults| {
                    defaults.uint(Defaults::TimestampClockId, BOOTTIME);
                });
        }
        sequence.packet.uint(Packet::SequenceFlags, flags);
        fill(&mut sequence.packet, &mut sequence.interned);
        sequence.send(self.sink, time);
    }
}
