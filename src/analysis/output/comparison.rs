//! Writes a comparison as tables or as JSON.

use std::collections::BTreeMap;

use super::table::Table;
use super::tree::{self, Line};
use super::{Layout, resources, rows_left_out};
use crate::compare::{
    Change, Comparison, CounterChange, CounterVerdict, Estimate, FrameChange, FrameFigure,
    ShaderChange, StageChange, TreeChange,
};
use crate::json;
use crate::text;

impl Comparison {
    /// Returns the tables that `stagelight diff` prints.
    pub fn to_table(&self) -> String {
        self.to_table_with(Layout::default())
    }

    /// Returns the tables of [`Self::to_table`] in another layout.
    pub fn to_table_with(&self, layout: Layout) -> String {
        let mut sections = vec![super::preface(&self.warnings, &self.notes)];
        if (layout.flat || self.tree.is_empty()) && !self.stages.is_empty() {
            sections.push(flat_section(self, layout.most_rows()));
        } else if !self.tree.is_empty() {
            sections.push(tree_section(self, layout.top.unwrap_or(UNCHANGED_ROWS)));
        }
        sections.push(shaders_section(&self.shaders, layout.most_rows()));
        sections.push(frames_section(&self.frames).to_text());
        sections.push(resources::energy_section(&self.energy).to_text());
        sections.push(resources::memory_section(&self.memory, layout.top).to_text());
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

pub fn words_for(change: Change) -> &'static str {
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

/// Besides the changes, a tree shows so many of the stages whose totals have moved most.
pub const UNCHANGED_ROWS: usize = 15;

fn tree_section(comparison: &Comparison, most: usize) -> String {
    let rows = &comparison.tree;
    let (heading, lines) = tree_lines(comparison, most);
    let table = tree::lay_out(heading, 1, &lines) + &rows_left_out(rows.len() - lines.len());
    let counted = rows
        .iter()
        .filter(|row| !row.explained)
        .map(|row| &row.change);
    table + &summary(comparison, counted)
}

/// Returns the heading of the figures, and the lines to show.
pub fn tree_lines(comparison: &Comparison, most: usize) -> (&'static [&'static str], Vec<Line>) {
    let rows = &comparison.tree;
    let depths: Vec<_> = rows.iter().map(|row| row.depth).collect();
    let size = |row: usize| match rows[row].change.change {
        Change::New | Change::Vanished if rows[row].explained => 0,
        _ => rows[row].change.total_change_ns.value.abs() as u64 + 1,
    };
    let sized = (0..rows.len()).filter(|&row| size(row) > 0).count();
    let is_shown = tree::choose(&depths, most.min(sized), size, |row| rows[row].is_news());
    let changes: BTreeMap<_, _> = comparison
        .shaders
        .iter()
        .map(|change| (change.new_hash.as_ref(), change))
        .collect();
    let has_units = rows
        .iter()
        .any(|row| row.change.per_frame_ns.or(row.change.per_run_ns).is_some());
    let columns = 2..STAGE_COLUMNS.len() - usize::from(!has_units);
    let line = |row: &TreeChange| {
        let mut cells = stage_row(&row.change)[columns.clone()].to_vec();
        if row.explained {
            cells[0].clear();
        }
        let changed = row
            .pipelines
            .iter()
            .filter(|_| row.is_news())
            .filter_map(|hash| changes.get(&Some(hash)));
        let remarks = changed.flat_map(|change| {
            let owner = match &change.new_hash {
                Some(hash) if row.pipelines.len() > 1 => format!("{hash}'s"),
                _ => "its".into(),
            };
            change
                .clauses()
                .into_iter()
                .map(move |clause| format!("{owner} {clause}"))
        });
        Line {
            depth: row.depth,
            cells,
            name: tree::name_with_hash(&row.change.stage, row.pipeline.as_deref()),
            remarks: remarks.take(MOST_REMARKS).collect(),
        }
    };
    let shown = rows.iter().zip(is_shown).filter(|(_, is_shown)| *is_shown);
    let lines: Vec<_> = shown.map(|(row, _)| line(row)).collect();
    (&STAGE_COLUMNS[columns], lines)
}

/// A pass may have drawn with many pipelines that have changed, and the list of shaders has them all.
const MOST_REMARKS: usize = 6;

/// Returns nothing if no pipeline has changed.
fn shaders_section(changes: &[ShaderChange], most: usize) -> String {
    let line = |[hashes, title, news]: [String; 3]| {
        let title = Some(title).filter(|title| !title.is_empty());
        let title = title.map_or(String::new(), |title| format!(" ({title})"));
        text::printable(&format!("pipeline {hashes}{title}: {news}")) + "\n"
    };
    shader_rows(changes)
        .take(most)
        .map(line)
        .collect::<String>()
        + &rows_left_out(changes.len().saturating_sub(most))
}

/// Gives each pipeline's hashes, its title, and what has become of it.
pub fn shader_rows(changes: &[ShaderChange]) -> impl Iterator<Item = [String; 3]> {
    let mut changes: Vec<_> = changes.iter().collect();
    changes.sort_by_key(|change| (change.new_hash.is_none(), change.old_hash.is_none()));
    changes.into_iter().map(|change| {
        let (hashes, news) = match (&change.old_hash, &change.new_hash) {
            (Some(old), Some(new)) if old != new => {
                (format!("{old} → {new}"), change.clauses().join("; "))
            }
            (Some(_), Some(hash)) => (hash.clone(), change.clauses().join("; ")),
            (None, hash) => (hash.clone().unwrap_or_default(), "is new".into()),
            (Some(hash), None) => (hash.clone(), "has vanished".into()),
        };
        [hashes, change.title.clone(), news]
    })
}

const STAGE_COLUMNS: [&str; 10] = [
    "stage", "kind", "verdict", "total", "count", "old", "new", "change", "interval", "per",
];

fn flat_section(comparison: &Comparison, most: usize) -> String {
    let stages = &comparison.stages;
    flat_table(stages, most).to_text() + &summary(comparison, stages.iter())
}

pub fn flat_table(stages: &[StageChange], most: usize) -> Table {
    let listed = &stages[..stages.len().min(most)];
    // The last column is needed only to tell the costs of executions from others.
    let has_units = listed
        .iter()
        .any(|stage| stage.per_frame_ns.or(stage.per_run_ns).is_some());
    let columns = STAGE_COLUMNS.len() - usize::from(!has_units);
    let rows = listed
        .iter()
        .map(|stage| stage_row(stage).into_iter().take(columns));
    Table::new(&STAGE_COLUMNS[..columns], 3, rows).leaving_out(stages.len() - listed.len())
}

pub fn summary<'a>(
    comparison: &Comparison,
    stages: impl Iterator<Item = &'a StageChange> + Clone,
) -> String {
    let tally_of = |words| {
        let stages = stages
            .clone()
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
        "\n{}, from {old_runs} against {new_runs}{figure}{pairing}.\n",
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

pub fn stage_row(stage: &StageChange) -> [String; 10] {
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

pub fn frames_section(changes: &[FrameChange]) -> Table {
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
    Table::new(heading, 3, changes.iter().map(row))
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

fn counters_section(counters: &[CounterChange]) -> String {
    let (table, summary) = counters_table(counters);
    if table.rows.is_empty() {
        return format!("{summary}\n");
    }
    format!("{}\n{summary}\n", table.to_text())
}

/// Most counters are as they were, so only those that changed or have gaps get a row. The sentence
/// counts them all.
pub fn counters_table(counters: &[CounterChange]) -> (Table, String) {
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
    let summary = format!("Counters: {}.", tally.join(", "));
    let heading = [
        "stage", "kind", "counter", "verdict", "old", "new", "change", "interval", "no value",
    ];
    (Table::new(heading, 4, rows), summary)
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
