//! Reads a trace of either format for a command, and warns of what it lacks.

use std::fs::File;
use std::io::{Chain, Cursor, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressBarIter, ProgressFinish, ProgressStyle};
use stagelight_analysis::{Trace, text};
use stagelight_atp as atp;
use stagelight_atp::{Loaded, Session};

/// Smaller files are read before a bar could be seen.
const LONG_READ_BYTES: u64 = 32 << 20;

/// A trace of either format, or a pipe that gives one. Reading it moves a progress bar.
pub struct Input {
    is_atp: bool,
    contents: ProgressBarIter<Chain<Cursor<Vec<u8>>, File>>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let (file, mut head) = (File::open(path)?, Vec::new());
            (&file).take(atp::HEAD_BYTES).read_to_end(&mut head)?;
            // It draws only if stderr is a terminal.
            let bar = match file.metadata()?.len() {
                ..LONG_READ_BYTES => ProgressBar::hidden(),
                length => ProgressBar::new(length),
            };
            let style = ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}")?;
            let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
            anyhow::Ok(Self {
                is_atp: atp::is_atp(&head),
                contents: bar.wrap_read(Cursor::new(head).chain(file)),
            })
        };
        open().with_context(|| path.display().to_string())
    }

    pub fn is_atp(&self) -> bool {
        self.is_atp
    }

    /// Writes an `.atp` file as `convert` would.
    pub fn convert(self, path: &Path, trace: impl Write) -> Result<()> {
        let mut session = warn_of_gaps(Session::read(path, self)?);
        session.drop_environment();
        (session.write_trace(trace)).with_context(|| format!("cannot convert {}", path.display()))
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.contents.read(buffer)
    }
}

pub fn read(path: &Path) -> Result<Trace> {
    let input = Input::open(path)?;
    let trace = if input.is_atp() {
        let mut converted = Vec::new();
        input.convert(path, &mut converted)?;
        Trace::read(&converted[..])
    } else {
        Trace::read(input)
    };
    trace.with_context(|| path.display().to_string())
}

pub fn warn_of_gaps(loaded: Loaded) -> Session {
    for warning in loaded.warnings {
        crate::say(format_args!("warning: {warning}"));
    }
    loaded.session
}

pub fn warn_of_faults(path: &Path, trace: &Trace) {
    for fault in trace.integrity().faults() {
        crate::say(format_args!(
            "warning: {}: {}",
            path.display(),
            text::printable(&fault)
        ));
    }
}
