//! Writes a report as tables or as JSON.

pub(super) mod counters;
pub(super) mod frames;
pub(super) mod memory;
pub(super) mod sensors;

use std::io::{self, Write};

use serde::Serialize;

use super::table::Table;
use super::tree::{self, Line};
use super::{Layout, MOST_STAGE_ROWS, shaders};
use crate::json;
use crate::report::{QueueReport, Report, StageReport, StageRows, TreeRow};
use crate::text::{self, printable};
use crate::trace::{About, Trace};

const SCHEMA_NAME: &str = "report";
const VERSION: u32 = 1;

impl<R: StageRows + Serialize> Report<R> {
    /// Returns the tables that `stagelight report` prints. `trace` must be the trace that the
    /// report was made from, because times are shown as on the UI's ruler.
    pub fn to_table(&self, trace: &Trace) -> String {
        self.to_table_with(trace, Layout::default())
    }

    /// Returns the tables of [`Self::to_table`] in another layout.
    pub fn to_table_with(&self, trace: &Trace, layout: Layout) -> String {
        let (warnings, notes) = warnings_and_notes(self, trace);
        let mut sections = vec![super::preface(&warnings, &notes)];
        if self.about != About::default() {
            sections.push(printable(&self.about.to_string()) + "\n");
        }
        for queue in &self.queues {
            let stages = if layout.flat {
                flat_table(queue, layout.most_rows()).to_text()
            } else {
                tree_table(&queue.tree, layout.most_rows())
            };
            sections.push(queue_heading(queue) + &stages);
            if !self.counters.collected.is_empty() {
                let rows: Vec<_> = queue.stages.rows().take(MOST_STAGE_ROWS).collect();
                let rows: Vec<&StageReport> = rows.iter().map(AsRef::as_ref).collect();
                sections.push(counters::of_stages(&rows, &self.counters).to_text());
            }
        }
        if !layout.flat {
            sections.push(shaders::hottest(&self.pipelines));
        }
        for track in &self.frames {
            sections.push(frames::track_section(track, trace, self.slowness, layout));
            sections.push(counters::of_frames(track, &self.counters).to_text());
        }
        for gaps in self.idle_gaps.chunk_by(|a, b| a.process == b.process) {
            sections.push(frames::gaps_section(gaps, trace, layout));
        }
        for process in &self.compiles {
            sections.push(frames::compiles_section(process, trace, layout));
        }
        sections.push(sensors::section(&self.sensors));
        sections.push(memory::peaks(&self.memory, trace).to_text());
        sections.push(memory::budgets(&self.budgets, trace).to_text());
        sections.extend(self.memory_at_peak.iter().map(memory::census));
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

pub(super) fn warnings_and_notes<R>(
    report: &Report<R>,
    trace: &Trace,
) -> (Vec<String>, Vec<String>) {
    let mut warnings = report.integrity.faults();
    let hangs = report.hangs.iter();
    warnings.extend(hangs.map(|hang| format!("{hang}, at {}", trace.on_ruler(hang.time))));
    let over = report.budgets.iter().filter(|peak| peak.is_over());
    warnings.extend(over.map(|peak| memory::over_budget(peak, trace)));
    let mut notes = report.integrity.notes();
    if report.span != trace.span() {
        let [start, end] = [report.span.start, report.span.end].map(|time| trace.on_ruler(time));
        notes.push(format!(
            "--from and --to count from the first stage, so this covers {start} to {end}"
        ));
    }
    notes.extend(report.long_submissions.iter().map(ToString::to_string));
    notes.extend(report.counters.sentences());
    notes.extend(report.sensors_left_out.iter().cloned());
    notes.extend(sensors::throttle_notes(&report.sensors));
    (warnings, notes)
}

fn queue_heading<R>(queue: &QueueReport<R>) -> String {
    format!(
        "{}\n{}\n\n",
        printable(&queue_title(queue)),
        queue_load(queue)
    )
}

pub(super) fn queue_title<R>(queue: &QueueReport<R>) -> String {
    let pid = queue.pid.map(|pid| pid.to_string());
    let process: Vec<_> = queue.process.iter().cloned().chain(pid).collect();
    let mut title = vec![queue.gpu.clone(), queue.name.clone(), process.join(" ")];
    title.retain(|part| !part.is_empty());
    title.join(" · ")
}

pub(super) fn queue_load<R>(queue: &QueueReport<R>) -> String {
    let utilisation = queue.busy as f64 / queue.busy.saturating_add(queue.idle).max(1) as f64;
    format!(
        "busy {} ({}), idle {}",
        text::time(queue.busy),
        text::share(utilisation),
        text::time(queue.idle),
    )
}

fn tree_table(rows: &[TreeRow], most: usize) -> String {
    let (heading, lines) = tree_lines(rows, most);
    tree::lay_out(heading, 0, &lines) + &super::rows_left_out(rows.len() - lines.len())
}

/// Returns the heading of the figures, and the lines to show.
pub(super) fn tree_lines(rows: &[TreeRow], most: usize) -> (&'static [&'static str], Vec<Line>) {
    let depths: Vec<_> = rows.iter().map(|row| row.depth).collect();
    let is_shown = tree::choose(&depths, most, |row| rows[row].total, |_| false);
    let line = |row: &TreeRow| {
        let mut cells = Vec::from_iter(row.per_frame.map(text::time));
        cells.extend([
            text::share(row.share_of_parent),
            text::time(row.total),
            row.count.to_string(),
        ]);
        let name = tree::name_with_hash(&row.stage, row.pipeline.as_deref());
        let words = [Some(name), row.size.clone(), row.description.clone()];
        Line {
            depth: row.depth,
            cells,
            name: Vec::from_iter(words.into_iter().flatten()).join(" · "),
            remarks: Vec::new(),
        }
    };
    let shown = rows.iter().zip(is_shown).filter(|(_, is_shown)| *is_shown);
    let lines: Vec<_> = shown.map(|(row, _)| line(row)).collect();
    let heading = &["per frame", "share", "total", "count"];
    let has_frames = rows.iter().any(|row| row.per_frame.is_some());
    (&heading[usize::from(!has_frames)..], lines)
}

pub(super) fn flat_table(queue: &QueueReport<impl StageRows>, most: usize) -> Table {
    let heading = [
        "stage", "kind", "count", "total", "self", "mean", "p50", "p95", "p99", "max", "share",
    ];
    let rows = queue.stages.rows();
    let left_out = rows.len().saturating_sub(most);
    Table::new(heading, 2, rows.take(most).map(|row| stage_row(&row))).leaving_out(left_out)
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
