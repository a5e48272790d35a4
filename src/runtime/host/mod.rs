//! Being a guest in someone else's process: its clocks, threads, stderr, forks and exit.

pub mod descriptors;
pub mod exit;
pub mod panic;
mod peer;
pub mod threads;

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use stagelight_format::timeline;

pub use descriptors::warn;
pub use peer::BoundedWait;
pub use threads::spawn;

/// Nanoseconds on the trace's clock.
pub fn boot_time() -> u64 {
    read_clock(libc::CLOCK_BOOTTIME)
}

pub fn monotonic_time() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

pub fn raw_monotonic_time() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC_RAW)
}

/// Not through `rustix`, whose own search for the vDSO crashes a program under Valgrind.
fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut now = MaybeUninit::zeroed();
    // SAFETY: `now` is writable, and is a valid time even if the call fails.
    let now: libc::timespec = unsafe {
        libc::clock_gettime(clock, now.as_mut_ptr());
        now.assume_init()
    };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

pub fn thread_id() -> u32 {
    thread_local!(static ID: u32 = rustix::thread::gettid().as_raw_nonzero().get() as u32);
    ID.with(|id| *id)
}

/// A thread may be renamed at any time, but asking takes a system call, so the name may be a
/// moment old.
pub fn current_thread(now: u64) -> timeline::Thread {
    const KEPT_NS: u64 = 100_000_000;
    thread_local!(static KNOWN: Cell<(u64, timeline::Thread)> = Cell::default());
    let (expires, mut thread) = KNOWN.get();
    if now >= expires {
        let name = rustix::thread::name().unwrap_or_default();
        // The kernel may have cut it within a character.
        let whole = name.as_bytes().utf8_chunks().next();
        thread.name = (whole.and_then(|it| it.valid().try_into().ok())).unwrap_or_default();
        thread.id = thread_id();
        KNOWN.set((now + KEPT_NS, thread));
    }
    thread
}

/// Asks the system who this process is.
pub fn process() -> stagelight_format::encode::identity::HostProcess {
    use std::os::unix::fs::MetadataExt;
    stagelight_format::encode::identity::HostProcess {
        pid: std::process::id(),
        name: process_name(),
        pid_namespace: std::fs::metadata("/proc/self/ns/pid").map_or(0, |file| file.ino()),
        start_time: start_time(),
    }
}

/// Of this process, in clock ticks since boot.
pub fn start_time() -> Option<u64> {
    process_status(22)?.parse().ok()
}

/// A field of `/proc/self/stat` from the third on, counted from 1.
fn process_status(field: usize) -> Option<String> {
    let status = std::fs::read("/proc/self/stat").ok()?;
    // The second is the name, in parentheses, and may hold anything.
    let from_third = status.rsplit(|&byte| byte == b')').next()?;
    let mut fields = str::from_utf8(from_third).ok()?.split_whitespace();
    fields.nth(field - 3).map(String::from)
}

pub fn process_name() -> String {
    let command_line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let program = command_line.split(|&byte| byte == 0).next();
    // Programs under Wine have Windows paths.
    let name = program.and_then(|path| path.rsplit(|byte| b"/\\".contains(byte)).next());
    match name {
        Some(name) if !name.is_empty() => timeline::clean_name(name).into_owned(),
        _ => "process".into(),
    }
}

/// Locks a mutex even if a thread panicked with it: tracing has stopped then, but the program's
/// calls must still get through.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives `None` in the child of a fork, where a thread that is gone may hold the lock for ever.
#[inline]
pub fn lock_unless_forked<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    (!exit::is_forked()).then(|| lock(mutex))
}

/// Polls until `done` or until `limit` has passed. It takes no lock, so it is safe at exit.
pub fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() >= limit {
            return false;
        }
        thread::sleep(Duration::from_micros(200));
    }
    true
}
