//! The end of a session, and of the process: waits for the GPU, and closes the accounts.

use std::time::Instant;

use stagelight_format::link::{Source, triggers};
use stagelight_format::timeline::MissingCause;

use super::{Writer, restate_memory};
use crate::front_end::Outstanding;
use crate::host;
use crate::producer::message::{Delivery, Extent, Message};
use crate::producer::sdk::{self, Instance};
use crate::producer::session::State;
use crate::producer::{delivery, outbox};

impl Writer {
    pub(super) fn close_settled_sessions(&mut self) {
        for index in 0..self.sessions.len() {
            if let State::Stopping(deadline) = self.sessions[index].state {
                (self.collect)();
                self.try_to_close(index, Instant::now() >= deadline);
            }
        }
    }

    /// The closing message queues behind every batch that `outstanding` does not count.
    fn try_to_close(&mut self, index: usize, is_overdue: bool) {
        let session = &mut self.sessions[index];
        let instance = session.instance();
        let level = session.settings.level;
        crate::front_end::outstanding(session.epochs.clone(), &mut |outstanding| {
            // The log too waits for the GPU, which passes inserted labels.
            if is_overdue || outstanding.in_flight.shown_at(level) == 0 {
                restate_memory(session);
                session.state = State::Closing;
                outbox::send(Message::Close(instance, outstanding));
            }
        });
    }

    pub(super) fn close(&mut self, instance: Instance, outstanding: Outstanding) {
        let mut sessions = self.sessions.iter();
        let Some(index) = sessions.position(|session| session.instance() == instance) else {
            return;
        };
        if self.sessions[index].source == Source::Stages {
            for batch in &outstanding.open_labels {
                host::panic::contain(|| self.write_stages(index, batch));
            }
        }
        // An exit waits for as long as a session is left, so not even a panic may keep one.
        host::panic::contain(|| self.write_last_packets(index, &outstanding));

        // The service takes the session to have stopped when it is dropped, so that comes last.
        let closed = self.sessions.remove(index);
        tracing::info!(source = ?closed.source, accounts = ?closed.accounts, "a session has ended");
        if self.sessions.is_empty() {
            self.sign_off();
        }
        drop(closed);
    }

    fn write_last_packets(&mut self, index: usize, outstanding: &Outstanding) {
        host::panic::test_site("close");
        let session = &mut self.sessions[index];
        let cause = if self.is_exiting {
            MissingCause::Unfinished
        } else {
            MissingCause::StillRunning
        };
        session.count_outstanding(outstanding, cause);
        session.write_accounts(&self.process, true);
        if self.is_exiting && self.sessions.len() == 1 {
            self.triggers.push(triggers::EXIT);
        }
        self.commit();
    }

    /// Gets the last packets out of the process, once no session is left.
    fn sign_off(&mut self) {
        if let Some(link) = self.link.take() {
            link.complete();
        }
        sdk::wait_for_commits();
        delivery::set_awaited(false);
    }

    pub(super) fn deliver(&mut self, delivery: Delivery) {
        if delivery.extent == Extent::Final && !self.sessions.is_empty() {
            self.is_exiting = true;
            for index in 0..self.sessions.len() {
                if self.sessions[index].state != State::Closing {
                    self.try_to_close(index, true);
                }
            }
            // The delivery comes round again behind the messages that close the sessions.
            return outbox::send(Message::Deliver(delivery));
        }
        self.commit();
        match delivery.extent {
            Extent::Published => sdk::wait_for_commits(),
            Extent::Final => self.sign_off(),
        }
    }
}
