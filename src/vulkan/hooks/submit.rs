//! Hooks that give work to a queue.

use ash::vk;
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Level, MissingCause, StageCounts, Topic};
use stagelight_format::trace_names::category::SUBMIT;
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer;

use super::stopwatch::Stopwatch;
use crate::device::{self, DeviceQueue};
use crate::submit::{CallSummary, Interception, SubmitBatch};

pub unsafe extern "system" fn submit<const NEXT: usize>(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo<'static>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: Vulkan requires `count` valid batches, and `NEXT` is this command's index.
    unsafe { intercept(queue, NEXT, array(batches, count), fence) }
}

pub unsafe extern "system" fn submit2<const NEXT: usize>(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo2<'static>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: Vulkan requires `count` valid batches, and `NEXT` is this command's index.
    unsafe { intercept(queue, NEXT, array(batches, count), fence) }
}

/// # Safety
/// The hook with this index has been called with these arguments.
#[inline]
unsafe fn intercept<B: SubmitBatch>(
    handle: vk::Queue,
    hook: usize,
    batches: &[B],
    fence: vk::Fence,
) -> vk::Result {
    type Next<B> = unsafe extern "system" fn(vk::Queue, u32, *const B, vk::Fence) -> vk::Result;
    // SAFETY: Vulkan requires a live queue, and both submit commands have this type.
    let (queue, next) = unsafe { device::hooked_queue::<Next<B>>(handle, hook) };
    // SAFETY: the batches are the program's own, or our valid rewriting of them.
    let forward = |batches: &[B], fence| unsafe {
        next(handle, batches.len() as u32, batches.as_ptr(), fence)
    };
    let Some(DeviceQueue { device, queue }) = queue else {
        if host::exit::is_forked() {
            // SAFETY: Vulkan requires valid batches.
            let buffers = batches.iter().map(|batch| unsafe { batch.entries() }.len());
            contain(|| host::unrecorded::count_forked_work(buffers.sum::<usize>() as u64));
        }
        return forward(batches, fence);
    };
    let demand = producer::demand();
    // SAFETY: Vulkan requires valid batches.
    let summary = unsafe { CallSummary::of(batches) };
    if !demand.follows_signals() {
        device.events.frames.note_unseen_work();
    }
    if demand.level.is_none() && summary.is_plain() {
        return forward(batches, fence);
    }

    let stopwatch = Stopwatch::start(Topic::Calls);
    let context = device.submit_context(queue);
    let interception = Interception::new(&context, &queue.submitter, demand, summary);
    // SAFETY: these are the arguments of the submit call that is under way.
    let outcome = unsafe { interception.submit(batches, fence, forward) };
    stopwatch.finish(device, hook, SUBMIT, outcome.result, |call| {
        if outcome.result != vk::Result::SUCCESS {
            return;
        }
        if let Some(id) = outcome.submission_id {
            call.arguments.push(("submission_id", u64::from(id).into()));
        }
        if let Some(frame) = outcome.frame {
            call.arguments.push(("frame", frame.into()));
        }
        call.submitted = outcome.slices.unwrap_or_default();
    })
}

/// A sparse bind takes a queue's time, but holds no command buffer and so no timestamp. Each batch
/// that binds something is counted as an untimed stage.
pub unsafe extern "system" fn bind_sparse<const NEXT: usize>(
    handle: vk::Queue,
    count: u32,
    infos: *const vk::BindSparseInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: Vulkan requires a live queue, and `NEXT` is this command's index.
    let (queue, next) = unsafe { device::hooked_queue::<vk::PFN_vkQueueBindSparse>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let forward = || unsafe { next(handle, count, infos, fence) };
    let Some(DeviceQueue { device, queue }) = queue else {
        return forward();
    };
    // SAFETY: Vulkan requires `count` valid batches.
    let batches = unsafe { array(infos, count) };
    let stopwatch = Stopwatch::start(Topic::Calls);
    let demand = producer::demand();
    if demand.follows_signals() {
        let context = device.submit_context(queue);
        let order = &lock(&queue.submitter).order;
        // SAFETY: Vulkan requires valid batches.
        contain(|| unsafe { order.follow_sparse(&context, demand.epoch, batches, fence) });
    }
    let result = forward();
    // SAFETY: Vulkan requires valid batches.
    unsafe { super::memory::note_sparse_binds(device, batches) };
    if result == vk::Result::SUCCESS && demand.level.is_some() {
        let mut stage_counts = StageCounts::default();
        for batch in batches {
            let binds = [
                batch.buffer_bind_count,
                batch.image_opaque_bind_count,
                batch.image_bind_count,
            ];
            if binds != [0; 3] {
                stage_counts.count(Level::Submit);
            }
        }
        contain(|| producer::count(demand.epoch, MissingCause::SparseBind, stage_counts));
    }
    stopwatch.finish(device, NEXT, SUBMIT, result, |_| {})
}
