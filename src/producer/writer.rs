//! The thread that writes every packet.

use std::time::{Duration, Instant};

use super::counter_descriptor::Advertisement;
use super::delivery::{self, Delivery, Extent};
use super::identity::Identity;
use super::outbox::{self, Message};
use super::recorder_link::RecorderLink;
use super::sdk::{self, Instance};
use super::session::{Session, State};
use super::{Outstanding, Source, demand, ledger};
use crate::link::{self, triggers};
use crate::timeline::{Batch, Cause, Tally, Topic};
use crate::{host, limits};

/// A killed program loses what was written in this time.
const COMMIT_PERIOD: Duration = Duration::from_millis(50);
/// With the next, this keeps the embedded service's buffer from ever filling.
const COMMIT_BYTES: usize = 512 << 10;
/// How often each sequence starts afresh and memory totals are told again, for ring buffers.
const REFRESH_PERIOD: Duration = Duration::from_secs(1);
const STAGES_AT_A_TIME: usize = 1024;

pub struct Writer {
    source: &'static dyn Source,
    process: Identity,
    link: Option<RecorderLink>,
    sessions: Vec<Session>,
    advertisement: Advertisement,
    last_commit: Instant,
    last_refresh: Instant,
    warned_of: Vec<Cause>,
    warned_of_events: bool,
    is_exiting: bool,
    /// To be fired after the next commit.
    triggers: Vec<&'static str>,
}

impl Writer {
    pub fn new(source: &'static dyn Source, process: Identity, link: Option<RecorderLink>) -> Self {
        delivery::set_awaited(link.is_some());
        Self {
            source,
            process,
            link,
            sessions: Vec::new(),
            advertisement: Advertisement::default(),
            last_commit: Instant::now(),
            last_refresh: Instant::now(),
            warned_of: Vec::new(),
            warned_of_events: false,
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

    fn find(&mut self, instance: Instance) -> Option<&mut Session> {
        let mut sessions = self.sessions.iter_mut();
        sessions.find(|session| session.instance() == instance)
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Batch(batch) => {
                outbox::release(batch.bytes());
                for index in 0..self.sessions.len() {
                    let session = &self.sessions[index];
                    if session.source == link::Source::Stages && batch.epoch >= session.epochs.start
                    {
                        self.write(index, &batch);
                    } else if session.source == link::Source::Counters
                        && session.epochs.contains(&batch.epoch)
                    {
                        self.write_counters(index, &batch);
                        if let Some(frames) = self.sessions[index].label_frames(&batch) {
                            self.write_counters(index, &frames);
                        }
                    }
                }
            }
            Message::Count(epoch, tally) => {
                let sessions = self.sessions.iter_mut();
                for session in sessions.filter(|session| session.epochs.contains(&epoch)) {
                    match session.source {
                        link::Source::Stages => {
                            session.accounts.add(&tally, session.settings.level)
                        }
                        link::Source::Counters => session.accounts.count_gaps_of(&tally),
                        link::Source::Log | link::Source::Memory => {}
                    }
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
            Message::Statement(instance, statement) => {
                let mut sessions = self.sessions.iter_mut();
                if let Some(session) = sessions.find(|it| it.instance() == instance) {
                    session.write_statement(&self.process, &statement);
                }
            }
            Message::Trigger(name) => self.triggers.push(name),
            Message::Start(instance, source, epoch, settings) => match self.find(instance) {
                Some(session) => session.widen(&settings),
                None => {
                    let session = Session::new(instance, source, epoch, *settings);
                    if session.topics.has(Topic::Memory) {
                        // Or else an allocation could fall between the statement and the events.
                        demand::wait_for_announcement();
                        ledger::state(instance, epoch);
                    }
                    self.sessions.push(session);
                    delivery::set_awaited(true);
                }
            },
            Message::Counters(instance, request) => {
                let mut sessions = self.sessions.iter_mut();
                if let Some(session) = sessions.find(|it| it.instance() == instance) {
                    session.ask_for_counters(&self.process, request);
                }
            }
            Message::Advertise(counters) => {
                if self.advertisement.add(counters) {
                    sdk::describe_counters(&self.advertisement.encode());
                }
            }
            Message::Flush(instance, pending) => {
                self.source.collect();
                if let Some(session) = self.find(instance) {
                    restate_memory(session);
                }
                outbox::send(Message::Commit(instance, pending));
            }
            Message::Commit(instance, _pending) => {
                if self.find(instance).is_some() {
                    self.commit();
                }
            }
            Message::Stop(instance, epoch, pending) => {
                if let Some(session) = self.find(instance) {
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

    fn write(&mut self, index: usize, batch: &Batch) {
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

    fn write_counters(&mut self, index: usize, batch: &Batch) {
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
            let internal = |cause| cause == Cause::InternalError;
            if host::panic::happened() && !session.accounts.losses().any(internal) {
                session.accounts.miss(Cause::InternalError, 1);
            }
            session.write_accounts(&self.process, false);
            any |= session.commit();
            if std::mem::take(&mut session.saw_slow_frame) {
                self.triggers.push(triggers::SLOW_FRAME);
            }
        }
        self.warn_of_losses();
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

    fn warn_of_losses(&mut self) {
        let events_lost = self.sessions.iter().any(|it| it.accounts.events_lost > 0);
        if events_lost && !std::mem::replace(&mut self.warned_of_events, true) {
            host::warn("events other than stages were lost; the trace has the count");
        }
        for cause in self.sessions.iter().flat_map(|it| it.accounts.losses()) {
            if cause != Cause::InternalError && !self.warned_of.contains(&cause) {
                self.warned_of.push(cause);
                let cause = cause.describe();
                host::warn(format_args!(
                    "stages were lost ({cause}); the trace has the count"
                ));
            }
        }
    }

    fn close_settled_sessions(&mut self) {
        for index in 0..self.sessions.len() {
            if let State::Stopping(deadline) = self.sessions[index].state {
                self.source.collect();
                self.try_to_close(index, Instant::now() >= deadline);
            }
        }
    }

    /// The closing message queues behind every batch that `outstanding` does not count.
    fn try_to_close(&mut self, index: usize, overdue: bool) {
        let session = &mut self.sessions[index];
        let (instance, level) = (session.instance(), session.settings.level);
        self.source
            .outstanding(session.epochs.clone(), &mut |mut outstanding| {
                // The log too waits for the GPU, which passes inserted labels.
                if overdue || outstanding.in_flight.shown_at(level) == 0 {
                    if session.source == link::Source::Counters {
                        if session.topics.has(Topic::Frames) {
                            session.accounts.events_lost += outstanding.frames;
                        }
                        let unfinished = Tally::of(Cause::Unfinished, outstanding.in_flight);
                        session.accounts.count_gaps_of(&unfinished);
                    }
                    if session.source != link::Source::Stages {
                        outstanding = Outstanding::default();
                    }
                    restate_memory(session);
                    session.state = State::Closing;
                    outbox::send(Message::Close(instance, outstanding));
                }
            });
    }

    fn close(&mut self, instance: Instance, outstanding: Outstanding) {
        let mut sessions = self.sessions.iter();
        let Some(index) = sessions.position(|session| session.instance() == instance) else {
            return;
        };
        for batch in &outstanding.open_labels {
            host::panic::contain(|| self.write(index, batch));
        }
        let session = &mut self.sessions[index];
        if session.topics.has(Topic::Frames) {
            session.accounts.events_lost += outstanding.frames;
        }
        let unfinished = Tally::of(Cause::Unfinished, outstanding.in_flight);
        session.accounts.add(&unfinished, session.settings.level);
        session.write_accounts(&self.process, true);
        if self.is_exiting && self.sessions.len() == 1 {
            self.triggers.push(triggers::EXIT);
        }
        self.commit();

        let closed = self.sessions.remove(index);
        if self.sessions.is_empty() {
            self.sign_off();
        }
        drop(closed);
    }

    fn sign_off(&mut self) {
        if let Some(link) = self.link.take() {
            link.complete();
        }
        sdk::wait_for_commits();
        delivery::set_awaited(false);
    }

    fn deliver(&mut self, delivery: Delivery) {
        if delivery.extent == Extent::Final && !self.sessions.is_empty() {
            self.is_exiting = true;
            for index in 0..self.sessions.len() {
                if self.sessions[index].state != State::Closing {
                    self.try_to_close(index, true);
                }
            }
            return outbox::send(Message::Deliver(delivery));
        }
        self.commit();
        match delivery.extent {
            Extent::Published => sdk::wait_for_commits(),
            Extent::Final => self.sign_off(),
        }
    }
}

fn restate_memory(session: &Session) {
    if session.topics.has(Topic::Memory) {
        ledger::state(session.instance(), 0);
    }
}
