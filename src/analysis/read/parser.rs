//! Picks the render stages and frames out of the packets.

use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_format::trace_names::extra::{QUEUE, UNFINISHED};
use stagelight_protos::LATEST_TIME;
use stagelight_protos::perfetto::{RenderStage, TracePacket, TraceStats};
use stagelight_protos::sequence_flags::NEEDS_STATE;

use super::accounts::Accounts;
use super::catalogue::{COMMAND_BUFFER, Catalogue, KindNumber, TrackKey};
use super::clocks::{ClockId, Clocks, Reading};
use super::events::Events;
use super::extras::{Extras, mentions_counters};
use super::sequence::{Sequence, Slice};
use crate::trace::{Buffer, Counted, Frame};
use crate::{Integrity, Stage};

/// What is kept of each track.
#[derive(Default)]
pub struct Track {
    pub stages: Vec<Stage>,
    pub buffers: Vec<Buffer>,
    pub counted: Vec<Counted>,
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
    /// With the text that names each frame's queue.
    pub frames: FxHashMap<TrackKey, Vec<(Frame, u32)>>,
    pub frame_count: u64,
    pub events: Events,
    pub integrity: Integrity,
    sequences: FxHashMap<u32, Sequence>,
    /// The sequences that the service has flagged since its last clean statistics.
    flagged: FxHashSet<u32>,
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
        if packet.previous_packet_dropped() != 0 {
            self.flagged.insert(id);
        }
        let stage = packet.gpu_render_stage_event.as_ref();
        sequence.matters |= stage.is_some();
        if let Some(snapshot) = &packet.clock_snapshot {
            return self.clocks.add_snapshot(snapshot, id);
        }
        if let Some(sync) = &packet.remote_clock_sync {
            return self.clocks.add_machine(packet.machine_id(), sync);
        }
        if packet.sequence_flags() & NEEDS_STATE != 0 && !sequence.valid {
            sequence.skipped_packets |= sequence.lost_packets;
            self.count_unreadable(stage, bytes);
            return self.note_context(packet);
        }

        let clock = packet
            .timestamp_clock_id
            .filter(|&it| it != 0)
            .unwrap_or(sequence.default_clock);
        let time = match packet.timestamp {
            None => Ok(self.latest_time),
            Some(time) => (self.clocks).time(ClockId::new(clock, id), packet.machine_id(), time),
        };
        self.latest_time = self.latest_time.max(time.unwrap_or(0));
        let Some(event) = stage else {
            if let (true, Ok(time @ ..=LATEST_TIME)) = (self.keeps_stages, time) {
                (self.events).add(packet, bytes, time, sequence, &mut self.catalogue);
            }
            return self.note_context(packet);
        };
        if let Some(specifications) = &event.specifications {
            self.catalogue.add_inline(specifications);
            let pid = specifications.context_spec.and_then(|context| context.pid);
            sequence.inline_pid = pid.or(sequence.inline_pid);
        }
        if event.event_id.is_some() {
            match sequence.identify(event, packet.machine_id(), &mut self.catalogue) {
                Some((track, Slice::Stage { name, kind })) => {
                    self.add_stage(track, (name, kind), time, event, bytes);
                }
                Some((track, Slice::Frame)) => self.add_frame(track, time, event.duration(), bytes),
                None => self.count_unreadable(stage, bytes),
            }
        }
    }

    fn count_unreadable(&mut self, event: Option<&RenderStage>, bytes: &[u8]) {
        if event.is_some_and(|it| it.event_id.is_some()) {
            match Extras::of(bytes).are_a_frames() {
                true => self.integrity.events_lost += 1,
                false => self.unreadable += 1,
            }
        }
    }

    fn add_frame(
        &mut self,
        key: TrackKey,
        time: Result<u64, Reading>,
        duration: u64,
        bytes: &[u8],
    ) {
        let Some(start) = time.ok().filter(|&it| fits(it, duration)) else {
            self.integrity.events_lost += 1;
            return;
        };
        self.frame_count += 1;
        if self.keeps_stages {
            let extras = Extras::of(bytes);
            let mut frame = Frame::new(extras.frame(), start..start + duration);
            frame.values = extras.keep_counters(&mut self.events.counters);
            let queue = self.catalogue.text(extras.get(QUEUE).unwrap_or_default());
            self.frames.entry(key).or_default().push((frame, queue));
        }
    }

    #[inline]
    fn add_stage(
        &mut self,
        key: TrackKey,
        (name, kind): (u32, KindNumber),
        time: Result<u64, Reading>,
        event: &RenderStage,
        bytes: &[u8],
    ) {
        let index = self.catalogue.tracks.number(key) as usize;
        if index == self.tracks.len() {
            self.tracks.push(Track {
                holds_labels: self.catalogue.own_track(key).map(|own| own.holds_labels),
                ..Track::default()
            });
        }
        let duration = event.duration();
        let stage = Stage {
            start: 0,
            duration,
            name,
        };
        let track = &mut self.tracks[index];
        match (track.holds_labels, time) {
            (Some(true), _) => {
                let unfinished = Extras::of(bytes).get(UNFINISHED).is_some();
                self.integrity.unfinished_labels += u64::from(unfinished);
            }
            (Some(false), Ok(start))
                if self.keeps_stages
                    && fits(start, duration)
                    && (kind == COMMAND_BUFFER || mentions_counters(bytes)) =>
            {
                let (extras, stage) = (Extras::of(bytes), Stage { start, ..stage });
                if kind == COMMAND_BUFFER {
                    let awaited = &mut self.events.activity.awaited;
                    (track.buffers).push(extras.buffer(event.event_id(), stage, awaited));
                }
                let values = extras.keep_counters(&mut self.events.counters);
                if !values.is_empty() {
                    track.counted.push(Counted { stage, values });
                }
            }
            _ => {}
        }
        match time {
            Ok(start) => self.place(index, Some(start), stage),
            Err(reading) => self.waiting.push((index, reading, stage)),
        }
    }

    #[inline]
    fn place(&mut self, track: usize, start: Option<u64>, stage: Stage) {
        let Some(start) = start.filter(|&it| fits(it, stage.duration)) else {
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
            if self.keeps_stages {
                self.events.declare(track);
            }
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
            self.note_statistics(stats);
        }
    }

    fn note_statistics(&mut self, stats: &TraceStats) {
        let buffers = || stats.buffer_stats.iter();
        self.integrity.packets_lost |= stats.chunks_discarded() > 0
            || buffers().any(|it| it.chunks_overwritten() > 0 || it.chunks_discarded() > 0);
        // The service also flags a sequence that was only quiet while a ring buffer wrapped.
        let mut other_losses = buffers().flat_map(|it| {
            [
                it.trace_writer_packet_loss(),
                it.patches_failed(),
                it.abi_violations(),
            ]
        });
        if !stats.buffer_stats.is_empty() && other_losses.all(|count| count == 0) {
            for id in std::mem::take(&mut self.flagged) {
                (self.sequences.entry(id)).and_modify(|it| it.lost_packets = it.skipped_packets);
            }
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
        self.events.counters.notes.missing = self.accounts.stages_without_counters();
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
            .any(|it| it.matters && it.lost_packets);
    }
}

fn fits(start: u64, duration: u64) -> bool {
    start.saturating_add(duration) <= LATEST_TIME
}
