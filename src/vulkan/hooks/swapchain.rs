//! Hooks for swapchains, acquires and presents.

use std::sync::Arc;

use ash::vk::{self, Handle};
use stagelight_driver::chain;
use stagelight_driver::display::abi;
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Epoch, QueueInfo, Topic};
use stagelight_format::trace_names::category::PRESENT;
use stagelight_runtime::host::lock;
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer;

use super::stopwatch::Stopwatch;
use crate::device::{self, Device};
use crate::events::{Ending, Events};
use crate::queue::Queue;
use crate::replay::Signaller;

pub unsafe extern "system" fn create<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::SwapchainCreateInfoKHR,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::SwapchainKHR,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkCreateSwapchainKHR>(handle, NEXT) };
    // SAFETY: Vulkan requires a valid info.
    let mut info = unsafe { *info };
    // SAFETY: this is a copy of the info of the call that is under way.
    let choice = contain(|| unsafe { device.display.before_create(&mut info) }).flatten();
    // SAFETY: the arguments are the program's, but for flags that the device and the surface
    // support.
    let result = unsafe { next(handle, &info, allocator, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: a successful call has written the handle.
        let swapchain = unsafe { *created };
        let Events {
            swapchains, frames, ..
        } = &device.events;
        contain(|| {
            let window = swapchains.add(&device.info, frames, swapchain, info.surface)?;
            // SAFETY: the swapchain has just been created from the info that gave this choice.
            unsafe {
                device
                    .display
                    .after_create(swapchain, &info, choice?, window)
            }
        });
    }
    result
}

pub unsafe extern "system" fn destroy<const NEXT: usize>(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkDestroySwapchainKHR>(handle, NEXT) };
    // SAFETY: this is the swapchain of the call that is under way.
    contain(|| unsafe { device.display.before_destroy(swapchain) });
    contain(|| device.events.swapchains.remove(swapchain));
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, swapchain, allocator) };
}

fn frame_track(device: &Device, swapchain: vk::SwapchainKHR) -> Arc<QueueInfo> {
    let Events {
        swapchains, frames, ..
    } = &device.events;
    swapchains.frame_track(&device.info, frames, swapchain)
}

pub unsafe extern "system" fn acquire<const NEXT: usize>(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    timeout: u64,
    semaphore: vk::Semaphore,
    fence: vk::Fence,
    index: *mut u32,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkAcquireNextImageKHR>(handle, NEXT) };
    let info = vk::AcquireNextImageInfoKHR::default()
        .swapchain(swapchain)
        .timeout(timeout)
        .semaphore(semaphore)
        .fence(fence);
    // SAFETY: the program's arguments go to the next layer unchanged.
    let forward = || unsafe { next(handle, swapchain, timeout, semaphore, fence, index) };
    follow_acquire(device, NEXT, &info, forward)
}

pub unsafe extern "system" fn acquire2<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::AcquireNextImageInfoKHR,
    index: *mut u32,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkAcquireNextImage2KHR>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let forward = || unsafe { next(handle, info, index) };
    // SAFETY: Vulkan requires a valid info.
    follow_acquire(device, NEXT, unsafe { &*info }, forward)
}

fn follow_acquire(
    device: &Device,
    hook: usize,
    info: &vk::AcquireNextImageInfoKHR,
    forward: impl FnOnce() -> vk::Result,
) -> vk::Result {
    let Events {
        frames, signals, ..
    } = &device.events;
    if producer::demand().follows_signals() {
        contain(|| frames.open(&frame_track(device, info.swapchain)));
    }
    let stopwatch = Stopwatch::start(Topic::Calls);
    let result = forward();
    if matches!(result, vk::Result::SUCCESS | vk::Result::SUBOPTIMAL_KHR) {
        signals.follow(|history| {
            history.set_fence(info.fence.as_raw(), None);
            history.signal(info.semaphore.as_raw(), 0, Signaller::Display);
        });
    } else if result == vk::Result::NOT_READY {
        return result;
    }
    stopwatch.finish(device, hook, PRESENT, result, |call| {
        call.arguments.push(("frame", frames.current().into()));
    })
}

pub unsafe extern "system" fn present<const NEXT: usize>(
    handle: vk::Queue,
    info: *const vk::PresentInfoKHR,
) -> vk::Result {
    // SAFETY: Vulkan requires a live queue, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkQueuePresentKHR>(handle, NEXT) };
    // SAFETY: Vulkan requires a valid info.
    let mut info = unsafe { *info };
    let stopwatch = Stopwatch::start(Topic::Calls);
    let demand = producer::demand();
    let number = device.events.frames.number_for_present();
    if demand.follows_signals()
        // SAFETY: the device is live during a call on one of its queues.
        && let Some(queue) = unsafe { device::find_queue(handle) }
    {
        // SAFETY: the info is a copy of the program's, which is valid.
        contain(|| unsafe { end_frame(device, queue, &info, number, demand.epoch) });
    }
    // SAFETY: the info is that of the present under way, and `additions` outlives its use.
    let additions =
        contain(|| unsafe { device.display.before_present(&mut info, number) }).flatten();
    // SAFETY: the info is the program's, but for structures that its swapchains were created for.
    let result = unsafe { next(handle, &info) };
    if additions.is_some() {
        // SAFETY: the present was made with this info, as `before_present` left it.
        contain(|| unsafe { device.display.after_present(&info, result) });
    }
    stopwatch.finish(device, NEXT, PRESENT, result, |call| {
        call.arguments.push(("frame", number.into()));
    })
}

/// # Safety
/// `info` is valid.
unsafe fn end_frame(
    device: &Device,
    queue: &Queue,
    info: &vk::PresentInfoKHR,
    number: u64,
    epoch: Epoch,
) {
    // SAFETY: a valid info has a valid chain, and arrays that are as long as their counts say.
    let (semaphores, swapchains, boundary) = unsafe {
        (
            array(info.p_wait_semaphores, info.wait_semaphore_count),
            array(info.p_swapchains, info.swapchain_count),
            chain::find::<vk::FrameBoundaryEXT>(info.p_next),
        )
    };
    let Events {
        frames, signals, ..
    } = &device.events;
    let awaited = signals.follow(|history| {
        let waits = semaphores
            .iter()
            .map(|semaphore| history.wait(semaphore.as_raw(), 0));
        waits.map(|wait| wait.signaller()).collect::<Vec<_>>()
    });
    let mut awaited = awaited.unwrap_or_default();
    if !awaited.iter().any(|signaller| signaller.work().is_some()) {
        awaited.push(lock(&queue.submitter).order.last());
    }
    let ending = Ending {
        number,
        id: boundary.map(|boundary| boundary.frame_id),
        epoch,
        queue: &queue.info,
        awaited: &awaited,
    };
    for &swapchain in swapchains {
        frames.close(&frame_track(device, swapchain), &ending);
    }
}

pub unsafe extern "system" fn wait_for_present<const NEXT: usize>(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    id: u64,
    timeout: u64,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkWaitForPresentKHR>(handle, NEXT) };
    let stopwatch = Stopwatch::for_wait(timeout);
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, swapchain, id, timeout) };
    stopwatch.finish(device, NEXT, PRESENT, result, |_| {})
}

pub unsafe extern "system" fn wait_for_present2<const NEXT: usize>(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    info: *const abi::Wait2Info,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<abi::Wait2>(handle, NEXT) };
    // SAFETY: Vulkan requires a valid info.
    let stopwatch = Stopwatch::for_wait(unsafe { (*info).body.timeout });
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, swapchain, info) };
    stopwatch.finish(device, NEXT, PRESENT, result, |_| {})
}

pub unsafe extern "system" fn get_past_timing<const NEXT: usize>(
    handle: vk::Device,
    query: *const abi::PastQuery,
    list: *mut abi::PastTimings,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<abi::GetPastTimings>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, query, list) };
    // SAFETY: Vulkan requires that both structures are valid.
    let (query, list) = unsafe { (&(*query).body, &(*list).body) };
    // SAFETY: the driver has just filled in the list, and returned this result.
    contain(|| unsafe { device.display.observe_present_timing(query, list, result) });
    result
}

pub unsafe extern "system" fn get_past_timing_google<const NEXT: usize>(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    count: *mut u32,
    timings: *mut vk::PastPresentationTimingGOOGLE,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) =
        unsafe { Device::hooked::<vk::PFN_vkGetPastPresentationTimingGOOGLE>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, swapchain, count, timings) };
    if matches!(result, vk::Result::SUCCESS | vk::Result::INCOMPLETE) {
        // SAFETY: unless `timings` is null, the driver has written as many as `count` now says.
        let timings = unsafe { array(timings, *count) };
        contain(|| device.display.observe_display_timing(swapchain, timings));
    }
    result
}
