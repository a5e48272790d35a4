//! Shows the layer's `tracing` events on stderr, when the user asks for them.
//!
//! The shared library has its own copy of `tracing`, and exports none of it. So a subscriber that
//! the program sets never hears us, and ours never hears the program. Until ours is set, an event
//! costs one load.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::prelude::*;

use super::halt::{self, Halt};
use super::printer;
use crate::sys;

/// Shows events up to `level` from now on. The first call that asks for any decides the level.
pub fn show(level: LevelFilter) {
    if level == LevelFilter::OFF {
        return;
    }
    let lines = tracing_subscriber::fmt::layer()
        .with_timer(uptime())
        .with_writer(|| Printer);
    // In the child of a fork, a thread that is gone may hold the subscriber's locks.
    let unless_forked = dynamic_filter_fn(|_, _| !halt::is_set(Halt::Forked));
    let subscriber = tracing_subscriber::registry()
        .with(lines)
        .with(unless_forked)
        .with(level);
    _ = tracing::subscriber::set_global_default(subscriber);
}

/// The subscriber writes each event to this in one call.
struct Printer;

impl Write for Printer {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        // Several processes may share one stderr.
        let pid = sys::process::id();
        let line = String::from_utf8_lossy(event);
        printer::print(format!("stagelight[{pid}] {}", line.trim_start()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
