//! Diagnostics for errors that we recover from, which a user sees only with `STAGELIGHT_LOG`.

/// Logs at the debug level, the first time that this line of code is reached. It is for error
/// paths, which may recur in every frame.
///
/// The child of a fork logs nothing, because a thread that is gone may hold the subscriber's lock.
macro_rules! debug_once {
    ($($event:tt)*) => {{
        use std::sync::atomic::{AtomicBool, Ordering};
        static LOGGED: AtomicBool = AtomicBool::new(false);
        if !stagelight_runtime::host::exit::is_forked() && !LOGGED.swap(true, Ordering::Relaxed) {
            tracing::debug!($($event)*);
        }
    }};
}

pub(crate) use debug_once;
