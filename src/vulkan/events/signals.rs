//! One device's history of signals, behind a lock that is taken only when there is a reason.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use stagelight_runtime::host::lock_unless_forked;
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer;

use crate::replay::SignalHistory;

#[derive(Default)]
pub struct DeviceSignals {
    signals: Mutex<SignalHistory>,
    /// Until the history has been used, there is nothing to forget.
    used: AtomicBool,
}

impl DeviceSignals {
    /// Runs `body` even with no session, for facts that cannot be asked for later.
    pub fn with<T>(&self, body: impl FnOnce(&mut SignalHistory) -> T) -> Option<T> {
        let mut signals = lock_unless_forked(&self.signals)?;
        self.used.store(true, Ordering::Relaxed);
        contain(|| body(signals.followed_since(producer::tracing_since())))
    }

    /// Runs `body` if a session wants to know what waits for what.
    #[inline]
    pub fn follow<T>(&self, body: impl FnOnce(&mut SignalHistory) -> T) -> Option<T> {
        producer::demand()
            .follows_signals()
            .then(|| self.with(body))?
    }

    /// Runs `body` unless the history is still empty.
    pub fn forget(&self, body: impl FnOnce(&mut SignalHistory)) {
        if self.used.load(Ordering::Relaxed) {
            self.with(body);
        }
    }
}
