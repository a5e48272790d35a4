//! Our threads, which take none of the program's signals and do not keep it alive.
//!
//! A process ends with its last thread, as after `pthread_exit` in `main`. Ours and the SDK's never
//! end. So once the program's thread that started them has ended, and not before, one more looks
//! now and then whether we are alone, and exits in the place of the program's last.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

use super::{exit, panic, process_status};

const LOOK_PERIOD: Duration = Duration::from_millis(250);

/// Never more than are running, or a thread of the program's would pass for ours.
static OURS: AtomicU64 = AtomicU64::new(0);

/// Starts a thread that receives none of the program's signals. Threads that it starts inherit that.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    spawn_from(thread::Builder::new().name(name.into()), |_| body())
}

/// `body` is given the signal mask of the thread that starts it.
fn spawn_from(
    builder: thread::Builder,
    body: impl FnOnce(libc::sigset_t) + Send + 'static,
) -> io::Result<Thread> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `all`, and `pthread_sigmask` initialises `before`.
    let before = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        // Faults go to the thread that caused them, and drivers and crash reporters need them.
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(all.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
        before.assume_init()
    };
    let handle = builder.spawn(move || {
        OURS.fetch_add(1, SeqCst);
        panic::contain(|| body(before));
        OURS.fetch_sub(1, SeqCst);
    });
    set_signal_mask(&before);
    handle.map(|handle| handle.thread().clone())
}

fn set_signal_mask(mask: &libc::sigset_t) {
    // SAFETY: the set is initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, std::ptr::null_mut()) };
}

/// Counts a thread that a library has started for us, which is running and will never end.
pub fn adopt_one() {
    OURS.fetch_add(1, SeqCst);
}

/// To be called once, on a thread of the program.
pub fn end_with_the_programs() {
    extern "C" fn starter_ended(_: *mut c_void) {
        if !exit::is_forked() {
            let builder = || thread::Builder::new().name("stagelight-end".into());
            panic::contain(|| spawn_from(builder().stack_size(programs_stack()), exit_once_alone));
        }
    }
    let mut key = 0;
    // SAFETY: the library is never unloaded, and the value only has to be other than null. Unlike a
    // thread-local's destructor, this one runs when `main` calls `pthread_exit`, and not in `exit`.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(starter_ended)) == 0 {
            libc::pthread_setspecific(key, std::ptr::dangling());
        }
    }
}

/// At least what a thread of the program gets by default, within reason.
fn programs_stack() -> usize {
    const BYTES: RangeInclusive<u64> = 8 << 20..=256 << 20;
    let limit = getrlimit(Resource::Stack).current.unwrap_or(0);
    limit.clamp(*BYTES.start(), *BYTES.end()) as usize
}

/// The program's exit handlers run here, so they get its stack size and its signal mask.
fn exit_once_alone(programs_mask: libc::sigset_t) {
    while !are_alone() {
        thread::sleep(LOOK_PERIOD);
    }
    exit::watch_thread();
    set_signal_mask(&programs_mask);
    std::process::exit(0);
}

/// It opens no file while the program runs, which may count on getting a certain descriptor.
fn are_alone() -> bool {
    // The link goes with the main thread, which then stays among the tasks as a zombie.
    if std::fs::read_link("/proc/self/exe").is_ok() {
        return false;
    }
    let ours = OURS.load(SeqCst);
    // A directory has two links, and one for each within it.
    let tasks = std::fs::metadata("/proc/self/task").map(|it| it.nlink().saturating_sub(2));
    tasks.is_ok_and(|tasks| tasks == ours + 1)
        && OURS.load(SeqCst) == ours
        && process_status(3).as_deref() == Some("Z")
}
