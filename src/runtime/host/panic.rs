//! A panic of ours stops tracing and nothing else.

use std::panic::{self, AssertUnwindSafe};

use super::halt::{self, Halt};

/// Has `report` called with the cause of the first panic, in place of the usual message.
///
/// The shared library has its own copy of `std`, so this leaves a Rust program's hook alone.
pub(crate) fn install_hook(report: fn(&str)) {
    panic::set_hook(Box::new(move |info| {
        if halt::set(Halt::Panicked) {
            report(&info.to_string().replace('\n', " "));
        }
    }));
}

#[inline]
pub fn happened() -> bool {
    halt::is_set(Halt::Panicked)
}

/// Runs `body`, and returns `None` if it panics.
#[inline(always)]
pub fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).ok()
}

/// Marks a place where the tests can plant a panic. It does nothing in the library that is shipped.
#[cfg(not(feature = "planted-panics"))]
#[inline(always)]
pub fn test_site(_name: &str) {}

/// Panics once, if `STAGELIGHT_TEST_PANIC` names this site.
#[cfg(feature = "planted-panics")]
pub fn test_site(name: &str) {
    let is_planted = std::env::var_os("STAGELIGHT_TEST_PANIC").is_some_and(|site| site == name);
    if is_planted && !happened() {
        panic!("planted in {name}");
    }
}
