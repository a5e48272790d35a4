//! `stagelight report` shows where the GPU time of one trace went.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use stagelight_analysis::{Filter, Fold, Kind, Layout, Report, Slowness, Trace, csv, text};

use crate::filters::Filters;
use crate::reading::{Reading, Table};
use crate::{say, stdout, traces};

/// Show where the GPU time went, and why frames were slow
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stagelight report cube.pftrace --kind render_pass --from 1s
  stagelight report game.pftrace --slow 16.7ms
  stagelight report game.pftrace --each draw > draws.csv
  stagelight report game.pftrace --format html > game.html")]
pub struct Arguments {
    /// A Perfetto trace with GPU render stages, or an AMD .atp file
    file: PathBuf,
    /// [default: table]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Print CSV with a row for each of these, and its counters
    #[arg(long, value_enum, value_name = "WHAT")]
    each: Option<Each>,
    /// Besides the stutters, explain each frame that takes longer than this
    #[arg(long, value_name = "TIME", value_parser = text::parse_time)]
    slow: Option<u64>,
    /// A stutter takes more than this many times the median of its neighbours
    #[arg(long, value_name = "NUMBER", value_parser = parse_factor, default_value_t = Slowness::default().factor)]
    stutter_factor: f64,
    #[command(flatten)]
    table: Table,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    /// One page with graphs, which needs no network
    Html,
    /// Short enough for a comment on a pull request
    Markdown,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Each {
    /// Each draw and dispatch, and each render pass where those are counted
    #[value(alias = "dispatch")]
    Draw,
    /// Each frame, with what its time went to
    Frame,
}

fn parse_factor(text: &str) -> Result<f64, String> {
    let factor = text
        .trim()
        .parse()
        .map_err(|_| format!("{text:?} is not a number such as 2.5"))?;
    Slowness::with_factor(factor).map(|slowness| slowness.factor)
}

pub fn report(arguments: Arguments) -> Result<u8> {
    let format = match (arguments.format, arguments.each) {
        (Some(format), _) => format,
        (None, Some(_)) => Format::Csv,
        (None, None) => Format::Table,
    };
    ensure!(
        format == Format::Csv || arguments.each.is_none(),
        "--each prints CSV, and no other format"
    );
    let filter = arguments.filters.into_filter()?;
    let mut slowness = Slowness::default();
    slowness.factor = arguments.stutter_factor;
    slowness.threshold = arguments.slow;

    let trace = arguments.reading.read(&arguments.file)?;
    // The table begins with these warnings itself.
    if format != Format::Table {
        warn_on_stderr(&arguments.file, &trace);
    }
    match arguments.each {
        Some(each) => print_each(each, &trace, &filter, slowness)?,
        None => {
            let (title, layout) = (arguments.file.to_string_lossy(), arguments.table.layout());
            print_report(format, &title, layout, &trace, &filter, slowness)?;
        }
    }
    Ok(0)
}

fn warn_on_stderr(path: &Path, trace: &Trace) {
    traces::warn_of_faults(path, trace);
    for note in [trace.counter_notes().sentences(), trace.sensors_left_out()].concat() {
        say(text::printable(&format!("note: {note}")));
    }
}

fn print_each(each: Each, trace: &Trace, filter: &Filter, slowness: Slowness) -> Result<()> {
    let rows = stdout::stream(|output| match each {
        Each::Draw => csv::write_draws(trace, filter, output),
        Each::Frame => csv::write_frames(trace, filter, slowness, output),
    })?;
    if rows == Some(0) {
        let what = match each {
            Each::Draw => "draw or dispatch",
            Each::Frame => "frame",
        };
        say(format_args!(
            "no {what} is in the trace and passes the filters"
        ));
    }
    Ok(())
}

fn print_report(
    format: Format,
    title: &str,
    layout: Layout,
    trace: &Trace,
    filter: &Filter,
    slowness: Slowness,
) -> Result<()> {
    let report = Report::lazy(trace, filter, slowness);
    match format {
        Format::Table => stdout::print(&report.to_table_with(trace, layout))?,
        Format::Json => _ = stdout::stream(|output| report.write_json(output))?,
        Format::Csv => _ = stdout::stream(|output| csv::write_stages(&report, output))?,
        Format::Html => stdout::print(&report.to_html(title, trace, filter, layout))?,
        Format::Markdown => stdout::print(&report.to_markdown(title, trace, filter, layout))?,
    }
    if trace.queues().is_empty() {
        say("the trace holds no GPU render stages");
    } else if report.queues.is_empty() {
        say("no stage passes the filters");
    } else if format == Format::Table && lacks_names(trace) {
        say(
            "these stages have no names: turn on the program's VK_EXT_debug_utils labels or \
             object names",
        );
    }
    if let Some(fold) = (format == Format::Table)
        .then(|| Fold::suggest(trace))
        .flatten()
    {
        say(format_args!(
            "some labels differ only in a number that varies; --fold '{fold}' takes them as one"
        ));
    }
    if slowness.threshold.is_some() && trace.frame_tracks().is_empty() {
        say(
            "the trace holds no frames; a program that presents nothing needs --frame-label or --iteration",
        );
    }
    Ok(())
}

/// Tells whether there are several passes or dispatches, and the program has named none of them.
fn lacks_names(trace: &Trace) -> bool {
    let mut unnamed = BTreeSet::new();
    for stage in trace.queues().iter().flat_map(|queue| queue.stages()) {
        if !matches!(
            trace.kind_of(stage),
            Kind::Label | Kind::RenderPass | Kind::Dispatch
        ) {
            continue;
        }
        let name = trace.name_of(stage);
        if !name.is_derived() {
            return false;
        }
        if unnamed.len() < 2 {
            unnamed.insert(name);
        }
    }
    unnamed.len() > 1
}
