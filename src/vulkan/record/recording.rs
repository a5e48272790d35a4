//! What a command buffer leaves behind once it has been recorded.

use std::sync::Arc;

use crate::replay::{LabelBalance, Recorded, Script};
use crate::storage::{Queries, Slots};

/// A finished recording. Submissions share it, so it outlives a reset or a free of its buffer.
pub struct Recording {
    pub script: Script,
    pub queries: Queries,
    /// These are the recordings of the secondaries that the buffer executes.
    pub(super) children: Vec<Arc<Recording>>,
}

impl Recording {
    /// Whether running it touches any query of ours.
    #[inline]
    pub fn holds_slots(&self) -> bool {
        !self.queries.resets.is_empty() || self.children.iter().any(|child| child.holds_slots())
    }

    pub(super) fn clear(&mut self, slots: Slots) {
        self.script.restart();
        self.queries.clear(slots);
        self.children.clear();
    }
}

impl Recorded for Recording {
    fn script(&self) -> &Script {
        &self.script
    }

    fn child(&self, index: u32) -> &Self {
        &self.children[index as usize]
    }
}

/// What submitting or executing a buffer needs to know. All but `recording` is kept even with
/// no session.
#[derive(Default)]
pub struct BufferSummary {
    /// Present if the buffer is instrumented, or executes secondaries that are.
    pub recording: Option<Arc<Recording>>,
    pub instrumented: bool,
    pub labels: LabelBalance,
    /// Whether it starts by resuming a pass that another buffer suspended.
    pub resumes: bool,
    /// Whether it ends with a pass suspended.
    pub suspends: bool,
    /// Whether it may run again before our buffers have collected its timestamps.
    pub repeats: bool,
}
