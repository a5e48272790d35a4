//! Keeps the last row of a terminal for ourselves.
//!
//! The program writes to the same terminal, and not through us. So the rows above become the
//! terminal's scrolling region, which its output cannot leave, and each of our writes puts the
//! cursor back where it was.

#![expect(
    unsafe_code,
    reason = "no safe interface stops a process from its signal handler"
)]

use std::io::{IsTerminal, stderr};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Signal, getpgrp};
use rustix::termios::{self, LocalModes};

use crate::signals;

/// Scrolls if the cursor is in the last row, from where output would never reach the region again.
/// Unlike a line feed, a vertical tab keeps its column.
const MAKE_ROOM: &str = "\x1b7\x1b[r\x1b8\x0b\x1b[A";
/// Lets the whole screen scroll again, and empties its last row.
const GIVE_BACK: &str = "\x1b7\x1b[r\x1b[9999;1H\x1b[2K\x1b8";
/// A resize moves the line to an unknown row, but that is below the cursor.
const GIVE_BACK_AFTER_RESIZE: &str = "\x1b7\x1b[r\x1b8\x1b[J";

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub struct BottomRow {
    /// The terminal had so many rows and columns when we last wrote.
    size: Option<(u16, u16)>,
}

impl BottomRow {
    pub fn new() -> Option<Self> {
        let has_escapes = std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        if !has_escapes || !stderr().is_terminal() {
            return None;
        }
        if !signals::was_ignored(Signal::TSTP) {
            set_stop_action(on_stop as extern "C" fn(i32) as libc::sighandler_t);
        }
        Some(Self { size: None })
    }

    pub fn show(&mut self, line: &str) {
        let size = size();
        if size != self.size || !is_ours() {
            self.give_back();
        }
        self.size = size;
        let Some((rows, columns)) = size.filter(|_| is_ours()) else {
            return;
        };
        IS_TAKEN.store(true, Ordering::Relaxed);
        let line = String::from_iter(line.chars().take(usize::from(columns) - 1));
        let above = rows - 1;
        write(&format!(
            "{MAKE_ROOM}\x1b7\x1b[1;{above}r\x1b[{rows};1H\x1b[0m\x1b[2K\x1b[7m{line}\x1b8"
        ));
    }

    fn give_back(&self) {
        let is_resized = size() != self.size;
        release(if is_resized {
            GIVE_BACK_AFTER_RESIZE
        } else {
            GIVE_BACK
        });
    }
}

impl Drop for BottomRow {
    fn drop(&mut self) {
        self.give_back();
    }
}

fn size() -> Option<(u16, u16)> {
    let size = termios::tcgetwinsize(stderr()).ok()?;
    (size.ws_row > 2 && size.ws_col > 1).then_some((size.ws_row, size.ws_col))
}

/// The terminal is not ours in the background, nor while a pager, an editor or a prompt reads its
/// keys one by one, since such a program draws wherever it likes.
fn is_ours() -> bool {
    let reads_lines = |modes: termios::Termios| modes.local_modes.contains(LocalModes::ICANON);
    termios::tcgetpgrp(stderr()) == Ok(getpgrp())
        && termios::tcgetattr(stderr()).is_ok_and(reads_lines)
}

fn release(escapes: &str) {
    if IS_TAKEN.swap(false, Ordering::Relaxed) {
        write(escapes);
    }
}

/// One system call keeps the program's output from coming between the escapes.
fn write(escapes: &str) {
    _ = rustix::io::write(rustix::stdio::stderr(), escapes.as_bytes());
}

/// Gives the shell its whole terminal on Ctrl-Z, and then stops as it would have without us.
extern "C" fn on_stop(signal: i32) {
    release(GIVE_BACK);
    set_stop_action(libc::SIG_DFL);
    // SAFETY: a handler may raise a signal.
    unsafe { libc::raise(signal) };
    set_stop_action(on_stop as extern "C" fn(i32) as libc::sighandler_t);
}

fn set_stop_action(handler: libc::sighandler_t) {
    // SAFETY: zeros are a valid action with an empty mask. Our handler only swaps an atomic and
    // makes system calls that a handler may make.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_NODEFER | libc::SA_RESTART;
        libc::sigaction(libc::SIGTSTP, &action, std::ptr::null_mut());
    }
}
