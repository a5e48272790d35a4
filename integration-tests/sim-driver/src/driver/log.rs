//! Writes violations and the record.

use std::fmt::Arguments;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::record::Line;

/// One mistake in a loop would otherwise bury a test's output.
const MAX_VIOLATIONS: u64 = 200;

static RECORD: OnceLock<File> = OnceLock::new();

macro_rules! violation {
    ($($message:tt)*) => { $crate::driver::log::violation(format_args!($($message)*)) };
}

/// Reports a violation unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        match $condition {
            true => {}
            false => violation!($($message)*),
        }
    };
}

pub fn open(path: &Path) {
    let file = File::options().create(true).append(true).open(path);
    let file = file.unwrap_or_else(|error| fatal(format_args!("{}: {error}", path.display())));
    RECORD.get_or_init(|| file);
}

pub fn is_recording() -> bool {
    RECORD.get().is_some()
}

/// Appends a line, which is only built if there is a record.
pub fn record(line: impl FnOnce() -> Line) {
    let Some(mut file) = RECORD.get() else { return };
    let mut bytes = serde_json::to_vec(&line()).expect("lines serialise");
    bytes.push(b'\n');
    // A single write in append mode keeps the lines of threads and processes apart.
    if let Err(error) = file.write_all(&bytes) {
        fatal(format_args!("cannot write the record: {error}"));
    }
}

#[cold]
pub fn violation(message: Arguments) {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let message = match COUNT.fetch_add(1, Relaxed) {
        ..MAX_VIOLATIONS => message.to_string(),
        MAX_VIOLATIONS => "further violations are not reported".to_owned(),
        _ => return,
    };
    print(format_args!("violation: {message}"));
    record(|| Line::Violation(message));
}

/// For a broken test set-up, which must not pass for a clean run.
pub fn fatal(message: Arguments) -> ! {
    print(message);
    std::process::abort()
}

pub fn print(message: Arguments) {
    // With stderr closed there is nobody to tell.
    let _ = io::stderr().write_all(format!("sim-driver: {message}\n").as_bytes());
}

pub fn thread_id() -> i32 {
    // SAFETY: takes no arguments and cannot fail.
    unsafe { libc::gettid() }
}
