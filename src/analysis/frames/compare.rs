//! Whether frame times changed between two sets of runs by more than noise.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::compare::on_either_side;
use crate::noise::{Method, Sample, logarithms, mean};
use crate::{Change, Estimate, Profile};

/// What is compared of a track's frame times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum FrameFigure {
    /// As for a stage: the median of the means of consecutive blocks.
    Typical,
    P50,
    P95,
    P99,
}

impl FrameFigure {
    pub(crate) const ALL: [Self; 4] = [Self::Typical, Self::P50, Self::P95, Self::P99];

    pub(crate) fn sample(self, durations: &[u64]) -> Sample {
        match self {
            Self::Typical => Sample::of(durations),
            Self::P50 => Sample::of_percentile(durations, |it| it.p50),
            Self::P95 => Sample::of_percentile(durations, |it| it.p95),
            Self::P99 => Sample::of_percentile(durations, |it| it.p99),
        }
    }
}

impl fmt::Display for FrameFigure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Typical => "typical",
            Self::P50 => "p50",
            Self::P95 => "p95",
            Self::P99 => "p99",
        })
    }
}

/// One figure of one track of frames in a comparison.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FrameChange {
    /// The track's name.
    pub name: String,
    /// Which figure.
    pub figure: FrameFigure,
    /// The verdict.
    pub change: Change,
    /// In the old runs, or 0 if they lack the track.
    pub old_ns: u64,
    /// In the new runs, or 0 if they lack the track.
    pub new_ns: u64,
    /// Where 0.1 is 10% slower. `None` unless both sides have the track.
    pub relative: Option<Estimate>,
}

pub fn compare(old: &Profile, new: &Profile, method: Method) -> Vec<FrameChange> {
    let typical = |samples: Option<&Vec<Sample>>| {
        samples.map_or(0, |it| mean(logarithms(it)).exp().round() as u64)
    };
    let compare = |key: &(String, FrameFigure)| {
        let (old, new) = (old.frames.get(key), new.frames.get(key));
        let relative = (old.zip(new)).map(|(old, new)| method.relative_change(old, new));
        FrameChange {
            name: key.0.clone(),
            figure: key.1,
            change: Change::judge(relative, new.is_some()),
            old_ns: typical(old),
            new_ns: typical(new),
            relative,
        }
    };
    on_either_side(&old.frames, &new.frames)
        .map(compare)
        .collect()
}
