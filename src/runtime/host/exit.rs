//! Notices `exit` and `fork`.
//!
//! We need to run twice at exit: *first*, while the driver is certainly alive, and *last*, after
//! the program's own handlers have had their chance to destroy devices. Handlers run newest
//! first, and a driver may register one at any time. But before any of them, `exit` runs the
//! calling thread's thread-local destructors, so one of those makes ours the newest again.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use super::panic::contain;

unsafe extern "C" {
    fn __cxa_atexit(run: extern "C" fn(*mut c_void), arg: *mut c_void, owner: *mut c_void)
    -> c_int;
    fn __cxa_finalize(owner: *mut c_void);
}

pub struct Handlers {
    pub first: fn(),
    pub last: fn(),
}

/// How long a move and a fork wait for each other. A signal handler may interrupt either.
const TURN_WAIT: Duration = Duration::from_secs(1);

static HANDLERS: OnceLock<Handlers> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);
/// Set while the first handler is moved. Its address also marks that handler as ours.
static MOVING: AtomicBool = AtomicBool::new(false);
/// Forks under way. A move holds the C library's lock on exit handlers, and a child that was
/// forked meanwhile would hang in `exit`.
static FORKING: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static WITHDRAWING: AtomicBool = const { AtomicBool::new(false) };
}

/// The dynamic loader runs these after every exit handler.
#[used]
#[unsafe(link_section = ".fini_array")]
static LAST: extern "C" fn() = run_last;

pub fn install(handlers: Handlers) {
    if HANDLERS.set(handlers).is_ok() {
        // SAFETY: the library is never unloaded, and the handlers are async-signal-safe.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    }
}

/// Whether this process is a fork of the one that started our threads, which it does not have.
#[inline]
pub fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Puts our first handler ahead of all that are registered so far.
pub fn move_to_front() {
    if is_forked() || EXITING.load(Ordering::Relaxed) || !super::wait_until(TURN_WAIT, begin_move) {
        return;
    }
    let owner = (&raw const MOVING).cast_mut().cast();
    WITHDRAWING.with(|flag| flag.store(true, Ordering::Relaxed));
    // SAFETY: only `run_first` is registered under `owner`, and the library is never unloaded.
    // Finalising calls and removes the old entry, so that the list does not grow.
    unsafe {
        __cxa_finalize(owner);
        __cxa_atexit(run_first, std::ptr::null_mut(), owner);
    }
    WITHDRAWING.with(|flag| flag.store(false, Ordering::Relaxed));
    MOVING.store(false, Ordering::SeqCst);
}

fn begin_move() -> bool {
    if MOVING.swap(true, Ordering::SeqCst) {
        return false;
    }
    let clear = FORKING.load(Ordering::SeqCst) == 0;
    MOVING.store(clear, Ordering::SeqCst);
    clear
}

/// Makes sure that we run first if the calling thread is the one to exit.
#[inline]
pub fn watch_thread() {
    struct Watch;
    impl Drop for Watch {
        fn drop(&mut self) {
            move_to_front();
        }
    }
    thread_local!(static WATCH: Watch = const { Watch });
    _ = WATCH.try_with(|_| ());
}

extern "C" fn run_first(_: *mut c_void) {
    let withdrawn = WITHDRAWING.with(|flag| flag.load(Ordering::Relaxed));
    if !withdrawn && !EXITING.swap(true, Ordering::Relaxed) {
        run(|handlers| handlers.first);
    }
}

extern "C" fn run_last() {
    run(|handlers| handlers.last);
}

extern "C" fn before_fork() {
    FORKING.fetch_add(1, Ordering::SeqCst);
    super::wait_until(TURN_WAIT, || is_forked() || !MOVING.load(Ordering::SeqCst));
}

extern "C" fn in_parent() {
    FORKING.fetch_sub(1, Ordering::SeqCst);
}

extern "C" fn in_child() {
    FORKED.store(true, Ordering::Relaxed);
}

fn run(choose: fn(&Handlers) -> fn()) {
    if let Some(handlers) = HANDLERS.get().filter(|_| !is_forked()) {
        contain(choose(handlers));
    }
}
