//! Holds the program back until a session that is on its way has begun.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use crate::host::{self, halt};

/// A running `traced` starts a data source about 1.5 ms after it is registered.
pub const TRACED_RESPONSE: Duration = Duration::from_millis(4);

/// A session is expected until this boot time.
static EXPECTED_UNTIL: AtomicU64 = AtomicU64::new(0);
/// This deadline replaces the other once a session without stages has begun, and is 0 before. It
/// stands apart because the SDK's thread may start that session before ours has last called
/// [`expect_session`].
static MORE_SOURCES_UNTIL: AtomicU64 = AtomicU64::new(0);
static EXPECTATION_MET: AtomicBool = AtomicBool::new(false);
/// `stagelight record` counts on a session that has all of this process's work.
static IS_PROMISED: AtomicBool = AtomicBool::new(false);

/// Waits while a session is expected, which is only in the moments after the producer has started.
pub fn wait_for_session() {
    host::wait_until(Duration::MAX, || !is_session_expected());
    let has_begun =
        EXPECTATION_MET.load(Ordering::Acquire) || MORE_SOURCES_UNTIL.load(Ordering::Acquire) != 0;
    if !has_begun && IS_PROMISED.load(Ordering::Acquire) {
        host::unrecorded::tell_recorder("it had to go on before its session had begun");
    }
}

/// Says whether `stagelight record` must be told if the wait is in vain.
pub fn set_promised(is_promised: bool) {
    IS_PROMISED.store(is_promised, Ordering::Release);
}

/// Whether a session is still expected.
pub fn is_session_expected() -> bool {
    !EXPECTATION_MET.load(Ordering::Acquire)
        && !halt::is_writer_gone()
        && host::boot_time() < deadline()
}

/// Ends the wait, because a session that wants stages has started all its data sources.
pub fn note_start_with_stages() {
    EXPECTATION_MET.store(true, Ordering::Release);
}

/// Shortens the wait, because a session has started all its data sources so far, but not stages.
pub fn note_start_without_stages() {
    if is_session_expected() {
        // A running `traced` sets up one data source after the other, so more may follow.
        MORE_SOURCES_UNTIL.store(after(10 * TRACED_RESPONSE), Ordering::Release);
    }
}

pub fn expect_session(within: Duration) {
    EXPECTED_UNTIL.store(after(within), Ordering::Release);
}

fn deadline() -> u64 {
    match MORE_SOURCES_UNTIL.load(Ordering::Acquire) {
        0 => EXPECTED_UNTIL.load(Ordering::Acquire),
        until => until,
    }
}

fn after(time: Duration) -> u64 {
    host::boot_time().saturating_add(time.as_nanos().try_into().unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_that_begins_before_the_wait_is_renewed_still_ends_it() {
        expect_session(Duration::MAX);
        note_start_without_stages();
        expect_session(Duration::MAX);
        assert!(deadline() <= after(10 * TRACED_RESPONSE));
    }
}
