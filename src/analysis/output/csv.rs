//! Writes CSV for spreadsheets, with a row for each stage, each draw or each frame.
//!
//! There may be millions of rows, so they are written as they come, through a buffer. An empty cell
//! means that there is no value, and never means 0.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;
use stagelight_format::level::Kind;

use crate::frames::{Pace, Slowness};
use crate::report::{Report, ShaderReport, StageRows};
use crate::select::Filter;
use crate::text::printable;
use crate::trace::{Cause, CounterInfo, Pipeline, Queue, Trace, Values};

const BUFFER_BYTES: usize = 64 << 10;
const QUEUE_COLUMNS: [&str; 5] = ["gpu", "gpu_id", "queue", "process", "pid"];

/// Writes a row for each stage of a report, and returns the number of rows.
pub fn write_stages<R: StageRows>(report: &Report<R>, output: impl Write) -> io::Result<u64> {
    let counters = &report.counters.collected;
    let columns = [
        "queue_busy_ns",
        "queue_idle_ns",
        "stage",
        "kind",
        "count",
        "total_ns",
        "self_ns",
        "mean_ns",
        "p50_ns",
        "p95_ns",
        "p99_ns",
        "max_ns",
        "share",
    ];
    let counter_columns = counters.iter().flat_map(|counter| {
        let figures = ["total", "mean", "min", "max", "missing"];
        figures.map(|figure| format!("{}.{figure}", counter_column(counter)))
    });
    let mut sheet = Sheet::new(output, &[&QUEUE_COLUMNS, &columns], counter_columns)?;
    for queue in &report.queues {
        let process = inert(queue.process.as_deref().unwrap_or_default());
        let queue_cells = (
            inert(&queue.gpu),
            queue.gpu_id,
            inert(&queue.name),
            process,
            queue.pid,
        );
        for row in queue.stages.rows() {
            let counter_cells = counters.iter().flat_map(|counter| {
                let Some(summary) = row.counters.get(&counter.name) else {
                    return Default::default();
                };
                let missing = Some(summary.missing as f64);
                [
                    summary.total,
                    summary.mean,
                    summary.min,
                    summary.max,
                    missing,
                ]
                .map(number_cell)
            });
            let times = &row.durations;
            sheet.add((
                &queue_cells,
                (queue.busy, queue.idle),
                (inert(&row.stage.name), row.stage.kind),
                (times.count, times.total, row.self_time),
                (times.mean, times.p50, times.p95, times.p99, times.max),
                format!("{:.6}", row.share),
                counter_cells.collect::<Vec<_>>(),
            ))?;
        }
    }
    sheet.finish()
}

/// Writes a row for each draw and dispatch that passes `filter`, and for each other stage that has
/// counters or should have them. It returns the number of rows.
pub fn write_draws(trace: &Trace, filter: &Filter, output: impl Write) -> io::Result<u64> {
    let notes = trace.counter_notes();
    let columns = ["frame", "stage", "kind", "start_ns", "duration_ns"];
    let counter_columns = notes.collected.iter().map(counter_column);
    let later_columns = counter_columns.chain(["pipeline".into()]);
    let mut sheet = Sheet::new(output, &[&QUEUE_COLUMNS, &columns], later_columns)?;
    let counted_kinds = notes.counted_kinds();
    for (queue, stage, values) in filter.stages_with_values(trace) {
        let kind = trace.kind_of(stage);
        // A pass that lacks its values gets a row too, so that the gap shows.
        let is_counted = !values.is_empty() || counted_kinds.contains(&kind);
        if is_counted || matches!(kind, Kind::Draw | Kind::Dispatch) {
            sheet.add((
                queue_cells(queue),
                queue.frame_of(stage),
                (inert(&trace.name_of(stage).name), kind.name()),
                (stage.start(), stage.duration()),
                counter_cells(trace, values),
                trace.pipeline_of(stage).map(Pipeline::short_hash),
            ))?;
        }
    }
    sheet.finish()
}

/// Writes a row for each shader of each pipeline, and returns the number of rows. The times are
/// those of the whole pipeline.
pub fn write_shaders(report: &ShaderReport, output: impl Write) -> io::Result<u64> {
    let parts: Vec<_> = report
        .pipelines
        .iter()
        .map(|timed| timed.pipeline.parts())
        .collect();
    let figures = parts.iter().flat_map(|parts| parts.values());
    let statistics: BTreeSet<_> = figures.flat_map(|figures| figures.keys()).collect();
    let columns = [
        "hash",
        "name",
        "description",
        "count",
        "gpu_ns",
        "passes_ns",
        "compile_ns",
        "stage",
    ];
    let mut sheet = Sheet::new(
        output,
        &[&columns],
        statistics.iter().map(|name| inert(name)),
    )?;
    for (timed, parts) in report.pipelines.iter().zip(&parts) {
        let (pipeline, time) = (timed.pipeline, timed.time);
        let undescribed = (&String::new(), &Default::default());
        for (stage, figures) in parts.iter().chain(parts.is_empty().then_some(undescribed)) {
            sheet.add((
                pipeline.short_hash(),
                (
                    pipeline.name.as_deref().map(inert),
                    inert(&pipeline.description),
                ),
                (time.count, time.gpu, time.passes, pipeline.compile_time),
                inert(stage),
                Vec::from_iter(
                    statistics
                        .iter()
                        .map(|&name| number_cell(figures.get(name).copied())),
                ),
            ))?;
        }
    }
    sheet.finish()
}

/// Writes a row for each frame that passes `filter`, with what its time went to. It returns the
/// number of rows.
pub fn write_frames(
    trace: &Trace,
    filter: &Filter,
    slowness: Slowness,
    output: impl Write,
) -> io::Result<u64> {
    let track_columns = ["gpu", "track", "process", "pid"];
    let columns = ["frame", "start_ns", "duration_ns", "stutter", "verdict"];
    let cause_columns = Cause::ALL.iter().map(|cause| format!("{}_ns", cause.key()));
    let counter_columns = trace.counter_notes().collected.iter().map(counter_column);
    let mut sheet = Sheet::new(
        output,
        &[&track_columns, &columns],
        cause_columns
            .chain(counter_columns)
            .chain(["partial", "cpu_running_ns", "cpu_not_running_ns"].map(String::from)),
    )?;
    for (track, indices) in filter.frames(trace) {
        let pace = Pace::new(track, slowness);
        let process = inert(track.process.name.as_deref().unwrap_or_default());
        let track_cells = (
            inert(&track.gpu),
            inert(&track.name),
            process,
            track.process.pid,
        );
        for index in indices {
            let frame = &track.frames()[index];
            let spent = Cause::ALL.iter().map(|&cause| frame.spent()[cause]);
            sheet.add((
                &track_cells,
                (frame.number(), frame.start(), frame.duration()),
                pace.stutters(index),
                pace.is_slow(index).then(|| pace.verdict(index)),
                spent.collect::<Vec<_>>(),
                counter_cells(trace, trace.values_of_frame(frame)),
                frame.is_partial(),
                frame
                    .cpu_parts()
                    .map(|parts| (parts.running, parts.not_running))
                    .unzip(),
            ))?;
        }
    }
    sheet.finish()
}

struct Sheet<W: Write> {
    csv: csv::Writer<W>,
    rows: u64,
}

impl<W: Write> Sheet<W> {
    /// Writes the heading: first the groups of fixed columns, and then those that the trace
    /// decides.
    fn new(
        output: W,
        fixed: &[&[&str]],
        varying: impl Iterator<Item = String>,
    ) -> io::Result<Self> {
        let mut csv = csv::WriterBuilder::new()
            .has_headers(false)
            .buffer_capacity(BUFFER_BYTES)
            .from_writer(output);
        let fixed = fixed.concat().into_iter().map(String::from);
        csv.write_record(fixed.chain(varying))
            .map_err(into_io_error)?;
        Ok(Self { csv, rows: 0 })
    }

    /// Nested tuples and lists are flattened into one row.
    fn add(&mut self, row: impl Serialize) -> io::Result<()> {
        self.rows += 1;
        self.csv.serialize(row).map_err(into_io_error)
    }

    fn finish(mut self) -> io::Result<u64> {
        self.csv.flush()?;
        Ok(self.rows)
    }
}

/// Keeps the kind of an error of the output, so that a caller can tell a closed pipe.
fn into_io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

fn queue_cells(queue: &Queue) -> impl Serialize {
    let process = inert(queue.process.as_deref().unwrap_or_default());
    (
        inert(&queue.gpu),
        queue.gpu_id,
        inert(&queue.name),
        process,
        queue.pid,
    )
}

fn counter_column(counter: &CounterInfo) -> String {
    inert(&format!("counter.{}", counter.name))
}

fn counter_cells(trace: &Trace, values: Values) -> Vec<String> {
    let counters = 0..trace.counter_notes().collected.len();
    counters
        .map(|counter| number_cell(values.get(counter)))
        .collect()
}

fn number_cell(value: Option<f64>) -> String {
    value.map(|number| number.to_string()).unwrap_or_default()
}

/// Makes sure that a spreadsheet will not take a name for a formula, even if it splits cells at
/// semicolons.
fn inert(name: &str) -> String {
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|first: char| first.is_whitespace() || first == '"');
        if start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            format!("'{part}")
        } else {
            part.to_owned()
        }
    };
    printable(name)
        .split(';')
        .map(defuse)
        .collect::<Vec<_>>()
        .join(";")
}
