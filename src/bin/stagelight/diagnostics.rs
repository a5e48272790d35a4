//! Shows the command's `tracing` events on stderr, when the user asks for them.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::time::uptime;

pub fn show(level: LevelFilter) {
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_timer(uptime())
        .with_writer(|| Printer)
        .init();
    tracing::info!(
        version = stagelight_format::link::VERSION,
        "the command has started"
    );
}

/// The subscriber writes each event to this in one call.
struct Printer;

impl Write for Printer {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        crate::say(String::from_utf8_lossy(event).trim());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
