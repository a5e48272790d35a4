//! Picks the render stages and frames out of the packets.

use std::collections::BTreeSet;

use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_format::facts::Recording;
use stagelight_format::facts::queue_track::Lane;
use stagelight_format::trace_names::extra::{PARTIAL, QUEUE, UNFINISHED};
use stagelight_protos::LATEST_TIME;
use stagelight_protos::outline::{GpuRenderStageEvent, TracePacket};
use stagelight_protos::perfetto::TraceStats;
use stagelight_protos::sequence_flags::NEEDS_STATE;

use super::accounts::Accounts;
use super::catalogue::{Catalogue, TrackKey};
use super::clocks::{ClockId, Clocks, Reading};
use super::details::Details;
use super::events::Events;
use super::extras::{Extras, mentions_counters};
use super::pipelines::Pipelines;
use super::ruler::Ruler;
use super::sampled::Sampled;
use super::sequence::{Sequence, Slice, Work};
use crate::trace::{Buffer, Counted, Extent, Frame};
use crate::{About, Integrity, Kind, Stage};

/// Holds what is kept of one track of render stages.
#[derive(Default)]
pub struct Track {
    pub stages: Vec<Stage>,
    pub buffers: Vec<Buffer>,
    pub counted: Vec<Counted>,
    pub count: u64,
    /// The track of another producer has no lane.
    pub lane: Option<Lane>,
}

#[derive(Default)]
pub struct Parser {
    /// If this is false, stages are only counted.
    pub keeps_stages: bool,
    pub catalogue: Catalogue,
    /// Each track stands at its number in the catalogue.
    pub tracks: Vec<Track>,
    /// Each frame comes with the number of the text that names its queue.
    pub frames: FxHashMap<TrackKey, Vec<(Frame, u32)>>,
    pub frame_count: u64,
    pub events: Events,
    pub sampled: Sampled,
    pub details: Details,
    pub pipelines: Pipelines,
    pub integrity: Integrity,
    pub recording: Recording,
    pub about: About,
    pub ruler: Ruler,
    sequences: FxHashMap<u32, Sequence>,
    /// The service has flagged these sequences since its last clean statistics.
    flagged: FxHashSet<u32>,
    clocks: Clocks,
    accounts: Accounts,
    latest_time: u64,
    /// These stages, each with its track, are on a clock that no snapshot has explained yet.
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
        let stage = (packet.gpu_render_stage_event.as_ref()).or(packet.stagelight_frame.as_ref());
        sequence.matters |= stage.is_some();
        if let Some(snapshot) = &packet.clock_snapshot {
            return self.clocks.add_snapshot(snapshot, id, packet.machine_id());
        }
        if let Some(sync) = &packet.remote_clock_sync {
            return self.clocks.add_machine(packet.machine_id(), sync);
        }
        if packet.sequence_flags() & NEEDS_STATE != 0 && !sequence.is_valid {
            sequence.skipped_packets |= sequence.lost_packets;
            self.count_unreadable(stage, bytes);
            return self.note_context(packet);
        }

        let clock = packet
            .timestamp_clock_id
            .filter(|&clock| clock != 0)
            .unwrap_or(sequence.default_clock);
        let time = match packet.timestamp {
            None => Ok(self.latest_time),
            Some(time) => {
                let machine = packet.machine_id();
                let clock = ClockId::new(clock, id, machine);
                self.clocks.time(clock, machine, time)
            }
        };
        self.latest_time = self.latest_time.max(time.unwrap_or(0));
        if let (Ok(time), true) = (time, self.keeps_stages) {
            self.ruler.add(packet, bytes, time);
        }
        let Some(event) = stage else {
            if packet.track_event.is_none()
                && packet.vulkan_api_event.is_none()
                && let Ok(time @ ..=LATEST_TIME) = time
            {
                self.sampled.add(id, time, bytes, self.keeps_stages);
            }
            if self.keeps_stages
                && let Ok(time @ ..=LATEST_TIME) = time
            {
                self.events
                    .add(packet, bytes, time, sequence, &mut self.catalogue);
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
                Some((track, Slice::Stage(work))) => {
                    self.add_stage(track, work, time, event, bytes)
                }
                Some((track, Slice::Frame)) => self.add_frame(track, time, event.duration(), bytes),
                None => self.count_unreadable(stage, bytes),
            }
        }
    }

    fn count_unreadable(&mut self, event: Option<&GpuRenderStageEvent>, bytes: &[u8]) {
        if event.is_some_and(|event| event.event_id.is_some()) {
            if Extras::of(bytes).describe_a_frame() {
                self.integrity.events_lost += 1;
            } else {
                self.unreadable += 1;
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
        let Some(start) = time.ok().filter(|&start| fits(start, duration)) else {
            self.integrity.events_lost += 1;
            return;
        };
        self.frame_count += 1;
        if self.keeps_stages {
            let extras = Extras::of(bytes);
            let mut frame = Frame::new(extras.frame(), start..start + duration);
            if extras.get(PARTIAL).is_some() {
                frame.extent = Extent::Partial;
            }
            frame.values = extras.keep_counters(&mut self.events.counters);
            let queue = self.catalogue.text(extras.get(QUEUE).unwrap_or_default());
            self.frames.entry(key).or_default().push((frame, queue));
        }
    }

    #[inline]
    fn add_stage(
        &mut self,
        key: TrackKey,
        Work {
            name,
            kind,
            pipeline,
        }: Work,
        time: Result<u64, Reading>,
        event: &GpuRenderStageEvent,
        bytes: &[u8],
    ) {
        let index = self.catalogue.tracks.number(key) as usize;
        if index == self.tracks.len() {
            self.tracks.push(Track {
                lane: self.catalogue.own_track(key).map(|track| track.lane()),
                ..Track::default()
            });
        }
        let duration = event.duration();
        let detail = match kind {
            _ if !self.keeps_stages => 0,
            Kind::RenderPass => self.details.of_pass(name, bytes, &mut self.catalogue),
            _ => self.details.of_work(pipeline, event),
        };
        let stage = Stage {
            start: 0,
            duration,
            name,
            detail,
        };
        let track = &mut self.tracks[index];
        match (track.lane, time) {
            (Some(Lane::Labels), _) => {
                let unfinished = Extras::of(bytes).get(UNFINISHED).is_some();
                self.integrity.unfinished_labels += u64::from(unfinished);
            }
            (Some(_), Ok(start))
                if self.keeps_stages
                    && fits(start, duration)
                    && (kind == Kind::CommandBuffer || mentions_counters(bytes)) =>
            {
                let extras = Extras::of(bytes);
                let stage = Stage { start, ..stage };
                if kind == Kind::CommandBuffer {
                    let awaited = &mut self.events.activity.awaited;
                    track
                        .buffers
                        .push(extras.buffer(event.event_id(), stage, awaited));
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
        let Some(start) = start.filter(|&start| fits(start, stage.duration)) else {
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
            self.catalogue.name_process(
                process.pid(),
                process.cmdline.first().map_or(&[], Vec::as_slice),
            );
        }
        if let Some(about) = &packet.stagelight_about {
            self.about.versions.insert(about.version.clone());
            let notes = about.notes.iter().cloned();
            self.about
                .notes
                .extend(notes.map(|note| (note.key, note.value)));
        }
        if let Some(recording) = &packet.stagelight_recording {
            _ = self.recording.merge(&recording.encode_to_vec()[..]);
        }
        if let Some(shaders) = packet
            .stagelight_shaders
            .as_ref()
            .filter(|_| self.keeps_stages)
        {
            self.pipelines.add(shaders);
        }
        if let Some(stats) = &packet.trace_stats {
            self.note_statistics(stats);
        }
    }

    fn note_statistics(&mut self, stats: &TraceStats) {
        let buffers = || stats.buffer_stats.iter();
        self.integrity.packets_lost |= stats.chunks_discarded() > 0
            || buffers()
                .any(|buffer| buffer.chunks_overwritten() > 0 || buffer.chunks_discarded() > 0);
        // The service also flags a sequence that was only quiet while a ring buffer wrapped.
        let mut other_losses = buffers().flat_map(|buffer| {
            [
                buffer.trace_writer_packet_loss(),
                buffer.patches_failed(),
                buffer.abi_violations(),
            ]
        });
        if !stats.buffer_stats.is_empty() && other_losses.all(|count| count == 0) {
            for id in std::mem::take(&mut self.flagged) {
                let sequence = self.sequences.entry(id).or_default();
                sequence.lost_packets = sequence.skipped_packets;
            }
        }
    }

    pub fn finish(&mut self) {
        self.clocks.connect_loose_snapshots();
        for (track, reading, stage) in std::mem::take(&mut self.waiting) {
            self.place(track, self.clocks.convert(reading), stage);
        }
        let own = self.tracks.iter().filter(|track| track.lane.is_some());
        let present = own.map(|track| track.count).sum::<u64>();
        let (unreadable, integrity) = (self.unreadable, &mut self.integrity);
        self.events.counters.notes.missing = self.accounts.stages_without_counters();
        std::mem::take(&mut self.accounts).settle(present, unreadable, integrity);
        integrity.add(&self.recording);
        integrity.samples_lost = self.sampled.samples_lost;
        let pids = BTreeSet::from_iter(
            self.catalogue
                .tracks
                .values
                .iter()
                .filter_map(|track| track.pid),
        );
        let missed = pids
            .into_iter()
            .filter(|&pid| self.sampled.stacks.has_missed(pid));
        integrity.unsampled = missed
            .map(|pid| self.catalogue.process(pid).to_string())
            .collect();
        if unreadable > 0 {
            integrity.lost.insert(
                "their names or clocks are not in the file".into(),
                unreadable,
            );
        }
        integrity.packets_lost |= self
            .sequences
            .values()
            .any(|sequence| sequence.matters && sequence.lost_packets);
    }
}

fn fits(start: u64, duration: u64) -> bool {
    start.saturating_add(duration) <= LATEST_TIME
}
