//! Being a guest in someone else's process: its clocks, threads, stderr, forks and exit.

pub mod exit;
pub mod panic;

use std::fmt::Display;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds on the trace's clock.
pub fn boot_time() -> u64 {
    read_clock(ClockId::Boottime)
}

pub fn monotonic_time() -> u64 {
    read_clock(ClockId::Monotonic)
}

fn read_clock(clock: ClockId) -> u64 {
    let now = clock_gettime(clock);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

pub fn thread_id() -> u32 {
    thread_local!(static ID: u32 = rustix::thread::gettid().as_raw_nonzero().get() as u32);
    ID.with(|id| *id)
}

pub fn process_name() -> String {
    let command_line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let program = command_line.split(|&byte| byte == 0).next();
    // Programs under Wine have Windows paths.
    let name = program.and_then(|path| path.rsplit(|byte| b"/\\".contains(byte)).next());
    match name {
        Some(name) if !name.is_empty() => crate::timeline::clean_name(name).into_owned(),
        _ => "process".into(),
    }
}

/// The only thing that the layer prints.
pub fn warn(message: impl Display) {
    let line = format!("stagelight: {message}\n");
    _ = io::stderr().write_all(line.as_bytes());
}

/// Locks a mutex even if a thread panicked with it: tracing has stopped then, but the program's
/// calls must still get through.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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

/// Starts a thread that receives none of the program's signals. Threads that it starts inherit that.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `all`, and `pthread_sigmask` initialises `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        // Faults go to the thread that caused them, and drivers and crash reporters need them.
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(all.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
    }
    let builder = thread::Builder::new().name(name.into());
    let handle = builder.spawn(|| _ = panic::contain(body));
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    handle.map(|handle| handle.thread().clone())
}
