//! Notices `exit` and `fork`.
//!
//! We need to run twice at exit: *first*, while the driver is certainly alive, and *last*, after
//! the program's own handlers have had their chance to destroy devices. Handlers run newest
//! first, and a driver may register one at any time. But before any of them, `exit` runs the
//! calling thread's thread-local destructors, so one of those moves ours to the front again.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use super::halt::{self, Halt};
use super::panic::contain;
use super::waiting::wait_until;
use crate::sys;

/// These are what we do at exit. Neither runs in the child of a fork.
pub(crate) struct Handlers {
    pub first: fn(),
    pub last: fn(),
}

/// A move and a fork wait for each other only this long, since a signal handler may interrupt one
/// to make the other.
const TURN_WAIT: Duration = Duration::from_secs(1);

static HANDLERS: OnceLock<Handlers> = OnceLock::new();
static HAS_RUN_FIRST: AtomicBool = AtomicBool::new(false);
/// Whether some thread is moving our first handler to the front.
static IS_MOVING: AtomicBool = AtomicBool::new(false);
/// This counts the forks that are under way. A move holds the C library's lock on exit handlers,
/// and a child that was forked meanwhile would hang in `exit`.
static FORKS_UNDER_WAY: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Whether this thread is the one that moves the handler, which the C library calls meanwhile.
    static IS_MOVER: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn install(handlers: Handlers) {
    if HANDLERS.set(handlers).is_ok() {
        sys::exit::set_last_handler(|| run(|handlers| handlers.last));
        sys::exit::add_fork_handlers(sys::exit::ForkHandlers {
            before: before_fork,
            in_parent: after_fork_in_parent,
            in_child: after_fork_in_child,
        });
    }
}

/// Whether this process is a fork of the one that started our threads, which it does not have.
#[inline]
pub fn is_forked() -> bool {
    halt::is_set(Halt::Forked)
}

/// Puts our first handler ahead of all that are registered so far.
pub fn move_to_front() {
    let is_pointless = is_forked() || HAS_RUN_FIRST.load(Ordering::Relaxed);
    if is_pointless || !wait_until(TURN_WAIT, try_to_begin_move) {
        return;
    }
    IS_MOVER.set(true);
    sys::exit::renew_first_handler(run_first);
    IS_MOVER.set(false);
    IS_MOVING.store(false, Ordering::SeqCst);
}

fn try_to_begin_move() -> bool {
    if IS_MOVING.swap(true, Ordering::SeqCst) {
        return false;
    }
    let may_move = FORKS_UNDER_WAY.load(Ordering::SeqCst) == 0;
    IS_MOVING.store(may_move, Ordering::SeqCst);
    may_move
}

/// Makes sure that we run first if the calling thread is the one to exit.
#[inline]
pub fn watch_thread() {
    struct MoveOnDrop;
    impl Drop for MoveOnDrop {
        fn drop(&mut self) {
            move_to_front();
        }
    }
    thread_local!(static WATCH: MoveOnDrop = const { MoveOnDrop });
    _ = WATCH.try_with(|_| ());
}

extern "C" fn run_first(_: *mut c_void) {
    if !IS_MOVER.get() && !HAS_RUN_FIRST.swap(true, Ordering::Relaxed) {
        run(|handlers| handlers.first);
    }
}

fn run(choose: fn(&Handlers) -> fn()) {
    if let Some(handlers) = HANDLERS.get()
        && !is_forked()
    {
        contain(choose(handlers));
    }
}

extern "C" fn before_fork() {
    FORKS_UNDER_WAY.fetch_add(1, Ordering::SeqCst);
    wait_until(TURN_WAIT, || {
        is_forked() || !IS_MOVING.load(Ordering::SeqCst)
    });
}

extern "C" fn after_fork_in_parent() {
    FORKS_UNDER_WAY.fetch_sub(1, Ordering::SeqCst);
}

extern "C" fn after_fork_in_child() {
    halt::set(Halt::Forked);
    sys::socket::NameClaim::close_inherited();
}
