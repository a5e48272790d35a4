//! Keeps our file descriptors and the program's apart.
//!
//! A program may close descriptors that it does not know, and reuse their numbers. The SDK would
//! then write into its files. So the threads that talk to Perfetto have a table of their own, which
//! forks do not inherit either. They cannot reach stderr, so one more thread prints for everyone.
//! That also spares the program a `SIGPIPE` or a full pipe on our account.

use std::fmt::Display;
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use super::{BoundedWait, exit};

/// Lines past this are dropped while stderr takes none.
const WAITING_LINES: usize = 64;
const PRINT_WAIT: Duration = Duration::from_secs(1);

static LINES: OnceLock<SyncSender<String>> = OnceLock::new();
static LOG: OnceLock<fn(&str)> = OnceLock::new();
static UNPRINTED: AtomicU64 = AtomicU64::new(0);
static PRINTER: BoundedWait = BoundedWait::new();

/// To be called once, on a thread of the program.
pub fn start_printer() {
    let (sender, lines) = mpsc::sync_channel::<String>(WAITING_LINES);
    let spawned = super::spawn("stagelight-log", move || {
        for line in lines {
            print(&line);
            PRINTER.note_move();
            UNPRINTED.fetch_sub(1, Ordering::Release);
        }
    });
    if spawned.is_ok() {
        _ = LINES.set(sender);
    }
}

/// Has each warning passed to `log` too.
pub fn copy_warnings_to(log: fn(&str)) {
    _ = LOG.set(log);
}

/// The only thing that the layer prints.
pub fn warn(message: impl Display) {
    let message = message.to_string();
    // A thread that panics may hold the log's locks.
    if let Some(log) = LOG.get().filter(|_| !std::thread::panicking()) {
        log(&message);
    }
    let line = format!("stagelight: {message}\n");
    let Some(lines) = LINES.get().filter(|_| !exit::is_forked()) else {
        return print(&line);
    };
    UNPRINTED.fetch_add(1, Ordering::Relaxed);
    if lines.try_send(line).is_err() {
        UNPRINTED.fetch_sub(1, Ordering::Relaxed);
    }
    // The process may be about to end.
    PRINTER.wait_until(PRINT_WAIT, || UNPRINTED.load(Ordering::Acquire) == 0);
}

/// Without the lock of `std`, which the child of a fork may find taken.
fn print(line: &str) {
    // SAFETY: the line is that long.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}

/// Gives the calling thread, and those that it starts, an empty table. Before Linux 5.9 they go on
/// sharing the program's.
///
/// # Safety
/// The thread owns no descriptor, and will share none with the program, its drivers included.
pub unsafe fn leave_the_programs_table() {
    let (first, last, unshare) = (0u32, u32::MAX, libc::CLOSE_RANGE_UNSHARE);
    // SAFETY: the caller's promise, and the flag keeps the program's descriptors open.
    let leave = || unsafe { libc::syscall(libc::SYS_close_range, first, last, unshare) };
    if LINES.get().is_some() && leave() == 0 {
        // Whatever writes to a standard stream must not find a socket there.
        for _ in 0..=libc::STDERR_FILENO {
            _ = File::open("/dev/null").map(File::into_raw_fd);
        }
    }
}
