//! The latest packets of a recording, in pieces that each make sense alone.
//!
//! A sequence is cut only where the layer starts it afresh. What a dropped piece leaves to the
//! later ones goes into its process's [`Past`].

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use prost::Message;
use stagelight_analysis::Packets;
use stagelight_format::trace_names::FRAME_KIND;
use stagelight_protos::event_type::{COUNTER, SLICE_BEGIN, SLICE_END};
use stagelight_protos::rewrite::Packet;
use stagelight_protos::sequence_flags::STATE_CLEARED;

use super::past::Past;
use super::snapshot::Snapshot;
use crate::record::merge::process_of;
use crate::record::wire::{self, SERVICE_SEQUENCE};

/// The layer starts afresh long before. This bounds a sequence that never does.
const LONGEST_PIECE: usize = 1 << 20;

#[derive(Default)]
pub struct Piece {
    /// Framed as in a trace file.
    pub packets: Vec<u8>,
    pub process: u32,
    /// Without frames, as the layer counts them.
    pub stages: u64,
    /// The time of its first value on a counter track.
    pub first_value: Option<u64>,
    /// When its last packet arrived, and a number that orders those of one delivery.
    age: (u64, u64),
}

/// The piece that a sequence is still adding to.
#[derive(Default)]
struct Growing {
    piece: Piece,
    /// The interned stages that are frames.
    frames: Vec<u64>,
    /// A slice's end without its beginning would be an error.
    open_slices: u32,
    /// The piece's length and age as of its last packet that uses state. What follows, such as a
    /// submit call, belongs with the stages that come next.
    stateful: (usize, (u64, u64)),
}

/// Times are nanoseconds on the trace's clock.
pub struct Ring {
    span: u64,
    most_bytes: usize,
    bytes: usize,
    packets_seen: u64,
    closed: BTreeMap<(u64, u64), Piece>,
    growing: BTreeMap<u32, Growing>,
    pasts: BTreeMap<u32, Past>,
    running: BTreeSet<u32>,
    /// The service's latest packet of each kind, in the order in which the kinds came.
    service: Vec<(Option<u32>, Vec<u8>)>,
    last_arrival: u64,
    last_stage: Option<u64>,
    /// What arrived up to this time may have been dropped for want of room.
    crowded_out: Option<u64>,
    /// The longest since it was last reset.
    pub longest_frame: u64,
}

/// What a saved trace holds.
pub struct Contents {
    pub stages: u64,
    /// The time that it covers, if the limit on bytes has made that less than was asked for.
    pub shortened_to: Option<u64>,
}

impl Ring {
    pub fn new(span: u64, most_bytes: usize) -> Self {
        Self {
            span,
            most_bytes,
            bytes: 0,
            packets_seen: 0,
            closed: BTreeMap::new(),
            growing: BTreeMap::new(),
            pasts: BTreeMap::new(),
            running: BTreeSet::new(),
            service: Vec::new(),
            last_arrival: 0,
            last_stage: None,
            crowded_out: None,
            longest_frame: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.packets_seen == 0
    }

    pub fn add(&mut self, process: u32, delivered: &[u8], now: u64) -> io::Result<()> {
        self.running.insert(process);
        let mut packets = Packets::new(delivered);
        while let Some(bytes) = packets.next_packet()? {
            let packet = Packet::decode(bytes)?;
            self.packets_seen += 1;
            match packet.sequence() {
                SERVICE_SEQUENCE => self.add_from_service(bytes),
                _ => self.add_packet(&packet, bytes, now),
            }
        }
        while self.bytes > self.most_bytes
            && let Some(arrival) = self.drop_oldest()?
        {
            self.crowded_out = Some(arrival);
        }
        Ok(())
    }

    fn add_from_service(&mut self, bytes: &[u8]) {
        let kind = wire::first_nested(bytes);
        match self.service.iter_mut().find(|it| it.0 == kind) {
            Some((_, latest)) => *latest = bytes.to_vec(),
            None => self.service.push((kind, bytes.to_vec())),
        }
    }

    fn add_packet(&mut self, packet: &Packet, bytes: &[u8], now: u64) {
        let (sequence, fresh) = (packet.sequence(), packet.flags() & STATE_CLEARED != 0);
        let mut moved = Vec::new();
        if let Some(growing) = self.growing.get_mut(&sequence) {
            let piece = &mut growing.piece;
            if fresh && growing.open_slices == 0 && growing.stateful.0 > 0 {
                moved = piece.packets.split_off(growing.stateful.0);
                piece.age = growing.stateful.1;
                self.close(sequence);
            } else if piece.packets.len() > LONGEST_PIECE {
                self.close(sequence);
            }
        }
        let growing = self.growing.entry(sequence).or_default();
        if fresh {
            growing.frames.clear();
        }
        let interned = packet.interned.iter().flat_map(|it| &it.specifications);
        let frames = interned.filter(|it| it.description() == FRAME_KIND);
        growing.frames.extend(frames.map(|it| it.iid()));

        let piece = &mut growing.piece;
        piece.packets.append(&mut moved);
        if let Some(stage) = &packet.stage {
            self.last_stage = Some(now);
            match growing.frames.contains(&stage.stage_iid()) {
                true => self.longest_frame = self.longest_frame.max(stage.duration()),
                false => piece.stages += 1,
            }
        }
        match packet.track_event.as_ref().map(|it| it.r#type()) {
            Some(SLICE_BEGIN) => growing.open_slices += 1,
            Some(SLICE_END) => growing.open_slices = growing.open_slices.saturating_sub(1),
            Some(COUNTER) => _ = piece.first_value.get_or_insert(packet.timestamp()),
            _ => {}
        }
        let before = piece.packets.len();
        wire::frame(&[bytes], &mut piece.packets);
        self.bytes += piece.packets.len() - before;
        (piece.process, piece.age) = (process_of(sequence), (now, self.packets_seen));
        if packet.flags.is_some() {
            growing.stateful = (piece.packets.len(), piece.age);
        }
        self.last_arrival = now;
    }

    fn close(&mut self, sequence: u32) {
        if let Some(Growing { mut piece, .. }) = self.growing.remove(&sequence) {
            piece.packets.shrink_to_fit();
            self.pasts.entry(piece.process).or_default().pieces_left += 1;
            self.closed.insert(piece.age, piece);
        }
    }

    pub fn note_gone(&mut self, process: u32) {
        self.running.remove(&process);
        let sequences = self.growing.keys().filter(|&&it| process_of(it) == process);
        for sequence in Vec::from_iter(sequences.copied()) {
            self.close(sequence);
        }
    }

    /// The span counts back from the last GPU work, so that a hang does not empty the ring.
    fn end(&self) -> u64 {
        self.last_stage.unwrap_or(self.last_arrival)
    }

    fn horizon(&self) -> u64 {
        self.end().saturating_sub(self.span)
    }

    pub fn drop_expired(&mut self) -> io::Result<()> {
        while (self.closed.keys().next()).is_some_and(|age| age.0 < self.horizon()) {
            self.drop_oldest()?;
        }
        Ok(())
    }

    /// Returns when the dropped piece arrived.
    fn drop_oldest(&mut self) -> io::Result<Option<u64>> {
        let Some((age, piece)) = self.closed.pop_first() else {
            return Ok(None);
        };
        self.bytes -= piece.packets.len();
        let past = self.pasts.entry(piece.process).or_default();
        past.pieces_left -= 1;
        match past.pieces_left > 0 || self.running.contains(&piece.process) {
            true => past.absorb(&piece)?,
            false => _ = self.pasts.remove(&piece.process),
        }
        Ok(Some(age.0))
    }

    /// Writes a trace. With a `trigger` and its time, the recording goes on, so the processes
    /// that still run have not ended abruptly.
    pub fn save(&self, file: impl Write, trigger: Option<(&str, u64)>) -> io::Result<Contents> {
        let crowded_out = self.crowded_out.filter(|&it| it >= self.horizon());
        let oldest_closed = self.closed.keys().next().map_or(u64::MAX, |age| age.0);
        let start = crowded_out.unwrap_or(self.horizon()).min(oldest_closed);

        // A sequence that has been silent for long still has its last piece.
        let mut pasts = self.pasts.clone();
        let mut pieces: Vec<_> = self.closed.values().collect();
        for Growing { piece, .. } in self.growing.values() {
            let past = pasts.entry(piece.process).or_default();
            match piece.age.0 < start {
                true => past.absorb(piece)?,
                false => pieces.push(piece),
            }
        }
        pieces.sort_by_key(|it| it.age);

        let mut snapshot = Snapshot::new(file, self.service.iter().map(|it| &it.1[..]))?;
        let first_values = pieces.iter().filter_map(|it| it.first_value);
        let start = first_values.fold(start, u64::min);
        for (process, past) in pasts {
            snapshot.resume(process, past, start)?;
        }
        for piece in &pieces {
            snapshot.add(piece)?;
        }
        if let Some((name, time)) = trigger {
            snapshot.mark(name, time)?;
            for &process in &self.running {
                snapshot.settle(process, self.last_arrival)?;
            }
        }
        snapshot.finish()?;
        Ok(Contents {
            stages: pieces.iter().map(|it| it.stages).sum(),
            shortened_to: crowded_out.map(|it| self.end().saturating_sub(it)),
        })
    }
}
