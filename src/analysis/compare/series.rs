//! What the runs of one build say about one stage or one track of frames.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::cost::{self, Cost, CostShift, Per};
use super::noise::{Change, Method, Observation, Shift, geometric_mean};
use super::sample::{MOST_ASSUMED_NOISE, Sample};

/// Says which figure of the times of frames, or of a stage's executions, is compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FrameFigure {
    /// The mean is the whole cost. That of a stage is per frame, where there are frames.
    #[default]
    Mean,
    /// The typical time is the median of the means of 20 consecutive blocks.
    Typical,
    /// Half of the times are at most this long.
    P50,
    /// 95% of the times are at most this long.
    P95,
    /// 99% of the times are at most this long.
    P99,
}

impl FrameFigure {
    pub(crate) const ALL: [Self; 5] = [Self::Mean, Self::Typical, Self::P50, Self::P95, Self::P99];

    fn sample(self, durations: &[u64]) -> Option<Sample> {
        Some(match self {
            Self::Mean => return None,
            Self::Typical => Sample::of(durations),
            Self::P50 => Sample::of_percentile(durations, |times| times.p50),
            Self::P95 => Sample::of_percentile(durations, |times| times.p95),
            Self::P99 => Sample::of_percentile(durations, |times| times.p99),
        })
    }
}

impl fmt::Display for FrameFigure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for FrameFigure {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}

/// Holds an entry from each run that has the stage or the track. Saved baselines have these fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// A baseline of the first release has no costs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub costs: Vec<Cost>,
    /// Every figure but the mean has its samples here.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub figures: BTreeMap<FrameFigure, Vec<Sample>>,
}

impl Series {
    /// There must be at least one duration.
    pub fn add_run(&mut self, cost: Cost, durations: &[u64]) {
        self.costs.push(cost);
        for figure in FrameFigure::ALL {
            if let Some(sample) = figure.sample(durations) {
                self.figures.entry(figure).or_default().push(sample);
            }
        }
    }

    pub fn has(&self, figure: FrameFigure) -> bool {
        !self.observations(figure).is_empty()
    }

    /// Tells whether the executions of some run differ as they do on a busy machine.
    pub fn is_erratic(&self) -> bool {
        let mut runs = self.costs.iter().map(Cost::per_execution);
        runs.any(|run| run.assumed_noise >= MOST_ASSUMED_NOISE)
    }

    /// Returns the figure of one execution.
    pub fn time(&self, figure: FrameFigure) -> u64 {
        geometric_mean(&self.observations(figure)).round() as u64
    }

    fn observations(&self, figure: FrameFigure) -> Vec<Observation> {
        if figure == FrameFigure::Mean {
            return self.costs.iter().map(Cost::per_execution).collect();
        }
        let samples = self.figures.get(&figure).into_iter().flatten();
        samples.map(Sample::observation).collect()
    }

    /// Returns the number of executions and their total, over all runs.
    pub fn sums(&self) -> (f64, f64) {
        let add = |(count, total), (more, time)| (count + more, total + time);
        if self.costs.is_empty() {
            let samples = self
                .figures
                .get(&FrameFigure::Typical)
                .into_iter()
                .flatten();
            let guess = |run: &Sample| (run.count as f64, run.count as f64 * run.typical_ns as f64);
            return samples.map(guess).fold((0.0, 0.0), add);
        }
        let runs = self
            .costs
            .iter()
            .map(|run| (run.count as f64, run.total_ns as f64));
        runs.fold((0.0, 0.0), add)
    }

    /// Returns `None` unless both sides have the figure.
    pub fn shift_to(&self, new: &Self, figure: FrameFigure, method: Method) -> Option<CostShift> {
        if !self.has(figure) || !new.has(figure) {
            return None;
        }
        if figure == FrameFigure::Mean {
            return Some(cost::compare(&self.costs, &new.costs, method));
        }
        Some(CostShift {
            shift: method.shift(&self.observations(figure), &new.observations(figure)),
            per: Per::Execution,
            is_startup: false,
            with_loading: None,
        })
    }
}

impl CostShift {
    /// Returns the shift with the loading if only that one is more than noise, and otherwise the
    /// main one.
    pub fn most_telling(&self) -> Shift {
        let is_clear = |shift: &Shift| shift.change() != Change::WithinNoise;
        let with_loading = self.with_loading.filter(is_clear);
        with_loading
            .filter(|_| !is_clear(&self.shift))
            .unwrap_or(self.shift)
    }
}
