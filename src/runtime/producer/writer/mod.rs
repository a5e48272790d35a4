//! The thread that writes every packet.

mod closing;
mod warnings;

use std::time::{Duration, Instant};

use stagelight_format::limits;
use stagelight_format::link::{Source, triggers};
use stagelight_format::timeline::{MissingCause, StageBatch, Topic};

use super::outbox::{self, Message};
use super::recorder_link::RecorderLink;
use super::sdk::{self, Instance};
use super::session::{Session, State};
use super::{delivery, ledger, registry};
use crate::host;
use stagelight_format::encode::counter_descriptor::Advertisement;
use stagelight_format::encode::identity::Identity;
use warnings::LossWarnings;

/// A killed program loses what was written in this time.
const COMMIT_PERIOD: Duration = Duration::from_millis(50);
/// With the next, this keeps the embedded service's buffer from ever filling.
const COMMIT_BYTES: usize = 512 << 10;
/// How often each sequence starts afresh and memory totals are told again, for ring buffers.
const REFRESH_PERIOD: Duration = Duration::from_secs(1);
const STAGES_AT_A_TIME: usize = 1024;

pub struct Writer {
    process: Identity,
    link: Option<RecorderLink>,
    sessions: Vec<Session>,
    advertisement: Advertisement,
    last_commit: Instant,
    last_refresh: Instant,
    warnings: LossWarnings,
    is_exiting: bool,
    /// To be fired after the next commit.
    triggers: Vec<&'static str>,
}

impl Writer {
    pub fn new(process: Identity, link: Option<RecorderLink>) -> Self {
        delivery::set_awaited(link.is_some());
        Self {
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
            outbox::receive(self.patience(), &mut messages);
            // The service and the program wait for our answers, so a panic must not end the loop.
            for message in messages.drain(..) {
                delivery::WRITER.note_move();
                host::panic::contain(|| self.handle(message));
                host::panic::contain(|| self.commit_if_due());
            }
            host::panic::contain(|| self.commit_if_due());
            host::panic::contain(|| self.close_settled_sessions());
        }
    }

    fn patience(&self) -> Duration {
        if self.sessions.iter().any(|it| it.state != State::Running) {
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
                (0..self.sessions.len()).for_each(|index| self.offer(index, &batch));
            }
            Message::Count(epoch, tally) => {
                let sessions = self.sessions.iter_mut();
                for session in sessions.filter(|session| session.epochs.contains(&epoch)) {
                    session.count(&tally);
                }
            }
            Message::Event(epoch, topic, event) => {
                outbox::release(event.bytes());
                for session in self.sessions.iter_mut().filter(|it| it.wants(epoch, topic)) {
                    session.write_event(&self.process, &event);
                }
            }
            Message::LostEvents(epoch, topic, count) => {
                for session in self.sessions.iter_mut().filter(|it| it.wants(epoch, topic)) {
                    session.accounts.events_lost += count;
                }
            }
            Message::UnknownVsyncs(epoch, count) => {
                let sessions = self.sessions.iter_mut();
                for session in sessions.filter(|it| it.wants(epoch, Topic::Vsync)) {
                    session.accounts.vsyncs_unknown += count;
                }
            }
            Message::Statement(instance, statement) => {
                if let Some(session) = find(&mut self.sessions, instance) {
                    session.write_statement(&self.process, &statement);
                }
            }
            Message::Trigger(name) => self.triggers.push(name),
            Message::Start(instance, source, epoch, topics, settings) => {
                match find(&mut self.sessions, instance) {
                    Some(session) => session.widen(topics, &settings),
                    None => {
                        let session = Session::new(instance, source, epoch, topics, *settings);
                        if session.topics.has(Topic::Memory) {
                            // Or else an allocation could fall between the statement and the events.
                            registry::wait_for_announcement();
                            ledger::state(instance, epoch);
                        }
                        self.sessions.push(session);
                        delivery::set_awaited(true);
                    }
                }
            }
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
                crate::worker::collect();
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
            Message::Stop(instance, epoch, pending) => {
                if let Some(session) = find(&mut self.sessions, instance) {
                    session.epochs.end = epoch;
                    session.stop = Some(pending);
                    if session.state == State::Running {
                        session.state = State::Stopping(Instant::now() + limits::GPU_WAIT);
                    }
                }
            }
            Message::Close(instance, outstanding) => self.close(instance, outstanding),
            Message::Deliver(delivery) => self.deliver(delivery),
        }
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
        let own = session.epochs.contains(&batch.epoch);
        if own {
            session.accounts.add(&batch.tally, session.settings.level);
            session.accounts.note_clock_error(batch.clock_error);
            session.note_disturbance(&self.process, batch);
        }
        if let Some(frames) = session.label_frames(batch) {
            session.write(&self.process, &frames, None, &frames.stages);
        }
        let mut parts = batch.stages.chunks(STAGES_AT_A_TIME);
        let first = parts.next().unwrap_or_default();
        session.write(&self.process, batch, batch.call.filter(|_| own), first);
        for part in parts {
            self.commit_if_due();
            self.sessions[index].write(&self.process, batch, None, part);
        }
    }

    fn write_counters(&mut self, index: usize, batch: &StageBatch) {
        self.sessions[index].write_counters(&self.process, |counters, packets, accounts| {
            counters.account(packets, accounts, batch);
        });
        for place in 0..batch.readings.as_ref().map_or(0, |it| it.stages.len()) {
            self.sessions[index].write_counters(&self.process, |counters, packets, _| {
                counters.write(packets, batch, place);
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
        let mut any = false;
        for session in &mut self.sessions {
            // How many stages a panic has cost is unknown, but the trace must not look whole.
            let internal = |cause| cause == MissingCause::InternalError;
            if host::panic::happened() && !session.accounts.losses().any(internal) {
                session.accounts.miss(MissingCause::InternalError, 1);
            }
            session.write_accounts(&self.process, false);
            any |= session.commit();
            if std::mem::take(&mut session.saw_slow_frame) {
                self.triggers.push(triggers::SLOW_FRAME);
            }
        }
        self.warnings.tell_of(&self.sessions);
        self.fire_triggers();
        if let Some(link) = &mut self.link {
            link.exchange(any);
        }
    }

    fn fire_triggers(&mut self) {
        self.triggers.dedup();
        for name in self.triggers.drain(..) {
            sdk::activate_trigger(name);
            if let Some(link) = &mut self.link {
                link.triggers.push(name.into());
            }
        }
    }
}

fn find(sessions: &mut [Session], instance: Instance) -> Option<&mut Session> {
    sessions.iter_mut().find(|it| it.instance() == instance)
}

fn restate_memory(session: &Session) {
    if session.topics.has(Topic::Memory) {
        ledger::state(session.instance(), 0);
    }
}
