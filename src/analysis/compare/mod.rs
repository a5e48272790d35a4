//! Tells whether stages, frames and counters changed between two sets of runs by more than noise.
//!
//! Each run is reduced to one small sample for each figure, which a [`Profile`] collects. The
//! statistics that compare two profiles are in [`noise`].

mod counters;
mod frames;
mod noise;
mod profile;
mod stages;

use serde::Serialize;

pub use counters::{CounterChange, CounterVerdict};
pub(crate) use counters::{CounterKey, CounterSample};
pub(crate) use frames::FrameKey;
pub use frames::{FrameChange, FrameFigure};
pub(crate) use noise::Sample;
pub use noise::{Change, Estimate};
pub use profile::Profile;
pub use stages::StageChange;

use noise::{ENOUGH_RUNS, Method, on_both_sides};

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
    /// The stages are sorted by how much their total changed, with the largest change first.
    pub stages: Vec<StageChange>,
    /// The frame times are sorted by track and figure.
    pub frames: Vec<FrameChange>,
    /// The counters are sorted by stage and name.
    pub counters: Vec<CounterChange>,
}

impl Comparison {
    /// Runs are assumed to differ by this standard deviation, unless the user knows better.
    pub const DEFAULT_NOISE: f64 = 0.02;

    /// Compares two profiles. `noise` is how much runs are assumed to differ at least, and matters
    /// only with fewer than six runs in all.
    pub fn new(old: &Profile, new: &Profile, noise: f64) -> Self {
        Self::in_family(Self::interval_count(old, new), old, new, noise)
    }

    /// Returns how many figures get a confidence interval.
    pub(crate) fn interval_count(old: &Profile, new: &Profile) -> usize {
        on_both_sides(&old.stages, &new.stages).count()
            + on_both_sides(&old.frames, &new.frames).count()
            + counters::count_inexact(&old.counters, &new.counters)
    }

    /// Makes one part of a larger comparison, whose `family` intervals must all hold together.
    pub(crate) fn in_family(family: usize, old: &Profile, new: &Profile, noise: f64) -> Self {
        let paired = old.alternates_with(new);
        let method = Method {
            family,
            noise,
            pairs: paired.then_some(old.runs),
        };
        Self {
            old_runs: old.runs,
            new_runs: new.runs,
            assumed_noise: (old.runs.saturating_add(new.runs) < ENOUGH_RUNS).then_some(noise),
            paired,
            stages: stages::compare(old, new, method),
            frames: frames::compare(&old.frames, &new.frames, method),
            counters: counters::compare(&old.counters, &new.counters, method),
        }
    }
}
