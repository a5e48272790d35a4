//! The bounded queue in front of the writer thread. Its lock is never held while writing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use prost::Message as _;

use stagelight_format::limits;
use stagelight_format::timeline::{
    Epoch, Event, Kind, MissingCause, StageBatch, StageCounts, Tally, Topic,
};
use stagelight_protos::stagelight::Delivery;

use super::message::{Message, TelemetrySample};
use crate::host::lock;

/// Counts are merged by epoch until they are sent, so that they take no room however many come.
struct Mail {
    messages: Vec<Message>,
    counts: Vec<(Epoch, Tally)>,
    lost_events: Vec<(Epoch, Topic, u64)>,
    unknown_vsyncs: BTreeMap<Epoch, u64>,
}

static MAIL: Mutex<Mail> = Mutex::new(Mail {
    messages: Vec::new(),
    counts: Vec::new(),
    lost_events: Vec::new(),
    unknown_vsyncs: BTreeMap::new(),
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

    fn lose_batch(&mut self, mut batch: StageBatch) {
        let mut dropped = StageCounts::default();
        for stage in &batch.stages {
            match stage.kind {
                Kind::Frame => self.lose_events(batch.epoch, Topic::Frames, 1),
                kind => dropped.count(kind.level()),
            }
        }
        batch.tally.miss(MissingCause::Backlog, dropped);
        self.count(batch.epoch, batch.tally);
    }

    fn lose_events(&mut self, epoch: Epoch, topic: Topic, count: u64) {
        let mut entries = self.lost_events.iter_mut();
        match entries.find(|(when, what, _)| *when == epoch && *what == topic) {
            Some((_, _, sum)) => *sum += count,
            None => self.lost_events.push((epoch, topic, count)),
        }
    }

    /// A count belongs after the start of its sessions and before their close.
    fn enqueue_counts(&mut self) {
        for (epoch, tally) in self.counts.drain(..) {
            self.messages.push(Message::Count(epoch, tally));
        }
        for (epoch, topic, count) in self.lost_events.drain(..) {
            self.messages.push(Message::LostEvents(epoch, topic, count));
        }
        while let Some((epoch, count)) = self.unknown_vsyncs.pop_first() {
            self.messages.push(Message::UnknownVsyncs(epoch, count));
        }
    }
}

/// Sends a message that takes no room in the backlog, and wakes the writer.
pub fn send(message: Message) {
    let mut mail = lock(&MAIL);
    mail.enqueue_counts();
    mail.messages.push(message);
    drop(mail);
    ARRIVED.notify_one();
}

/// Hands batches to the sessions that saw their submission. Past the limit they are counted.
pub fn publish(batches: impl IntoIterator<Item = StageBatch>) {
    let mut mail = lock(&MAIL);
    let before = mail.messages.len();
    for batch in batches {
        if take_room(batch.bytes()) {
            mail.messages.push(Message::Batch(batch));
        } else {
            mail.lose_batch(batch);
        }
    }
    if mail.messages.len() > before {
        drop(mail);
        ARRIVED.notify_one();
    }
}

/// Hands an event to the sessions of `epoch` that want its topic. Past the limit it is counted.
/// It wakes nobody: while there is a session, the writer comes by often enough.
pub fn publish_event(epoch: Epoch, topic: Topic, event: Event) {
    let mut mail = lock(&MAIL);
    if take_room(event.bytes()) {
        mail.messages.push(Message::Event(epoch, topic, event));
    } else {
        mail.lose_events(epoch, topic, 1);
    }
}

/// Past the limit the sample is counted. Like an event, it wakes nobody.
pub fn publish_telemetry(sample: TelemetrySample) {
    let mut mail = lock(&MAIL);
    if take_room(sample.bytes()) {
        mail.messages.push(Message::Telemetry(sample.into()));
    } else {
        mail.lose_events(sample.epoch, Topic::Telemetry, 1);
    }
}

/// Hands code to `stagelight record`, and returns whether there was room for it.
pub fn publish_code(code: Delivery) -> bool {
    let has_room = take_room(code.encoded_len());
    if has_room {
        send(Message::Code(code.into()));
    }
    has_room
}

pub fn count_lost_events(epoch: Epoch, topic: Topic, count: u64) {
    lock(&MAIL).lose_events(epoch, topic, count);
}

/// Counts a frame of which we will never learn whether it was shown.
pub fn count_unknown_vsync(epoch: Epoch) {
    *lock(&MAIL).unknown_vsyncs.entry(epoch).or_default() += 1;
}

/// Fires a trigger, once all that has been published is outside the process.
pub fn fire(trigger: &'static str) {
    send(Message::Trigger(trigger));
}

/// Counts stages that will have no batch.
pub fn count(epoch: Epoch, cause: MissingCause, stages: StageCounts) {
    lock(&MAIL).count(epoch, Tally::of(cause, stages));
}

fn take_room(bytes: usize) -> bool {
    let has_room = BACKLOG_BYTES.load(Ordering::Relaxed) < limits::BACKLOG_BYTES;
    if has_room {
        BACKLOG_BYTES.fetch_add(bytes, Ordering::Relaxed);
    }
    has_room
}

/// Gives back the room of a batch or an event that is about to be written.
pub fn release(bytes: usize) {
    BACKLOG_BYTES.fetch_sub(bytes, Ordering::Relaxed);
}

/// Takes all messages, after waiting up to `timeout` for the first. `messages` must be empty, and
/// the outbox keeps its memory for the next ones.
pub fn receive(timeout: Duration, messages: &mut Vec<Message>) {
    const KEPT_CAPACITY: usize = 1024;
    messages.shrink_to(KEPT_CAPACITY);
    let empty = |mail: &mut Mail| mail.messages.is_empty();
    let waited = ARRIVED.wait_timeout_while(lock(&MAIL), timeout, empty);
    let (mut mail, _) = waited.unwrap_or_else(PoisonError::into_inner);
    mail.enqueue_counts();
    std::mem::swap(&mut mail.messages, messages);
}
