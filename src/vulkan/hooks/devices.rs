//! Hooks that concern a whole device.

use ash::vk::{self, Handle};
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host;
use stagelight_runtime::host::panic::contain;

use super::memory;
use crate::collector;
use crate::device::Device;

pub unsafe extern "system" fn destroy<const NEXT: usize>(
    handle: vk::Device,
    allocator: *const vk::AllocationCallbacks,
) {
    if handle.is_null() {
        return;
    }
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkDestroyDevice>(handle, NEXT) };
    // In the child of a fork, threads that are gone may have held our locks.
    if !host::exit::is_forked() {
        contain(|| {
            memory::forget_device(device);
            stagelight_runtime::producer::telemetry::remove_device(device.info.number);
            // SAFETY: the device has not been destroyed yet.
            let gpu = unsafe { collector::remove(device) };
            // SAFETY: the worker has let go of the device, and Vulkan lets nothing else use it now.
            unsafe { device.release(gpu) };
        });
    }
    // SAFETY: the handle is still live, and `device` is not used again.
    unsafe { Device::unregister(handle) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, allocator) };
}

/// The program's performance query may have to be the first and the last command of its buffer, so
/// our timestamps must stay out. Its pool may be created after that buffer has begun, but the lock
/// has to be taken before.
pub unsafe extern "system" fn acquire_profiling_lock<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::AcquireProfilingLockInfoKHR,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) =
        unsafe { Device::hooked::<vk::PFN_vkAcquireProfilingLockKHR>(handle, NEXT) };
    device
        .recording
        .time_from_outside_only(MissingCause::PerformanceQuery);
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, info) }
}
