//! The program's waits for the GPU, each with arrows from the work that ended it.

use ash::vk::{self, Handle};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Call, Topic};
use stagelight_runtime::host::lock;

use super::calls::{Stopwatch, WAIT, heed_loss};
use crate::device::Device;
use crate::queue::Queue;

fn add_arrows(call: &mut Call, stages: impl IntoIterator<Item = u64>) {
    call.awaited.extend(stages);
    call.awaited.sort_unstable();
    call.awaited.dedup();
}

pub unsafe extern "system" fn fences<const NEXT: usize>(
    handle: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    // SAFETY: valid usage, by which the fences live until we return.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkWaitForFences>(handle, NEXT);
        let watch = Stopwatch::for_wait(timeout);
        let result = next(handle, count, fences, all, timeout);
        watch.finish(device, (NEXT, WAIT), result, |call| {
            let is_signalled = |&&fence: &&vk::Fence| {
                result == vk::Result::SUCCESS
                    && (all != vk::FALSE
                        || count == 1
                        || device.vk.get_fence_status(fence) == Ok(true))
            };
            let signalled = array(fences, count).iter().filter(is_signalled);
            let work =
                signalled.filter_map(|it| device.signals.follow(|all| all.fence(it.as_raw()))?);
            add_arrows(call, work.map(|work| work.stage));
        })
    }
}

pub unsafe extern "system" fn semaphores<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::SemaphoreWaitInfo,
    timeout: u64,
) -> vk::Result {
    // SAFETY: valid usage, by which the semaphores are timelines and live until we return.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkWaitSemaphores>(handle, NEXT);
        let watch = Stopwatch::for_wait(timeout);
        let result = next(handle, info, timeout);
        watch.finish(device, (NEXT, WAIT), result, |call| {
            let (info, count) = (&*info, (*info).semaphore_count);
            let all = count == 1 || !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
            let wanted = array(info.p_semaphores, count).iter();
            let reached = wanted
                .zip(array(info.p_values, count))
                .filter(|&(&it, &value)| {
                    result == vk::Result::SUCCESS
                        && (all || device.semaphore_value(it) >= Some(value))
                });
            let work = reached.filter_map(|(semaphore, &value)| {
                let wait = device
                    .signals
                    .follow(|it| it.wait(semaphore.as_raw(), value))?;
                wait.signaller().work()
            });
            add_arrows(call, work.map(|work| work.stage));
        })
    }
}

pub unsafe extern "system" fn poll_fence<const NEXT: usize>(
    handle: vk::Device,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkGetFenceStatus>(handle, NEXT);
        heed_loss(device, next(handle, fence))
    }
}

pub unsafe extern "system" fn poll_semaphore<const NEXT: usize>(
    handle: vk::Device,
    semaphore: vk::Semaphore,
    value: *mut u64,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkGetSemaphoreCounterValue>(handle, NEXT);
        heed_loss(device, next(handle, semaphore, value))
    }
}

pub unsafe extern "system" fn queue_idle<const NEXT: usize>(handle: vk::Queue) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkQueueWaitIdle>(handle, NEXT);
        let watch = Stopwatch::start(Topic::Calls);
        let result = next(handle);
        watch.finish(device, (NEXT, WAIT), result, |call| {
            let queue = Queue::of(handle).filter(|_| result == vk::Result::SUCCESS);
            add_arrows(call, queue.and_then(drained));
        })
    }
}

pub unsafe extern "system" fn device_idle<const NEXT: usize>(handle: vk::Device) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkDeviceWaitIdle>(handle, NEXT);
        let watch = Stopwatch::start(Topic::Calls);
        let result = next(handle);
        watch.finish(device, (NEXT, WAIT), result, |call| {
            if result == vk::Result::SUCCESS {
                let queues = lock(&device.queues).clone();
                add_arrows(call, queues.iter().filter_map(|queue| drained(queue)));
            }
        })
    }
}

/// The last work of a queue that is now idle, unless it has been idle since the last such wait.
fn drained(queue: &Queue) -> Option<u64> {
    lock(&queue.submitter).order.drain().map(|work| work.stage)
}
