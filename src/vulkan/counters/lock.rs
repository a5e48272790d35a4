//! The profiling lock, which must be held for as long as any buffer holds a performance query.
//!
//! Drivers may fix the GPU's clocks meanwhile, so it is given back as soon as none does.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ash::khr::performance_query::DeviceFn;
use ash::vk;
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host::{self, lock};

use crate::device::Device;

const RETRY_PERIOD: Duration = Duration::from_millis(500);

/// Kept by a command buffer until it is reset, begun again or freed.
pub type Lease = Arc<()>;

pub struct ProfilingLock {
    device: vk::Device,
    /// Present if we have enabled the extension.
    functions: Option<DeviceFn>,
    held: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    lease: Lease,
    refused: Option<Instant>,
}

impl ProfilingLock {
    pub fn new(device: vk::Device, functions: Option<DeviceFn>) -> Self {
        Self {
            device,
            functions,
            held: AtomicBool::new(false),
            state: Mutex::default(),
        }
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        self.held.load(Relaxed)
    }

    /// It does not wait for another holder.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn acquire(&self) -> Option<Lease> {
        let (acquire, mut state) = (
            self.functions.as_ref()?.acquire_profiling_lock_khr,
            lock(&self.state),
        );
        if !self.held.load(Relaxed) {
            if state.refused.is_some_and(|it| it.elapsed() < RETRY_PERIOD) {
                return None;
            }
            // SAFETY: the caller's promise. The default timeout is 0.
            if unsafe { acquire(self.device, &Default::default()) } != vk::Result::SUCCESS {
                state.refused = Some(Instant::now());
                return None;
            }
            self.held.store(true, Relaxed);
        }
        Some(state.lease.clone())
    }

    /// # Safety
    /// The device is live.
    #[inline]
    pub unsafe fn release_if_unused(&self) {
        if self.held.load(Relaxed)
            && !host::exit::is_forked()
            && let (Some(functions), state) = (&self.functions, lock(&self.state))
            && Arc::strong_count(&state.lease) == 1
            && self.held.swap(false, Relaxed)
        {
            // SAFETY: the caller's promise, and we hold the lock.
            unsafe { (functions.release_profiling_lock_khr)(self.device) };
        }
    }
}

/// A performance query may have to be the first and the last command of its buffer. Its pool may
/// be created after that buffer has begun, but the lock has to be taken before.
pub unsafe extern "system" fn acquire_for_program<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::AcquireProfilingLockInfoKHR,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkAcquireProfilingLockKHR>(handle, NEXT);
        _ = device.outside_only.set(MissingCause::PerformanceQuery);
        next(handle, info)
    }
}
