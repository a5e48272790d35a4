//! Hooks for the program's waits for the GPU. Each slice has arrows from the work that ended it.

use std::ops::Deref;

use ash::vk::{self, Handle};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Call, Topic};
use stagelight_format::trace_names::category::WAIT;
use stagelight_runtime::host::lock;
use stagelight_runtime::producer;

use super::stopwatch::{Stopwatch, check_for_loss};
use crate::device::{self, Device};
use crate::queue::Queue;
use crate::replay::Work;

fn add_arrows(call: &mut Call, work: impl IntoIterator<Item = Work>) {
    call.awaited.extend(work.into_iter().map(|work| work.stage));
    call.awaited.sort_unstable();
    call.awaited.dedup();
}

pub unsafe extern "system" fn fences<const NEXT: usize>(
    handle: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    wait_all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkWaitForFences>(handle, NEXT) };
    let stopwatch = Stopwatch::for_wait(timeout);
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, count, fences, wait_all, timeout) };
    stopwatch.finish(device, NEXT, WAIT, result, |call| {
        if result != vk::Result::SUCCESS {
            return;
        }
        let all_signalled = wait_all != vk::FALSE || count == 1;
        // SAFETY: the program must keep the fences alive until its wait returns.
        let status = |fence| unsafe { device.dispatch.vk.get_fence_status(fence) };
        // SAFETY: Vulkan requires an array of `count` fences.
        let fences = unsafe { array(fences, count) }.iter();
        let signalled = fences.filter(|&&fence| all_signalled || status(fence) == Ok(true));
        let signals = &device.events.signals;
        let work = signalled
            .filter_map(|fence| signals.follow(|history| history.fence(fence.as_raw()))?);
        add_arrows(call, work);
    })
}

pub unsafe extern "system" fn semaphores<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::SemaphoreWaitInfo,
    timeout: u64,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkWaitSemaphores>(handle, NEXT) };
    let stopwatch = Stopwatch::for_wait(timeout);
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, info, timeout) };
    stopwatch.finish(device, NEXT, WAIT, result, |call| {
        if result != vk::Result::SUCCESS {
            return;
        }
        // SAFETY: Vulkan requires a valid info.
        let info = unsafe { &*info };
        let count = info.semaphore_count;
        let all_reached = count == 1 || !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
        // SAFETY: a valid info has `count` semaphores and as many values.
        let (semaphores, values) =
            unsafe { (array(info.p_semaphores, count), array(info.p_values, count)) };
        // SAFETY: these are timeline semaphores, which must live until the wait returns.
        let value_of = |semaphore| unsafe { device.dispatch.semaphore_value(semaphore) };
        let awaited = semaphores.iter().zip(values);
        let reached = awaited
            .filter(|&(&semaphore, &value)| all_reached || value_of(semaphore) >= Some(value));
        let signals = &device.events.signals;
        let work = reached.filter_map(|(semaphore, &value)| {
            let wait = signals.follow(|history| history.wait(semaphore.as_raw(), value))?;
            wait.signaller().work()
        });
        add_arrows(call, work);
    })
}

pub unsafe extern "system" fn poll_fence<const NEXT: usize>(
    handle: vk::Device,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkGetFenceStatus>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    check_for_loss(device, unsafe { next(handle, fence) })
}

pub unsafe extern "system" fn poll_semaphore<const NEXT: usize>(
    handle: vk::Device,
    semaphore: vk::Semaphore,
    value: *mut u64,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) =
        unsafe { Device::hooked::<vk::PFN_vkGetSemaphoreCounterValue>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    check_for_loss(device, unsafe { next(handle, semaphore, value) })
}

pub unsafe extern "system" fn queue_idle<const NEXT: usize>(handle: vk::Queue) -> vk::Result {
    // SAFETY: Vulkan requires a live queue, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkQueueWaitIdle>(handle, NEXT) };
    let stopwatch = Stopwatch::start(Topic::Calls);
    // SAFETY: the device is live during a call on one of its queues.
    let queues = || Vec::from_iter(unsafe { device::find_queue(handle) });
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = wait_idle(queues, || unsafe { next(handle) });
    stopwatch.finish(device, NEXT, WAIT, result, |call| {
        if result == vk::Result::SUCCESS {
            // SAFETY: the device is live during a call on one of its queues.
            let queue = unsafe { device::find_queue(handle) };
            add_arrows(call, queue.and_then(drain));
        }
    })
}

pub unsafe extern "system" fn device_idle<const NEXT: usize>(handle: vk::Device) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkDeviceWaitIdle>(handle, NEXT) };
    let stopwatch = Stopwatch::start(Topic::Calls);
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = wait_idle(|| device.queues(), || unsafe { next(handle) });
    stopwatch.finish(device, NEXT, WAIT, result, |call| {
        if result == vk::Result::SUCCESS {
            add_arrows(
                call,
                device.queues().iter().filter_map(|queue| drain(queue)),
            );
        }
    })
}

/// Forwards a wait for idle queues, which proves that their work has ended even if the driver has
/// dropped one of its timestamps.
fn wait_idle<Q: Deref<Target = Queue>>(
    queues: impl FnOnce() -> Vec<Q>,
    forward: impl FnOnce() -> vk::Result,
) -> vk::Result {
    if producer::demand().level.is_none() {
        return forward();
    }
    let queues = queues();
    let awaited = Vec::from_iter(queues.iter().map(|queue| lock(&queue.in_flight).pushed()));
    let result = forward();
    if result == vk::Result::SUCCESS {
        for (queue, count) in queues.iter().zip(awaited) {
            lock(&queue.in_flight).note_ended(count);
        }
    }
    result
}

/// Returns the last work of a queue that is now idle, unless it has been idle since the last such
/// wait.
fn drain(queue: &Queue) -> Option<Work> {
    // Wine may have ended a thread in the middle of a submit, which then holds this lock for ever.
    queue.submitter.try_lock().ok()?.order.drain()
}
