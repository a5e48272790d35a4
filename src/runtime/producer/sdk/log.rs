//! Turns the SDK's log into `tracing` events, which keeps it off the program's stderr.

use std::ffi::{CStr, c_char, c_int};

use crate::host::panic::contain;

/// This matches `perfetto::base::LogMessageCallbackArgs`.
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

/// This must be called before the SDK starts its thread.
pub fn capture() {
    // SAFETY: the signature is that of the C++ function, and nothing logs yet.
    unsafe { set_log_callback(log) };
}

extern "C" fn log(line: LogLine) {
    // SAFETY: the SDK passes a terminated string, which outlives this call.
    let message = unsafe { CStr::from_ptr(line.message) };
    contain(|| tracing::debug!(target: "perfetto", "{}", message.to_string_lossy()));
}
