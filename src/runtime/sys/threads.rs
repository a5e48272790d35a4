//! The calling thread's id, name and signal mask, and notice of its end.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use arrayvec::ArrayString;

/// The kernel keeps this many bytes of a thread's name, with its terminator.
const NAME_BYTES: usize = 16;

pub fn id() -> u32 {
    // SAFETY: this system call takes no argument, and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn name() -> ArrayString<NAME_BYTES> {
    let mut buffer = [0u8; NAME_BYTES];
    // SAFETY: `PR_GET_NAME` writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, buffer.as_mut_ptr()) };
    let name = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    // The kernel may have cut the name within a character.
    let whole_characters = name.to_bytes().utf8_chunks().next();
    let name = whole_characters.map_or("", |chunk| chunk.valid());
    name.try_into().unwrap_or_default()
}

/// The set of signals that a thread does not receive.
#[derive(Clone, Copy)]
pub struct SignalMask(libc::sigset_t);

impl SignalMask {
    /// Blocks on the calling thread every signal but the faults, and returns the mask that it had.
    pub fn block_all_but_faults() -> Self {
        // A fault goes to the thread that caused it, and drivers and crash reporters need it.
        const FAULTS: [i32; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL];
        let mut blocked = MaybeUninit::uninit();
        let mut before = MaybeUninit::zeroed();
        // SAFETY: `sigfillset` initialises `blocked` before it is read, and zeros are a valid set.
        unsafe {
            libc::sigfillset(blocked.as_mut_ptr());
            for fault in FAULTS {
                libc::sigdelset(blocked.as_mut_ptr(), fault);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
            Self(before.assume_init())
        }
    }

    /// Makes this the calling thread's mask.
    pub fn apply(&self) {
        // SAFETY: the set is initialised, and the old one need not be asked for.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Has `handler` run when the calling thread ends.
///
/// Unlike a thread-local's destructor, it runs when `main` calls `pthread_exit`, and not in `exit`.
pub fn at_thread_end(handler: extern "C" fn(*mut c_void)) {
    let mut key = 0;
    // SAFETY: the library is never unloaded, so the handler stays mapped. The C library calls it
    // for any value but null, and never reads through that value.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(handler)) == 0 {
            libc::pthread_setspecific(key, ptr::dangling());
        }
    }
}
