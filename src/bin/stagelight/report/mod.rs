//! `stagelight report`.

mod counters;
mod csv;
mod verdicts;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use stagelight_analysis::text::{self, printable, share, time};
use stagelight_analysis::{QueueReport, Report, Slowness, StageReport, Trace};

use crate::filters::Filters;
use crate::table::table;
use crate::{say, stdout, traces};

/// Show where the GPU time went, and why frames were slow
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stagelight report cube.pftrace --kind render_pass --from 1s
  stagelight report game.pftrace --slow 16.7ms
  stagelight report game.pftrace --each draw > draws.csv")]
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
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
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
    let factor = text.trim().parse();
    Ok(
        Slowness::with_factor(
            factor.map_err(|_| format!("{text:?} is not a number such as 2.5"))?,
        )?
        .factor,
    )
}

pub fn report(arguments: Arguments) -> Result<u8> {
    let format =
        (arguments.format.or(arguments.each.map(|_| Format::Csv))).unwrap_or(Format::Table);
    ensure!(
        format == Format::Csv || arguments.each.is_none(),
        "--each prints CSV, and no other format"
    );
    let filter = arguments.filters.filter()?;
    let mut slowness = Slowness::default();
    (slowness.threshold, slowness.factor) = (arguments.slow, arguments.stutter_factor);
    let trace = traces::read(&arguments.file)?;
    if format != Format::Table {
        traces::warn_of_faults(&arguments.file, &trace);
        let hangs = trace.hangs().iter().map(|it| format!("warning: {it}"));
        let notes = trace.counter_notes().sentences().into_iter();
        for line in hangs.chain(notes.map(|it| format!("note: {it}"))) {
            say(printable(&line));
        }
    }
    if let Some(each) = arguments.each {
        let (rows, nothing) = match each {
            Each::Draw => (csv::each_draw(&trace, &filter)?, "no draw or dispatch"),
            Each::Frame => (csv::each_frame(&trace, &filter, slowness)?, "no frame"),
        };
        if rows == 0 {
            say(format_args!(
                "{nothing} is in the trace and passes the filters"
            ));
        }
        return Ok(0);
    }

    let report = Report::with_slowness(&trace, &filter, slowness);
    match format {
        Format::Table => stdout::print(&as_table(&report, &trace, slowness))?,
        Format::Json => stdout::print(&stdout::json("report", &report)?)?,
        Format::Csv => csv::each_stage(&report)?,
    }
    match (trace.queues(), &report.queues[..]) {
        ([], _) => say("the trace holds no GPU render stages"),
        (_, []) => say("no stage passes the filters"),
        _ if format == Format::Table && lacks_names(&report) => say(
            "these stages have no names: turn on the program's VK_EXT_debug_utils labels or \
             object names",
        ),
        _ => {}
    }
    if arguments.slow.is_some() && trace.frame_tracks().is_empty() {
        say("the trace holds no frames; a program that presents nothing needs --frame-label");
    }
    Ok(0)
}

/// Whether there are several passes or dispatches, and only the names that we made up for them.
fn lacks_names(report: &Report) -> bool {
    let stages = report.queues.iter().flat_map(|it| &it.stages);
    let named_kinds = ["label", "render_pass", "dispatch"];
    let mut stages = (stages.map(|it| &it.stage)).filter(|it| named_kinds.contains(&it.kind));
    stages.clone().count() > 1
        && stages.all(|it| it.name.starts_with("Dispatch ") || it.name.starts_with("RenderPass "))
}

/// In the order of the columns.
fn times(row: &StageReport) -> [u64; 7] {
    let it = &row.durations;
    [
        it.total,
        row.self_time,
        it.mean,
        it.p50,
        it.p95,
        it.p99,
        it.max,
    ]
}

fn as_table(report: &Report, trace: &Trace, slowness: Slowness) -> String {
    let line = |prefix, text: String| format!("{prefix}: {}\n", printable(&text));
    let hangs = (report.hangs.iter()).map(|it| format!("{it}, {}", trace.moment(it.time)));
    let warnings = report.integrity.faults().into_iter().chain(hangs);
    let notes = (report.integrity.notes().into_iter()).chain(report.counters.sentences());
    let preface = (warnings.map(|it| line("warning", it))).chain(notes.map(|it| line("note", it)));

    let mut sections = vec![String::from_iter(preface)];
    for queue in &report.queues {
        sections.extend([
            queue_table(queue),
            counters::of_stages(queue, &report.counters),
        ]);
    }
    for frames in &report.frames {
        sections.push(verdicts::frames(frames, trace, slowness));
        sections.push(counters::of_frames(frames, &report.counters));
    }
    sections.extend(
        report
            .compiles
            .iter()
            .map(|it| verdicts::compiles(it, trace)),
    );
    sections.push(verdicts::memory(&report.memory, trace));
    sections.retain(|it| !it.is_empty());
    sections.join("\n")
}

fn queue_table(queue: &QueueReport) -> String {
    let process = queue
        .process
        .iter()
        .cloned()
        .chain(queue.pid.map(|pid| pid.to_string()));
    let title = [
        queue.gpu.clone(),
        queue.name.clone(),
        process.collect::<Vec<_>>().join(" "),
    ];
    let title: Vec<_> = title.into_iter().filter(|part| !part.is_empty()).collect();
    let utilisation = share(queue.busy as f64 / (queue.busy + queue.idle).max(1) as f64);
    let row = |row: &StageReport| {
        let it = &row.durations;
        let [total, own, mean, p50, p95, p99, max] = times(row).map(time);
        [
            row.stage.name.clone(),
            row.stage.kind.into(),
            it.count.to_string(),
            total,
            own,
            mean,
            p50,
            p95,
            p99,
            max,
            share(row.share),
        ]
    };
    let heading = [
        "stage", "kind", "count", "total", "self", "mean", "p50", "p95", "p99", "max", "share",
    ];
    format!(
        "{}\nbusy {} ({utilisation}), idle {}\n\n{}",
        printable(&title.join(" · ")),
        time(queue.busy),
        time(queue.idle),
        table(heading, 2, queue.stages.iter().map(row)),
    )
}
