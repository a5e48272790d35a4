//! Follows each sequence's incremental state, and picks the render stages out of the packets.

use prost::Message;
use rustc_hash::FxHashMap;

use super::accounts::Accounts;
use super::catalogue::{Catalogue, FRAME, KindNumber, Name, TrackKey, kind_of};
use super::clocks::{ClockId, Clocks, Reading};
use crate::analysis::{Integrity, Stage};
use crate::protos::perfetto::{InternedData, PacketExtras, RenderStage, TracePacket};

const STATE_CLEARED: u32 = 1;
const NEEDS_STATE: u32 = 2;

#[derive(Default)]
struct Sequence {
    /// False until the state is first cleared, and again from a lost packet to the next clearing.
    valid: bool,
    seen: bool,
    lost_packets: bool,
    has_stages: bool,
    default_clock: u32,
    specifications: FxHashMap<u64, (u32, KindNumber)>,
    event_names: FxHashMap<u64, u32>,
    contexts: FxHashMap<u64, i32>,
    inline_pid: Option<i32>,
}

enum Slice {
    /// With the number of its name.
    Stage(u32),
    Frame,
}

/// What is kept of each track.
#[derive(Default)]
pub struct Track {
    pub stages: Vec<Stage>,
    pub count: u64,
    /// `None` unless it is Stagelight's.
    pub holds_labels: Option<bool>,
}

#[derive(Default)]
pub struct Parser {
    /// If not, stages are only counted.
    pub keeps_stages: bool,
    pub catalogue: Catalogue,
    /// By their number in the catalogue.
    pub tracks: Vec<Track>,
    pub integrity: Integrity,
    sequences: FxHashMap<u32, Sequence>,
    clocks: Clocks,
    accounts: Accounts,
    latest_time: u64,
    /// Stages on a clock that no snapshot has explained yet, with their track.
    waiting: Vec<(usize, Reading, Stage)>,
    unreadable: u64,
}

impl Parser {
    /// `bytes` is what `packet` was decoded from.
    #[inline]
    pub fn add(&mut self, packet: &TracePacket, bytes: &[u8]) {
        let id = packet.trusted_packet_sequence_id();
        let sequence = self.sequences.entry(id).or_default();
        sequence.follow(packet, &mut self.catalogue);
        let stage = packet.gpu_render_stage_event.as_ref();
        sequence.has_stages |= stage.is_some();
        if let Some(snapshot) = &packet.clock_snapshot {
            return self.clocks.add_snapshot(snapshot, id);
        }
        if packet.sequence_flags() & NEEDS_STATE != 0 && !sequence.valid {
            self.unreadable += u64::from(stage.is_some_and(|it| it.event_id.is_some()));
            return self.note_context(packet);
        }

        let clock = packet
            .timestamp_clock_id
            .filter(|&it| it != 0)
            .unwrap_or(sequence.default_clock);
        let time = match packet.timestamp {
            None => Ok(self.latest_time),
            Some(time) if clock == 0 => Ok(time),
            Some(time) => {
                let reading = self.clocks.read(ClockId::new(clock, id), time);
                self.clocks.convert(reading).ok_or(reading)
            }
        };
        self.latest_time = self.latest_time.max(time.unwrap_or(0));
        let Some(event) = stage else {
            return self.note_context(packet);
        };
        if let Some(specifications) = &event.specifications {
            self.catalogue.add_inline(specifications);
            let pid = specifications.context_spec.and_then(|context| context.pid);
            sequence.inline_pid = pid.or(sequence.inline_pid);
        }
        if event.event_id.is_some() {
            match sequence.identify(event, packet.machine_id(), &mut self.catalogue) {
                Some((track, Slice::Stage(name))) => {
                    self.add_stage(track, name, time, event.duration(), bytes);
                }
                Some((_, Slice::Frame)) => {}
                None => self.unreadable += 1,
            }
        }
    }

    #[inline]
    fn add_stage(
        &mut self,
        key: TrackKey,
        name: u32,
        time: Result<u64, Reading>,
        duration: u64,
        bytes: &[u8],
    ) {
        let index = self.catalogue.tracks.number(key) as usize;
        if index == self.tracks.len() {
            self.tracks.push(Track {
                holds_labels: self.catalogue.own_track(key).map(|own| own.holds_labels),
                ..Track::default()
            });
        }
        if self.tracks[index].holds_labels == Some(true) {
            let extras = PacketExtras::decode(bytes)
                .ok()
                .and_then(|it| it.gpu_render_stage_event);
            let unfinished =
                extras.is_some_and(|it| it.extra_data.iter().any(|it| it.name() == b"unfinished"));
            self.integrity.unfinished_labels += u64::from(unfinished);
        }
        let stage = Stage {
            start: 0,
            duration,
            name,
        };
        match time {
            Ok(start) => self.place(index, Some(start), stage),
            Err(reading) => self.waiting.push((index, reading, stage)),
        }
    }

    /// Perfetto's times are signed, so larger ones are no times.
    #[inline]
    fn place(&mut self, track: usize, start: Option<u64>, stage: Stage) {
        let fits = |start: &u64| start.saturating_add(stage.duration) <= i64::MAX as u64;
        let Some(start) = start.filter(fits) else {
            self.unreadable += 1;
            return;
        };
        self.tracks[track].count += 1;
        if self.keeps_stages {
            self.tracks[track].stages.push(Stage { start, ..stage });
        }
    }

    /// Reads what a packet says besides stages.
    fn note_context(&mut self, packet: &TracePacket) {
        if let Some(track) = &packet.track_descriptor {
            self.accounts.declare(track);
            if let Some(process) = &track.process {
                self.catalogue
                    .name_process(process.pid(), process.process_name());
            }
        }
        if let Some(event) = &packet.track_event {
            self.accounts.update(event);
        }
        for process in packet.process_tree.iter().flat_map(|tree| &tree.processes) {
            self.catalogue
                .name_process(process.pid(), process.cmdline.first().map_or(&[], |it| it));
        }
        if let Some(stats) = &packet.trace_stats {
            let mut buffers = stats.buffer_stats.iter();
            self.integrity.packets_lost |= stats.chunks_discarded() > 0
                || buffers.any(|it| it.chunks_overwritten() > 0 || it.chunks_discarded() > 0);
        }
    }

    pub fn finish(&mut self) {
        self.clocks.connect_loose_snapshots();
        for (track, reading, stage) in std::mem::take(&mut self.waiting) {
            self.place(track, self.clocks.convert(reading), stage);
        }
        let own = self
            .tracks
            .iter()
            .filter(|track| track.holds_labels.is_some());
        let present = own.map(|track| track.count).sum::<u64>();
        let (unreadable, integrity) = (self.unreadable, &mut self.integrity);
        std::mem::take(&mut self.accounts).settle(present, unreadable, integrity);
        if unreadable > 0 {
            integrity.lost.insert(
                "their names or clocks are not in the file".into(),
                unreadable,
            );
        }
        integrity.packets_lost |= self
            .sequences
            .values()
            .any(|it| it.has_stages && it.lost_packets);
    }
}

impl Sequence {
    #[inline]
    fn follow(&mut self, packet: &TracePacket, catalogue: &mut Catalogue) {
        // The service sets this on the first packet of every sequence.
        let dropped = packet.previous_packet_dropped() != 0;
        self.lost_packets |= dropped && self.seen;
        self.seen = true;
        if packet.incremental_state_cleared() || packet.sequence_flags() & STATE_CLEARED != 0 {
            (self.valid, self.default_clock) = (true, 0);
            (self.specifications, self.event_names, self.contexts) = Default::default();
        } else if dropped {
            self.valid = false;
        }
        if let Some(defaults) = packet.trace_packet_defaults {
            self.default_clock = defaults.timestamp_clock_id();
        }
        if let Some(data) = packet.interned_data.as_ref().filter(|_| self.valid) {
            self.intern(data, catalogue);
        }
    }

    /// The first meaning of an id stands until the state is cleared.
    fn intern(&mut self, data: &InternedData, catalogue: &mut Catalogue) {
        for it in &data.gpu_specifications {
            let kind = match it.description() {
                b"frame" => FRAME,
                description => kind_of(description),
            };
            let meaning = || (catalogue.text(it.name()), kind);
            self.specifications.entry(it.iid()).or_insert_with(meaning);
        }
        for it in &data.event_names {
            self.event_names
                .entry(it.iid())
                .or_insert_with(|| catalogue.text(it.name()));
        }
        for it in &data.graphics_contexts {
            self.contexts.entry(it.iid()).or_insert(it.pid());
        }
    }

    /// The event's track, and what it is. Without a track, Perfetto drops it too.
    #[inline]
    fn identify(
        &self,
        event: &RenderStage,
        machine: u32,
        catalogue: &mut Catalogue,
    ) -> Option<(TrackKey, Slice)> {
        let track = TrackKey {
            name: match event.hw_queue_iid {
                Some(id) => Name::Text(self.specifications.get(&id)?.0),
                None => Name::Inline(event.hw_queue_id()),
            },
            id: event.hw_queue_iid(),
            gpu_id: event.gpu_id(),
            pid: (event.context.and_then(|id| self.contexts.get(&id).copied())).or(self.inline_pid),
            machine,
        };
        let stage = event.stage_iid.and_then(|id| self.specifications.get(&id));
        let own_name = match (event.name_iid, &event.name) {
            (Some(id), _) => self.event_names.get(&id).copied(),
            (None, name) => name.as_ref().map(|name| catalogue.text(name)),
        };
        let name = match own_name.or(stage.map(|stage| stage.0)) {
            Some(text) => Name::Text(text),
            None if event.stage_iid.is_some() => Name::Text(catalogue.text(b"(unnamed)")),
            None => Name::Inline(event.stage_id()),
        };
        let kind = match stage.map(|stage| stage.1) {
            Some(FRAME) if catalogue.own_track(track).is_some() => {
                return Some((track, Slice::Frame));
            }
            Some(FRAME) | None => kind_of(b"other"),
            Some(kind) => kind,
        };
        Some((track, Slice::Stage(catalogue.stages.number((name, kind)))))
    }
}
