//! Our state for a queue, which the program's threads and the worker share.

use std::sync::{Arc, Mutex};

use stagelight_driver::Family;
use stagelight_format::timeline::{Level, MissingCause, QueueInfo, StageCounts};
use stagelight_runtime::host::lock;
use stagelight_runtime::{producer, worker};

use crate::hang::HangWatch;
use crate::in_flight::{InFlight, Item};
use crate::readback::Reader;
use crate::replay::LabelBalance;
use crate::submit::Submitter;

/// A queue's state. Each part has its own lock, so that the worker does not hold up a submit.
pub struct Queue {
    pub family: Family,
    pub info: Arc<QueueInfo>,
    /// The program's threads lock this, and Vulkan nearly always lets only one of them at a queue.
    pub submitter: Mutex<Submitter>,
    /// Both sides lock this, and never hold it across a call into the driver.
    pub in_flight: Mutex<InFlight>,
    /// The worker locks this while it turns results into stages.
    pub reader: Mutex<Reader>,
    pub hang_watch: Mutex<HangWatch>,
}

impl Queue {
    pub fn new(family: Family, info: Arc<QueueInfo>) -> Self {
        Self {
            family,
            submitter: Mutex::default(),
            in_flight: Mutex::default(),
            reader: Mutex::new(Reader::new(info.clone(), &family)),
            hang_watch: Mutex::default(),
            info,
        }
    }

    /// Follows the beginning or end of a queue label. `item` is called only if a session wants it.
    pub fn follow_label(&self, balance: LabelBalance, item: impl FnOnce() -> Item) {
        let demand = producer::demand();
        let mut submitter = lock(&self.submitter);
        if demand.level < Some(Level::Pass) {
            return submitter.queue_labels.skip(balance);
        }
        if lock(&self.in_flight).is_full(StageCounts::default()) {
            if balance == LabelBalance::CLOSE {
                producer::count(
                    demand.epoch,
                    MissingCause::TooManyInFlight,
                    StageCounts::one(Level::Pass),
                );
            }
            return submitter.queue_labels.skip(balance);
        }
        let resync = submitter.report_labels(LabelBalance::default(), balance);
        lock(&self.in_flight).push(demand.epoch, resync, item());
        worker::wake();
    }
}
