//! What a queue keeps from one submit call to the next.

use super::helper_pool::HelperPool;
use super::order::Order;
use super::plan::Step;
use super::rewrite::Rewritten;
use crate::replay::{LabelBalance, LabelDepth, Resync};

/// One queue's state on the submitting side.
#[derive(Default)]
pub struct Submitter {
    pub(super) buffer_labels: LabelDepth,
    pub queue_labels: LabelDepth,
    pub helper_pool: HelperPool,
    pub order: Order,
    pub(super) calls: u64,
    pub(super) steps: Vec<Step>,
    pub(super) rewritten: Rewritten,
}

impl Submitter {
    pub fn report_labels(
        &mut self,
        in_buffers: LabelBalance,
        on_queue: LabelBalance,
    ) -> [Resync; 2] {
        [
            self.buffer_labels.report(in_buffers),
            self.queue_labels.report(on_queue),
        ]
    }
}
