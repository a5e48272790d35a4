//! The reasons for which tracing has stopped for good, in one word that a hook reads with one load.

use std::sync::atomic::{AtomicU8, Ordering};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// Our code has panicked. The writer goes on, so that the trace tells of it.
    Panicked = 1,
    /// This process is a fork of the one that started our threads, and has none of them.
    Forked = 2,
    /// The writer could not be started, or the program has closed its descriptors.
    NoWriter = 4,
}

static HALTS: AtomicU8 = AtomicU8::new(0);

/// Returns whether this reason is new. It may be called in a signal handler.
pub fn set(halt: Halt) -> bool {
    HALTS.fetch_or(halt as u8, Ordering::Relaxed) & halt as u8 == 0
}

#[inline]
pub fn is_set(halt: Halt) -> bool {
    HALTS.load(Ordering::Relaxed) & halt as u8 != 0
}

#[inline]
pub fn any() -> bool {
    HALTS.load(Ordering::Relaxed) != 0
}

/// Whether nobody will ever read a message to the writer.
pub fn is_writer_gone() -> bool {
    is_set(Halt::Forked) || is_set(Halt::NoWriter)
}
