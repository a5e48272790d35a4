//! One session's stream of packets, and what has been interned on it.
//!
//! A packet may refer to names that an earlier one interned, so a lost packet spoils those after
//! it. A *fresh start* tells readers to forget all names, and has the sequence give them again. It
//! follows every dropped packet, and also comes at regular intervals for the sake of ring buffers.

use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_protos::BOOT_CLOCK;
use stagelight_protos::fields::{TracePacket, TracePacketDefaults};
use stagelight_protos::sequence_flags::{NEEDS_STATE, STATE_CLEARED};

use super::wire::Encoder;

/// A ring buffer overwrites interned names along with the oldest packets. Starting afresh this
/// often bounds what that costs, whatever the config says, and bounds our tables too.
const FRESH_START_BYTES: usize = 32 << 10;

/// A sequence remembers of no more counter tracks than this that they have been above 0.
const MOST_RISEN: usize = 4096;

/// Takes the packets of a sequence.
pub trait PacketSink {
    /// Returns false if the packet was dropped.
    fn write(&mut self, packet: &[u8]) -> bool;
}

/// Holds what a reader knows from the packets since the last fresh start.
#[derive(Debug, Default)]
pub struct Interned {
    /// This maps the hash of a stage's kind and name to its interned id.
    pub stages: FxHashMap<u64, u64>,
    /// This maps the hash of a track event's name or category to its interned id.
    pub names: FxHashMap<u64, u64>,
    /// These are the ids of the tracks, and of the other things, that have been described.
    pub described: FxHashSet<u64>,
}

#[derive(Debug, Default)]
pub struct Sequence {
    packet: Encoder,
    interned: Interned,
    /// This is `None` when the next group of packets must start afresh.
    bytes_since_start: Option<usize>,
    /// This is true from a fresh start until a packet has told readers of it.
    must_announce_start: bool,
    /// These counter tracks have been above 0. A fresh start does not change that.
    risen: FxHashSet<u64>,
    pub uncommitted_bytes: usize,
}

impl Sequence {
    pub fn start_afresh(&mut self) {
        self.bytes_since_start = None;
    }

    /// Begins packets that belong together, such as an event and the descriptor of its track.
    #[inline]
    pub fn group<'a, S: PacketSink>(&'a mut self, sink: &'a mut S) -> PacketGroup<'a, S> {
        let is_due = |bytes| bytes > FRESH_START_BYTES;
        if self.bytes_since_start.is_none_or(is_due) {
            self.interned.stages.clear();
            self.interned.names.clear();
            self.interned.described.clear();
            self.bytes_since_start = Some(0);
            self.must_announce_start = true;
        }
        PacketGroup {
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
        let mut group = self.group(sink);
        group.write(time, fill);
        group.is_whole()
    }

    /// Writes a packet that stands by itself. Returns false if it was dropped.
    pub fn write(
        &mut self,
        sink: &mut impl PacketSink,
        time: u64,
        fill: impl FnOnce(&mut Encoder),
    ) -> bool {
        self.packet.clear();
        // Readers move a time to another machine's clock, or to a config's `primary_trace_clock`,
        // only if it names its own clock.
        self.packet.uint(TracePacket::TimestampClockId, BOOT_CLOCK);
        fill(&mut self.packet);
        self.send(sink, time)
    }

    #[inline]
    fn send(&mut self, sink: &mut impl PacketSink, time: u64) -> bool {
        self.packet.uint(TracePacket::Timestamp, time);
        let length = self.packet.bytes().len();
        self.uncommitted_bytes += length;
        let written = sink.write(self.packet.bytes());
        let so_far = self.bytes_since_start.filter(|_| written);
        self.bytes_since_start = so_far.map(|bytes| bytes + length);
        written
    }
}

/// Writes packets with no fresh start between them. Once one is dropped, so are the rest.
pub struct PacketGroup<'a, S> {
    sequence: &'a mut Sequence,
    sink: &'a mut S,
}

impl<S: PacketSink> PacketGroup<'_, S> {
    /// Tells whether no packet of the group has been dropped.
    pub fn is_whole(&self) -> bool {
        self.sequence.bytes_since_start.is_some()
    }

    #[inline]
    pub fn write(&mut self, time: u64, fill: impl FnOnce(&mut Encoder, &mut Interned)) {
        self.write_flagged(NEEDS_STATE, time, fill);
    }

    /// Tells whether this is the first call with this id since the fresh start.
    pub fn is_first_use(&mut self, id: u64) -> bool {
        self.sequence.interned.described.insert(id)
    }

    /// Tells whether a counter's value is due. A track begins with the first that is not 0, so that
    /// a counter which is always 0 has none.
    pub fn is_shown(&mut self, track: u64, value: u64) -> bool {
        let risen = &mut self.sequence.risen;
        if value > 0 && risen.len() < MOST_RISEN {
            risen.insert(track);
        }
        risen.len() == MOST_RISEN || risen.contains(&track)
    }

    /// Writes a descriptor, unless the one with this id has been written since the fresh start.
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
        let packet = &mut sequence.packet;
        packet.clear();
        if std::mem::take(&mut sequence.must_announce_start) {
            flags |= STATE_CLEARED;
            packet.message(TracePacket::TracePacketDefaults, |defaults| {
                defaults.uint(TracePacketDefaults::TimestampClockId, BOOT_CLOCK);
            });
        }
        packet.uint(TracePacket::SequenceFlags, flags);
        fill(packet, &mut sequence.interned);
        sequence.send(self.sink, time);
    }
}
