//! Our threads, which take none of the program's signals and do not keep it alive.
//!
//! A process ends with its last thread, as after `pthread_exit` in `main`. Ours and the SDK's never
//! end. So once the program's thread that started them has ended, and not before, one more thread
//! looks now and then whether we are alone, and exits in the place of the program's last.

use std::ffi::c_void;
use std::io;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use super::{exit, panic};
use crate::sys;
use crate::sys::threads::SignalMask;

const ALONE_CHECK_PERIOD: Duration = Duration::from_millis(250);

/// This counts our threads. It is never too high, or a thread of the program would pass for ours.
static OUR_THREADS: AtomicU64 = AtomicU64::new(0);

/// Starts a thread that receives none of the program's signals. Threads that it starts inherit
/// that.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    spawn_from(thread::Builder::new().name(name.into()), |_| body())
}

/// `body` is given the signal mask of the thread that starts it.
fn spawn_from(
    builder: thread::Builder,
    body: impl FnOnce(SignalMask) + Send + 'static,
) -> io::Result<Thread> {
    // A new thread inherits the mask, so no signal can reach it before it could block them itself.
    let starters_mask = SignalMask::block_all_but_faults();
    let spawned = builder.spawn(move || {
        OUR_THREADS.fetch_add(1, SeqCst);
        panic::contain(|| body(starters_mask));
        OUR_THREADS.fetch_sub(1, SeqCst);
    });
    starters_mask.apply();
    spawned.map(|handle| handle.thread().clone())
}

/// Counts as ours a thread that a library has started for us, which is running and will never end.
pub fn adopt_one() {
    OUR_THREADS.fetch_add(1, SeqCst);
}

/// Makes the process end once the program's own threads have. A thread of the program calls it
/// once.
pub fn end_with_the_program() {
    extern "C" fn on_starter_ended(_: *mut c_void) {
        if exit::is_forked() {
            return;
        }
        panic::contain(|| {
            let builder = thread::Builder::new()
                .name("stagelight-end".into())
                .stack_size(programs_stack_size());
            spawn_from(builder, exit_once_alone)
        });
    }
    sys::threads::at_thread_end(on_starter_ended);
}

/// Returns at least the stack that a thread of the program gets by default, within reason.
fn programs_stack_size() -> usize {
    const BYTES: RangeInclusive<u64> = 8 << 20..=256 << 20;
    let limit = sys::process::stack_limit().unwrap_or(0);
    limit.clamp(*BYTES.start(), *BYTES.end()) as usize
}

/// The program's exit handlers run on this thread, so it has the program's stack size and mask.
fn exit_once_alone(programs_mask: SignalMask) {
    while !are_we_alone() {
        thread::sleep(ALONE_CHECK_PERIOD);
    }
    exit::watch_thread();
    programs_mask.apply();
    sys::exit::exit_successfully();
}

/// This opens no file while the program runs, which may count on getting a certain descriptor.
fn are_we_alone() -> bool {
    if sys::process::has_main_thread() {
        return false;
    }
    let ours = OUR_THREADS.load(SeqCst);
    // The main thread stays among the tasks as a zombie.
    sys::process::thread_count() == Some(ours + 1)
        && OUR_THREADS.load(SeqCst) == ours
        && sys::process::is_main_thread_a_zombie()
}
