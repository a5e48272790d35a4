//! Holds the program back until a session that is on its way has begun.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use crate::host;

/// A running `traced` starts a data source about 1.5 ms after it is registered.
pub const TRACED_RESPONSE: Duration = Duration::from_millis(4);

/// The boot time until which a session is expected.
static EXPECTED_UNTIL: AtomicU64 = AtomicU64::new(0);
static EXPECTATION_MET: AtomicBool = AtomicBool::new(false);

/// Returns at once, except in the moments after the producer has started.
pub fn wait_for_session() {
    host::wait_until(Duration::MAX, || !is_under_way() || host::exit::is_forked());
}

/// Whether a session is still expected.
pub fn is_under_way() -> bool {
    !EXPECTATION_MET.load(Ordering::Acquire)
        && host::boot_time() < EXPECTED_UNTIL.load(Ordering::Acquire)
}

/// To be called when every data source that has been set up has started.
pub fn note_start(with_stages: bool) {
    if with_stages {
        EXPECTATION_MET.store(true, Ordering::Release);
    } else {
        // A running `traced` sets up one data source after the other, so more may follow.
        let soon = after(10 * TRACED_RESPONSE);
        _ = EXPECTED_UNTIL.fetch_update(Ordering::AcqRel, Ordering::Acquire, |until| {
            (host::boot_time() < until).then_some(soon)
        });
    }
}

pub fn expect_session(within: Duration) {
    EXPECTED_UNTIL.store(after(within), Ordering::Release);
}

fn after(time: Duration) -> u64 {
    host::boot_time().saturating_add(time.as_nanos().try_into().unwrap_or(u64::MAX))
}
