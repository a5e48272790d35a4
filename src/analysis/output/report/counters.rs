//! Writes a report's sections on GPU counters.
//!
//! Most stages do one kind of work, so most pipeline statistics are 0. Those are only listed.

use crate::counters::CounterSummary;
use crate::output::table::Table;
use crate::report::{FrameReport, StageReport};
use crate::text;
use crate::trace::CounterNotes;

const ALWAYS_ZERO: &str = "always 0";

/// Gives a row to each stage that has counters, and a column to each counter that is not always 0.
pub fn of_stages(stages: &[&StageReport], notes: &CounterNotes) -> Table {
    let stages: Vec<_> = stages
        .iter()
        .copied()
        .filter(|stage| !stage.counters.is_empty())
        .collect();
    let mut shown = Vec::new();
    let mut always_zero = Vec::new();
    let mut without_values = Vec::new();
    for counter in &notes.collected {
        let name = counter.name.as_str();
        let summaries = || stages.iter().filter_map(|stage| stage.counters.get(name));
        if summaries().next().is_none() {
            continue;
        }
        if summaries().all(|summary| summary.count == 0) {
            without_values.push(name);
        } else if summaries().all(is_always_zero) {
            always_zero.push(name);
        } else {
            shown.push(name);
        }
    }

    // A counter that never has a value must not lend its gaps to those that have values.
    let with_values = [&shown[..], &always_zero[..]].concat();
    let counters_with_gaps = if with_values.is_empty() {
        &without_values
    } else {
        &with_values
    };
    let row = |stage: &&StageReport| {
        let summary_of = |name: &&str| stage.counters.get(*name);
        let gaps = counters_with_gaps
            .iter()
            .filter_map(summary_of)
            .map(|summary| summary.missing);
        let missing = gaps.max().unwrap_or(0);
        let mut cells = vec![
            stage.stage.name.clone(),
            stage.stage.kind.into(),
            missing.to_string(),
        ];
        cells.extend(
            shown
                .iter()
                .map(|name| cell(summary_of(name).and_then(|summary| summary.mean))),
        );
        cells
    };
    let heading = ["mean of each", "kind", "no value"].iter().chain(&shown);
    Table::new(heading, 2, stages.iter().map(row))
        .noting(list(ALWAYS_ZERO, &always_zero))
        .noting(list("never has a value", &without_values))
}

pub fn of_frames(frames: &FrameReport, notes: &CounterNotes) -> Table {
    let mut rows = Vec::new();
    let mut always_zero = Vec::new();
    for counter in &notes.collected {
        let Some(summary) = frames.counters.get(&counter.name) else {
            continue;
        };
        if summary.missing == 0 && is_always_zero(summary) {
            always_zero.push(counter.name.as_str());
        } else {
            let mut cells = vec![counter.name.clone(), summary.missing.to_string()];
            cells.extend([summary.mean, summary.min, summary.max, summary.total].map(cell));
            rows.push(cells);
        }
    }
    let heading = ["per frame", "no value", "mean", "min", "max", "total"];
    Table::new(heading, 1, rows).noting(list(ALWAYS_ZERO, &always_zero))
}

fn is_always_zero(summary: &CounterSummary) -> bool {
    summary.min.unwrap_or(0.0) == 0.0 && summary.max.unwrap_or(0.0) == 0.0
}

fn cell(value: Option<f64>) -> String {
    value.map_or("-".into(), text::number)
}

fn list(title: &str, names: &[&str]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{title}: {}", names.join(", ")))
}
