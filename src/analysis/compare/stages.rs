//! Compares the times of stages.

use serde::Serialize;

use super::noise::{Change, Estimate, Method, on_either_side, typical_time};
use super::profile::Profile;
use crate::trace::StageName;

/// Says how one stage changed. Its counts and totals are per run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageChange {
    /// The stage has this name and kind.
    #[serde(flatten)]
    pub stage: StageName,
    /// This is the verdict on the time of one execution.
    pub change: Change,
    /// The stage ran so often in an old run.
    pub old_count: f64,
    /// The stage ran so often in a new run.
    pub new_count: f64,
    /// One execution typically took this long in the old runs.
    pub old_ns: u64,
    /// One execution typically took this long in the new runs.
    pub new_ns: u64,
    /// The typical time changed by this share, where 0.1 is 10% slower. It is `None` unless both
    /// sides have the stage.
    pub relative: Option<Estimate>,
    /// The count times the typical time changed by this much.
    pub total_change_ns: Estimate,
}

/// Describes a stage in an average run of one side.
#[derive(Default)]
struct PerRun {
    count: f64,
    typical_ns: f64,
}

impl PerRun {
    fn of(stage: &StageName, profile: &Profile) -> Self {
        let Some(samples) = profile.stages.get(stage) else {
            return Self::default();
        };
        let executions: f64 = samples.iter().map(|sample| sample.count as f64).sum();
        Self {
            count: executions / profile.runs as f64,
            typical_ns: typical_time(samples),
        }
    }
}

pub fn compare(old: &Profile, new: &Profile, method: Method) -> Vec<StageChange> {
    let compare = |stage: &StageName| {
        let (change, relative) = method.judge(old.stages.get(stage), new.stages.get(stage));
        let old = PerRun::of(stage, old);
        let new = PerRun::of(stage, new);
        let new_time = match relative {
            Some(relative) => relative.map(|share| old.typical_ns * (1.0 + share)),
            None => Estimate::exactly(new.typical_ns),
        };
        let old_total = old.typical_ns * old.count;
        StageChange {
            stage: stage.clone(),
            change,
            old_count: old.count,
            new_count: new.count,
            old_ns: old.typical_ns.round() as u64,
            new_ns: new.typical_ns.round() as u64,
            relative,
            total_change_ns: new_time.map(|time| (time * new.count - old_total).round()),
        }
    };
    let mut stages: Vec<_> = on_either_side(&old.stages, &new.stages)
        .map(compare)
        .collect();
    let size = |stage: &StageChange| stage.total_change_ns.value.abs();
    stages.sort_by(|a, b| size(b).total_cmp(&size(a)));
    stages
}
