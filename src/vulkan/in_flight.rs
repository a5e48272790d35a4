//! What has been submitted to one queue and not yet read back.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use stagelight_driver::{Family, Reset};
use stagelight_format::counters::request::Collection;
use stagelight_format::limits;
use stagelight_format::timeline::{Epoch, Level, Note, StageCounts, StageIds, SubmitCall};

use crate::record::Recording;
use crate::replay::{Execution, Resync, Wait};
use crate::storage::{Block, Executed, HostReadId, Queries, Region, Slots, Storage, ValueSource};

/// Dropped once the standby buffers submitted before it was taken have finished.
pub type InUseToken = Arc<()>;

/// All that we add to one submit call. It goes round: submitter, GPU, worker, submitter.
pub struct Submission {
    /// `None` if no session wants it, and it only resets queries.
    pub call: Option<SubmitCall>,
    pub stage_counts: StageCounts,
    /// These keep the recordings, and so their slots, alive.
    pub executions: Vec<Execution<Recording>>,
    /// This is the id after those of its stages.
    pub ids_end: u64,
    /// Notes and waits are keyed by the id of a command buffer's stage.
    pub notes: Vec<(u64, Note)>,
    pub waits: Vec<(u64, Wait)>,
    /// Whether another execution of one of its buffers may be pending.
    pub overlaps: bool,
    pub queries: Queries,
    pub results: Option<Region>,
    pub host_read: Option<HostReadId>,
    /// The counters that a session wants of it.
    pub collection: Option<Arc<Collection>>,
    /// Blocks that it resets for another family.
    pub blocks_to_reset: Vec<Block>,
    pub buffers: Vec<vk::CommandBuffer>,
    pub fence: vk::Fence,
    pub completion: Completion,
    pub token: Option<InUseToken>,
}

/// Says how we learn that a submission has finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// It has nothing of ours on the GPU.
    Immediate,
    Fence,
    /// Our fence could not be submitted, so the next that is will tell.
    LaterFence,
    /// We never do: it adds standby buffers only, and is not put in flight.
    Unwatched,
}

impl Submission {
    /// It gets its Vulkan objects when it first needs them, and keeps them.
    pub fn new(storage: &Arc<Storage>, family: &Family) -> Box<Self> {
        let needs_reset_slots = family.reset == Reset::OnOtherQueue;
        Box::new(Self {
            call: None,
            stage_counts: Default::default(),
            executions: Vec::new(),
            ids_end: 0,
            notes: Vec::new(),
            waits: Vec::new(),
            overlaps: false,
            queries: Queries::new(storage.clone(), needs_reset_slots),
            results: None,
            host_read: None,
            collection: None,
            blocks_to_reset: Vec::new(),
            buffers: Vec::new(),
            fence: vk::Fence::null(),
            completion: Completion::Immediate,
            token: None,
        })
    }

    /// Returns the ids of its command buffers' slices.
    pub fn slices(&self) -> StageIds {
        let timed = self
            .executions
            .iter()
            .filter(|execution| execution.has_slice());
        timed.map(|execution| execution.id).collect()
    }

    /// Whether its last timestamp has been copied out, if it has any to copy.
    ///
    /// # Safety
    /// The device is live.
    unsafe fn has_results(&self) -> Option<bool> {
        // A count may rightly be 0.
        let is_count = |at: &u32| self.queries.counts.iter().any(|range| range.contains(at));
        let last = (0..self.queries.values).rfind(|at| !is_count(at))?;
        // SAFETY: the caller's promise.
        Some(unsafe { self.results.as_ref()?.is_filled(last + 1) })
    }

    /// Gives back what is not kept for the next use. `ran` says whether the GPU executed it.
    pub fn clear(&mut self, storage: &Storage, executed: Executed) {
        self.executions.clear();
        self.notes.clear();
        self.waits.clear();
        self.overlaps = false;
        self.token = None;
        self.collection = None;
        self.queries.clear(Slots::Keep);
        if let Some(region) = self.results.take() {
            storage.return_region(region);
        }
        if let Some(host_read) = self.host_read.take() {
            storage.host_reads.cancel(host_read);
        }
        storage.return_reset_blocks(&mut self.blocks_to_reset, executed);
    }
}

pub enum Item {
    Submission(Box<Submission>),
    /// A queue label begins, with the id of its stage.
    OpenLabel(u64, Box<str>),
    CloseLabel,
}

pub struct Pending {
    pub epoch: Epoch,
    pub resync: [Resync; 2],
    pub item: Item,
}

impl Pending {
    /// Counts the stages that a session expects of it.
    pub fn stage_counts(&self) -> StageCounts {
        match &self.item {
            Item::Submission(submission) if submission.call.is_some() => submission.stage_counts,
            Item::CloseLabel => StageCounts::one(Level::Pass),
            Item::Submission(_) | Item::OpenLabel(..) => StageCounts::default(),
        }
    }

    fn completion(&self) -> (Completion, vk::Fence) {
        match &self.item {
            Item::Submission(submission) => (submission.completion, submission.fence),
            Item::OpenLabel(..) | Item::CloseLabel => (Completion::Immediate, vk::Fence::null()),
        }
    }
}

/// A copy of what a queue's oldest unfinished submission tells, to be examined without its lock.
pub struct SubmissionSnapshot {
    pub call: SubmitCall,
    pub resync: [Resync; 2],
    pub executions: Vec<Execution<Recording>>,
    pub sources: Vec<ValueSource>,
    pub waits: Vec<Wait>,
    /// Whether another execution of one of its buffers may be pending.
    pub overlaps: bool,
}

#[derive(Default)]
pub struct InFlight {
    pending: VecDeque<Pending>,
    stages: u64,
    #[expect(clippy::vec_box, reason = "they move between lists, and are large")]
    spare: Vec<Box<Submission>>,
}

impl InFlight {
    /// Takes a submission that has been used before, with its buffers and its fence.
    pub fn take_spare(&mut self) -> Option<Box<Submission>> {
        self.spare.pop()
    }

    pub fn keep_spare(&mut self, submission: Box<Submission>) {
        self.spare.push(submission);
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn is_full(&self, more: StageCounts) -> bool {
        self.pending.len() >= limits::SUBMISSIONS_IN_FLIGHT
            || self.stages + more.total() > limits::STAGES_IN_FLIGHT
    }

    pub fn push(&mut self, epoch: Epoch, resync: [Resync; 2], item: Item) {
        let pending = Pending {
            epoch,
            resync,
            item,
        };
        self.stages += pending.stage_counts().total();
        self.pending.push_back(pending);
    }

    /// How many items at the front have finished once the given fence, if any, has signalled.
    pub fn front(&self) -> Option<(usize, Option<vk::Fence>)> {
        let mut completions = self.pending.iter().map(Pending::completion).enumerate();
        if self.pending.front()?.completion().0 == Completion::Immediate {
            return Some((1, None));
        }
        let (index, (_, fence)) = completions.find(|(_, (how, _))| *how == Completion::Fence)?;
        Some((index + 1, Some(fence)))
    }

    fn submission(&self, index: usize) -> Option<&Submission> {
        match &self.pending.get(index)?.item {
            Item::Submission(submission) => Some(submission),
            Item::OpenLabel(..) | Item::CloseLabel => None,
        }
    }

    /// What its results say of whether the item at `index` has finished. On a lost device, they
    /// are a better witness than its fence.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn has_results(&self, index: usize) -> Option<bool> {
        // SAFETY: the caller's promise.
        unsafe { self.submission(index)?.has_results() }
    }

    /// Returns the call of the oldest item, if we would see it finish.
    pub fn oldest_call(&self) -> Option<SubmitCall> {
        let watched = |submission: &&Submission| submission.completion == Completion::Fence;
        self.submission(0).filter(watched)?.call
    }

    pub fn snapshot(&self) -> Option<SubmissionSnapshot> {
        let submission = self.submission(0)?;
        Some(SubmissionSnapshot {
            call: self.oldest_call()?,
            resync: self.pending.front()?.resync,
            executions: submission.executions.clone(),
            sources: submission.queries.sources.clone(),
            waits: submission
                .waits
                .iter()
                .map(|(_, wait)| wait.clone())
                .collect(),
            overlaps: submission.overlaps,
        })
    }

    pub fn pop(&mut self) -> Option<Pending> {
        let pending = self.pending.pop_front()?;
        self.stages -= pending.stage_counts().total();
        Some(pending)
    }

    pub fn stage_counts(&self, epochs: &Range<Epoch>) -> StageCounts {
        let mut stage_counts = StageCounts::default();
        for pending in self
            .pending
            .iter()
            .filter(|pending| epochs.contains(&pending.epoch))
        {
            stage_counts += pending.stage_counts();
        }
        stage_counts
    }
}
