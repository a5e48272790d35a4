//! Prints our warnings and diagnostics to the program's stderr, from a thread of our own.
//!
//! That thread takes no signals, so a broken pipe does not kill the program with `SIGPIPE`, and a
//! full one holds the program up for a second at most.

use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use super::halt::{self, Halt};
use super::threads;
use super::waiting::BoundedWait;
use crate::sys::stdio::write_stderr;

/// While stderr takes nothing, this many lines wait, and the rest are counted.
const MOST_WAITING_LINES: usize = 64;
const PRINT_WAIT: Duration = Duration::from_secs(1);

static LINES: OnceLock<SyncSender<String>> = OnceLock::new();
static WAITING_LINES: AtomicU64 = AtomicU64::new(0);
static DROPPED_LINES: AtomicU64 = AtomicU64::new(0);
static PRINTER: BoundedWait = BoundedWait::new();
static WARNING_LISTENER: OnceLock<fn(&str)> = OnceLock::new();

/// Starts the thread. Without it, each line is written by the thread that has something to say.
pub fn start() {
    let (sender, lines) = mpsc::sync_channel::<String>(MOST_WAITING_LINES);
    let spawned = threads::spawn("stagelight-log", move || {
        for line in lines {
            write_stderr(&line);
            let dropped = DROPPED_LINES.swap(0, Ordering::Relaxed);
            if dropped > 0 {
                write_stderr(&format!(
                    "stagelight: {dropped} lines were dropped while stderr was full\n"
                ));
            }
            PRINTER.note_progress();
            WAITING_LINES.fetch_sub(1, Ordering::Release);
        }
    });
    if spawned.is_ok() {
        _ = LINES.set(sender);
    }
}

/// Has each warning passed to `listener` too.
pub fn copy_warnings_to(listener: fn(&str)) {
    _ = WARNING_LISTENER.set(listener);
}

/// Warns the user. The layer prints nothing else, unless diagnostics are asked for.
pub fn warn(message: impl Display) {
    let message = message.to_string();
    // A thread that panics may hold the listener's locks.
    if let Some(listener) = WARNING_LISTENER.get()
        && !thread::panicking()
    {
        listener(&message);
    }
    print(format!("stagelight: {message}\n"));
}

/// Prints a line, and waits for that within a limit, because the process may be about to end.
pub fn print(line: String) {
    let Some(lines) = LINES.get().filter(|_| !halt::is_set(Halt::Forked)) else {
        return write_stderr(&line);
    };
    WAITING_LINES.fetch_add(1, Ordering::Relaxed);
    if lines.try_send(line).is_err() {
        WAITING_LINES.fetch_sub(1, Ordering::Relaxed);
        DROPPED_LINES.fetch_add(1, Ordering::Relaxed);
    }
    PRINTER.wait_until(PRINT_WAIT, || WAITING_LINES.load(Ordering::Acquire) == 0);
}
