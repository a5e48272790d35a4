//! A panic of ours stops tracing and nothing else.

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

static PANICKED: AtomicBool = AtomicBool::new(false);
static PLANTED: OnceLock<String> = OnceLock::new();

/// The shared library has its own copy of `std`, so this leaves a Rust host's hook alone.
pub fn install_hook() {
    if let Ok(site) = std::env::var("STAGELIGHT_TEST_PANIC") {
        _ = PLANTED.set(site);
    }
    panic::set_hook(Box::new(|info| {
        if !PANICKED.swap(true, Ordering::Relaxed) {
            let cause = info.to_string().replace('\n', " ");
            super::warn(format_args!(
                "tracing has stopped after an internal error: {cause}"
            ));
        }
    }));
}

#[inline]
pub fn happened() -> bool {
    PANICKED.load(Ordering::Relaxed)
}

/// Runs `body`, and gives `None` if it panics.
#[inline(always)]
pub fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).ok()
}

/// Panics once if `STAGELIGHT_TEST_PANIC` names this site, for the tests of all the above.
#[inline]
pub fn test_site(name: &str) {
    if PLANTED.get().is_some_and(|planted| planted == name) && !happened() {
        panic!("planted in {name}");
    }
}
