//! The profiling lock, which must be held for as long as any buffer holds a performance query.
//!
//! Drivers may fix the GPU's clocks meanwhile, so it is given back as soon as none does.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ash::khr::performance_query::DeviceFn;
use ash::vk;
use stagelight_runtime::host::{self, lock};

use crate::log::debug_once;

const RETRY_PERIOD: Duration = Duration::from_millis(500);

/// Kept by a command buffer until it is reset, begun again or freed.
pub type ProfilingLockGuard = Arc<()>;

pub struct ProfilingLock {
    device: vk::Device,
    /// Present if we have enabled the extension.
    functions: Option<DeviceFn>,
    held: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    guard: ProfilingLockGuard,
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
    pub unsafe fn acquire(&self) -> Option<ProfilingLockGuard> {
        let acquire = self.functions.as_ref()?.acquire_profiling_lock_khr;
        let mut state = lock(&self.state);
        if !self.held.load(Relaxed) {
            if state
                .refused
                .is_some_and(|refusal| refusal.elapsed() < RETRY_PERIOD)
            {
                return None;
            }
            // SAFETY: the caller's promise. The default timeout is 0.
            if let Err(error) = unsafe { acquire(self.device, &Default::default()) }.result() {
                debug_once!(?error, "the driver refused the profiling lock");
                state.refused = Some(Instant::now());
                return None;
            }
            self.held.store(true, Relaxed);
        }
        Some(state.guard.clone())
    }

    /// # Safety
    /// The device is live.
    #[inline]
    pub unsafe fn release_if_unused(&self) {
        if self.held.load(Relaxed)
            && !host::exit::is_forked()
            && let Some(functions) = &self.functions
            && let state = lock(&self.state)
            && Arc::strong_count(&state.guard) == 1
            && self.held.swap(false, Relaxed)
        {
            // SAFETY: the caller's promise, and we hold the lock.
            unsafe { (functions.release_profiling_lock_khr)(self.device) };
        }
    }
}
