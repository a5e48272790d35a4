//! A report for spreadsheets: a row for each stage, for each draw or for each frame.

use anyhow::Result;
use csv::{Writer, WriterBuilder};
use stagelight_analysis::text::printable;
use stagelight_analysis::{Cause, CounterInfo, Filter, Pace, Report, Slowness, Trace, Values};

use super::times;
use crate::stdout;

/// There may be millions of rows, so they are printed as they come.
const CHUNK_BYTES: usize = 64 << 10;

struct Sheet {
    csv: Writer<Vec<u8>>,
    rows: u64,
}

impl Sheet {
    /// The names of the fixed columns are separated by spaces.
    fn new(fixed: &str, more: impl Iterator<Item = String>) -> Result<Self> {
        let mut csv = Self::writer();
        csv.write_record(fixed.split(' ').map(String::from).chain(more))?;
        Ok(Self { csv, rows: 0 })
    }

    fn writer() -> Writer<Vec<u8>> {
        WriterBuilder::new()
            .has_headers(false)
            .from_writer(Vec::new())
    }

    fn add(&mut self, row: impl serde::Serialize) -> Result<()> {
        self.csv.serialize(row)?;
        self.rows += 1;
        match self.csv.get_ref().len() {
            ..CHUNK_BYTES => Ok(()),
            _ => self.print(),
        }
    }

    fn print(&mut self) -> Result<()> {
        let full = std::mem::replace(&mut self.csv, Self::writer());
        stdout::print(&String::from_utf8(full.into_inner()?)?)
    }

    /// Returns the number of rows.
    fn finish(mut self) -> Result<u64> {
        self.print().map(|()| self.rows)
    }
}

fn column(counter: &CounterInfo) -> String {
    inert(&format!("counter.{}", counter.name))
}

/// In full, and empty where there is no value.
fn cell(value: Option<f64>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

fn cells(trace: &Trace, values: Values) -> Vec<String> {
    let counters = 0..trace.counter_notes().collected.len();
    counters.map(|counter| cell(values.get(counter))).collect()
}

pub fn each_stage(report: &Report) -> Result<()> {
    let counters = &report.counters.collected;
    let figures = ["total", "mean", "min", "max", "missing"];
    let mut sheet = Sheet::new(
        "gpu gpu_id queue process pid queue_busy_ns queue_idle_ns stage kind count total_ns self_ns \
         mean_ns p50_ns p95_ns p99_ns max_ns share",
        (counters.iter()).flat_map(|it| figures.map(|figure| format!("{}.{figure}", column(it)))),
    )?;
    for queue in &report.queues {
        let process = inert(queue.process.as_deref().unwrap_or_default());
        let place = (
            inert(&queue.gpu),
            queue.gpu_id,
            inert(&queue.name),
            process,
            queue.pid,
            queue.busy,
            queue.idle,
        );
        for row in &queue.stages {
            let values = counters.iter().flat_map(|counter| {
                let figures = (row.counters.get(&counter.name))
                    .map(|it| [it.total, it.mean, it.min, it.max, Some(it.missing as f64)]);
                figures.unwrap_or_default().map(cell)
            });
            sheet.add((
                &place,
                inert(&row.stage.name),
                row.stage.kind,
                (row.durations.count, times(row)),
                format!("{:.6}", row.share),
                Vec::from_iter(values),
            ))?;
        }
    }
    sheet.print()
}

/// Returns the number of rows.
pub fn each_draw(trace: &Trace, filter: &Filter) -> Result<u64> {
    let mut sheet = Sheet::new(
        "gpu gpu_id queue process pid frame stage kind start_ns duration_ns",
        trace.counter_notes().collected.iter().map(column),
    )?;
    let counted_kinds = trace.counter_notes().counted_kinds();
    for (queue, stage, values) in filter.stages_with_values(trace) {
        let name = trace.name_of(stage);
        // A pass that lacks its values gets a row too, so that the gap shows.
        let is_counted = !values.is_empty() || counted_kinds.contains(&name.kind());
        if matches!(name.kind, "draw" | "dispatch") || is_counted {
            let process = inert(queue.process.as_deref().unwrap_or_default());
            sheet.add((
                (inert(&queue.gpu), queue.gpu_id, inert(&queue.name)),
                (process, queue.pid, queue.frame_of(stage)),
                (
                    inert(&name.name),
                    name.kind,
                    stage.start(),
                    stage.duration(),
                ),
                cells(trace, values),
            ))?;
        }
    }
    sheet.finish()
}

/// Returns the number of rows.
pub fn each_frame(trace: &Trace, filter: &Filter, slowness: Slowness) -> Result<u64> {
    let causes = Cause::ALL.iter().map(|it| format!("{}_ns", it.key()));
    let mut sheet = Sheet::new(
        "gpu track process pid frame start_ns duration_ns stutter verdict",
        causes.chain(trace.counter_notes().collected.iter().map(column)),
    )?;
    for (track, indices) in filter.frames(trace) {
        let pace = Pace::new(track, slowness);
        let process = inert(track.process.name.as_deref().unwrap_or_default());
        let place = (
            inert(&track.gpu),
            inert(&track.name),
            process,
            track.process.pid,
        );
        for index in indices {
            let frame = &track.frames()[index];
            sheet.add((
                &place,
                (frame.number(), frame.start(), frame.duration()),
                pace.stutters(index),
                pace.is_slow(index).then(|| pace.verdict(index)),
                Vec::from_iter(Cause::ALL.iter().map(|&it| frame.spent()[it])),
                cells(trace, trace.values_of_frame(frame)),
            ))?;
        }
    }
    sheet.finish()
}

/// Text that a spreadsheet will not take for a formula, even if it splits cells at semicolons.
fn inert(text: &str) -> String {
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        match start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            true => format!("'{part}"),
            false => part.to_owned(),
        }
    };
    printable(text)
        .split(';')
        .map(defuse)
        .collect::<Vec<_>>()
        .join(";")
}
