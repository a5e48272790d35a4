//! Swapchains, acquires and presents.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, Handle};
use rustc_hash::FxHashMap;
use stagelight_driver::chain;
use stagelight_driver::display::abi::{Wait2, Wait2Info};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Epoch, QueueInfo, Topic};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer;

use super::calls::{PRESENT, Stopwatch};
use super::frames::Ending;
use crate::device::Device;
use crate::queue::Queue;
use crate::replay::Signaller;

/// The tracks of a swapchain and of those that replace it, as when a window is resized.
#[derive(Clone)]
struct Lineage {
    /// Counts from 0 in the process.
    number: u64,
    surface: vk::SurfaceKHR,
    frames: Arc<QueueInfo>,
}

#[derive(Default)]
pub struct Swapchains {
    live: FxHashMap<vk::SwapchainKHR, Lineage>,
    /// Programs also destroy a swapchain first, and then create its replacement.
    last_destroyed: Option<Lineage>,
}

impl Lineage {
    fn new(device: &Device, surface: vk::SurfaceKHR) -> Self {
        static CREATED: AtomicU64 = AtomicU64::new(0);
        let number = CREATED.fetch_add(1, Relaxed);
        device.frames.in_use.store(true, Relaxed);
        Self {
            number,
            surface,
            frames: device.new_track(format!("Frames {number}"), 0),
        }
    }

    /// Shared swapchains are first seen here.
    fn of(device: &Device, swapchain: vk::SwapchainKHR) -> Self {
        let new = || Self::new(device, vk::SurfaceKHR::null());
        let live = &mut lock(&device.swapchains).live;
        live.entry(swapchain).or_insert_with(new).clone()
    }
}

fn with_swapchains(device: &Device, body: impl FnOnce(&mut Swapchains)) {
    if let Some(mut all) = host::lock_unless_forked(&device.swapchains) {
        contain(|| body(&mut all));
    }
}

pub unsafe extern "system" fn create<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::SwapchainCreateInfoKHR,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::SwapchainKHR,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkCreateSwapchainKHR>(handle, NEXT);
        let (mut info, surface) = (*info, (*info).surface);
        let choice = contain(|| device.display.before_create(&mut info)).flatten();
        let result = next(handle, &info, allocator, created);
        if result == vk::Result::SUCCESS {
            with_swapchains(device, |all| {
                let mut known = all.live.values().chain(&all.last_destroyed);
                let earlier = known.find(|it| it.surface == surface).cloned();
                let lineage = earlier.unwrap_or_else(|| Lineage::new(device, surface));
                if let Some(choice) = choice {
                    device
                        .display
                        .after_create(*created, &info, choice, lineage.number);
                }
                all.live.insert(*created, lineage);
            });
        }
        result
    }
}

pub unsafe extern "system" fn destroy<const NEXT: usize>(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkDestroySwapchainKHR>(handle, NEXT);
        contain(|| device.display.before_destroy(swapchain));
        with_swapchains(device, |all| {
            all.last_destroyed = all.live.remove(&swapchain).or(all.last_destroyed.take());
        });
        next(handle, swapchain, allocator);
    }
}

pub unsafe extern "system" fn acquire<const NEXT: usize>(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    timeout: u64,
    semaphore: vk::Semaphore,
    fence: vk::Fence,
    index: *mut u32,
) -> vk::Result {
    let info = vk::AcquireNextImageInfoKHR::default()
        .swapchain(swapchain)
        .timeout(timeout)
        .semaphore(semaphore)
        .fence(fence);
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkAcquireNextImageKHR>(handle, NEXT);
        let forward = || next(handle, swapchain, timeout, semaphore, fence, index);
        follow_acquire(device, NEXT, &info, forward)
    }
}

pub unsafe extern "system" fn acquire2<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::AcquireNextImageInfoKHR,
    index: *mut u32,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkAcquireNextImage2KHR>(handle, NEXT);
        follow_acquire(device, NEXT, &*info, || next(handle, info, index))
    }
}

fn follow_acquire(
    device: &Device,
    place: usize,
    info: &vk::AcquireNextImageInfoKHR,
    forward: impl FnOnce() -> vk::Result,
) -> vk::Result {
    if producer::demand().follows_signals() {
        contain(|| {
            device
                .frames
                .open(&Lineage::of(device, info.swapchain).frames)
        });
    }
    let watch = Stopwatch::start(Topic::Calls);
    let result = forward();
    if matches!(result, vk::Result::SUCCESS | vk::Result::SUBOPTIMAL_KHR) {
        device.signals.follow(|signals| {
            signals.set_fence(info.fence.as_raw(), None);
            signals.signal(info.semaphore.as_raw(), 0, Signaller::Display);
        });
    } else if result == vk::Result::NOT_READY {
        return result;
    }
    watch.finish(device, (place, PRESENT), result, |call| {
        call.arguments
            .push(("frame", device.frames.current().into()));
    })
}

pub unsafe extern "system" fn present<const NEXT: usize>(
    handle: vk::Queue,
    info: *const vk::PresentInfoKHR,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkQueuePresentKHR>(handle, NEXT);
        let (watch, demand) = (Stopwatch::start(Topic::Calls), producer::demand());
        let number = device.frames.number_for_present();
        if demand.follows_signals()
            && let Some(queue) = Queue::of(handle)
        {
            contain(|| end_frame(queue, &*info, number, demand.epoch));
        }
        let mut info = *info;
        let additions = contain(|| device.display.before_present(&mut info, number)).flatten();
        let result = next(handle, &info);
        if additions.is_some() {
            contain(|| device.display.after_present(&info, result));
        }
        watch.finish(device, (NEXT, PRESENT), result, |call| {
            call.arguments.push(("frame", number.into()));
        })
    }
}

/// # Safety
/// `info` is valid.
unsafe fn end_frame(queue: &Queue, info: &vk::PresentInfoKHR, number: u64, epoch: Epoch) {
    // SAFETY: the caller's promise.
    let (semaphores, swapchains, boundary) = unsafe {
        (
            array(info.p_wait_semaphores, info.wait_semaphore_count),
            array(info.p_swapchains, info.swapchain_count),
            chain::find::<vk::FrameBoundaryEXT>(info.p_next),
        )
    };
    let device = &queue.device;
    let awaited = device.signals.follow(|signals| {
        let waits = semaphores.iter().map(|it| signals.wait(it.as_raw(), 0));
        waits.map(|wait| wait.signaller()).collect::<Vec<_>>()
    });
    let mut awaited = awaited.unwrap_or_default();
    if !awaited.iter().any(|it| it.work().is_some()) {
        awaited.push(lock(&queue.submitter).order.last());
    }
    let ending = Ending {
        number,
        id: boundary.map(|it| it.frame_id),
        epoch,
        queue: &queue.info,
        awaited: &awaited,
    };
    for &swapchain in swapchains {
        device
            .frames
            .close(&Lineage::of(device, swapchain).frames, &ending);
    }
}

pub unsafe extern "system" fn wait_for_present<const NEXT: usize>(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    id: u64,
    timeout: u64,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkWaitForPresentKHR>(handle, NEXT);
        let watch = Stopwatch::for_wait(timeout);
        let result = next(handle, swapchain, id, timeout);
        watch.finish(device, (NEXT, PRESENT), result, |_| {})
    }
}

pub unsafe extern "system" fn wait_for_present2<const NEXT: usize>(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    info: *const Wait2Info,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<Wait2>(handle, NEXT);
        let watch = Stopwatch::for_wait((*info).body.timeout);
        let result = next(handle, swapchain, info);
        watch.finish(device, (NEXT, PRESENT), result, |_| {})
    }
}
