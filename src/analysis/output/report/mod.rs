//! Writes a report as tables or as JSON.

mod counters;
mod frames;

use std::io::{self, Write};

use serde::Serialize;

use super::MOST_STAGE_ROWS;
use crate::json;
use crate::report::{QueueReport, Report, StageReport, StageRows};
use crate::text::{self, printable, table};
use crate::trace::Trace;

const SCHEMA_NAME: &str = "report";
const VERSION: u32 = 1;

impl<R: StageRows + Serialize> Report<R> {
    /// Returns the tables that `stagelight report` prints. `trace` must be the trace that the
    /// report was made from, because times are shown from its start.
    pub fn to_table(&self, trace: &Trace) -> String {
        let mut sections = vec![preface(self, trace)];
        for queue in &self.queues {
            let rows: Vec<_> = queue.stages.rows().take(MOST_STAGE_ROWS).collect();
            let rows: Vec<&StageReport> = rows.iter().map(AsRef::as_ref).collect();
            sections.push(queue_section(queue, &rows));
            sections.push(counters::of_stages(&rows, &self.counters));
        }
        for track in &self.frames {
            sections.push(frames::track_section(track, trace, self.slowness));
            sections.push(counters::of_frames(track, &self.counters));
        }
        for process in &self.compiles {
            sections.push(frames::compiles_section(process, trace));
        }
        sections.push(frames::memory_section(&self.memory, trace));
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    /// Returns the JSON that `stagelight report --format json` prints.
    pub fn to_json(&self) -> String {
        json::own_document(SCHEMA_NAME, VERSION, self)
    }

    /// Writes the same JSON piece by piece. `output` needs no buffering.
    pub fn write_json(&self, output: impl Write) -> io::Result<()> {
        json::write_document(SCHEMA_NAME, VERSION, self, output)
    }
}

fn preface<R>(report: &Report<R>, trace: &Trace) -> String {
    let mut warnings = report.integrity.faults();
    let hangs = report.hangs.iter();
    warnings.extend(hangs.map(|hang| format!("{hang}, {}", trace.moment(hang.time))));
    let mut notes = report.integrity.notes();
    notes.extend(report.long_submissions.iter().map(ToString::to_string));
    notes.extend(report.counters.sentences());
    super::preface(&warnings, &notes)
}

fn queue_section(queue: &QueueReport<impl StageRows>, rows: &[&StageReport]) -> String {
    let pid = queue.pid.map(|pid| pid.to_string());
    let process: Vec<_> = queue.process.iter().cloned().chain(pid).collect();
    let mut title = vec![queue.gpu.clone(), queue.name.clone(), process.join(" ")];
    title.retain(|part| !part.is_empty());
    let utilisation = queue.busy as f64 / queue.busy.saturating_add(queue.idle).max(1) as f64;
    let heading = [
        "stage", "kind", "count", "total", "self", "mean", "p50", "p95", "p99", "max", "share",
    ];
    format!(
        "{}\nbusy {} ({}), idle {}\n\n{}{}",
        printable(&title.join(" · ")),
        text::time(queue.busy),
        text::share(utilisation),
        text::time(queue.idle),
        table(heading, 2, rows.iter().copied().map(stage_row)),
        super::rows_left_out(queue.stages.rows().len() - rows.len()),
    )
}

fn stage_row(row: &StageReport) -> Vec<String> {
    let times = &row.durations;
    let mut cells = vec![
        row.stage.name.clone(),
        row.stage.kind.into(),
        times.count.to_string(),
    ];
    cells.extend([times.total, row.self_time].map(text::time));
    cells.extend([times.mean, times.p50, times.p95, times.p99, times.max].map(text::time));
    cells.push(text::share(row.share));
    cells
}
