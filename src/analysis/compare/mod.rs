//! Tells whether stages, frames and counters changed between two sets of runs by more than noise.
//!
//! Each run is reduced to one small sample for each figure, which a [`Profile`] collects. The
//! statistics that compare two profiles are in [`noise`].

mod cost;
mod counters;
mod frames;
mod measure;
mod memory;
mod noise;
mod power;
mod profile;
mod sample;
mod series;
mod shaders;
mod stages;
mod timeline;
mod tree;

use serde::Serialize;

pub(crate) use cost::{CostShift, Per};
pub use counters::{CounterChange, CounterVerdict};
pub(crate) use counters::{CounterKey, CounterSample};
pub use frames::FrameChange;
pub(crate) use measure::Start;
pub use memory::MemoryChange;
pub(crate) use noise::Shift;
pub use noise::{Change, Estimate};
pub use power::EnergyChange;
pub use profile::Profile;
pub(crate) use sample::{ENOUGH_EXECUTIONS, Sample};
pub use series::FrameFigure;
pub(crate) use series::Series;
pub(crate) use shaders::{PipelineSamples, pair as pair_pipelines};
pub use shaders::{ShaderChange, StatisticChange};
pub use stages::StageChange;
pub(crate) use timeline::{FrameTimes, Gauge, Histogram, Point, Timeline};
pub use tree::TreeChange;

use crate::{Fold, Kind, text};
use noise::{ENOUGH_RUNS, Method, on_both_sides};
use stages::Stages;

/// Says how each stage, track of frames and counter changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// There were so many old runs.
    pub old_runs: usize,
    /// There were so many new runs.
    pub new_runs: usize,
    /// Runs were assumed to differ by at least this much. It is `None` if there were enough runs
    /// to measure how much they differ.
    pub assumed_noise: Option<f64>,
    /// This is true if old and new runs alternated, and so were compared pair by pair.
    pub paired: bool,
    /// The stages were compared by this figure.
    pub of: FrameFigure,
    /// Each of these sentences says why the two sides may not be comparable.
    pub warnings: Vec<String>,
    /// Each of these sentences says how the runs were counted, or what is not listed.
    pub notes: Vec<String>,
    /// The stages are sorted by how much their total changed, with the largest change first.
    pub stages: Vec<StageChange>,
    /// The tree has the same stages, each after the label or pass that encloses it. It is empty if a
    /// run has more than 10,000 names.
    pub tree: Vec<TreeChange>,
    /// These pipelines have changed, are new or have vanished. There are none unless both sides
    /// describe theirs.
    pub shaders: Vec<ShaderChange>,
    /// The frame times are sorted by track and figure.
    pub frames: Vec<FrameChange>,
    /// The counters are sorted by stage and name.
    pub counters: Vec<CounterChange>,
    /// Each track of frames has an entry if both sides have readings of the card's power.
    pub energy: Vec<EnergyChange>,
    /// These parts of the memory at the peak have changed. The totals come first, and then the largest
    /// growth.
    pub memory: Vec<MemoryChange>,
    /// If some stages are too small for a verdict, this is the shift of all stages together.
    #[serde(skip)]
    pub(crate) together: Option<CostShift>,
    /// The graphs overlay these old and new runs.
    #[serde(skip)]
    pub(crate) timelines: [Vec<Timeline>; 2],
}

impl Comparison {
    /// Runs are assumed to differ by this standard deviation, unless the user knows better.
    pub const DEFAULT_NOISE: f64 = 0.02;

    /// Compares the means of two profiles. `noise` is how much runs are assumed to differ at least,
    /// and matters only with fewer than six runs in all.
    pub fn new(old: &Profile, new: &Profile, noise: f64) -> Self {
        Self::of_figure(old, new, noise, FrameFigure::Mean)
    }

    /// Compares the stages of two profiles by this figure. Frames are compared by every figure.
    pub fn of_figure(old: &Profile, new: &Profile, noise: f64, figure: FrameFigure) -> Self {
        let question = Question {
            stages: Stages {
                old,
                new,
                figure,
                are_named: false,
            },
            frame_figures: FrameFigure::ALL.into(),
            is_for_a_rule: false,
        };
        question.answer(question.interval_count(), noise)
    }

    /// Returns a pattern to fold by, if labels seem to have vanished and come back under other
    /// numbers. Labels of one name may then be different work.
    pub fn renumbering(&self) -> Option<Fold> {
        let labels = |change| {
            let stages = self
                .stages
                .iter()
                .filter(move |stage| stage.change == change);
            let labels = stages.filter(|stage| stage.stage.kind() == Kind::Label);
            labels.map(|label| label.stage.name.as_str())
        };
        Fold::for_renumbering(labels(Change::Vanished), labels(Change::New))
    }
}

/// Says what is to be compared. Several questions may be parts of one larger comparison.
pub(crate) struct Question<'a> {
    stages: Stages<'a>,
    frame_figures: Vec<FrameFigure>,
    is_for_a_rule: bool,
}

impl<'a> Question<'a> {
    /// `are_named` says whether the rule names each of its stages, so that none is too small.
    pub fn for_rule(
        old: &'a Profile,
        new: &'a Profile,
        figure: FrameFigure,
        are_named: bool,
    ) -> Self {
        Self {
            stages: Stages {
                old,
                new,
                figure,
                are_named,
            },
            frame_figures: vec![figure],
            is_for_a_rule: true,
        }
    }

    /// Returns how many figures get a verdict from a confidence interval.
    pub fn interval_count(&self) -> usize {
        let Stages { old, new, .. } = self.stages;
        self.stages.count_judged()
            + usize::from(self.asks_about_all_together())
            + on_both_sides(&old.frames, &new.frames).count() * self.frame_figures.len()
            + counters::count_inexact(&old.counters, &new.counters)
    }

    /// Many small stages may matter together.
    fn asks_about_all_together(&self) -> bool {
        self.is_for_a_rule && self.stages.any_is_too_small()
    }

    /// `family` intervals, these among them, must all hold together.
    pub fn answer(&self, family: usize, noise: f64) -> Comparison {
        let Stages {
            old, new, figure, ..
        } = self.stages;
        let paired = old.alternates_with(new);
        let method = Method {
            family,
            noise,
            pairs: paired.then_some(old.runs),
            plans_ahead: self.is_for_a_rule,
        };
        let together = || {
            old.together
                .shift_to(&new.together, FrameFigure::Mean, method)
        };
        let compares_shaders =
            !self.is_for_a_rule && !old.pipelines.is_empty() && !new.pipelines.is_empty();
        let pairs = compares_shaders.then(|| shaders::pair(&old.pipelines, &new.pipelines));
        Comparison {
            shaders: pairs.as_ref().map_or(Vec::new(), |pairs| {
                shaders::compare(&old.pipelines, &new.pipelines, pairs)
            }),
            tree: tree::compare(&self.stages, &pairs.unwrap_or_default(), method),
            old_runs: old.runs,
            new_runs: new.runs,
            assumed_noise: (old.runs.saturating_add(new.runs) < ENOUGH_RUNS).then_some(noise),
            paired,
            of: figure,
            warnings: old
                .difference_in_setup(new)
                .into_iter()
                .chain(power::difference_in_clocks(&old.clocks, &new.clocks))
                .collect(),
            energy: power::compare_energy(&old.energies, &new.energies),
            memory: memory::compare(&old.memory, &new.memory),
            notes: notes(old, new),
            stages: self.stages.compare(method),
            frames: frames::compare(&old.frames, &new.frames, &self.frame_figures, method),
            counters: counters::compare(&old.counters, &new.counters, method),
            together: self.asks_about_all_together().then(together).flatten(),
            timelines: [old.timelines.clone(), new.timelines.clone()],
        }
    }
}

fn notes(old: &Profile, new: &Profile) -> Vec<String> {
    let mut notes = Vec::new();
    for (side, profile) in [("old", old), ("new", new)] {
        if !profile.notes.is_empty() {
            notes.push(format!(
                "{side}: {}",
                Vec::from_iter(profile.notes.clone()).join(", ")
            ));
        }
    }
    if let repeats @ 1.. = old.repeats + new.repeats {
        let repeats = text::count(repeats as u64, "trace");
        notes.push(format!(
            "{repeats} repeated a run that was given before; each run counts once"
        ));
    }
    if old.shares_a_run_with(new) {
        notes.push("one and the same run is on both sides".into());
    }
    let runs = old.minor_stages.iter().chain(&new.minor_stages);
    if let Some(most @ 1..) = runs.map(Vec::len).max() {
        let stages = text::count(most as u64, "stage");
        notes.push(format!(
            "up to {stages} of a run are too small to be listed"
        ));
    }
    notes
}
