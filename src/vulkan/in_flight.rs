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
use crate::storage::{
    Block, Executed, HostRead, Queries, Readout, Region, Slots, Storage, ValueSource,
};

/// All that we add to one submit call. It goes round: submitter, GPU, worker, submitter.
pub struct Submission {
    pub call: SubmitCall,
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
    pub readout: Readout,
    /// The GPU copies the values into this region, if it does.
    pub results: Option<Region>,
    pub host_read: HostRead,
    /// The counters that a session wants of it.
    pub collection: Option<Arc<Collection>>,
    /// Blocks that it resets for another family.
    pub blocks_to_reset: Vec<Block>,
    pub buffers: Vec<vk::CommandBuffer>,
    pub fence: vk::Fence,
    pub completion: Completion,
}

/// A driver may fail to write a timestamp, which must not hold up all later results. So a fence
/// follows this many submissions in flight that have none, or those of this much time.
const MOST_UNFENCED: usize = 16;
const LONGEST_UNFENCED_NS: u64 = 100_000_000;

/// Says how we learn that a submission has finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// It has no results to wait for.
    Immediate,
    /// It has finished once the host can read all its timestamps, so the call needs no fence of
    /// ours. That holds only if the host has reset them, and we have added no buffer.
    Timestamps,
    Fence,
    /// Our fence could not be submitted, so the next that is will tell.
    LaterFence,
}

/// Tells whether a submission's last timestamp has been written. On a lost device, that is better
/// proof than its fence that it has finished.
pub enum Witness {
    Copied(bool),
    /// The host has to read the value with this index.
    OnHost(HostRead, u32),
}

impl Submission {
    /// It gets its Vulkan objects when it first needs them, and keeps them.
    pub fn new(storage: &Arc<Storage>, family: &Family) -> Box<Self> {
        let needs_reset_slots = family.reset == Reset::OnOtherQueue;
        Box::new(Self {
            call: SubmitCall::default(),
            stage_counts: Default::default(),
            executions: Vec::new(),
            ids_end: 0,
            notes: Vec::new(),
            waits: Vec::new(),
            overlaps: false,
            queries: Queries::new(storage.clone(), needs_reset_slots),
            readout: Readout::default(),
            results: None,
            host_read: HostRead::default(),
            collection: None,
            blocks_to_reset: Vec::new(),
            buffers: Vec::new(),
            fence: vk::Fence::null(),
            completion: Completion::Immediate,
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

    /// Returns `None` if it has no timestamp.
    ///
    /// # Safety
    /// The device is live.
    unsafe fn witness(&self) -> Option<Witness> {
        // A count may rightly be 0.
        let is_count = |at: &u32| self.queries.counts.iter().any(|range| range.contains(at));
        let last = (0..self.queries.values).rfind(|at| !is_count(at))?;
        Some(match &self.results {
            // SAFETY: the caller's promise.
            Some(region) => Witness::Copied(unsafe { region.is_filled(last + 1) }),
            None => Witness::OnHost(self.host_read.clone(), last),
        })
    }

    /// Gives back what is not kept for the next use.
    pub fn clear(&mut self, storage: &Storage, executed: Executed) {
        self.host_read.clear();
        self.executions.clear();
        self.notes.clear();
        self.waits.clear();
        self.overlaps = false;
        self.collection = None;
        self.queries.clear(Slots::Keep);
        if let Some(region) = self.results.take() {
            storage.return_region(region);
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
            Item::Submission(submission) => submission.stage_counts,
            Item::CloseLabel => StageCounts::one(Level::Pass),
            Item::OpenLabel(..) => StageCounts::default(),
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

pub enum Front {
    Finished,
    Timestamps {
        read: HostRead,
        /// Whether the program has seen the queue idle since, so that no more values will come.
        has_ended: bool,
    },
    AwaitsFence,
}

/// Decides when a submission gets a fence although its timestamps could tell its end.
#[derive(Default)]
struct FenceSchedule {
    /// So many have had none, since the last that had one or was seen to finish.
    unfenced: usize,
    /// These are the times of the first and the last of their calls.
    times: Range<u64>,
    /// Whether a submission waits for a later one's fence.
    is_owed: bool,
}

impl FenceSchedule {
    fn note_submitted(&mut self, submission: &Submission) {
        match submission.completion {
            Completion::Immediate => {}
            Completion::Fence => *self = Self::default(),
            Completion::LaterFence => self.is_owed = true,
            Completion::Timestamps => {
                if self.unfenced == 0 {
                    self.times.start = submission.call.time;
                }
                self.times.end = submission.call.time;
                self.unfenced += 1;
            }
        }
    }

    fn note_finished(&mut self) {
        self.unfenced = 0;
        self.times = 0..0;
    }

    fn is_due(&self) -> bool {
        self.is_owed
            || self.unfenced >= MOST_UNFENCED
            || self.times.end - self.times.start > LONGEST_UNFENCED_NS
    }
}

#[derive(Default)]
pub struct InFlight {
    pending: VecDeque<Pending>,
    stages: u64,
    /// These count items from the queue's first: those taken out, and those known to have ended.
    popped: u64,
    ended: u64,
    fences: FenceSchedule,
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

    /// Counts the items that have ever been added.
    pub fn pushed(&self) -> u64 {
        self.popped + self.pending.len() as u64
    }

    /// Notes that the first `count` items ever added have left the GPU.
    pub fn note_ended(&mut self, count: u64) {
        self.ended = self.ended.max(count);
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
        if let Item::Submission(submission) = &pending.item {
            self.fences.note_submitted(submission);
        }
        self.pending.push_back(pending);
    }

    /// Returns how to see whether the oldest item has finished, where that takes no fence.
    pub fn front(&self) -> Option<Front> {
        Some(match self.submission(0) {
            _ if self.pending.front()?.completion().0 == Completion::Immediate => Front::Finished,
            Some(oldest) if oldest.completion == Completion::Timestamps => Front::Timestamps {
                read: oldest.host_read.clone(),
                has_ended: self.popped < self.ended,
            },
            _ => Front::AwaitsFence,
        })
    }

    /// Returns the oldest fence, and how many items have finished once it has signalled.
    pub fn first_fence(&self) -> Option<(vk::Fence, usize)> {
        let mut completions = self.pending.iter().map(Pending::completion).enumerate();
        let (index, (_, fence)) = completions.find(|(_, (how, _))| *how == Completion::Fence)?;
        Some((fence, index + 1))
    }

    /// Whether the next submission should have a fence, even if its timestamps could tell its end.
    pub fn is_fence_due(&self) -> bool {
        self.fences.is_due()
    }

    fn submission(&self, index: usize) -> Option<&Submission> {
        match &self.pending.get(index)?.item {
            Item::Submission(submission) => Some(submission),
            Item::OpenLabel(..) | Item::CloseLabel => None,
        }
    }

    /// # Safety
    /// The device is live.
    pub unsafe fn witness(&self, index: usize) -> Option<Witness> {
        // SAFETY: the caller's promise.
        unsafe { self.submission(index)?.witness() }
    }

    /// Returns the call of the oldest item, if we would see it finish.
    pub fn oldest_call(&self) -> Option<SubmitCall> {
        let watched = |submission: &&Submission| {
            matches!(
                submission.completion,
                Completion::Fence | Completion::Timestamps
            )
        };
        Some(self.submission(0).filter(watched)?.call)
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
        self.popped += 1;
        if pending.completion().0 == Completion::Timestamps {
            self.fences.note_finished();
        }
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
