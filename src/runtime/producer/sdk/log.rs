//! Keeps the SDK's log off the program's stderr.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::host;

static PRINT: AtomicBool = AtomicBool::new(false);

/// `perfetto::base::LogMessageCallbackArgs`.
#[repr(C)]
struct LogLine {
    level: c_int,
    line: c_int,
    file: *const c_char,
    message: *const c_char,
}

unsafe extern "C" {
    /// The C interface has no way to do this. The SDK is linked statically at an exact version,
    /// so a change of this symbol fails the build.
    #[link_name = "_ZN8perfetto4base21SetLogMessageCallbackEPFvNS0_22LogMessageCallbackArgsEE"]
    fn set_log_callback(callback: extern "C" fn(LogLine));
}

/// To be called before the SDK starts its thread.
pub fn capture() {
    // SAFETY: the signature is that of the C++ function, and nothing logs yet.
    unsafe { set_log_callback(log) };
}

pub fn print_log() {
    PRINT.store(true, Ordering::Relaxed);
}

extern "C" fn log(line: LogLine) {
    if PRINT.load(Ordering::Relaxed) {
        // SAFETY: the SDK passes a terminated string.
        let message = unsafe { CStr::from_ptr(line.message) }.to_string_lossy();
        host::panic::contain(|| host::warn(format_args!("perfetto: {message}")));
    }
}
