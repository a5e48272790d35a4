//! Writes a report's sections on device memory.

use crate::output::table::Table;
use crate::text::{self, printable};
use crate::trace::{BudgetPeak, Census, MemoryPeak, Resources, Trace};

/// A census has no more rows than this. JSON has them all.
const MOST_RESOURCES: usize = 10;

pub fn peaks(peaks: &[MemoryPeak], trace: &Trace) -> Table {
    let row = |peak: &MemoryPeak| {
        let heap = peak.heap.clone().unwrap_or("all".into());
        [
            peak.process.to_string(),
            heap,
            text::bytes(peak.bytes),
            trace.on_ruler(peak.time),
        ]
    };
    Table::new(
        ["memory of", "heap", "peak", "at"],
        2,
        peaks.iter().map(row),
    )
}

pub fn budgets(peaks: &[BudgetPeak], trace: &Trace) -> Table {
    let used = peaks.iter().filter(|peak| peak.usage > 0);
    let row = |peak: &BudgetPeak| {
        let [usage, budget] = [peak.usage, peak.budget].map(text::bytes);
        [
            peak.process.to_string(),
            peak.heap.clone(),
            usage,
            budget,
            text::share(peak.share()),
            trace.on_ruler(peak.time),
        ]
    };
    Table::new(
        ["budget of", "heap", "usage", "budget", "share", "at"],
        2,
        used.map(row),
    )
}

pub fn over_budget(peak: &BudgetPeak, trace: &Trace) -> String {
    let lasting =
        (peak.over > 0).then(|| format!("; it was over its budget for {}", text::time(peak.over)));
    format!(
        "{peak}, at {}{}",
        trace.on_ruler(peak.time),
        lasting.unwrap_or_default()
    )
}

pub fn census(census: &Census) -> String {
    let process = printable(&census.process.to_string());
    let mut section = format!("Memory at the peak · {process}\n{}\n", totals(census));
    if !census.resources.is_empty() {
        section += &format!("\n{}", largest(census).to_text());
    }
    section
}

pub fn totals(census: &Census) -> String {
    let [allocated, never_bound, unknown] =
        [census.allocated, census.never_bound, census.unknown].map(text::bytes);
    let mut totals = format!("{allocated} allocated, {never_bound} never bound");
    if census.unknown > 0 {
        totals += &format!(", {unknown} allocated before the trace began");
    }
    totals
}

pub fn largest(census: &Census) -> Table {
    let row = |resources: &Resources| {
        let name = resources.name.clone().unwrap_or("(unnamed)".into());
        [
            name,
            resources.kind.into(),
            text::bytes(resources.bytes),
            resources.count.to_string(),
        ]
    };
    let rows = census.resources.iter().take(MOST_RESOURCES).map(row);
    let is_cut = census.resources.len() > MOST_RESOURCES;
    Table::new(["largest", "kind", "size", "count"], 2, rows)
        .noting(is_cut.then(|| "and smaller ones, of which --format json lists more".into()))
}
