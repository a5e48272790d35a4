//! What recording a command buffer may touch.

use std::sync::{Arc, OnceLock};

use stagelight_driver::Quirks;
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::producer;

use crate::counters::Counters;
use crate::dispatch::Dispatch;
use crate::log::debug_once;
use crate::objects::Objects;
use crate::storage::Storage;

/// The parts of a device that all of its command buffers share.
pub struct RecordingContext {
    pub dispatch: Arc<Dispatch>,
    pub quirks: Quirks,
    pub storage: Arc<Storage>,
    pub objects: Objects,
    pub counters: Counters,
    /// Once this is set, command buffers are timed from outside only, for the cause that it holds.
    outside_only: OnceLock<MissingCause>,
}

impl RecordingContext {
    pub fn new(
        dispatch: Arc<Dispatch>,
        quirks: Quirks,
        storage: Arc<Storage>,
        counters: Counters,
    ) -> Self {
        Self {
            dispatch,
            quirks,
            storage,
            objects: Objects::default(),
            counters,
            outside_only: OnceLock::new(),
        }
    }

    /// Keeps timestamps out of every command buffer that begins from now on.
    pub fn time_from_outside_only(&self, cause: MissingCause) {
        if self.outside_only.set(cause).is_ok() {
            debug_once!(?cause, "command buffers are now timed from outside only");
        }
    }

    pub fn outside_only(&self) -> Option<MissingCause> {
        self.outside_only.get().copied()
    }

    /// Gives the profiling lock back once no session wants counters. While one does, the next
    /// buffer would only take the lock again.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn release_profiling_lock_after_session(&self) {
        if !producer::demand().counters {
            // SAFETY: the caller keeps the device alive.
            unsafe { self.counters.profiling_lock.release_if_unused() };
        }
    }
}
