//! Writes a report's sections on device memory.

use super::frames::since_start;
use crate::text::{self, printable, table};
use crate::trace::{BudgetPeak, Census, MemoryPeak, Resources, Trace};

/// A census has no more rows than this. JSON has them all.
const MOST_RESOURCES: usize = 10;

fn when(trace: &Trace, moment: u64) -> String {
    if moment < trace.span().start {
        "before the first stage".into()
    } else {
        since_start(trace, moment)
    }
}

pub fn peaks(peaks: &[MemoryPeak], trace: &Trace) -> String {
    if peaks.is_empty() {
        return String::new();
    }
    let row = |peak: &MemoryPeak| {
        let heap = peak.heap.clone().unwrap_or("all".into());
        [
            peak.process.to_string(),
            heap,
            text::bytes(peak.bytes),
            when(trace, peak.time),
        ]
    };
    table(
        ["memory of", "heap", "peak", "at"],
        2,
        peaks.iter().map(row),
    )
}

pub fn budgets(peaks: &[BudgetPeak], trace: &Trace) -> String {
    let used = Vec::from_iter(peaks.iter().filter(|peak| peak.usage > 0));
    if used.is_empty() {
        return String::new();
    }
    let row = |peak: &BudgetPeak| {
        let [usage, budget] = [peak.usage, peak.budget].map(text::bytes);
        [
            peak.process.to_string(),
            peak.heap.clone(),
            usage,
            budget,
            text::share(peak.share()),
            when(trace, peak.time),
        ]
    };
    table(
        ["budget of", "heap", "usage", "budget", "share", "at"],
        2,
        used.into_iter().map(row),
    )
}

pub fn over_budget(peak: &BudgetPeak, trace: &Trace) -> String {
    let lasting =
        (peak.over > 0).then(|| format!("; it was over its budget for {}", text::time(peak.over)));
    format!(
        "{peak}, {}{}",
        trace.moment(peak.time),
        lasting.unwrap_or_default()
    )
}

pub fn census(census: &Census) -> String {
    let [allocated, never_bound, unknown] =
        [census.allocated, census.never_bound, census.unknown].map(text::bytes);
    let mut section = format!(
        "Memory at the peak · {}\n{allocated} allocated, {never_bound} never bound",
        printable(&census.process.to_string())
    );
    if census.unknown > 0 {
        section += &format!(", {unknown} allocated before the trace began");
    }
    section += "\n";
    let row = |resources: &Resources| {
        let name = resources.name.clone().unwrap_or("(unnamed)".into());
        [
            name,
            resources.kind.into(),
            text::bytes(resources.bytes),
            resources.count.to_string(),
        ]
    };
    if !census.resources.is_empty() {
        let rows = census.resources.iter().take(MOST_RESOURCES).map(row);
        section += &format!("\n{}", table(["largest", "kind", "size", "count"], 2, rows));
    }
    if census.resources.len() > MOST_RESOURCES {
        section += "and smaller ones, of which --format json lists more\n";
    }
    section
}
