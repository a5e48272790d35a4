//! The host's clocks, in nanoseconds.

use std::mem::MaybeUninit;

/// Reads the trace's clock.
#[inline]
pub fn boot_time() -> u64 {
    read_clock(libc::CLOCK_BOOTTIME)
}

pub fn monotonic_time() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

pub fn raw_monotonic_time() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC_RAW)
}

/// Returns the CPU time that all of the process's threads have used.
pub fn process_cpu_time() -> u64 {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Returns the CPU time that the calling thread has used. Unlike the others, it takes a system call.
pub fn thread_cpu_time() -> u64 {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// This calls the C library, because the search for the vDSO that `rustix` makes for itself
/// crashes a program under Valgrind.
#[inline]
fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut now = MaybeUninit::zeroed();
    // SAFETY: `now` is writable, and its zeros are a valid time even if the call fails.
    let now: libc::timespec = unsafe {
        libc::clock_gettime(clock, now.as_mut_ptr());
        now.assume_init()
    };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
