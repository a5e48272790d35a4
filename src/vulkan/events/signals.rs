//! Hooks for the life of semaphores and fences.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk::{self, Handle};
use stagelight_driver::chain;
use stagelight_runtime::host::lock_unless_forked;
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer;

use crate::device::Device;
use crate::replay::{Signaller, Signals};

#[derive(Default)]
pub struct DeviceSignals {
    signals: Mutex<Signals>,
    /// Until then, there is nothing to forget.
    used: AtomicBool,
}

impl DeviceSignals {
    fn with<T>(&self, body: impl FnOnce(&mut Signals) -> T) -> Option<T> {
        let mut signals = lock_unless_forked(&self.signals)?;
        self.used.store(true, Ordering::Relaxed);
        contain(|| body(signals.followed_since(producer::tracing_since())))
    }

    /// Runs `body` if a session wants to know what waits for what.
    #[inline]
    pub fn follow<T>(&self, body: impl FnOnce(&mut Signals) -> T) -> Option<T> {
        producer::demand()
            .follows_signals()
            .then(|| self.with(body))?
    }

    fn forget(&self, body: impl FnOnce(&mut Signals)) {
        if self.used.load(Ordering::Relaxed) {
            self.with(body);
        }
    }
}

pub unsafe extern "system" fn create_semaphore<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::SemaphoreCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Semaphore,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkCreateSemaphore>(handle, NEXT);
        let result = next(handle, info, allocator, created);
        if result == vk::Result::SUCCESS {
            let (semaphore, head) = ((*created).as_raw(), (*info).p_next);
            let kind = chain::find::<vk::SemaphoreTypeCreateInfo>(head);
            if let Some(kind) = kind.filter(|it| it.semaphore_type == vk::SemaphoreType::TIMELINE) {
                device
                    .signals
                    .with(|it| it.add_timeline(semaphore, kind.initial_value));
            }
            // A sync file is a copy, through which nobody can signal this one.
            let sync_file = vk::ExternalSemaphoreHandleTypeFlags::SYNC_FD;
            let export = chain::find::<vk::ExportSemaphoreCreateInfo>(head);
            if export.is_some_and(|it| !sync_file.contains(it.handle_types)) {
                device.signals.with(|it| it.share(semaphore));
            }
        }
        result
    }
}

pub unsafe extern "system" fn import_semaphore<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::ImportSemaphoreFdInfoKHR,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkImportSemaphoreFdKHR>(handle, NEXT);
        device
            .signals
            .with(|it| it.share((*info).semaphore.as_raw()));
        next(handle, info)
    }
}

pub unsafe extern "system" fn signal_semaphore<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::SemaphoreSignalInfo,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkSignalSemaphore>(handle, NEXT);
        let (semaphore, value) = ((*info).semaphore.as_raw(), (*info).value);
        device
            .signals
            .follow(|it| it.signal(semaphore, value, Signaller::Host));
        next(handle, info)
    }
}

pub unsafe extern "system" fn destroy_semaphore<const NEXT: usize>(
    handle: vk::Device,
    semaphore: vk::Semaphore,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkDestroySemaphore>(handle, NEXT);
        device
            .signals
            .forget(|it| it.forget_semaphore(semaphore.as_raw()));
        next(handle, semaphore, allocator);
    }
}

pub unsafe extern "system" fn import_fence<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::ImportFenceFdInfoKHR,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkImportFenceFdKHR>(handle, NEXT);
        device
            .signals
            .forget(|it| it.set_fence((*info).fence.as_raw(), None));
        next(handle, info)
    }
}

pub unsafe extern "system" fn destroy_fence<const NEXT: usize>(
    handle: vk::Device,
    fence: vk::Fence,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkDestroyFence>(handle, NEXT);
        device
            .signals
            .forget(|it| it.set_fence(fence.as_raw(), None));
        next(handle, fence, allocator);
    }
}
