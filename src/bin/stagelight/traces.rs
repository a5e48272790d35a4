//! Reads a trace of either format for a command, and warns of what it lacks.

use std::fs::File;
use std::io::{Chain, Cursor, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressBarIter, ProgressFinish, ProgressStyle};
use stagelight_analysis::{Iteration, Trace, text};
use stagelight_atp as atp;
use stagelight_atp::{Loaded, Session};

/// Smaller files are read before a bar could be seen.
const LONG_READ_BYTES: u64 = 32 << 20;

/// Gives the bytes of a trace of either format, from a file or a pipe. Reading it moves a progress
/// bar.
pub struct Input {
    is_atp: bool,
    /// A pipe cannot be rewound, so the bytes that told the format are put in front of the rest.
    contents: ProgressBarIter<Chain<Cursor<Vec<u8>>, File>>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        Self::from_path(path).with_context(|| path.display().to_string())
    }

    fn from_path(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let mut head = Vec::new();
        (&file).take(atp::HEAD_BYTES).read_to_end(&mut head)?;
        let bytes = file.metadata()?.len();
        let is_atp = atp::is_atp(&head);
        tracing::debug!(?path, bytes, is_atp, "opened a trace");
        Ok(Self {
            is_atp,
            contents: progress_bar(bytes)?.wrap_read(Cursor::new(head).chain(file)),
        })
    }

    pub fn is_atp(&self) -> bool {
        self.is_atp
    }

    /// Writes an `.atp` file as `convert` would.
    pub fn convert(self, path: &Path, trace: impl Write) -> Result<()> {
        let mut session = warn_of_gaps(Session::read(path, self)?);
        session.drop_environment();
        session
            .write_trace(trace)
            .with_context(|| format!("cannot convert {}", path.display()))
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.contents.read(buffer)
    }
}

/// The bar is drawn only if stderr is a terminal.
fn progress_bar(bytes: u64) -> Result<ProgressBar> {
    if bytes < LONG_READ_BYTES {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}")?;
    Ok(ProgressBar::new(bytes)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear))
}

pub fn read(path: &Path, iteration: Option<Iteration>) -> Result<Trace> {
    let read = |input: &mut dyn Read| match iteration {
        Some(iteration) => Trace::read_by_iteration(input, iteration),
        None => Trace::read(input),
    };
    let mut input = Input::open(path)?;
    let trace = if input.is_atp() {
        let mut converted = Vec::new();
        input.convert(path, &mut converted)?;
        read(&mut &converted[..])
    } else {
        read(&mut input)
    };
    let trace = trace.with_context(|| path.display().to_string())?;
    log_contents(path, &trace);
    Ok(trace)
}

fn log_contents(path: &Path, trace: &Trace) {
    tracing::debug!(
        ?path,
        span_ns = ?trace.span(),
        compiles = trace.compiles().len(),
        hangs = trace.hangs().len(),
        counters = trace.counter_notes().collected.len(),
        integrity = ?trace.integrity(),
        "read a trace"
    );
    for queue in trace.queues() {
        tracing::debug!(
            gpu = queue.gpu,
            name = queue.name,
            pid = queue.pid,
            stages = queue.stages().count(),
            "found a queue"
        );
    }
    for track in trace.frame_tracks() {
        tracing::debug!(
            name = track.name,
            pid = track.process.pid,
            frames = track.frames().len(),
            "found a track of frames"
        );
    }
}

pub fn warn_of_gaps(loaded: Loaded) -> Session {
    for warning in loaded.warnings {
        crate::say(format_args!("warning: {warning}"));
    }
    loaded.session
}

pub fn warn_of_faults(path: &Path, trace: &Trace) {
    for fault in trace.faults() {
        crate::say(format_args!(
            "warning: {}: {}",
            path.display(),
            text::printable(&fault)
        ));
    }
}
