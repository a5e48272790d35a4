//! Keeps the latest packets of a recording, in pieces that each make sense alone.
//!
//! A sequence is cut only where the layer starts it afresh. What a dropped piece leaves to the
//! later ones goes into its process's [`Past`].

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use prost::Message;
use stagelight_analysis::Packets;
use stagelight_protos::perfetto::track_event::Type;
use stagelight_protos::ring::TracePacket;
use stagelight_protos::sequence_flags::STATE_CLEARED;

use super::past::Past;
use super::snapshot::Snapshot;
use crate::record::merge::process_of;
use crate::record::wire::{self, SERVICE_SEQUENCE};

/// This bounds a sequence that never starts afresh. The layer's do so long before.
const LONGEST_PIECE: usize = 1 << 20;

/// Orders packets by their arrival.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Arrival {
    time: u64,
    /// The packets of one delivery have the same time, and differ in this number.
    serial: u64,
}

#[derive(Default)]
pub struct Piece {
    /// The packets are framed as in a trace file.
    pub packets: Vec<u8>,
    pub process: u32,
    /// Frames do not count here, just as in the layer's own totals.
    pub stages: u64,
    pub has_frames: bool,
    /// This is the time of the piece's earliest value on a counter track.
    pub first_value: Option<u64>,
    last_arrival: Arrival,
}

/// Holds the piece that a sequence is still adding to.
#[derive(Default)]
struct OpenPiece {
    piece: Piece,
    /// No cut is made within a slice, because an end without its beginning would be an error.
    open_slices: u32,
    /// The piece had this length after its last packet that uses interned state. What follows, such
    /// as a submit call, belongs with the stages that come next.
    stateful_length: usize,
    stateful_arrival: Arrival,
}

/// All times are nanoseconds on the trace's clock.
pub struct Ring {
    span: u64,
    max_bytes: usize,
    bytes: usize,
    packets_seen: u64,
    closed: BTreeMap<Arrival, Piece>,
    /// Each sequence has one open piece.
    open: BTreeMap<u32, OpenPiece>,
    /// Each process has one past.
    pasts: BTreeMap<u32, Past>,
    running: BTreeSet<u32>,
    /// These are the service's latest packets of each kind, in the order in which the kinds came.
    service: Vec<ServicePacket>,
    last_arrival: u64,
    last_stage: Option<u64>,
    /// What arrived up to this time may have been dropped for want of room.
    crowded_out: Option<u64>,
    /// What arrived up to this time has been dropped, for either reason.
    dropped_until: Option<u64>,
    /// The latest frame of each process began at this time, so the one under way began later.
    latest_frames: BTreeMap<u32, u64>,
}

struct ServicePacket {
    /// The packet's contents are in the field with this number.
    kind: Option<u32>,
    bytes: Vec<u8>,
}

/// Says what a saved trace holds.
pub struct Contents {
    pub stages: u64,
    pub has_frames: bool,
    /// The trace covers only this time, if the limit on bytes has made that less than the span.
    pub shortened_to: Option<u64>,
}

impl Ring {
    pub fn new(span: u64, max_bytes: usize) -> Self {
        Self {
            span,
            max_bytes,
            bytes: 0,
            packets_seen: 0,
            closed: BTreeMap::new(),
            open: BTreeMap::new(),
            pasts: BTreeMap::new(),
            running: BTreeSet::new(),
            service: Vec::new(),
            last_arrival: 0,
            last_stage: None,
            crowded_out: None,
            dropped_until: None,
            latest_frames: BTreeMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.packets_seen == 0
    }

    pub fn add(&mut self, process: u32, delivered: &[u8], now: u64) -> io::Result<()> {
        self.running.insert(process);
        let mut packets = Packets::new(delivered);
        while let Some(bytes) = packets.next_packet()? {
            let packet = TracePacket::decode(bytes)?;
            self.packets_seen += 1;
            if packet.trusted_packet_sequence_id() == SERVICE_SEQUENCE {
                self.add_from_service(bytes);
            } else {
                self.add_from_layer(&packet, bytes, now);
            }
        }
        while self.bytes > self.max_bytes
            && let Some(arrival) = self.drop_oldest()?
        {
            self.crowded_out = Some(arrival.time);
        }
        Ok(())
    }

    fn add_from_service(&mut self, bytes: &[u8]) {
        let (kind, bytes) = (wire::first_nested(bytes), bytes.to_vec());
        match self.service.iter_mut().find(|known| known.kind == kind) {
            Some(known) => known.bytes = bytes,
            None => self.service.push(ServicePacket { kind, bytes }),
        }
    }

    fn add_from_layer(&mut self, packet: &TracePacket, bytes: &[u8], now: u64) {
        let sequence = packet.trusted_packet_sequence_id();
        let starts_afresh = packet.sequence_flags() & STATE_CLEARED != 0;
        let mut carried_over = self.cut_if_due(sequence, starts_afresh);
        let open = self.open.entry(sequence).or_default();
        let piece = &mut open.piece;
        piece.packets.append(&mut carried_over);
        if packet.gpu_render_stage_event.is_some() {
            self.last_stage = Some(now);
            piece.stages += 1;
        }
        let time = packet.timestamp();
        if packet.stagelight_frame.is_some() {
            self.last_stage = Some(now);
            piece.has_frames = true;
            self.latest_frames.insert(process_of(sequence), time);
        }
        match packet.track_event.as_ref().map(|event| event.r#type()) {
            Some(Type::SliceBegin) => open.open_slices += 1,
            Some(Type::SliceEnd) => open.open_slices = open.open_slices.saturating_sub(1),
            Some(Type::Counter) => {
                piece.first_value = Some(time.min(piece.first_value.unwrap_or(time)))
            }
            _ => {}
        }
        let length_before = piece.packets.len();
        wire::append_packet(&[bytes], &mut piece.packets);
        self.bytes += piece.packets.len() - length_before;
        piece.process = process_of(sequence);
        piece.last_arrival = Arrival {
            time: now,
            serial: self.packets_seen,
        };
        if packet.sequence_flags.is_some() {
            open.stateful_length = piece.packets.len();
            open.stateful_arrival = piece.last_arrival;
        }
        self.last_arrival = now;
    }

    /// Closes the sequence's piece if it can or must end here. Returns the packets at its end that
    /// belong to the next piece.
    fn cut_if_due(&mut self, sequence: u32, starts_afresh: bool) -> Vec<u8> {
        let mut carried_over = Vec::new();
        if let Some(open) = self.open.get_mut(&sequence) {
            if starts_afresh && open.open_slices == 0 && open.stateful_length > 0 {
                carried_over = open.piece.packets.split_off(open.stateful_length);
                open.piece.last_arrival = open.stateful_arrival;
                self.close(sequence);
            } else if open.piece.packets.len() > LONGEST_PIECE {
                self.close(sequence);
            }
        }
        carried_over
    }

    fn close(&mut self, sequence: u32) {
        if let Some(OpenPiece { mut piece, .. }) = self.open.remove(&sequence) {
            piece.packets.shrink_to_fit();
            self.pasts.entry(piece.process).or_default().pieces_left += 1;
            self.closed.insert(piece.last_arrival, piece);
        }
    }

    pub fn note_gone(&mut self, process: u32) {
        self.running.remove(&process);
        self.latest_frames.remove(&process);
        for sequence in Vec::from_iter(self.open.keys().copied()) {
            if process_of(sequence) == process {
                self.close(sequence);
            }
        }
    }

    /// The span counts back from the last GPU work, so that a hang does not empty the ring.
    fn span_end(&self) -> u64 {
        self.last_stage.unwrap_or(self.last_arrival)
    }

    pub fn span_start(&self) -> u64 {
        self.span_end().saturating_sub(self.span)
    }

    fn oldest_closed(&self) -> Option<u64> {
        self.closed.keys().next().map(|arrival| arrival.time)
    }

    /// Returns a time before which no frame that is under way began. A process that has ended no
    /// frame yet is in its first, unless another has frames.
    pub fn start_of_open_frames(&self) -> u64 {
        self.latest_frames.values().copied().min().unwrap_or(0)
    }

    pub fn drop_before(&mut self, start: u64) -> io::Result<()> {
        while self.oldest_closed().is_some_and(|time| time < start) {
            self.drop_oldest()?;
        }
        Ok(())
    }

    /// Returns when the dropped piece arrived.
    fn drop_oldest(&mut self) -> io::Result<Option<Arrival>> {
        let Some((arrival, piece)) = self.closed.pop_first() else {
            return Ok(None);
        };
        self.bytes -= piece.packets.len();
        self.dropped_until = self.dropped_until.max(Some(arrival.time));
        let past = self.pasts.entry(piece.process).or_default();
        past.pieces_left -= 1;
        if past.pieces_left > 0 || self.running.contains(&piece.process) {
            past.absorb(&piece)?;
        } else {
            self.pasts.remove(&piece.process);
        }
        Ok(Some(arrival))
    }

    /// Writes a trace of what has arrived since `start`. With a `trigger` and its time, the
    /// recording goes on, so the processes that still run have not ended abruptly.
    pub fn save(
        &self,
        file: impl Write,
        start: u64,
        trigger: Option<(&str, u64)>,
    ) -> io::Result<Contents> {
        let crowded_out = self.crowded_out.filter(|&time| time >= start);
        let start = crowded_out.unwrap_or(start);

        // A sequence that has been silent for long still has its last piece.
        let mut pasts = self.pasts.clone();
        let mut pieces = Vec::new();
        let mut cut = self.dropped_until;
        for piece in self
            .closed
            .values()
            .chain(self.open.values().map(|open| &open.piece))
        {
            let past = pasts.entry(piece.process).or_default();
            if piece.last_arrival.time < start {
                past.absorb(piece)?;
                cut = cut.max(Some(piece.last_arrival.time));
            } else {
                pieces.push(piece);
            }
        }
        // A process that ended before the start has left nothing in this trace.
        pasts.retain(|process, _| {
            self.running.contains(process) || pieces.iter().any(|piece| piece.process == *process)
        });
        pieces.sort_by_key(|piece| piece.last_arrival);

        let service_packets = self.service.iter().map(|packet| &packet.bytes[..]);
        let mut snapshot = Snapshot::new(file, service_packets)?;
        let first_values = pieces.iter().filter_map(|piece| piece.first_value);
        let start = first_values.fold(start, u64::min);
        for (process, past) in pasts {
            snapshot.restate_past(process, past, start)?;
        }
        for piece in &pieces {
            snapshot.add(piece)?;
        }
        if let Some((name, time)) = trigger {
            snapshot.mark_trigger(name, time)?;
            for &process in &self.running {
                snapshot.close_accounts(process, self.last_arrival)?;
            }
        }
        snapshot.finish(cut)?;
        Ok(Contents {
            stages: pieces.iter().map(|piece| piece.stages).sum(),
            has_frames: pieces.iter().any(|piece| piece.has_frames),
            shortened_to: crowded_out.map(|time| self.span_end().saturating_sub(time)),
        })
    }
}
