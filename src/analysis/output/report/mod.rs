//! Writes a report as tables or as JSON.

mod counters;
mod frames;

use crate::json;
use crate::report::{QueueReport, Report, StageReport};
use crate::text::{self, printable, table};
use crate::trace::Trace;

impl Report {
    /// Returns the tables that `stagelight report` prints. `trace` must be the trace that the
    /// report was made from, because times are shown from its start.
    pub fn to_table(&self, trace: &Trace) -> String {
        let mut sections = vec![preface(self, trace)];
        for queue in &self.queues {
            sections.push(queue_section(queue));
            sections.push(counters::of_stages(queue, &self.counters));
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
        json::own_document("report", 1, self)
    }
}

/// Lists what a reader must know before they trust the figures.
fn preface(report: &Report, trace: &Trace) -> String {
    let hangs = report
        .hangs
        .iter()
        .map(|hang| format!("{hang}, {}", trace.moment(hang.time)));
    let mut preface = String::new();
    for warning in report.integrity.faults().into_iter().chain(hangs) {
        preface += &format!("warning: {}\n", printable(&warning));
    }
    for note in report
        .integrity
        .notes()
        .into_iter()
        .chain(report.counters.sentences())
    {
        preface += &format!("note: {}\n", printable(&note));
    }
    preface
}

fn queue_section(queue: &QueueReport) -> String {
    let pid = queue.pid.map(|pid| pid.to_string());
    let process: Vec<_> = queue.process.iter().cloned().chain(pid).collect();
    let mut title = vec![queue.gpu.clone(), queue.name.clone(), process.join(" ")];
    title.retain(|part| !part.is_empty());
    let utilisation = queue.busy as f64 / queue.busy.saturating_add(queue.idle).max(1) as f64;
    let heading = [
        "stage", "kind", "count", "total", "self", "mean", "p50", "p95", "p99", "max", "share",
    ];
    format!(
        "{}\nbusy {} ({}), idle {}\n\n{}",
        printable(&title.join(" · ")),
        text::time(queue.busy),
        text::share(utilisation),
        text::time(queue.idle),
        table(heading, 2, queue.stages.iter().map(stage_row)),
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
