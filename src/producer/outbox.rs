//! The bounded queue in front of the writer thread. Its lock is never held while writing.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::Outstanding;
use super::delivery::Delivery;
use super::sdk::{Instance, Pending};
use crate::host::lock;
use crate::limits;
use crate::settings::Settings;
use crate::timeline::{Batch, Cause, Census, Epoch, Tally};

pub enum Message {
    Batch(Batch),
    Count(Epoch, Tally),
    Start(Instance, Epoch, Settings),
    /// The service asks for a flush. `Commit` follows once finished work is in the outbox.
    Flush(Instance, Pending),
    Commit(Instance, Pending),
    /// The service ends a session. `Close` follows once the session's work is in the outbox.
    Stop(Instance, Epoch, Pending),
    Close(Instance, Outstanding),
    Deliver(Delivery),
}

struct Mail {
    messages: Vec<Message>,
    /// Stages that never became a batch. Merged by epoch, so that they take no room.
    counts: Vec<(Epoch, Tally)>,
}

static MAIL: Mutex<Mail> = Mutex::new(Mail {
    messages: Vec::new(),
    counts: Vec::new(),
});
static ARRIVED: Condvar = Condvar::new();
static BACKLOG_BYTES: AtomicUsize = AtomicUsize::new(0);

impl Mail {
    fn count(&mut self, epoch: Epoch, tally: Tally) {
        match self.counts.iter_mut().find(|(known, _)| *known == epoch) {
            Some((_, sum)) => sum.add(&tally),
            None => self.counts.push((epoch, tally)),
        }
    }

    /// A count belongs after the start of its sessions and before their close.
    fn enqueue_counts(&mut self) {
        let counts = self.counts.drain(..);
        (self.messages).extend(counts.map(|(epoch, tally)| Message::Count(epoch, tally)));
    }
}

pub fn send(message: Message) {
    let mut mail = lock(&MAIL);
    mail.enqueue_counts();
    mail.messages.push(message);
    drop(mail);
    ARRIVED.notify_one();
}

/// Hands batches to the sessions that saw their submission. Past the limit they are counted.
pub fn publish(batches: impl IntoIterator<Item = Batch>) {
    let mut mail = lock(&MAIL);
    let before = mail.messages.len();
    for mut batch in batches {
        if BACKLOG_BYTES.load(Ordering::Relaxed) < limits::BACKLOG_BYTES {
            BACKLOG_BYTES.fetch_add(batch.bytes(), Ordering::Relaxed);
            mail.messages.push(Message::Batch(batch));
        } else {
            let mut dropped = Census::default();
            for stage in &batch.stages {
                dropped.count(stage.kind.level());
            }
            batch.tally.miss(Cause::Backlog, dropped);
            mail.count(batch.epoch, batch.tally);
        }
    }
    if mail.messages.len() > before {
        drop(mail);
        ARRIVED.notify_one();
    }
}

/// Counts stages that will have no batch.
pub fn count(epoch: Epoch, cause: Cause, stages: Census) {
    lock(&MAIL).count(epoch, Tally::of(cause, stages));
}

/// Gives back the room of a batch that is about to be written.
pub fn release(batch: &Batch) {
    BACKLOG_BYTES.fetch_sub(batch.bytes(), Ordering::Relaxed);
}

/// Takes all there is, after waiting up to `patience` for a first message.
pub fn receive(patience: Duration) -> Vec<Message> {
    let empty = |mail: &mut Mail| mail.messages.is_empty();
    let waited = ARRIVED.wait_timeout_while(lock(&MAIL), patience, empty);
    let (mut mail, _) = waited.unwrap_or_else(PoisonError::into_inner);
    mail.enqueue_counts();
    std::mem::take(&mut mail.messages)
}
