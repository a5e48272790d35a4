//! One tracing session's use of one data source, as the writer thread sees it.

mod about;
mod accounts;
mod counter_labels;
mod counter_tracks;
mod counters;
mod label_frames;
mod slow_frames;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashMap;
use stagelight_format::counters::request::Request;
use stagelight_format::encode::frames::FrameTracks;
use stagelight_format::encode::identity::Identity;
use stagelight_format::encode::object_names::ObjectNames;
use stagelight_format::encode::sequence::Sequence;
use stagelight_format::encode::stages::BatchPackets;
use stagelight_format::encode::telemetry::SensorTracks;
use stagelight_format::encode::tracks::TrackPackets;
use stagelight_format::facts::Coverage;
use stagelight_format::link::Source;
use stagelight_format::settings::Settings;
use stagelight_format::timeline::{
    Epoch, Event, Kind, Level, MemoryChange, MissingCause, QueueInfo, Stage, StageBatch,
    StageCounts, SubmitCall, Tally, Topic, Topics,
};
use stagelight_protos::stagelight::Frame;

use crate::front_end::Outstanding;
use crate::host::{self, unrecorded};
use crate::producer::message::{Statement, TelemetrySample};
use crate::producer::sdk::{Instance, Pending, Sink, Tracer};
use about::About;
pub use about::NOTES;
use accounts::Accounts;
use counters::{CounterSession, announce_disturbance};
use label_frames::LabelFrames;
use slow_frames::SlowFrames;

pub struct Session {
    sink: Sink,
    pub source: Source,
    pub topics: Topics,
    pub settings: Settings,
    /// The session sees the submissions of these epochs.
    pub epochs: Range<Epoch>,
    pub state: State,
    pub accounts: Accounts,
    /// These are the accounts as they were last written.
    accounts_in_trace: Option<Accounts>,
    sequence: Sequence,
    label_frames: LabelFrames,
    frame_tracks: FrameTracks,
    object_names: ObjectNames,
    about: About,
    slow_frames: SlowFrames,
    counters: Option<CounterSession>,
    /// Each card has its tracks here, by its id and the process that they are about.
    sensor_tracks: FxHashMap<(i32, u32), SensorTracks>,
    /// The forks of this process had submitted so many command buffers when we last looked.
    forked_work: u64,
    /// This is the longest frame that has been too slow since the last trigger.
    pub slow_frame: Option<Frame>,
    /// Whether the allocations from before the session have been written.
    knows_earlier_memory: bool,
    /// The service takes the session to have stopped when this is dropped.
    pub stop: Option<Pending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    /// The session waits until this deadline for the GPU to finish the session's work.
    Stopping(Instant),
    Closing,
}

impl Session {
    pub fn new(
        instance: Instance,
        source: Source,
        first: Epoch,
        topics: Topics,
        settings: Settings,
    ) -> Self {
        Self {
            sink: Sink::new(instance),
            source,
            topics,
            settings,
            epochs: first..Epoch::MAX,
            state: State::Running,
            accounts: Accounts::default(),
            accounts_in_trace: None,
            sequence: Sequence::default(),
            label_frames: LabelFrames::default(),
            frame_tracks: FrameTracks::default(),
            object_names: ObjectNames::default(),
            about: About::default(),
            slow_frames: SlowFrames::default(),
            counters: None,
            sensor_tracks: FxHashMap::default(),
            forked_work: unrecorded::forked_work(),
            slow_frame: None,
            knows_earlier_memory: false,
            stop: None,
        }
    }

    pub fn instance(&self) -> Instance {
        self.sink.instance()
    }

    pub fn uncommitted_bytes(&self) -> usize {
        self.sequence.uncommitted_bytes
    }

    /// A config that has both names of a data source gets the more that either asks for.
    pub fn widen(&mut self, topics: Topics, other: &Settings) {
        let ours = &mut self.settings;
        ours.level = ours.level.max(other.level);
        ours.details |= other.details;
        ours.frames |= other.frames;
        ours.calls |= other.calls;
        if ours.frame_label.is_empty() {
            ours.frame_label = other.frame_label;
        }
        if ours.slow_frame.is_off() {
            ours.slow_frame = other.slow_frame;
        }
        self.topics |= topics;
    }

    pub fn wants(&self, epoch: Epoch, topic: Topic) -> bool {
        self.topics.has(topic) && self.epochs.contains(&epoch)
    }

    pub fn start_afresh(&mut self) {
        self.sequence.start_afresh();
    }

    /// Counts stages that have no batch.
    pub fn count(&mut self, tally: &Tally) {
        match self.source {
            Source::Stages => self.accounts.add(tally, self.settings.level),
            Source::Counters => self.accounts.count_gaps_of(tally),
            Source::Log | Source::Memory | Source::Telemetry => {}
        }
    }

    /// Counts what the session ends without. Work that a running program has yet to finish lies
    /// beyond the end of the trace, and is no loss.
    pub fn count_outstanding(&mut self, outstanding: &Outstanding, cause: MissingCause) {
        if self.topics.has(Topic::Frames) && cause.is_loss() {
            self.accounts.events_lost += outstanding.frames;
        }
        if self.topics.has(Topic::Vsync) {
            self.accounts.vsyncs_unknown += outstanding.vsyncs;
        }
        self.count(&Tally::of(cause, outstanding.in_flight));
    }

    /// Tells of the counters of another session, even an ended one, if they have slowed the batch.
    pub fn note_disturbance(&mut self, process: &Identity, batch: &StageBatch) {
        let is_ours = |counters: &CounterSession| counters.readings(batch).is_some();
        let collection = batch.readings.as_ref().map(|readings| &readings.collection);
        let is_told = collection.is_some_and(|collection| collection.disturbs_timing());
        if (is_told || batch.disturbed) && !(is_told && self.counters.as_ref().is_some_and(is_ours))
        {
            self.write_group(process, announce_disturbance);
        }
    }

    /// Says what the trace is, when the first work of a GPU comes.
    pub fn introduce(&mut self, process: &Identity, queue: &Arc<QueueInfo>) {
        if !self.about.has_told_of(queue) {
            write_group(&mut self.sink, &mut self.sequence, process, |packets| {
                self.about.tell_of(packets, self.settings.level, queue);
            });
        }
    }

    /// Returns the frames among a batch's labels.
    pub fn label_frames(&mut self, batch: &StageBatch) -> Option<StageBatch> {
        let label = &self.settings.frame_label;
        let mut frames = self.label_frames.find(label, batch);
        if let Some(counters) = self.counters.as_mut().filter(|_| !label.is_empty()) {
            counters.follow_label_frames(batch, frames.as_mut());
        }
        frames
    }

    /// Writes a part of a batch.
    pub fn write(
        &mut self,
        process: &Identity,
        batch: &StageBatch,
        call: Option<SubmitCall>,
        stages: &[Stage],
    ) {
        let packets = BatchPackets {
            batch,
            process,
            settings: &self.settings,
            readings: self
                .counters
                .as_ref()
                .and_then(|counters| counters.readings(batch)),
        };
        let (sequence, accounts) = (&mut self.sequence, &mut self.accounts);
        self.sink.trace(|tracer| {
            if tracer.take_clear_request() {
                sequence.start_afresh();
            }
            if let Some(call) = call {
                let write = |packet: &mut _| packets.submit_call(packet, call);
                accounts.events_lost += u64::from(!sequence.write(tracer, call.time, write));
            }

            let level = self.settings.level;
            for stage in stages.iter().filter(|stage| stage.kind.level() <= level) {
                if stage.kind == Kind::Frame {
                    if self.settings.frames && self.epochs.contains(&stage.epoch) {
                        let group = sequence.group(tracer);
                        let mut tracks = TrackPackets { group, process };
                        self.frame_tracks.write(&mut tracks, &packets, stage);
                        accounts.events_lost += u64::from(!tracks.group.is_whole());
                        let limit = self.settings.slow_frame;
                        if self.slow_frames.is_slow(limit, batch, stage) {
                            let frame = Frame {
                                start_ns: stage.start,
                                duration_ns: stage.end - stage.start,
                            };
                            frame.keep_if_longest(&mut self.slow_frame);
                        }
                    }
                // A label may have begun before this session, or after it.
                } else if stage.epoch < self.epochs.start {
                    accounts.miss(MissingCause::BeforeSession, 1);
                } else if stage.epoch < self.epochs.end {
                    if self.settings.details {
                        for name in self.object_names.before(&packets, stage).iter().flatten() {
                            let write = |packet: &mut _| name.write(packet, process.pid);
                            accounts.events_lost +=
                                u64::from(!sequence.write(tracer, stage.start, write));
                        }
                    }
                    let written = sequence.write_interned(tracer, stage.start, |packet, names| {
                        packets.stage(packet, names, stage)
                    });
                    accounts.stages_written += u64::from(written);
                    accounts.miss(MissingCause::SharedMemoryFull, u64::from(!written));
                }
            }
        });
    }

    /// Stages that get values are shown, whatever the level.
    pub fn ask_for_counters(&mut self, process: &Identity, request: Arc<Request>) {
        if request.needs_queries() {
            self.settings.level = self.settings.level.max(request.boundary.level());
        }
        if self.counters.is_some() {
            return;
        }
        self.counters = Some(CounterSession::new(request));
        if self.source == Source::Counters {
            self.write_counters(process, |counters, packets, _| {
                counters.log_complaints(packets)
            });
        }
    }

    /// Writes one group of packets about counters.
    pub fn write_counters(
        &mut self,
        process: &Identity,
        write: impl FnOnce(&mut CounterSession, &mut TrackPackets<Tracer>, &mut Accounts),
    ) {
        let Some(counters) = &mut self.counters else {
            return;
        };
        let write =
            |packets: &mut TrackPackets<Tracer>| write(counters, packets, &mut self.accounts);
        let whole = write_group(&mut self.sink, &mut self.sequence, process, write);
        self.accounts.events_lost += u64::from(!whole);
    }

    pub fn write_event(&mut self, process: &Identity, event: &Event) {
        let whole = match event {
            // Perfetto's sums must lose nothing that they were not given.
            Event::Memory(change) if !self.has_seen_start_of(change) => self
                .write_group(process, |packets| {
                    packets.memory_totals(&change.totals, change.time)
                }),
            _ => self.write_group(process, |packets| packets.event(event)),
        };
        self.accounts.events_lost += u64::from(!whole);
    }

    pub fn write_telemetry(&mut self, process: &Identity, mut sample: TelemetrySample) {
        // Only the writer knows the id that the process has in the trace.
        if sample.facts.pid != 0 {
            sample.facts.pid = process.pid;
        }
        let key = (sample.facts.gpu_id, sample.facts.pid);
        let tracks = self.sensor_tracks.entry(key).or_default();
        let write =
            |packets: &mut TrackPackets<Tracer>| tracks.write(packets, sample.time, &sample.facts);
        let whole = write_group(&mut self.sink, &mut self.sequence, process, write);
        self.accounts.events_lost += u64::from(!whole);
    }

    fn has_seen_start_of(&self, change: &MemoryChange) -> bool {
        change.allocation.since >= self.epochs.start
            || (change.resource.is_none() && self.knows_earlier_memory)
    }

    pub fn write_statement(&mut self, process: &Identity, statement: &Statement) {
        self.knows_earlier_memory = true;
        for &allocation in &statement.earlier {
            let change = MemoryChange {
                time: statement.time,
                allocation,
                resource: None,
                released: false,
                totals: Vec::new(),
            };
            self.write_event(process, &Event::Memory(change));
        }
        // The totals come with their descriptors, so that the last copy to survive in a ring buffer
        // tells all.
        self.start_afresh();
        self.write_group(process, |packets| {
            packets.memory_totals(&statement.totals, statement.time);
            if statement.census.allocated_bytes > 0 {
                packets.event(&Event::MemoryCensus(
                    statement.time,
                    statement.census.clone(),
                ));
            }
        });
    }

    /// Returns false if it was dropped.
    fn write_group(
        &mut self,
        process: &Identity,
        write: impl FnOnce(&mut TrackPackets<Tracer>),
    ) -> bool {
        write_group(&mut self.sink, &mut self.sequence, process, write)
    }

    /// What is inside a fork's command buffers is unknown, so each counts as one stage.
    fn count_forked_work(&mut self) {
        let before = std::mem::replace(&mut self.forked_work, unrecorded::forked_work());
        let mut buffers = StageCounts::default();
        buffers.count_many(Level::Submit, self.forked_work - before);
        self.count(&Tally::of(MissingCause::Forked, buffers));
    }

    /// Writes the accounts if they have changed, or for the last time.
    pub fn write_accounts(&mut self, process: &Identity, is_final: bool) {
        self.count_forked_work();
        if is_final || self.accounts_in_trace.as_ref() != Some(&self.accounts) {
            if is_final {
                self.start_afresh();
                write_group(&mut self.sink, &mut self.sequence, process, |packets| {
                    self.about.repeat(packets, self.settings.level);
                });
            }
            let (mut accounts, source) = (std::mem::take(&mut self.accounts), self.source);
            let coverage = Coverage {
                level: self.settings.level.to_fact().into(),
                compiles: self.topics.has(Topic::Compiles),
            };
            let has_calls = self.topics.has(Topic::Calls);
            let kept = self.write_group(process, |packets| {
                if has_calls {
                    packets.process_time(host::boot_time(), host::process_cpu_time());
                }
                accounts.write(packets, source, coverage, is_final);
            });
            self.accounts_in_trace = kept.then(|| accounts.clone());
            self.accounts = accounts;
        }
    }

    /// Hands what has been written to the service. Returns whether there was anything.
    pub fn commit(&mut self) -> bool {
        let any = std::mem::take(&mut self.sequence.uncommitted_bytes) > 0;
        if any {
            self.sink.trace(|tracer| tracer.commit());
        } else {
            // Once others have filled a ring buffer anew, the service takes a quiet sequence to
            // have lost packets, though it has saved them all. Readers then skip to its next fresh
            // start.
            self.start_afresh();
        }
        any
    }
}

fn write_group(
    sink: &mut Sink,
    sequence: &mut Sequence,
    process: &Identity,
    write: impl FnOnce(&mut TrackPackets<Tracer>),
) -> bool {
    let whole = sink.trace(|tracer| {
        if tracer.take_clear_request() {
            sequence.start_afresh();
        }
        let group = sequence.group(tracer);
        let mut packets = TrackPackets { group, process };
        write(&mut packets);
        packets.group.is_whole()
    });
    whole == Some(true)
}
