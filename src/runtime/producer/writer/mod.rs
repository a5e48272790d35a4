//! The thread that writes every packet.

mod closing;
mod warnings;

use std::time::{Duration, Instant};

use stagelight_format::encode::counter_descriptor::Advertisement;
use stagelight_format::encode::identity::Identity;
use stagelight_format::link::{Source, triggers};
use stagelight_format::timeline::{Epoch, Event, MissingCause, StageBatch, Topic};

use super::message::{Message, SessionStart};
use super::recorder_link::RecorderLink;
use super::sdk::{self, Instance};
use super::session::{Session, State};
use super::{delivery, ledger, outbox, registry};
use crate::host;
use warnings::LossWarnings;

/// A killed program loses what was written in this time.
const COMMIT_PERIOD: Duration = Duration::from_millis(50);
/// This and [`STAGES_AT_A_TIME`] keep the embedded service's buffer from ever filling.
const COMMIT_BYTES: usize = 512 << 10;
/// This often, each sequence starts afresh and memory totals are repeated, for ring buffers.
const REFRESH_PERIOD: Duration = Duration::from_secs(1);
const STAGES_AT_A_TIME: usize = 1024;

pub struct Writer {
    /// This has all that the GPU has finished put into the outbox.
    collect: fn(),
    process: Identity,
    link: Option<RecorderLink>,
    sessions: Vec<Session>,
    advertisement: Advertisement,
    last_commit: Instant,
    last_refresh: Instant,
    warnings: LossWarnings,
    is_exiting: bool,
    /// These are fired after the next commit.
    triggers: Vec<&'static str>,
}

impl Writer {
    pub fn new(process: Identity, link: Option<RecorderLink>, collect: fn()) -> Self {
        delivery::set_awaited(link.is_some());
        Self {
            collect,
            process,
            link,
            sessions: Vec::new(),
            advertisement: Advertisement::default(),
            last_commit: Instant::now(),
            last_refresh: Instant::now(),
            warnings: LossWarnings::default(),
            is_exiting: false,
            triggers: Vec::new(),
        }
    }

    pub fn run(mut self) {
        let mut messages = Vec::new();
        loop {
            outbox::receive(self.timeout(), &mut messages);
            // The service and the program wait for our answers, so a panic must not end the loop.
            for message in messages.drain(..) {
                delivery::WRITER.note_progress();
                host::panic::contain(|| self.handle(message));
                host::panic::contain(|| self.commit_if_due());
            }
            host::panic::contain(|| self.commit_if_due());
            host::panic::contain(|| self.close_settled_sessions());
        }
    }

    fn timeout(&self) -> Duration {
        if self
            .sessions
            .iter()
            .any(|session| session.state != State::Running)
        {
            Duration::from_millis(1)
        } else if self.sessions.is_empty() && self.link.is_none() {
            Duration::MAX
        } else {
            COMMIT_PERIOD.saturating_sub(self.last_commit.elapsed())
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Batch(batch) => {
                outbox::release(batch.bytes());
                for index in 0..self.sessions.len() {
                    self.offer(index, &batch);
                }
            }
            Message::Count(epoch, tally) => {
                let sessions = self.sessions.iter_mut();
                for session in sessions.filter(|session| session.epochs.contains(&epoch)) {
                    session.count(&tally);
                }
            }
            Message::Event(epoch, topic, event) => {
                outbox::release(event.bytes());
                for session in wanting(&mut self.sessions, epoch, topic) {
                    session.write_event(&self.process, &event);
                }
                if let (Event::Pipeline(_, pipeline), Some(link)) = (event, &mut self.link) {
                    link.send_pipeline(*pipeline);
                }
            }
            Message::Code(code) => {
                outbox::release(prost::Message::encoded_len(&*code));
                if let Some(link) = &mut self.link {
                    link.send(&code);
                }
            }
            Message::LostEvents(epoch, topic, count) => {
                for session in wanting(&mut self.sessions, epoch, topic) {
                    session.accounts.events_lost += count;
                }
            }
            Message::UnknownVsyncs(epoch, count) => {
                for session in wanting(&mut self.sessions, epoch, Topic::Vsync) {
                    session.accounts.vsyncs_unknown += count;
                }
            }
            Message::Statement(instance, statement) => {
                if let Some(session) = find(&mut self.sessions, instance) {
                    session.write_statement(&self.process, &statement);
                }
            }
            Message::Telemetry(sample) => {
                outbox::release(sample.bytes());
                let session = find(&mut self.sessions, sample.instance);
                if let Some(session) =
                    session.filter(|session| session.epochs.contains(&sample.epoch))
                {
                    session.write_telemetry(&self.process, *sample);
                }
            }
            Message::Trigger(name) => self.triggers.push(name),
            Message::Start(start) => self.start_session(*start),
            Message::Counters(instance, request) => {
                if let Some(session) = find(&mut self.sessions, instance) {
                    session.ask_for_counters(&self.process, request);
                }
            }
            Message::Advertise(counters) => {
                if self.advertisement.add(counters) {
                    sdk::describe_counters(&self.advertisement.encode());
                }
            }
            Message::Flush(instance, pending) => {
                (self.collect)();
                if let Some(session) = find(&mut self.sessions, instance) {
                    restate_memory(session);
                }
                outbox::send(Message::Commit(instance, pending));
            }
            Message::Commit(instance, _pending) => {
                if find(&mut self.sessions, instance).is_some() {
                    self.commit();
                }
            }
            Message::Stop(instance, epoch, gpu_wait, pending) => {
                if let Some(session) = find(&mut self.sessions, instance) {
                    session.epochs.end = epoch;
                    session.stop = Some(pending);
                    if session.state == State::Running {
                        session.state = State::Stopping(Instant::now() + gpu_wait);
                    }
                }
            }
            Message::Close(instance, outstanding) => self.close(instance, outstanding),
            Message::Deliver(delivery) => self.deliver(delivery),
        }
    }

    fn start_session(&mut self, start: SessionStart) {
        let SessionStart {
            instance,
            source,
            epoch,
            topics,
            settings,
        } = start;
        if let Some(session) = find(&mut self.sessions, instance) {
            return session.widen(topics, &settings);
        }
        if topics.has(Topic::Memory) {
            // Without this wait, an allocation could fall between the statement and the events.
            registry::wait_for_demand();
            ledger::send_statement(instance, epoch);
        }
        self.sessions
            .push(Session::new(instance, source, epoch, topics, settings));
        delivery::set_awaited(true);
    }

    /// Writes what the session at `index` wants of a batch.
    fn offer(&mut self, index: usize, batch: &StageBatch) {
        let session = &self.sessions[index];
        match session.source {
            Source::Stages if batch.epoch >= session.epochs.start => {
                self.write_stages(index, batch)
            }
            Source::Counters if session.epochs.contains(&batch.epoch) => {
                self.write_counters(index, batch);
                if let Some(frames) = self.sessions[index].label_frames(batch) {
                    self.write_counters(index, &frames);
                }
            }
            _ => {}
        }
    }

    fn write_stages(&mut self, index: usize, batch: &StageBatch) {
        host::panic::test_site("writer");
        let session = &mut self.sessions[index];
        // Of work submitted after its stop, a session takes only the labels that it saw begin.
        let is_own = session.epochs.contains(&batch.epoch);
        if is_own {
            session.introduce(&self.process, &batch.queue);
            session.accounts.add(&batch.tally, session.settings.level);
            session.accounts.note_clock_error(batch.clock_error);
            session.note_disturbance(&self.process, batch);
        }
        if let Some(frames) = session.label_frames(batch) {
            session.write(&self.process, &frames, None, &frames.stages);
        }
        let mut parts = batch.stages.chunks(STAGES_AT_A_TIME);
        let first = parts.next().unwrap_or_default();
        session.write(&self.process, batch, batch.call.filter(|_| is_own), first);
        for part in parts {
            delivery::WRITER.note_progress();
            self.commit_if_due();
            self.sessions[index].write(&self.process, batch, None, part);
        }
    }

    fn write_counters(&mut self, index: usize, batch: &StageBatch) {
        self.sessions[index].write_counters(&self.process, |counters, packets, accounts| {
            counters.account(packets, accounts, batch);
        });
        let measured_stages = batch
            .readings
            .as_ref()
            .map_or(0, |readings| readings.stages.len());
        for stage in 0..measured_stages {
            delivery::WRITER.note_progress();
            self.sessions[index].write_counters(&self.process, |counters, packets, _| {
                counters.write(packets, batch, stage);
            });
            self.commit_if_due();
        }
    }

    fn commit_if_due(&mut self) {
        let full = |session: &Session| session.uncommitted_bytes() > COMMIT_BYTES;
        if self.last_commit.elapsed() >= COMMIT_PERIOD || self.sessions.iter().any(full) {
            self.commit();
            if self.last_refresh.elapsed() >= REFRESH_PERIOD {
                self.last_refresh = Instant::now();
                for session in &mut self.sessions {
                    session.start_afresh();
                    restate_memory(session);
                }
            }
        }
    }

    fn commit(&mut self) {
        self.last_commit = Instant::now();
        let mut has_committed = false;
        for session in &mut self.sessions {
            // How many stages a panic has cost is unknown, but the trace must not look whole.
            let internal = |cause| cause == MissingCause::InternalError;
            if host::panic::happened() && !session.accounts.losses().any(internal) {
                session.accounts.miss(MissingCause::InternalError, 1);
            }
            session.write_accounts(&self.process, false);
            has_committed |= session.commit();
            if let Some(frame) = session.slow_frame.take() {
                self.triggers.push(triggers::SLOW_FRAME);
                if let Some(link) = &mut self.link {
                    frame.keep_if_longest(&mut link.slow_frame);
                }
            }
        }
        self.warnings.tell_of(&self.sessions);
        self.fire_triggers();
        if let Some(link) = &mut self.link {
            link.exchange(has_committed);
        }
    }

    fn fire_triggers(&mut self) {
        // The flight recorder counts the hangs that are open, so only slow frames are merged.
        self.triggers
            .dedup_by(|one, other| one == other && *one == triggers::SLOW_FRAME);
        for name in self.triggers.drain(..) {
            tracing::debug!(name, "firing a trigger");
            sdk::activate_trigger(name);
            if let Some(link) = &mut self.link {
                link.add_trigger(name);
            }
        }
    }
}

fn find(sessions: &mut [Session], instance: Instance) -> Option<&mut Session> {
    sessions
        .iter_mut()
        .find(|session| session.instance() == instance)
}

fn wanting(
    sessions: &mut [Session],
    epoch: Epoch,
    topic: Topic,
) -> impl Iterator<Item = &mut Session> {
    sessions
        .iter_mut()
        .filter(move |session| session.wants(epoch, topic))
}

fn restate_memory(session: &Session) {
    if session.topics.has(Topic::Memory) {
        ledger::send_statement(session.instance(), 0);
    }
}
