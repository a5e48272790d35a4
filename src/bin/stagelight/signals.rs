//! What the safe interfaces do not tell of signals: how ours were set up when we started, and who
//! has sent one.

#![expect(
    unsafe_code,
    reason = "the standard library has no interface to signals"
)]

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;

/// The signals that a terminal sends to every process of its foreground group.
const KEYBOARD_SIGNALS: [Signal; 2] = [Signal::INT, Signal::QUIT];

struct Inherited {
    ignored: Vec<i32>,
    blocked: libc::sigset_t,
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();
static LAST_WAS_FROM_KEYBOARD: AtomicBool = AtomicBool::new(false);

/// This runs before `main`, because Rust's runtime then ignores `SIGPIPE`.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED: extern "C" fn() = {
    extern "C" fn note() {
        let is_ignored = |&signal: &i32| {
            let mut action = MaybeUninit::<libc::sigaction>::zeroed();
            // SAFETY: without a new action the call only fills in the old, and zeros are valid.
            unsafe {
                libc::sigaction(signal, null(), action.as_mut_ptr());
                action.assume_init().sa_sigaction == libc::SIG_IGN
            }
        };
        let mut blocked = MaybeUninit::zeroed();
        // SAFETY: without a new mask the call only fills in the old, and zeros are valid.
        let blocked = unsafe {
            libc::sigprocmask(libc::SIG_BLOCK, null(), blocked.as_mut_ptr());
            blocked.assume_init()
        };
        let ignored = (1..=libc::SIGRTMAX()).filter(is_ignored).collect();
        _ = INHERITED.set(Inherited { ignored, blocked });
    }
    note
};

/// Whether we were started with this signal ignored, as by `nohup`.
pub fn was_ignored(signal: Signal) -> bool {
    let inherited = INHERITED.get();
    inherited.is_some_and(|inherited| inherited.ignored.contains(&signal.as_raw()))
}

/// Has a program start with the dispositions and the mask that it would have had without us.
pub fn pass_on_inherited(command: &mut Command) {
    let Some(Inherited { ignored, blocked }) = INHERITED.get() else {
        return;
    };
    let restore = move || {
        for &signal in ignored {
            // SAFETY: ignoring a signal installs no handler.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        // SAFETY: the mask is one that the kernel has filled in.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, blocked, null_mut()) };
        Ok(())
    };
    // SAFETY: the closure makes only calls that are safe after a fork.
    unsafe { command.pre_exec(restore) };
}

/// Lets `SIGCHLD` through, without which we would never learn that a program has ended, and begins
/// to note who sends the keyboard's signals.
pub fn prepare() -> io::Result<()> {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the set is initialised by the first call, before the others read it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGCHLD);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, set.as_ptr(), null_mut());
    }
    let note = |info: &libc::siginfo_t| {
        LAST_WAS_FROM_KEYBOARD.store(info.si_code == libc::SI_KERNEL, Ordering::Relaxed);
    };
    for signal in KEYBOARD_SIGNALS {
        // SAFETY: the handler only stores to an atomic.
        unsafe { signal_hook_registry::register_sigaction(signal.as_raw(), note) }?;
    }
    Ok(())
}

/// Whether a signal that has just come is the terminal's, which has sent it to the program too.
pub fn came_from_terminal(signal: Signal) -> bool {
    KEYBOARD_SIGNALS.contains(&signal) && LAST_WAS_FROM_KEYBOARD.load(Ordering::Relaxed)
}

/// Whether a signal that has just come would not have reached the program as we were started. A
/// shell has its background jobs ignore the keyboard, but a script may still interrupt us by `kill`.
pub fn is_to_be_ignored(signal: Signal) -> bool {
    was_ignored(signal) && (came_from_terminal(signal) || !KEYBOARD_SIGNALS.contains(&signal))
}
