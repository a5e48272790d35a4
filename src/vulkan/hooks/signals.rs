//! Hooks for the life of semaphores and fences.

use ash::vk::{self, Handle};
use stagelight_driver::chain;

use crate::device::Device;
use crate::replay::Signaller;

pub unsafe extern "system" fn create_semaphore<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::SemaphoreCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Semaphore,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkCreateSemaphore>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, info, allocator, created) };
    if result != vk::Result::SUCCESS {
        return result;
    }
    // SAFETY: a successful call has written the handle.
    let semaphore = unsafe { *created }.as_raw();
    let signals = &device.events.signals;
    // SAFETY: Vulkan requires a valid info with a valid chain.
    let kind = unsafe { chain::find::<vk::SemaphoreTypeCreateInfo>((*info).p_next) };
    if let Some(kind) = kind
        && kind.semaphore_type == vk::SemaphoreType::TIMELINE
    {
        signals.with(|history| history.add_timeline(semaphore, kind.initial_value));
    }
    // SAFETY: Vulkan requires a valid info with a valid chain.
    let export = unsafe { chain::find::<vk::ExportSemaphoreCreateInfo>((*info).p_next) };
    // A sync file is a copy, through which nobody can signal this semaphore.
    let sync_file = vk::ExternalSemaphoreHandleTypeFlags::SYNC_FD;
    if export.is_some_and(|export| !sync_file.contains(export.handle_types)) {
        signals.with(|history| history.share(semaphore));
    }
    result
}

pub unsafe extern "system" fn import_semaphore<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::ImportSemaphoreFdInfoKHR,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkImportSemaphoreFdKHR>(handle, NEXT) };
    // SAFETY: Vulkan requires a valid info.
    let semaphore = unsafe { (*info).semaphore }.as_raw();
    device
        .events
        .signals
        .with(|history| history.share(semaphore));
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, info) }
}

pub unsafe extern "system" fn signal_semaphore<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::SemaphoreSignalInfo,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkSignalSemaphore>(handle, NEXT) };
    // SAFETY: Vulkan requires a valid info.
    let signal = unsafe { &*info };
    device.events.signals.follow(|history| {
        history.signal(signal.semaphore.as_raw(), signal.value, Signaller::Host);
    });
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, info) }
}

pub unsafe extern "system" fn destroy_semaphore<const NEXT: usize>(
    handle: vk::Device,
    semaphore: vk::Semaphore,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkDestroySemaphore>(handle, NEXT) };
    let signals = &device.events.signals;
    signals.forget(|history| history.forget_semaphore(semaphore.as_raw()));
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, semaphore, allocator) };
}

pub unsafe extern "system" fn import_fence<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::ImportFenceFdInfoKHR,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkImportFenceFdKHR>(handle, NEXT) };
    // SAFETY: Vulkan requires a valid info.
    let fence = unsafe { (*info).fence };
    let signals = &device.events.signals;
    signals.forget(|history| history.set_fence(fence.as_raw(), None));
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, info) }
}

pub unsafe extern "system" fn destroy_fence<const NEXT: usize>(
    handle: vk::Device,
    fence: vk::Fence,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkDestroyFence>(handle, NEXT) };
    let signals = &device.events.signals;
    signals.forget(|history| history.set_fence(fence.as_raw(), None));
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, fence, allocator) };
}
