//! Decides how much a submit call gets from us, and puts that in flight once the driver has it.

use std::sync::{Mutex, MutexGuard};

use ash::vk::{self, Handle};
use stagelight_format::timeline::{
    Level, MissingCause, StageCounts, StageIds, SubmitCall, Topic, reserve_stage_ids,
};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer::{self, Demand};
use stagelight_runtime::worker;

use super::batch::SubmitBatch;
use super::context::SubmitContext;
use super::plan::{Effort, Planner};
use super::rewrite;
use super::submitter::Submitter;
use crate::in_flight::{Completion, Item, Submission};
use crate::log::debug_once;
use crate::record::CommandBuffer;
use crate::replay::LabelBalance;
use crate::storage::Executed;

/// Says what a call's buffers amount to.
#[derive(Clone, Copy, Default)]
pub struct CallSummary {
    stage_counts: StageCounts,
    labels: LabelBalance,
    needs_resets: bool,
}

impl CallSummary {
    /// # Safety
    /// The batches are valid.
    #[inline]
    pub unsafe fn of<B: SubmitBatch>(batches: &[B]) -> Self {
        let mut summary = Self::default();
        // SAFETY: the caller guarantees that the batches are valid.
        for entry in batches.iter().flat_map(|batch| unsafe { batch.entries() }) {
            summary.stage_counts.count(Level::Submit);
            // SAFETY: a buffer that is being submitted is live.
            let Some(buffer) = (unsafe { CommandBuffer::of(B::buffer(entry)) }) else {
                continue;
            };
            // SAFETY: a buffer that is being submitted is not being recorded.
            let buffer = unsafe { buffer.summary() };
            summary.labels.then(buffer.labels);
            if let Some(recording) = &buffer.recording {
                summary.stage_counts += recording.script.stage_counts();
                // Secondaries that the buffer resets by itself still need to be kept alive.
                summary.needs_resets |= recording.holds_slots();
            }
        }
        summary
    }

    /// Whether the call needs nothing from us while no session wants stages.
    #[inline]
    pub fn is_plain(&self) -> bool {
        !self.needs_resets && self.labels.is_even()
    }
}

/// Holds what the slice of a submit call shows.
pub struct SubmitOutcome {
    pub result: vk::Result,
    pub submission_id: Option<u32>,
    pub frame: Option<u64>,
    /// These are the ids of the command buffers' slices, if a session wants arrows to them.
    pub slices: Option<StageIds>,
}

/// One intercepted submit call.
pub struct Interception<'a> {
    queue: &'a SubmitContext<'a>,
    submitter: MutexGuard<'a, Submitter>,
    demand: Demand,
    summary: CallSummary,
    /// Why the sessions will not get its stages, if so.
    dropped: Option<MissingCause>,
}

impl<'a> Interception<'a> {
    #[inline]
    pub fn new(
        queue: &'a SubmitContext<'a>,
        submitter: &'a Mutex<Submitter>,
        demand: Demand,
        summary: CallSummary,
    ) -> Self {
        Self {
            queue,
            submitter: lock(submitter),
            demand,
            summary,
            dropped: None,
        }
    }

    /// Passes the call on through `forward`, with our additions, and puts those in flight.
    ///
    /// # Safety
    /// The arguments are those of a valid submit call, which is under way.
    #[inline]
    pub unsafe fn submit<B: SubmitBatch>(
        mut self,
        batches: &[B],
        fence: vk::Fence,
        forward: impl Fn(&[B], vk::Fence) -> vk::Result,
    ) -> SubmitOutcome {
        let demand = self.demand;
        // SAFETY: the caller guarantees that the batches are valid.
        let mut submission = contain(|| unsafe { self.prepare(batches) }).flatten();
        let mut timed = submission
            .as_deref_mut()
            .filter(|submission| submission.call.is_some());
        let submission_id = timed.as_deref_mut().map(assign_ids);
        let shows_calls = demand.topics.has(Topic::Calls);
        let slices = timed
            .as_deref()
            .filter(|_| shows_calls)
            .map(Submission::slices);
        let mut frame = None;
        if demand.follows_signals() {
            let order = &mut self.submitter.order;
            // SAFETY: the caller guarantees that the batches are valid.
            let follow =
                || unsafe { order.follow(self.queue, demand.epoch, timed, batches, fence) };
            frame = contain(follow).flatten();
        }
        let time = host::boot_time();
        let result = match submission.as_deref_mut() {
            Some(ours) if ours.completion != Completion::Immediate => {
                let (rewritten, _) = B::rewritten(&mut self.submitter.rewritten);
                forward_with_our_fence(ours, rewritten, fence, forward)
            }
            _ => forward(batches, fence),
        };
        contain(|| self.finish(submission, result, time));
        SubmitOutcome {
            result,
            submission_id,
            frame,
            slices,
        }
    }

    /// Makes what we add to the call: everything if possible, else the resets alone.
    ///
    /// # Safety
    /// The batches are valid.
    unsafe fn prepare<B: SubmitBatch>(&mut self, batches: &[B]) -> Option<Box<Submission>> {
        host::exit::watch_thread();
        let (spare, full) = {
            let mut in_flight = lock(self.queue.in_flight);
            (
                in_flight.take_spare(),
                in_flight.is_full(self.summary.stage_counts),
            )
        };
        let mut submission =
            spare.unwrap_or_else(|| Submission::new(self.queue.storage, self.queue.family));
        if self.demand.level.is_some() {
            // SAFETY: the caller's promise.
            let attempt = || unsafe { self.build(&mut submission, batches, Effort::Timing) };
            let outcome = if full {
                Err(MissingCause::TooManyInFlight)
            } else {
                contain(attempt).unwrap_or(Err(MissingCause::InternalError))
            };
            self.dropped = outcome.err();
            if outcome.is_ok() {
                return Some(submission);
            }
            submission.clear(self.queue.storage, Executed::No);
        }
        if self.summary.needs_resets {
            // Standby buffers put nothing more in flight.
            let efforts = if full {
                [Effort::Fallback, Effort::Resets]
            } else {
                [Effort::Resets, Effort::Fallback]
            };
            for effort in efforts {
                // SAFETY: the caller's promise.
                if unsafe { self.build(&mut submission, batches, effort) }.is_ok() {
                    return Some(submission);
                }
                submission.clear(self.queue.storage, Executed::No);
            }
        }
        self.recycle(submission);
        None
    }

    /// # Safety
    /// The batches are valid.
    unsafe fn build<B: SubmitBatch>(
        &mut self,
        submission: &mut Submission,
        batches: &[B],
        effort: Effort,
    ) -> Result<(), MissingCause> {
        host::panic::test_site("submit");
        let Submitter {
            helper_pool,
            steps,
            rewritten,
            ..
        } = &mut *self.submitter;
        let timed = effort == Effort::Timing;
        submission.call = timed.then(SubmitCall::default);
        submission.stage_counts = self.summary.stage_counts;
        if timed && self.demand.counters {
            let setup = self.queue.counters.setup();
            submission.collection = setup.map(|setup| setup.collection.clone());
        }
        // SAFETY: the caller guarantees that the batches are valid.
        unsafe { Planner::new(self.queue, submission, steps, effort).plan(batches) };
        // SAFETY: `steps` has just been planned for these batches and this submission.
        unsafe {
            rewrite::rewrite(
                self.queue,
                helper_pool,
                submission,
                effort,
                steps,
                batches,
                rewritten,
            )
        }
    }

    fn finish(mut self, mut submission: Option<Box<Submission>>, result: vk::Result, time: u64) {
        if result != vk::Result::SUCCESS {
            if let Some(submission) = submission {
                self.recycle(submission);
            }
            return;
        }
        let CallSummary {
            stage_counts,
            labels,
            ..
        } = self.summary;
        let epoch = self.demand.epoch;
        if let Some(cause) = self.dropped {
            producer::count(epoch, cause, stage_counts);
        }
        self.submitter.calls += 1;
        let mut resync = Default::default();
        match submission
            .as_mut()
            .and_then(|submission| submission.call.as_mut())
        {
            Some(call) => {
                call.time = time;
                call.thread = host::thread_id();
                call.epoch = epoch;
                call.serial = self.submitter.calls;
                resync = self
                    .submitter
                    .report_labels(labels, LabelBalance::default());
            }
            None => self.submitter.buffer_labels.skip(labels),
        }
        let Some(mut submission) = submission else {
            return;
        };
        match submission.completion {
            Completion::Unwatched => return self.recycle(submission),
            Completion::Fence => {
                submission.token = self.submitter.helper_pool.fallback_resets.take_token()
            }
            Completion::Immediate | Completion::LaterFence => {}
        }
        lock(self.queue.in_flight).push(epoch, resync, Item::Submission(submission));
        worker::wake();
    }

    /// Keeps for later a submission that has nothing of its own on the GPU.
    fn recycle(&self, mut submission: Box<Submission>) {
        submission.clear(self.queue.storage, Executed::No);
        lock(self.queue.in_flight).keep_spare(submission);
    }
}

/// Forwards the rewritten batches, and sees to it that we learn when they have finished.
#[inline]
fn forward_with_our_fence<B>(
    ours: &mut Submission,
    batches: &[B],
    programs_fence: vk::Fence,
    forward: impl Fn(&[B], vk::Fence) -> vk::Result,
) -> vk::Result {
    if ours.completion == Completion::Unwatched {
        return forward(batches, programs_fence);
    }
    if programs_fence.is_null() {
        return forward(batches, ours.fence);
    }
    // The program may reset or destroy its fence at any time, so ours follows in a call of its own.
    let result = forward(batches, programs_fence);
    if result == vk::Result::SUCCESS
        && let Err(error) = forward(&[], ours.fence).result()
    {
        debug_once!(?error, "our fence could not be submitted");
        ours.completion = Completion::LaterFence;
    }
    result
}

/// Returns the submission's own id.
fn assign_ids(submission: &mut Submission) -> u32 {
    let mut next = reserve_stage_ids(
        submission
            .executions
            .iter()
            .map(|execution| execution.ids())
            .sum(),
    );
    for execution in &mut submission.executions {
        execution.id = next;
        next += execution.ids();
    }
    submission.ids_end = next;
    let id = stagelight_format::encode::identity::next_submission_id();
    submission.call.get_or_insert_default().id = id;
    id
}
