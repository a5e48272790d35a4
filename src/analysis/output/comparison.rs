//! Writes a comparison as tables or as JSON.

use super::{MOST_STAGE_ROWS, rows_left_out};
use crate::compare::{
    Change, Comparison, CounterChange, CounterVerdict, Estimate, FrameChange, FrameFigure,
    StageChange,
};
use crate::json;
use crate::text::{self, table};

impl Comparison {
    /// Returns the tables that `stagelight diff` prints.
    pub fn to_table(&self) -> String {
        let preface = super::preface(&self.warnings, &self.notes);
        let mut sections = vec![preface, stages_section(self)];
        if !self.frames.is_empty() {
            sections.push(frames_section(&self.frames));
        }
        if !self.counters.is_empty() {
            sections.push(counters_section(&self.counters));
        }
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    /// Returns the JSON that `stagelight diff --format json` prints.
    pub fn to_json(&self) -> String {
        json::own_document("diff", 1, self)
    }
}

/// The verdicts are counted in this order.
const CHANGES: [Change; 5] = [
    Change::Slower,
    Change::Faster,
    Change::New,
    Change::Vanished,
    Change::WithinNoise,
];

fn words_for(change: Change) -> &'static str {
    match change {
        Change::Slower => "slower",
        Change::Faster => "faster",
        Change::WithinNoise => "within noise",
        Change::New => "new",
        Change::Vanished => "vanished",
    }
}

const TOO_SMALL: &str = "too small";

fn verdict_on(stage: &StageChange) -> &'static str {
    match stage.change {
        Change::WithinNoise if stage.too_small => TOO_SMALL,
        change => words_for(change),
    }
}

fn stages_section(comparison: &Comparison) -> String {
    let stages = &comparison.stages;
    let listed = &stages[..stages.len().min(MOST_STAGE_ROWS)];
    let heading = [
        "stage", "kind", "verdict", "total", "count", "old", "new", "change", "interval", "per",
    ];
    // The last column is needed only to tell the costs of executions from others.
    let has_units = listed
        .iter()
        .any(|stage| stage.per_frame_ns.or(stage.per_run_ns).is_some());
    let columns = heading.len() - usize::from(!has_units);
    let rows = listed
        .iter()
        .map(|stage| stage_row(stage).into_iter().take(columns));
    let rows = table(&heading[..columns], 3, rows) + &rows_left_out(stages.len() - listed.len());
    let tally_of = |words| {
        let stages = stages
            .iter()
            .filter(|stage| verdict_on(stage) == words)
            .count();
        (stages > 0 || words != TOO_SMALL).then(|| format!("{stages} {words}"))
    };
    let verdicts = CHANGES.map(words_for).into_iter().chain([TOO_SMALL]);
    let tally: Vec<_> = verdicts.filter_map(tally_of).collect();
    let figure = match comparison.of {
        FrameFigure::Mean => String::new(),
        other => format!(", by {other}"),
    };
    let old_runs = text::count(comparison.old_runs as u64, "run");
    let new_runs = text::count(comparison.new_runs as u64, "run");
    let pairing = if comparison.paired {
        ", pair by pair"
    } else {
        ""
    };
    let mut section = format!(
        "{rows}\n{}, from {old_runs} against {new_runs}{figure}{pairing}.\n",
        tally.join(", ")
    );
    if let Some(noise) = comparison.assumed_noise {
        section += &format!(
            "That is too few to measure how much runs differ, so {} or more is assumed. \
             Record more, old and new in turn.\n",
            text::share(noise)
        );
    }
    section
}

fn stage_row(stage: &StageChange) -> [String; 10] {
    let total = stage.total_change_ns.value;
    let sign = if total < 0.0 { "-" } else { "+" };
    let to_one_decimal = |count: f64| (count * 10.0).round() / 10.0;
    let old_count = to_one_decimal(stage.old_count);
    let new_count = to_one_decimal(stage.new_count);
    let counts = if old_count == new_count {
        old_count.to_string()
    } else {
        format!("{old_count} → {new_count}")
    };
    let ([old, new], unit) = match (stage.per_frame_ns, stage.per_run_ns) {
        (Some(times), _) => (times, "frame"),
        (_, Some(times)) => (times, "run"),
        _ => ([stage.old_ns, stage.new_ns], "execution"),
    };
    let [old, new] = time_cells(stage.change, old, new);
    let [change, interval] = estimate_cells(stage.relative);
    [
        stage.stage.name.clone(),
        stage.stage.kind.into(),
        verdict_on(stage).into(),
        format!("{sign}{}", text::time(total.abs() as u64)),
        counts,
        old,
        new,
        change,
        interval,
        unit.into(),
    ]
}

/// The cell of a side that lacks the stage or the track stays empty.
fn time_cells(change: Change, old: u64, new: u64) -> [String; 2] {
    match change {
        Change::New => [String::new(), text::time(new)],
        Change::Vanished => [text::time(old), String::new()],
        _ => [text::time(old), text::time(new)],
    }
}

/// Returns the cells of the relative change and of its interval.
fn estimate_cells(relative: Option<Estimate>) -> [String; 2] {
    let Some(estimate) = relative else {
        return Default::default();
    };
    let interval = if estimate.is_exact() {
        "exact".into()
    } else {
        format!(
            "[{}, {}]",
            text::change(estimate.low),
            text::change(estimate.high)
        )
    };
    [text::change(estimate.value), interval]
}

fn frames_section(changes: &[FrameChange]) -> String {
    let row = |frames: &FrameChange| {
        let names = [
            frames.name.clone(),
            frames.figure.to_string(),
            words_for(frames.change).into(),
        ];
        let times = time_cells(frames.change, frames.old_ns, frames.new_ns);
        names
            .into_iter()
            .chain(times)
            .chain(estimate_cells(frames.relative))
    };
    let heading = [
        "frames", "time", "verdict", "old", "new", "change", "interval",
    ];
    table(heading, 3, changes.iter().map(row))
}

/// The counters are listed and counted in this order.
const COUNTER_VERDICTS: [(CounterVerdict, &str); 7] = [
    (CounterVerdict::Higher, "higher"),
    (CounterVerdict::Lower, "lower"),
    (CounterVerdict::New, "new"),
    (CounterVerdict::Vanished, "vanished"),
    (CounterVerdict::NoValue, "without values"),
    (CounterVerdict::WithinNoise, "within noise"),
    (CounterVerdict::Same, "the same"),
];

/// Most counters are as they were, so only those that changed or have gaps get a row.
fn counters_section(counters: &[CounterChange]) -> String {
    let mut rows = Vec::new();
    let mut tally = Vec::new();
    for (verdict, words) in COUNTER_VERDICTS {
        let alike: Vec<_> = counters
            .iter()
            .filter(|counter| counter.change == verdict)
            .collect();
        if !alike.is_empty() {
            tally.push(format!("{} {words}", alike.len()));
        }
        let is_news = !matches!(verdict, CounterVerdict::Same | CounterVerdict::WithinNoise);
        let listed = alike
            .into_iter()
            .filter(|counter| is_news || has_gaps(counter));
        rows.extend(listed.map(|counter| counter_row(counter, words)));
    }
    let summary = format!("Counters: {}.\n", tally.join(", "));
    if rows.is_empty() {
        return summary;
    }
    let heading = [
        "stage", "kind", "counter", "verdict", "old", "new", "change", "interval", "no value",
    ];
    format!("{}\n{summary}", table(heading, 4, rows))
}

fn has_gaps(counter: &CounterChange) -> bool {
    counter.old_missing > 0 || counter.new_missing > 0
}

fn counter_row(counter: &CounterChange, verdict: &str) -> [String; 9] {
    let [change, interval] = estimate_cells(counter.relative);
    let gaps =
        has_gaps(counter).then(|| format!("{} → {}", counter.old_missing, counter.new_missing));
    [
        counter.stage.name.clone(),
        counter.stage.kind.into(),
        counter.counter.clone(),
        verdict.into(),
        counter.old.map(text::number).unwrap_or_default(),
        counter.new.map(text::number).unwrap_or_default(),
        change,
        interval,
        gaps.unwrap_or_default(),
    ]
}
