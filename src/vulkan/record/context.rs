//! What recording a command buffer may touch.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use ash::vk;
use stagelight_driver::Quirks;
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::producer;

use crate::counters::Counters;
use crate::dispatch::Dispatch;
use crate::log::debug_once;
use crate::objects::Objects;
use crate::storage::Storage;

/// What the program has enabled on its device that narrows where our commands may go.
#[derive(Clone, Copy)]
pub struct ProgramFeatures {
    /// Whether it has an extension or a version that is newer than our tables. An unknown structure
    /// may then keep us from putting a reset between two executions in one batch.
    pub has_unknown_extension: bool,
    /// Whether a secondary may inherit viewports from earlier ones in its `vkCmdExecuteCommands`.
    pub inherits_viewports: bool,
}

/// The parts of a device that all of its command buffers share.
pub struct RecordingContext {
    pub dispatch: Arc<Dispatch>,
    pub quirks: Quirks,
    pub features: ProgramFeatures,
    pub storage: Arc<Storage>,
    pub objects: Objects,
    pub counters: Counters,
    /// Once this is set, command buffers are timed from outside only, for the cause that it holds.
    outside_only: OnceLock<MissingCause>,
    /// Whether an unknown command may execute secondaries, whose queries we could not reset.
    secondaries_may_run_unseen: AtomicBool,
}

impl RecordingContext {
    pub fn new(
        dispatch: Arc<Dispatch>,
        quirks: Quirks,
        features: ProgramFeatures,
        storage: Arc<Storage>,
        counters: Counters,
    ) -> Self {
        Self {
            dispatch,
            quirks,
            features,
            storage,
            objects: Objects::default(),
            counters,
            outside_only: OnceLock::new(),
            secondaries_may_run_unseen: AtomicBool::new(false),
        }
    }

    /// Keeps timestamps out of every command buffer that begins from now on.
    pub fn time_from_outside_only(&self, cause: MissingCause) {
        if self.outside_only.set(cause).is_ok() {
            debug_once!(?cause, "command buffers are now timed from outside only");
        }
    }

    /// Keeps timestamps out of every secondary that begins from now on.
    pub fn time_secondaries_from_outside_only(&self) {
        self.secondaries_may_run_unseen
            .store(true, Ordering::Relaxed);
    }

    /// Returns the reason if buffers of this level may hold no timestamps.
    pub fn outside_only(&self, level: vk::CommandBufferLevel) -> Option<MissingCause> {
        let may_run_unseen = level == vk::CommandBufferLevel::SECONDARY
            && self.secondaries_may_run_unseen.load(Ordering::Relaxed);
        let for_all = self.outside_only.get().copied();
        for_all.or(may_run_unseen.then_some(MissingCause::UnknownCommand))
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
