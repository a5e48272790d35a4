//! The program's standard streams.
//!
//! These writes go round the locks of `std`, which the child of a fork may find taken.

use std::ffi::c_int;

pub fn write_stdout(text: &[u8]) {
    write(libc::STDOUT_FILENO, text);
}

pub fn write_stderr(text: &str) {
    write(libc::STDERR_FILENO, text.as_bytes());
}

fn write(descriptor: c_int, text: &[u8]) {
    // SAFETY: the pointer and the length are those of one slice.
    unsafe { libc::write(descriptor, text.as_ptr().cast(), text.len()) };
}
