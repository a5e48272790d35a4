//! `vkQueueSubmit` and `vkQueueSubmit2`: puts our buffers into the program's batches.
//!
//! They must go inside: only there do the program's fence and semaphores cover them.

mod batch;
mod interception;
mod order;
mod plan;
mod rewrite;
pub mod sparse;
mod standby;
mod supplies;

use ash::vk::{self, Handle};
use stagelight_format::timeline::{Topic, reserve_stage_ids};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::{host, producer};

use crate::events::calls::{SUBMIT, Stopwatch};
use crate::flight::{Completion, Submission};
use crate::queue::Queue;
use crate::replay::{LabelBalance, LabelDepth, Resync};
use batch::SubmitBatch;
use interception::{Interception, Survey};
use order::Order;
use rewrite::Rewritten;
use supplies::Supplies;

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
    unsafe {
        intercept(
            queue,
            NEXT,
            stagelight_driver::ffi::array(batches, count),
            fence,
        )
    }
}

pub unsafe extern "system" fn submit2<const NEXT: usize>(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo2<'static>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        intercept(
            queue,
            NEXT,
            stagelight_driver::ffi::array(batches, count),
            fence,
        )
    }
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
    let mut call = Interception::new(queue, demand, survey);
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
    watch.finish(&queue.device, (place, SUBMIT), result, |slice| {
        if result == vk::Result::SUCCESS {
            let numbers = [
                ("submission_id", id.map(u64::from)),
                ("frame", frame.flatten()),
            ];
            let known = numbers
                .into_iter()
                .filter_map(|(name, it)| Some((name, it?.into())));
            slice.arguments.extend(known);
            slice.submitted = submitted.unwrap_or_default();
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
    let id = stagelight_format::encode::identity::next_submission_id();
    submission.call.get_or_insert_default().id = id;
    id
}
