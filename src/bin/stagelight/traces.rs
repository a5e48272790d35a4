//! What the commands that read traces share: reading, filtering and printing.

use std::fs::File;
use std::io::{Chain, Cursor, ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressBarIter, ProgressFinish, ProgressStyle};
use serde::Serialize;
use stagelight::analysis::{Filter, Pattern, Trace, format};
use stagelight::atp::{self, Loaded, Session};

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
            format::printable(&fault)
        ));
    }
}

/// Writes a result. A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the result")
        }
        _ => Ok(()),
    }
}

/// `body` with the name and version of its schema. Later versions of Stagelight may add fields.
pub fn json(schema: &str, body: &impl Serialize) -> Result<String> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        schema: String,
        version: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    let text = serde_json::to_string_pretty(&Versioned {
        schema: format!("stagelight.{schema}"),
        version: 1,
        body,
    })?;
    // JSON lets some characters stand that a terminal would act on.
    let escape = |c: char| match c > '~' && !format::is_printable(c) {
        true => format!("\\u{:04x}", c as u32),
        false => c.to_string(),
    };
    Ok(text.chars().map(escape).collect::<String>() + "\n")
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only stages whose name fits this glob
    #[arg(long, value_name = "GLOB")]
    name: Option<Pattern>,
    /// Only stages of this kind, such as label or dispatch
    #[arg(long, value_parser = Filter::parse_kind)]
    kind: Option<&'static str>,
    /// Only queues whose name fits this glob
    #[arg(long, value_name = "GLOB")]
    queue: Option<Pattern>,
    /// Only processes whose name or id fits this glob
    #[arg(long, value_name = "GLOB")]
    process: Option<Pattern>,
    /// Only stages inside a label whose name fits this glob
    #[arg(long, value_name = "GLOB")]
    within: Option<Pattern>,
    /// Only stages that start this long after the first, or later
    #[arg(long, value_name = "TIME", value_parser = format::parse_time)]
    from: Option<u64>,
    /// Only stages that start less than this long after the first
    #[arg(long, value_name = "TIME", value_parser = format::parse_time)]
    to: Option<u64>,
}

impl Filters {
    pub fn filter(self) -> Result<Filter> {
        ensure!(
            self.to.is_none_or(|to| self.from.unwrap_or(0) < to),
            "--to must be later than --from"
        );
        let mut filter = Filter::default();
        (filter.name, filter.kind, filter.within) = (self.name, self.kind, self.within);
        (filter.queue, filter.process) = (self.queue, self.process);
        (filter.from, filter.to) = (self.from, self.to);
        Ok(filter)
    }
}
