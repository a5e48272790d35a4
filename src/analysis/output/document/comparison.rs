//! Makes a document of a comparison.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use stagelight_format::counters::sensors::Sensor;

use super::chart::{Chart, Curves, Ink, Mark, Quantity, describe_gauge};
use super::html::Html;
use super::markdown::Markdown;
use super::{BarPair, Block, Document, MOST_PARTS, Phrase, Section, fit, note_on};
use crate::compare::{
    Change, Comparison, FrameChange, FrameFigure, FrameTimes, Histogram, StageChange, Timeline,
};
use crate::output::comparison::{self, UNCHANGED_ROWS, words_for};
use crate::output::table::Table;
use crate::output::{Layout, resources, tree};
use crate::select::Filter;
use crate::text::{self, count, time};

const SIDES: [(Ink, &str); 2] = [(Ink::Old, "old"), (Ink::New, "new")];
/// The conclusions name so many of the stages that have changed.
const LARGEST_CHANGES: usize = 5;
/// The picture of the tree has so many of the largest stages, and their ancestors.
const LARGEST_BARS: usize = 24;

impl Comparison {
    /// Returns the page that `stagelight diff --format html` prints. It needs no other file, and
    /// stays under 2 MB. `filter` must be the one that the profiles were made with.
    pub fn to_html(&self, title: &str, filter: &Filter, layout: Layout) -> String {
        fit::write::<Html>(&document(self, title, filter, layout))
    }

    /// Returns the words and tables of [`Self::to_html`] as Markdown that fits a comment on GitHub.
    pub fn to_markdown(&self, title: &str, filter: &Filter, layout: Layout) -> String {
        fit::write::<Markdown>(&document(self, title, filter, layout))
    }
}

fn document(comparison: &Comparison, title: &str, filter: &Filter, layout: Layout) -> Document {
    let notes = comparison.notes.iter().cloned().chain(note_on(filter));
    Document {
        title: Phrase::default().words("Stagelight diff: ").name(title),
        warnings: comparison.warnings.clone(),
        notes: notes.collect(),
        conclusions: conclusions(comparison, layout),
        sections: vec![
            frames(comparison),
            stages(comparison, layout),
            shaders(comparison, layout),
            counters(comparison),
            memory(comparison, layout),
            sensors(comparison),
        ],
    }
}

fn is_flat(comparison: &Comparison, layout: Layout) -> bool {
    layout.flat || comparison.tree.is_empty()
}

/// Returns the stages that the tally counts. Each is named with its parent, because a render pass
/// says little by itself.
fn judged_stages(comparison: &Comparison, layout: Layout) -> Vec<(&StageChange, Phrase)> {
    let named = |name: &str| Phrase::default().name(name);
    if is_flat(comparison, layout) {
        let stages = comparison.stages.iter();
        return Vec::from_iter(stages.map(|change| (change, named(&change.stage.name))));
    }
    let mut stages = Vec::new();
    let mut ancestors = Vec::<&str>::new();
    for row in &comparison.tree {
        let stage = &row.change.stage;
        ancestors.truncate(row.depth);
        if !row.explained {
            let mut name = named(&tree::name_with_hash(stage, row.pipeline.as_deref()));
            if let Some(&parent) = ancestors.last() {
                name = name.words(" in ").name(parent);
            }
            stages.push((&row.change, name));
        }
        ancestors.push(&stage.name);
    }
    stages
}

fn conclusions(comparison: &Comparison, layout: Layout) -> Vec<Phrase> {
    let tracks = comparison.frames.chunk_by(|a, b| a.name == b.name);
    let mut conclusions = Vec::from_iter(tracks.take(MOST_PARTS).filter_map(verdict_on_frames));
    let mut stages = judged_stages(comparison, layout);
    let summary = comparison::summary(comparison, stages.iter().map(|&(change, _)| change));
    let summary = summary.trim().replace('\n', " ");
    conclusions.push(Phrase::default().words(format!("Stages: {summary}")));
    stages.retain(|(stage, _)| stage.change != Change::WithinNoise && !stage.too_small);
    let size = |stage: &StageChange| stage.total_change_ns.value.abs();
    stages.sort_by(|(a, _), (b, _)| size(b).total_cmp(&size(a)));
    conclusions.extend(
        stages
            .into_iter()
            .take(LARGEST_CHANGES)
            .map(verdict_on_stage),
    );
    if !comparison.shaders.is_empty() {
        let pipelines = count(comparison.shaders.len() as u64, "pipeline");
        conclusions.push(Phrase::default().words(format!("{pipelines} changed, came or went.")));
    }
    if !comparison.counters.is_empty() {
        let (_, tally) = comparison::counters_table(&comparison.counters);
        conclusions.push(Phrase::default().words(tally));
    }
    let allocated = comparison
        .memory
        .iter()
        .find(|part| part.kind == "allocated");
    if let Some((old, new)) = allocated.and_then(|part| part.old_bytes.zip(part.new_bytes)) {
        let [old, new] = [old, new].map(text::bytes);
        let phrase = Phrase::default().words("Device memory at the peak: ");
        conclusions.push(phrase.strong(format!("{old} → {new}")).words("."));
    }
    conclusions
}

/// Gives the verdict on the mean, and on each other figure that has changed in another way.
fn verdict_on_frames(figures: &[FrameChange]) -> Option<Phrase> {
    let mean = figures.iter().find(|it| it.figure == FrameFigure::Mean)?;
    let differs =
        |other: &&FrameChange| ![mean.change, Change::WithinNoise].contains(&other.change);
    let mut phrase = Phrase::default().name(&mean.name).words(":");
    for frames in [mean].into_iter().chain(figures.iter().filter(differs)) {
        let times = match frames.change {
            Change::New => time(frames.new_ns),
            Change::Vanished => time(frames.old_ns),
            _ => format!("{} → {}", time(frames.old_ns), time(frames.new_ns)),
        };
        let change = frames
            .relative
            .map(|change| format!(" ({})", text::change(change.value)));
        phrase = phrase
            .words(" ")
            .strong(words_for(frames.change))
            .words(format!(
                ", {} {times}{}.",
                frames.figure,
                change.unwrap_or_default()
            ));
    }
    Some(phrase)
}

fn verdict_on_stage((stage, name): (&StageChange, Phrase)) -> Phrase {
    let [.., old, new, change, _, unit] = comparison::stage_row(stage);
    let arrow = if old.is_empty() || new.is_empty() {
        ""
    } else {
        " → "
    };
    let change = if change.is_empty() {
        change
    } else {
        format!(" ({change})")
    };
    name.words(": ")
        .strong(words_for(stage.change))
        .words(format!(", {old}{arrow}{new} per {unit}{change}."))
}

/// Returns the time that the graphs cover, which is that of the longest run in them.
fn overlaid_time(comparison: &Comparison) -> Range<u64> {
    let sides = comparison.timelines.iter();
    let runs = sides.flat_map(|runs| runs.iter().take(Timeline::MOST_OVERLAID));
    let times = runs.map(|run| run.time.clone());
    let union = times.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    union.unwrap_or_default()
}

/// Says so if the graph lacks some runs.
fn caption(comparison: &Comparison, subject: &str) -> String {
    let most = Timeline::MOST_OVERLAID;
    if comparison.timelines.iter().any(|runs| runs.len() > most) {
        format!("{subject}, in the first {most} runs of each side")
    } else {
        subject.into()
    }
}

fn frames(comparison: &Comparison) -> Section {
    let mut section = Section::new("Frames");
    section.table(comparison::frames_section(&comparison.frames));
    let mut tracks = BTreeMap::<&str, [Vec<&FrameTimes>; 2]>::new();
    for (side, runs) in comparison.timelines.iter().enumerate() {
        for track in runs.iter().flat_map(|run| &run.frames) {
            tracks.entry(&track.name).or_default()[side].push(track);
        }
    }
    section.parts(tracks, |section, (name, sides)| {
        let histograms = sides.each_ref().map(|tracks| {
            let mut sum = Histogram::default();
            tracks.iter().for_each(|track| sum.merge(&track.histogram));
            sum
        });
        let [old, new] = [0, 1].map(|side| {
            let stutters = sides[side].iter().map(|track| track.stutter_count).sum();
            let frames = count(histograms[side].count(), "timed frame");
            format!("{} in {frames}", count(stutters, "stutter"))
        });
        section.subheading(name);
        section.paragraph(format!("Old: {old}. New: {new}."));
        section.chart(frame_chart(comparison, &sides));
        let [old, new] = &histograms;
        section.chart(Chart::histogram(
            &[(Ink::Old, old), (Ink::New, new)],
            SIDES.into(),
        ));
    });
    section
}

fn frame_chart(comparison: &Comparison, sides: &[Vec<&FrameTimes>; 2]) -> Option<Chart> {
    let (mut curves, mut marks) = (Vec::new(), Vec::new());
    for ((ink, side), tracks) in SIDES.into_iter().zip(sides) {
        for track in tracks.iter().filter(|track| !track.points.is_empty()) {
            curves.push((ink, track.points.clone()));
            marks.extend(track.stutters.iter().map(|stutter| {
                let (_, duration) = stutter.point;
                let (duration, verdict) = (time(duration as u64), stutter.verdict.verdict());
                Mark {
                    point: stutter.point,
                    ink,
                    label: None,
                    tooltip: format!("{side} frame {}, {duration}: {verdict}", stutter.frame),
                }
            }));
        }
    }
    let curves = Curves {
        time: overlaid_time(comparison),
        quantity: Quantity::Time,
        curves,
        marks,
    };
    let subject = "Frame time, with a mark on the longest stutter of each stretch";
    Chart::over_time(caption(comparison, subject), SIDES.into(), curves)
}

fn stages(comparison: &Comparison, layout: Layout) -> Section {
    let mut section = Section::new("GPU time");
    if !comparison.tree.is_empty() {
        section.blocks.push(bars(comparison));
    }
    section.table(if is_flat(comparison, layout) {
        comparison::flat_table(&comparison.stages, layout.most_rows())
    } else {
        let lines = comparison::tree_lines(comparison, layout.top.unwrap_or(UNCHANGED_ROWS));
        Table::of_tree(lines, comparison.tree.len())
    });
    section
}

/// The bars must share a unit, so a stage that is not compared by the frame has its time spread
/// over the frames.
fn bars(comparison: &Comparison) -> Block {
    let frames = comparison.timelines.each_ref().map(|runs| {
        let frames_of = |run: &Timeline| run.frames.iter().map(|it| it.histogram.count()).max();
        runs.iter().filter_map(frames_of).sum::<u64>() as f64 / runs.len().max(1) as f64
    });
    let has_frames = frames.iter().all(|&frames| frames > 0.0);
    let times = |stage: &StageChange| {
        let old = stage.old_count * stage.old_ns as f64;
        let new = stage.new_count * stage.new_ns as f64;
        let totals = stage.per_run_ns.unwrap_or([old as u64, new as u64]);
        if !has_frames {
            return totals;
        }
        let spread = [0, 1].map(|side| (totals[side] as f64 / frames[side]) as u64);
        stage.per_frame_ns.unwrap_or(spread)
    };
    let rows = &comparison.tree;
    let depths = Vec::from_iter(rows.iter().map(|row| row.depth));
    let size = |row: usize| times(&rows[row].change).into_iter().max().unwrap_or(0);
    let is_shown = tree::choose(&depths, LARGEST_BARS, size, |_| false);
    let shown = rows.iter().zip(is_shown).filter(|(_, is_shown)| *is_shown);
    let bars = shown.map(|(row, _)| BarPair {
        depth: row.depth,
        name: tree::name_with_hash(&row.change.stage, row.pipeline.as_deref()),
        times: times(&row.change),
    });
    let bars = Vec::from_iter(bars);
    let unit = if has_frames { "frame" } else { "run" };
    let mut caption = format!("GPU time per {unit}, by {}", comparison.of);
    if bars.len() < rows.len() {
        caption += &format!(", of the {} largest of {} stages", bars.len(), rows.len());
    }
    Block::Bars(caption, bars)
}

fn shaders(comparison: &Comparison, layout: Layout) -> Section {
    let mut section = Section::new("Shaders");
    let most = layout.most_rows();
    let rows = comparison::shader_rows(&comparison.shaders).take(most);
    let table = Table::new(["hash", "pipeline", "change"], 3, rows);
    section.table(table.leaving_out(comparison.shaders.len().saturating_sub(most)));
    section
}

fn counters(comparison: &Comparison) -> Section {
    let mut section = Section::new("Counters");
    let (table, _) = comparison::counters_table(&comparison.counters);
    section.table(table);
    section
}

fn memory(comparison: &Comparison, layout: Layout) -> Section {
    let mut section = Section::new("Memory");
    section.chart(gauge_chart(comparison, None));
    section.table(resources::memory_section(&comparison.memory, layout.top));
    section
}

fn sensors(comparison: &Comparison) -> Section {
    let mut section = Section::new("Clocks and energy");
    let gauges = comparison
        .timelines
        .iter()
        .flatten()
        .flat_map(|run| &run.gauges);
    for sensor in BTreeSet::from_iter(gauges.filter_map(|gauge| gauge.sensor)) {
        section.chart(gauge_chart(comparison, Some(sensor)));
    }
    section.table(resources::energy_section(&comparison.energy));
    section
}

fn gauge_chart(comparison: &Comparison, sensor: Option<Sensor>) -> Option<Chart> {
    let (name, quantity) = describe_gauge(sensor);
    let mut curves = Vec::new();
    for ((ink, _), runs) in SIDES.into_iter().zip(&comparison.timelines) {
        let gauges = runs.iter().flat_map(|run| &run.gauges);
        let gauges = gauges.filter(|gauge| gauge.sensor == sensor);
        curves.extend(gauges.map(|gauge| (ink, gauge.points.clone())));
    }
    let curves = Curves {
        time: overlaid_time(comparison),
        quantity,
        curves,
        marks: Vec::new(),
    };
    Chart::over_time(caption(comparison, name), SIDES.into(), curves)
}
