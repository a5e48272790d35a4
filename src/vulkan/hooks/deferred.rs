//! Hooks for the calls by which a program learns that a deferred operation has completed.

use ash::vk;
use stagelight_runtime::host::panic::contain;

use crate::device::Device;

type Ask<Answer> = unsafe extern "system" fn(vk::Device, vk::DeferredOperationKHR) -> Answer;

/// # Safety
/// The hook with this index has been called with these arguments, and returns an `Answer`.
unsafe fn ask<Answer: Copy>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
    hook: usize,
    means_complete: fn(Answer) -> bool,
) -> Answer {
    // SAFETY: Vulkan requires a live device, and the caller has given this command's index and type.
    let (device, next) = unsafe { Device::hooked::<Ask<Answer>>(handle, hook) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let answer = unsafe { next(handle, operation) };
    if means_complete(answer) {
        let held = &device.events.deferred_pipelines;
        // SAFETY: every call that could have told the program comes through here first.
        contain(|| unsafe { held.complete(operation, device.objects()) });
    }
    answer
}

pub unsafe extern "system" fn join<const NEXT: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> vk::Result {
    // SAFETY: these are the program's own arguments, and `NEXT` is this command's index.
    unsafe {
        ask(handle, operation, NEXT, |result| {
            result == vk::Result::SUCCESS
        })
    }
}

pub unsafe extern "system" fn get_result<const NEXT: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> vk::Result {
    // SAFETY: these are the program's own arguments, and `NEXT` is this command's index.
    unsafe {
        ask(handle, operation, NEXT, |result| {
            result != vk::Result::NOT_READY
        })
    }
}

pub unsafe extern "system" fn get_concurrency<const NEXT: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> u32 {
    // SAFETY: these are the program's own arguments, and `NEXT` is this command's index.
    unsafe { ask(handle, operation, NEXT, |threads: u32| threads == 0) }
}

pub unsafe extern "system" fn destroy<const NEXT: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) =
        unsafe { Device::hooked::<vk::PFN_vkDestroyDeferredOperationKHR>(handle, NEXT) };
    contain(|| device.events.deferred_pipelines.forget(operation));
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, operation, allocator) };
}
