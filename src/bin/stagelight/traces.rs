//! What the commands that read traces share: reading, filtering and printing.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use stagelight::analysis::{Filter, Pattern, Trace, format};

/// Smaller files are read before a bar could be seen.
const LONG_READ_BYTES: u64 = 32 << 20;

pub fn read(path: &Path) -> Result<Trace> {
    let read = || {
        let file = File::open(path)?;
        // It draws only if stderr is a terminal.
        let bar = match file.metadata()?.len() {
            ..LONG_READ_BYTES => ProgressBar::hidden(),
            length => ProgressBar::new(length),
        };
        bar.set_style(ProgressStyle::with_template(
            "reading {wide_bar} {bytes}/{total_bytes}",
        )?);
        let trace = Trace::read(bar.wrap_read(file));
        bar.finish_and_clear();
        anyhow::Ok(trace?)
    };
    read().with_context(|| path.display().to_string())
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
