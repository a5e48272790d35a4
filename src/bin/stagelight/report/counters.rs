//! The table's sections on GPU counters.

use stagelight_analysis::text::{number, printable};
use stagelight_analysis::{CounterNotes, CounterSummary, FrameReport, QueueReport, StageReport};

use crate::table::{table, wide_table};

const ALWAYS_ZERO: &str = "always 0";

fn cell(value: Option<f64>) -> String {
    value.map_or("-".into(), number)
}

/// Most stages do one kind of work, so most pipeline statistics are 0.
fn is_all_zero(it: &CounterSummary) -> bool {
    it.min.unwrap_or(0.0) == 0.0 && it.max.unwrap_or(0.0) == 0.0
}

/// A column for each counter that is not 0 throughout.
pub fn of_stages(queue: &QueueReport, notes: &CounterNotes) -> String {
    let rows = Vec::from_iter(queue.stages.iter().filter(|it| !it.counters.is_empty()));
    if rows.is_empty() {
        return String::new();
    }
    let summaries = |name: &str| Vec::from_iter(rows.iter().filter_map(|it| it.counters.get(name)));
    let names = notes.collected.iter().map(|it| it.name.as_str());
    let (known, unknown): (Vec<_>, Vec<_>) = names
        .filter(|name| !summaries(name).is_empty())
        .partition(|name| summaries(name).iter().any(|it| it.count > 0));
    let (zero, shown): (Vec<_>, Vec<_>) =
        (known.iter()).partition(|name| summaries(name).into_iter().all(is_all_zero));
    // A counter that has no column must not lend its gaps to those that have.
    let gapped = if known.is_empty() { &unknown } else { &known };
    let row = |row: &&StageReport| {
        let counters = gapped.iter().filter_map(|&name| row.counters.get(name));
        let missing = counters.map(|it| it.missing).max().unwrap_or(0);
        let means = (shown.iter()).map(|&name| cell(row.counters.get(name).and_then(|it| it.mean)));
        let start = [
            row.stage.name.clone(),
            row.stage.kind.into(),
            missing.to_string(),
        ];
        start.into_iter().chain(means).collect()
    };
    let heading = ["mean of each", "kind", "no value"].iter().chain(&shown);
    let heading = heading.map(|it| it.to_string()).collect();
    wide_table(heading, 2, rows.iter().map(row))
        + &list(ALWAYS_ZERO, &zero)
        + &list("never has a value", &unknown)
}

pub fn of_frames(frames: &FrameReport, notes: &CounterNotes) -> String {
    let counters =
        (notes.collected.iter()).filter_map(|it| frames.counters.get_key_value(&it.name));
    let (zero, shown): (Vec<_>, Vec<_>) =
        counters.partition(|it| it.1.missing == 0 && is_all_zero(it.1));
    let row = |(name, it): &(&String, &CounterSummary)| {
        let [mean, min, max, total] = [it.mean, it.min, it.max, it.total].map(cell);
        [
            name.to_string(),
            it.missing.to_string(),
            mean,
            min,
            max,
            total,
        ]
    };
    let heading = ["per frame", "no value", "mean", "min", "max", "total"];
    let rows = (!shown.is_empty()).then(|| table(heading, 1, shown.iter().map(row)));
    let zero = Vec::from_iter(zero.iter().map(|it| it.0.as_str()));
    rows.unwrap_or_default() + &list(ALWAYS_ZERO, &zero)
}

fn list(title: &str, names: &[&str]) -> String {
    match names {
        [] => String::new(),
        _ => format!("{title}: {}\n", printable(&names.join(", "))),
    }
}
