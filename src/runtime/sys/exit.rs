//! The C library's lists of exit and fork handlers.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

pub type ExitHandler = extern "C" fn(*mut c_void);

unsafe extern "C" {
    fn __cxa_atexit(handler: ExitHandler, argument: *mut c_void, owner: *mut c_void) -> c_int;
    fn __cxa_finalize(owner: *mut c_void);
}

static LAST_HANDLER: OnceLock<fn()> = OnceLock::new();

/// The dynamic loader runs the functions in this section after every exit handler.
#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = run_last_handler;

extern "C" fn run_last_handler() {
    if let Some(handler) = LAST_HANDLER.get() {
        handler();
    }
}

/// Has `handler`, which must not panic, run after all exit handlers. Only the first call counts.
pub fn set_last_handler(handler: fn()) {
    _ = LAST_HANDLER.set(handler);
}

/// Makes `handler` the newest exit handler, which runs first.
///
/// The handler of an earlier call is removed, so that the list does not grow. The C library can
/// remove one only by calling it, so it is called now.
pub fn renew_first_handler(handler: ExitHandler) {
    /// The address of this tells our handler from all others.
    static OWNER: u8 = 0;
    let owner = (&raw const OWNER).cast_mut().cast();
    // SAFETY: nothing but this function registers a handler under `owner`, which is never read
    // through. The library is never unloaded, so the handler stays mapped.
    unsafe {
        __cxa_finalize(owner);
        __cxa_atexit(handler, ptr::null_mut(), owner);
    }
}

/// Each of these must be safe to call in a signal handler, since a program may fork in one.
pub struct ForkHandlers {
    pub before: extern "C" fn(),
    pub in_parent: extern "C" fn(),
    pub in_child: extern "C" fn(),
}

pub fn add_fork_handlers(handlers: ForkHandlers) {
    // SAFETY: the library is never unloaded, so the handlers stay mapped.
    unsafe {
        libc::pthread_atfork(
            Some(handlers.before),
            Some(handlers.in_parent),
            Some(handlers.in_child),
        );
    }
}

/// Ends the process as returning from `main` does.
pub fn exit_successfully() -> ! {
    std::process::exit(0)
}
