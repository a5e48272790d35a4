//! The program's standard streams.
//!
//! These writes go round the locks of `std`, which the child of a fork may find taken.

use std::ffi::c_int;

pub fn write_stdout(text: &str) {
    write(libc::STDOUT_FILENO, text);
}

pub fn write_stderr(text: &str) {
    write(libc::STDERR_FILENO, text);
}

fn write(descriptor: c_int, text: &str) {
    // SAFETY: the pointer and the length are those of one string.
    unsafe { libc::write(descriptor, text.as_ptr().cast(), text.len()) };
}
