//! The end of a session, and of the process: waits for the GPU, and closes the accounts.

use std::time::Instant;

use stagelight_format::link::{Source, triggers};

use super::{Writer, restate_memory};
use crate::front_end::Outstanding;
use crate::host;
use crate::producer::delivery::{self, Delivery, Extent};
use crate::producer::outbox::{self, Message};
use crate::producer::sdk::{self, Instance};
use crate::producer::session::State;

impl Writer {
    pub(super) fn close_settled_sessions(&mut self) {
        for index in 0..self.sessions.len() {
            if let State::Stopping(deadline) = self.sessions[index].state {
                crate::worker::collect();
                self.try_to_close(index, Instant::now() >= deadline);
            }
        }
    }

    /// The closing message queues behind every batch that `outstanding` does not count.
    fn try_to_close(&mut self, index: usize, overdue: bool) {
        let session = &mut self.sessions[index];
        let (instance, level) = (session.instance(), session.settings.level);
        crate::front_end::outstanding(session.epochs.clone(), &mut |outstanding| {
            // The log too waits for the GPU, which passes inserted labels.
            if overdue || outstanding.in_flight.shown_at(level) == 0 {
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
        let session = &mut self.sessions[index];
        session.count_outstanding(&outstanding);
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

    pub(super) fn deliver(&mut self, delivery: Delivery) {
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
