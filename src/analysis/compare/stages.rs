//! Compares the times of stages.

use serde::Serialize;

use super::cost::{CostShift, Per};
use super::noise::{Change, Estimate, Method, on_both_sides, on_either_side};
use super::profile::Profile;
use super::series::{FrameFigure, Series};
use crate::trace::StageName;

/// A stage is too small to matter if it stays below this share of the time of all that is compared.
const LEAST_SHARE: f64 = 0.01;
/// On a busy machine, stalls of about this share of the whole time land on one stage or another.
const STALLS: f64 = 0.003;

/// Says how one stage changed. Its counts and totals are per run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageChange {
    /// The stage has this name and kind.
    #[serde(flatten)]
    pub stage: StageName,
    /// This is the verdict on the figure that was compared.
    pub change: Change,
    /// The stage takes less than 1% of the time on both sides, so it is neither slower nor faster.
    pub too_small: bool,
    /// The stage ran so often in an old run.
    pub old_count: f64,
    /// The stage ran so often in a new run.
    pub new_count: f64,
    /// One execution took this long in the old runs, by the figure that was compared.
    pub old_ns: u64,
    /// One execution took this long in the new runs, by the figure that was compared.
    pub new_ns: u64,
    /// The stage took this long in an old and in a new frame, if that is what was compared.
    pub per_frame_ns: Option<[u64; 2]>,
    /// The stage took this long in an old and in a new run, if that is what was compared.
    pub per_run_ns: Option<[u64; 2]>,
    /// The figure changed by this share, where 0.1 is 10% slower. It is `None` unless both sides
    /// have the stage, and for growth from 0.
    pub relative: Option<Estimate>,
    /// The time of all executions together changed by this much.
    pub total_change_ns: Estimate,
    #[serde(skip)]
    pub(crate) shift: Option<CostShift>,
}

/// Describes a stage in an average run of one side.
struct PerRun {
    count: f64,
    total_ns: f64,
}

impl PerRun {
    fn of(series: Option<&Series>, profile: &Profile) -> Self {
        let (count, total) = series.map(Series::sums).unwrap_or_default();
        let runs = profile.runs.max(1) as f64;
        Self {
            count: count / runs,
            total_ns: total / runs,
        }
    }
}

/// Holds what the old and the new runs say about a stage, where they have it.
type Sides<'a> = [Option<&'a Series>; 2];

/// Compares the stages of two profiles.
pub struct Stages<'a> {
    pub old: &'a Profile,
    pub new: &'a Profile,
    pub figure: FrameFigure,
    /// The user has named each of the stages, so none is too small.
    pub are_named: bool,
}

impl Stages<'_> {
    /// Returns the stage's share of the time of all that is compared, on the side where that is
    /// larger.
    fn share_of(&self, [old, new]: Sides) -> f64 {
        let share_in = |series, side: &Profile| {
            // A baseline of the first release has no time for all of its stages together.
            let has_whole = !side.together.costs.is_empty();
            let whole = if has_whole { side } else { self.new };
            let busy = PerRun::of(Some(&whole.together), whole).total_ns;
            PerRun::of(series, side).total_ns / busy
        };
        share_in(old, self.old).max(share_in(new, self.new))
    }

    pub fn is_too_small(&self, sides: Sides) -> bool {
        !self.are_named && self.share_of(sides) < LEAST_SHARE
    }

    fn sides_of(&self, stage: &StageName) -> Sides<'_> {
        [self.old, self.new].map(|side| side.stages.get(stage))
    }

    pub fn any_is_too_small(&self) -> bool {
        let mut stages = self.old.stages.keys().chain(self.new.stages.keys());
        stages.any(|stage| self.is_too_small(self.sides_of(stage)))
    }

    /// Returns how many stages get a verdict.
    pub fn count_judged(&self) -> usize {
        let stages = on_both_sides(&self.old.stages, &self.new.stages);
        stages
            .filter(|stage| !self.is_too_small(self.sides_of(stage)))
            .count()
    }

    /// Returns the changes with the largest change of the total first.
    pub fn compare(&self, method: Method) -> Vec<StageChange> {
        let names = on_either_side(&self.old.stages, &self.new.stages);
        let mut stages: Vec<_> = names.map(|stage| self.compare_one(stage, method)).collect();
        let size = |stage: &StageChange| stage.total_change_ns.value.abs();
        stages.sort_by(|a, b| size(b).total_cmp(&size(a)));
        stages
    }

    fn compare_one(&self, stage: &StageName, method: Method) -> StageChange {
        let (old, new) = (self.old.series_of(stage), self.new.series_of(stage));
        self.change_of(stage, [old.as_deref(), new.as_deref()], method)
    }

    pub fn change_of(
        &self,
        stage: &StageName,
        sides @ [old, new]: Sides,
        method: Method,
    ) -> StageChange {
        let too_small = self.is_too_small(sides);
        let mut method = Method {
            plans_ahead: method.plans_ahead && !too_small,
            ..method
        };
        if old.iter().chain(&new).any(|side| side.is_erratic()) {
            let share = self.share_of(sides).max(LEAST_SHARE);
            method.noise = method.noise.max(STALLS / share);
        }
        let shift = old
            .zip(new)
            .and_then(|(old, new)| old.shift_to(new, self.figure, method));
        let telling = shift.map(|shift| shift.most_telling());
        let relative = telling.and_then(|shift| shift.relative);
        let compared = telling.map(|shift| [shift.old, shift.new].map(|time| time.round() as u64));
        let per = shift.map_or(Per::Execution, |shift| shift.per);
        let [old_ns, new_ns] = compared
            .filter(|_| per == Per::Execution)
            .unwrap_or_else(|| {
                [old, new].map(|side| side.map_or(0, |side| side.time(self.figure)))
            });
        let change = match telling {
            Some(_) if too_small => Change::WithinNoise,
            Some(shift) => shift.change(),
            None if new.is_some() => Change::New,
            None => Change::Vanished,
        };

        let (old, new) = (PerRun::of(old, self.old), PerRun::of(new, self.new));
        let new_total = match relative.filter(|relative| relative.value > -1.0) {
            Some(relative) => {
                relative.map(|share| new.total_ns * ((1.0 + share) / (1.0 + relative.value)))
            }
            None => Estimate::exactly(new.total_ns),
        };
        StageChange {
            stage: stage.clone(),
            change,
            too_small,
            old_count: old.count,
            new_count: new.count,
            old_ns,
            new_ns,
            per_frame_ns: compared.filter(|_| per == Per::Frame),
            per_run_ns: compared.filter(|_| per == Per::Run),
            relative,
            total_change_ns: new_total.map(|total| (total - old.total_ns).round()),
            shift,
        }
    }
}
