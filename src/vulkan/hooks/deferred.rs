//! Hooks for the calls by which a program learns that a deferred operation has completed.

use ash::vk;
use stagelight_driver::ffi::cast;
use stagelight_runtime::host::panic::contain;

use crate::device::Device;

type Ask<Answer> = unsafe extern "system" fn(vk::Device, vk::DeferredOperationKHR) -> Answer;

/// # Safety
/// The hook with this index has been called with these arguments, and returns an `Answer`.
unsafe fn ask<Answer: Copy>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
    hook: usize,
    means_complete: fn(&Device, vk::DeferredOperationKHR, Answer) -> bool,
) -> Answer {
    // SAFETY: Vulkan requires a live device, and the caller has given this command's index and type.
    let (device, next) = unsafe { Device::hooked::<Ask<Answer>>(handle, hook) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let answer = unsafe { next(handle, operation) };
    if means_complete(device, operation, answer) {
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
        ask(handle, operation, NEXT, |_, _, result| {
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
        ask(handle, operation, NEXT, |_, _, result| {
            result != vk::Result::NOT_READY
        })
    }
}

pub unsafe extern "system" fn get_concurrency<const NEXT: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> u32 {
    // SAFETY: these are the program's own arguments, and `NEXT` is this command's index.
    unsafe { ask(handle, operation, NEXT, is_over) }
}

/// An operation that wants no more threads may still be running on another.
fn is_over(device: &Device, operation: vk::DeferredOperationKHR, threads: u32) -> bool {
    let dispatch = &device.dispatch;
    // SAFETY: this is the type of the command, and the program has just asked about the operation.
    let result = |get| unsafe { cast::<Ask<vk::Result>>(get)(dispatch.vk.handle(), operation) };
    threads == 0
        && dispatch
            .visible_function(c"vkGetDeferredOperationResultKHR")
            .is_some_and(|get| result(get) != vk::Result::NOT_READY)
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
