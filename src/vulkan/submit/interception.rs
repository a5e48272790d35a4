//! Decides how much a submit call gets from us, and puts that in flight once the driver has it.

use std::sync::{Mutex, MutexGuard};

use ash::vk::{self, Handle};
use stagelight_driver::Reset;
use stagelight_format::timeline::{MissingCause, StageIds, Topic, reserve_stage_ids};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer::{self, Demand};
use stagelight_runtime::worker;

use super::batch::SubmitBatch;
use super::context::SubmitContext;
use super::helpers::Helpers;
use super::plan::{Effort, Planner};
use super::submitter::Submitter;
use super::summary::{CallSummary, buffers_of};
use crate::in_flight::{Completion, Item, Submission};
use crate::log::debug_once;
use crate::replay::LabelBalance;
use crate::storage::{Executed, Readout};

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
    is_fence_due: bool,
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
            is_fence_due: false,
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
        self.submitter.rewritten.placements.clear();
        // SAFETY: the caller guarantees that the batches are valid.
        let mut submission = contain(|| unsafe { self.prepare(batches) }).flatten();
        let mut timed = submission.as_deref_mut();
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
        let rewritten = &mut self.submitter.rewritten;
        // SAFETY: the placements are empty, or have just been planned for these batches.
        let batches = unsafe { rewritten.batches(batches) };
        let time = host::boot_time();
        let result = match submission.as_deref_mut() {
            Some(ours) if ours.completion == Completion::Fence => {
                forward_with_our_fence(ours, batches, fence, forward)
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

    /// Makes what we add to the call: everything if possible, else the resets alone. Returns the
    /// submission if the call is timed.
    ///
    /// # Safety
    /// The batches are valid.
    unsafe fn prepare<B: SubmitBatch>(&mut self, batches: &[B]) -> Option<Box<Submission>> {
        host::exit::watch_thread();
        if self.summary.holds_slots {
            // SAFETY: the caller's promise.
            unsafe { self.prepare_slots(batches) };
        }
        if self.demand.level.is_none() && !self.summary.has_reset_buffers {
            return None;
        }
        let (spare, full) = {
            let mut in_flight = lock(self.queue.in_flight);
            self.is_fence_due = in_flight.is_fence_due();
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
        // SAFETY: the caller's promise.
        _ = unsafe { self.build(&mut submission, batches, Effort::Resets) };
        self.recycle(submission);
        None
    }

    /// Does the host's part in making the buffers' queries ready for another execution.
    ///
    /// # Safety
    /// The batches are valid.
    unsafe fn prepare_slots<B: SubmitBatch>(&self, batches: &[B]) {
        let SubmitContext {
            dispatch, storage, ..
        } = *self.queue;
        // SAFETY: the caller guarantees that the batches are valid.
        for buffer in unsafe { buffers_of(batches) }.flatten() {
            let Some(recording) = &buffer.recording else {
                continue;
            };
            // SAFETY: the program is submitting the buffer.
            unsafe { recording.save_unread_values(&dispatch.vk) };
            if buffer.reset_buffer.is_none() {
                // SAFETY: a buffer that may be pending has a reset buffer, or no slots to reset.
                unsafe { storage.reset_on_host(&recording.queries.resets) };
            }
            // SAFETY: the device is live during a submit call.
            unsafe { storage.clear_markers(&recording.queries.resets) };
        }
    }

    /// # Safety
    /// The batches are valid.
    unsafe fn build<B: SubmitBatch>(
        &mut self,
        submission: &mut Submission,
        batches: &[B],
        effort: Effort,
    ) -> Result<(), MissingCause> {
        if effort == Effort::Timing {
            host::panic::test_site("submit");
            submission.stage_counts = self.summary.stage_counts;
            submission.readout = self.readout();
            if self.demand.counters {
                let setup = self.queue.counters.setup();
                submission.collection = setup.map(|setup| setup.collection.clone());
            }
        }
        let Submitter {
            helper_pool,
            steps,
            rewritten,
            ..
        } = &mut *self.submitter;
        // SAFETY: the caller guarantees that the batches are valid.
        unsafe { Planner::new(self.queue, submission, steps, effort).plan(batches) };
        let helpers = Helpers::new(
            self.queue,
            helper_pool,
            submission,
            &mut rewritten.placements,
        );
        // SAFETY: `steps` has just been planned for this submission.
        unsafe { helpers.carry_out(steps, self.is_fence_due) }
    }

    /// The GPU copies results where the host could not read them in time. It also copies what it
    /// resets, since the host could not tell old values from new if the work never ran.
    fn readout(&self) -> Readout {
        let wants_copy = self.summary.needs_gpu_copy || self.queue.family.reset == Reset::OnQueue;
        if wants_copy && self.queue.family.copies_results {
            Readout::GpuCopy
        } else {
            Readout::Host
        }
    }

    fn finish(mut self, submission: Option<Box<Submission>>, result: vk::Result, time: u64) {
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
        let Some(mut submission) = submission else {
            return self.submitter.buffer_labels.skip(labels);
        };
        let call = &mut submission.call;
        call.time = time;
        call.thread = host::thread_id();
        call.epoch = epoch;
        call.serial = self.submitter.calls;
        let resync = self
            .submitter
            .report_labels(labels, LabelBalance::default());
        lock(self.queue.in_flight).push(epoch, resync, Item::Submission(submission));
        worker::wake();
    }

    /// Keeps for later a submission that has nothing of its own on the GPU.
    fn recycle(&self, mut submission: Box<Submission>) {
        submission.clear(self.queue.storage, Executed::No);
        lock(self.queue.in_flight).keep_spare(submission);
    }
}

/// Forwards the batches, and sees to it that we learn when they have finished.
#[inline]
fn forward_with_our_fence<B>(
    ours: &mut Submission,
    batches: &[B],
    programs_fence: vk::Fence,
    forward: impl Fn(&[B], vk::Fence) -> vk::Result,
) -> vk::Result {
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
    submission.call.id = id;
    id
}
