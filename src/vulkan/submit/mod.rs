//! `vkQueueSubmit` and `vkQueueSubmit2`: puts our buffers into the program's batches.
//!
//! They must go inside: only there do the program's fence and semaphores cover them.

mod batch;
mod order;
mod plan;
mod rewrite;
mod standby;
mod supplies;

use std::sync::MutexGuard;

use ash::vk::{self, Handle};

use super::calls::{SUBMIT, Stopwatch};
use super::flight::{Completion, Item, Submission};
use super::queue::Queue;
use super::readback;
use super::record::CommandBuffer;
use crate::host::{self, lock, panic::contain};
use crate::producer::{self, Demand};
use crate::timeline::{
    Cause, Census, LabelBalance, LabelDepth, Level, Resync, SubmitCall, Topic, reserve_stage_ids,
};
use batch::SubmitBatch;
use order::Order;
use plan::Planner;
use rewrite::Rewritten;
pub use standby::Lease;
use supplies::Supplies;

/// How much we add to a call. Each is the fallback for the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    Timing,
    /// Only what keeps the timestamps in the program's buffers valid.
    Resets,
    /// The same, without a new buffer or fence.
    Standby,
}

/// One queue's state on the submitting side.
#[derive(Default)]
pub struct Submitter {
    buffer_labels: LabelDepth,
    pub queue_labels: LabelDepth,
    pub supplies: Supplies,
    pub order: Order,
    calls: u64,
    steps: Vec<plan::Step>,
    rewritten: Rewritten,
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

pub unsafe extern "system" fn submit<const NEXT: usize>(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo<'static>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe { intercept(queue, NEXT, super::array(batches, count), fence) }
}

pub unsafe extern "system" fn submit2<const NEXT: usize>(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo2<'static>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe { intercept(queue, NEXT, super::array(batches, count), fence) }
}

/// # Safety
/// The hook at `place` has been called with these arguments.
#[inline]
unsafe fn intercept<B: SubmitBatch>(
    handle: vk::Queue,
    place: usize,
    batches: &[B],
    fence: vk::Fence,
) -> vk::Result {
    type Next<B> = unsafe extern "system" fn(vk::Queue, u32, *const B, vk::Fence) -> vk::Result;
    // SAFETY: the caller's promise.
    let (queue, next) = unsafe { Queue::hooked::<Next<B>>(handle, place) };
    // SAFETY: the batches are the program's own or our valid rewriting of them.
    let forward = |batches: &[B], fence| unsafe {
        next(handle, batches.len() as u32, batches.as_ptr(), fence)
    };
    let Some(queue) = queue else {
        return forward(batches, fence);
    };
    // SAFETY: the caller's promise.
    let (demand, survey) = (producer::demand(), unsafe { Survey::of(batches) });
    if !demand.follows_signals() {
        queue.device.frames.miss_work();
    }
    if demand.level.is_none() && !survey.needs_resets && survey.labels.is_even() {
        return forward(batches, fence);
    }

    let watch = Stopwatch::start(Topic::Calls);
    let mut call = Call {
        queue,
        submitter: lock(&queue.submitter),
        demand,
        survey,
        dropped: None,
    };
    // SAFETY: the caller's promise.
    let mut submission = contain(|| unsafe { call.prepare(batches) }).flatten();
    let mut timed = submission.as_deref_mut().filter(|it| it.call.is_some());
    let id = timed.as_deref_mut().map(assign_ids);
    let submitted = timed
        .as_ref()
        .filter(|_| watch.is_running())
        .map(|it| it.slices());
    let frame = demand.follows_signals().then(|| {
        let order = &mut call.submitter.order;
        // SAFETY: the caller's promise.
        contain(|| unsafe { order.follow((queue, demand.epoch), timed, batches, fence) })?
    });
    let time = host::boot_time();
    let result = match submission
        .as_mut()
        .filter(|it| it.completion != Completion::Immediate)
    {
        None => forward(batches, fence),
        Some(ours) if ours.completion == Completion::Unwatched => {
            forward(B::rewritten(&mut call.submitter.rewritten).0, fence)
        }
        Some(ours) if fence.is_null() => {
            forward(B::rewritten(&mut call.submitter.rewritten).0, ours.fence)
        }
        Some(ours) => {
            // The program may reset or destroy its fence at any time, so ours follows by itself.
            let result = forward(B::rewritten(&mut call.submitter.rewritten).0, fence);
            if result == vk::Result::SUCCESS && forward(&[], ours.fence) != vk::Result::SUCCESS {
                ours.completion = Completion::LaterFence;
            }
            result
        }
    };
    contain(|| call.finish(submission, result, time));
    watch.finish(&queue.device, (place, SUBMIT), result, |call| {
        if result == vk::Result::SUCCESS {
            let numbers = [
                ("submission_id", id.map(u64::from)),
                ("frame", frame.flatten()),
            ];
            let known = numbers
                .into_iter()
                .filter_map(|(name, it)| Some((name, it?.into())));
            call.arguments.extend(known);
            call.submitted = submitted.unwrap_or_default();
        }
    })
}

/// Returns the submission's own id.
fn assign_ids(submission: &mut Submission) -> u32 {
    let mut next = reserve_stage_ids(submission.executions.iter().map(|it| it.ids()).sum());
    for execution in &mut submission.executions {
        execution.id = next;
        next += execution.ids();
    }
    submission.ids_end = next;
    let id = producer::next_submission_id();
    submission.call.get_or_insert_default().id = id;
    id
}

/// What a call's buffers amount to.
#[derive(Clone, Copy, Default)]
struct Survey {
    census: Census,
    labels: LabelBalance,
    needs_resets: bool,
}

impl Survey {
    /// # Safety
    /// The batches are valid.
    #[inline]
    unsafe fn of<B: SubmitBatch>(batches: &[B]) -> Self {
        let mut survey = Self::default();
        // SAFETY: the caller's promise, by which the buffers are live and not being recorded.
        unsafe {
            for entry in batches.iter().flat_map(|batch| batch.entries()) {
                survey.census.count(Level::Submit);
                if let Some(outline) = CommandBuffer::of(B::buffer(entry)).map(|it| it.outline()) {
                    survey.labels.then(outline.labels);
                    if let Some(recording) = &outline.recording {
                        survey.census += recording.script.census();
                        // Secondaries that the buffer resets by itself still need to be kept alive.
                        survey.needs_resets |= recording.holds_slots();
                    }
                }
            }
        }
        survey
    }
}

/// One intercepted submit call.
struct Call<'a> {
    queue: &'a Queue,
    submitter: MutexGuard<'a, Submitter>,
    demand: Demand,
    survey: Survey,
    /// Why the sessions will not get its stages, if so.
    dropped: Option<Cause>,
}

impl Call<'_> {
    /// Makes what we add to the call: everything if possible, else the resets alone.
    ///
    /// # Safety
    /// The batches are valid.
    unsafe fn prepare<B: SubmitBatch>(&mut self, batches: &[B]) -> Option<Box<Submission>> {
        host::exit::watch_thread();
        let (spare, full) = {
            let mut flight = lock(&self.queue.flight);
            (flight.spare.pop(), flight.is_full(self.survey.census))
        };
        let mut submission = spare.unwrap_or_else(|| Supplies::new_submission(self.queue));
        if self.demand.level.is_some() {
            // SAFETY: the caller's promise.
            let attempt = || unsafe { self.build(&mut submission, batches, Effort::Timing) };
            let outcome = match full {
                true => Err(Cause::TooManyInFlight),
                false => contain(attempt).unwrap_or(Err(Cause::InternalError)),
            };
            self.dropped = outcome.err();
            if outcome.is_ok() {
                return Some(submission);
            }
            submission.clear(&self.queue.device, false);
        }
        if self.survey.needs_resets {
            // Standby buffers put nothing more in flight.
            let efforts = match full {
                true => [Effort::Standby, Effort::Resets],
                false => [Effort::Resets, Effort::Standby],
            };
            for effort in efforts {
                // SAFETY: the caller's promise.
                if unsafe { self.build(&mut submission, batches, effort) }.is_ok() {
                    return Some(submission);
                }
                submission.clear(&self.queue.device, false);
            }
        }
        self.shelve(submission);
        None
    }

    /// # Safety
    /// The batches are valid.
    unsafe fn build<B: SubmitBatch>(
        &mut self,
        submission: &mut Submission,
        batches: &[B],
        effort: Effort,
    ) -> Result<(), Cause> {
        host::panic::test_site("submit");
        let Submitter {
            supplies,
            steps,
            rewritten,
            ..
        } = &mut *self.submitter;
        let timed = effort == Effort::Timing;
        submission.call = timed.then(SubmitCall::default);
        submission.census = self.survey.census;
        if timed && self.demand.counters {
            let device = &self.queue.device;
            let instruments = device.counters.instruments(device);
            submission.collection = instruments.map(|it| it.collection.clone());
        }
        // SAFETY: the caller's promise.
        unsafe {
            Planner::new(self.queue, submission, steps, timed).plan(batches);
            rewrite::rewrite(
                self.queue, supplies, submission, effort, steps, batches, rewritten,
            )
        }
    }

    fn finish(mut self, submission: Option<Box<Submission>>, result: vk::Result, time: u64) {
        if result != vk::Result::SUCCESS {
            return submission
                .into_iter()
                .for_each(|submission| self.shelve(submission));
        }
        let Survey { census, labels, .. } = self.survey;
        let epoch = self.demand.epoch;
        if let Some(cause) = self.dropped {
            producer::count(epoch, cause, census);
        }
        self.submitter.calls += 1;
        let mut resync = Default::default();
        let mut submission = submission;
        match submission
            .as_mut()
            .and_then(|submission| submission.call.as_mut())
        {
            Some(call) => {
                (call.time, call.thread, call.epoch) = (time, host::thread_id(), epoch);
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
            Completion::Unwatched => return self.shelve(submission),
            Completion::Fence => submission.lease = self.submitter.supplies.standby.take_lease(),
            Completion::Immediate | Completion::LaterFence => {}
        }
        lock(&self.queue.flight).push(epoch, resync, Item::Submission(submission));
        readback::wake();
    }

    /// Keeps for later a submission that has nothing of its own on the GPU.
    fn shelve(&self, mut submission: Box<Submission>) {
        submission.clear(&self.queue.device, false);
        lock(&self.queue.flight).spare.push(submission);
    }
}
