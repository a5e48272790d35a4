//! What a command buffer leaves behind once it has been recorded.

use std::sync::{Arc, Mutex};

use ash::vk;
use stagelight_runtime::host::lock;

use crate::replay::{LabelBalance, Recorded, Script};
use crate::storage::{HostRead, Queries, ReadTicket, Readout, Slots};

/// A finished recording. Submissions share it, so it outlives a reset or a free of its buffer.
pub struct Recording {
    pub script: Script,
    pub queries: Queries,
    /// Whether its values may be overwritten before the host could read them.
    pub needs_gpu_copy: bool,
    /// These are the recordings of the secondaries that the buffer executes.
    pub(super) children: Vec<Arc<Recording>>,
    children_hold_slots: bool,
    /// This leads to the values of the latest execution, if the host is to read them.
    ticket: Mutex<Option<ReadTicket>>,
}

impl Recording {
    pub(super) fn new(queries: Queries) -> Self {
        Self {
            script: Script::default(),
            queries,
            needs_gpu_copy: false,
            children: Vec::new(),
            children_hold_slots: false,
            ticket: Mutex::default(),
        }
    }

    pub(super) fn add_child(&mut self, child: Arc<Self>) {
        self.needs_gpu_copy |= child.needs_gpu_copy;
        self.children_hold_slots |= child.holds_slots();
        self.children.push(child);
    }

    /// Whether running it touches any query of ours.
    #[inline]
    pub fn holds_slots(&self) -> bool {
        !self.queries.resets.is_empty() || self.children_hold_slots
    }

    fn children_with_slots(&self) -> impl Iterator<Item = &Arc<Self>> {
        let children = self.children.iter();
        children
            .take_while(|_| self.children_hold_slots)
            .filter(|child| child.holds_slots())
    }

    /// Notes that `read` wants the values of an execution, which are among its first `sources`.
    /// Secondaries are told too, because another primary may be the next to run them.
    pub fn expect_read(&self, read: &HostRead, sources: usize, readout: Readout) {
        if self.queries.has_hardware || (readout == Readout::Host && self.queries.values > 0) {
            *lock(&self.ticket) = Some(read.ticket(sources));
            for child in self.children_with_slots() {
                child.expect_read(read, sources, readout);
            }
        }
    }

    /// Reads what is still wanted of the last execution, which the next one will overwrite.
    ///
    /// # Safety
    /// The device is live, and the program is submitting the buffer.
    pub unsafe fn save_unread_values(&self, vk: &ash::Device) {
        let ticket = lock(&self.ticket).take();
        if let Some(ticket) = ticket {
            // SAFETY: only a buffer that cannot be pending twice gets a ticket, so the execution
            // has finished.
            unsafe { ticket.redeem(vk) };
        }
        for child in self.children_with_slots() {
            // SAFETY: the secondary is submitted along with this buffer.
            unsafe { child.save_unread_values(vk) };
        }
    }

    pub(super) fn clear(&mut self, slots: Slots) {
        self.script.restart();
        self.queries.clear(slots);
        self.needs_gpu_copy = false;
        self.children.clear();
        self.children_hold_slots = false;
        self.ticket = Mutex::default();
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
    /// This buffer of ours must run before each execution, where the host cannot reset the slots.
    pub reset_buffer: Option<vk::CommandBuffer>,
    pub instrumented: bool,
    pub labels: LabelBalance,
    /// Whether it is a secondary that runs entirely within a render pass.
    pub continues_pass: bool,
    /// Whether it starts by resuming a pass that another buffer suspended.
    pub resumes: bool,
    /// Whether it ends with a pass suspended.
    pub suspends: bool,
    /// Whether it may run again before its last execution has finished.
    pub repeats: bool,
}
