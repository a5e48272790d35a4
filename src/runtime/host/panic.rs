//! A panic of ours stops tracing and nothing else.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

static PANICKED: AtomicBool = AtomicBool::new(false);
#[cfg(feature = "planted-panics")]
static PLANTED: std::sync::OnceLock<String> = std::sync::OnceLock::new();

/// The shared library has its own copy of `std`, so this leaves a Rust host's hook alone.
pub fn install_hook() {
    #[cfg(feature = "planted-panics")]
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
#[cfg_attr(not(feature = "planted-panics"), expect(unused_variables))]
pub fn test_site(name: &str) {
    #[cfg(feature = "planted-panics")]
    if PLANTED.get().is_some_and(|planted| planted == name) && !happened() {
        panic!("planted in {name}");
    }
}
