//! Compares frame times.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::noise::{Change, Estimate, Method, Sample, on_either_side, typical_time};
use crate::trace::Frame;

/// Says which figure of a track's frame times is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FrameFigure {
    /// The typical time is the median of the means of consecutive blocks, as it is for a stage.
    Typical,
    /// Half of the frames take at most this long.
    P50,
    /// 95% of the frames take at most this long.
    P95,
    /// 99% of the frames take at most this long.
    P99,
}

impl FrameFigure {
    const ALL: [Self; 4] = [Self::Typical, Self::P50, Self::P95, Self::P99];

    fn sample(self, durations: &[u64]) -> Sample {
        match self {
            Self::Typical => Sample::of(durations),
            Self::P50 => Sample::of_percentile(durations, |times| times.p50),
            Self::P95 => Sample::of_percentile(durations, |times| times.p95),
            Self::P99 => Sample::of_percentile(durations, |times| times.p99),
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

/// Says how one figure of one track of frames changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FrameChange {
    /// The track has this name.
    pub name: String,
    /// This figure was compared.
    pub figure: FrameFigure,
    /// This is the verdict on the figure.
    pub change: Change,
    /// The figure had this value in the old runs. It is 0 if they lack the track.
    pub old_ns: u64,
    /// The figure had this value in the new runs. It is 0 if they lack the track.
    pub new_ns: u64,
    /// The figure changed by this share, where 0.1 is 10% slower. It is `None` unless both sides
    /// have the track.
    pub relative: Option<Estimate>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FrameKey {
    pub track: String,
    pub figure: FrameFigure,
}

pub type FrameSamples = BTreeMap<FrameKey, Vec<Sample>>;

/// Adds one run's sample of each figure. There must be at least one frame.
pub fn sample(samples: &mut FrameSamples, track: &str, frames: &[&Frame]) {
    let durations: Vec<_> = frames.iter().map(|frame| frame.duration()).collect();
    for figure in FrameFigure::ALL {
        let track = track.to_owned();
        let of_figure = samples.entry(FrameKey { track, figure }).or_default();
        of_figure.push(figure.sample(&durations));
    }
}

pub fn compare(old: &FrameSamples, new: &FrameSamples, method: Method) -> Vec<FrameChange> {
    let compare = |key: &FrameKey| {
        let time_in = |side: &FrameSamples| {
            side.get(key)
                .map_or(0, |samples| typical_time(samples).round() as u64)
        };
        let (change, relative) = method.judge(old.get(key), new.get(key));
        FrameChange {
            name: key.track.clone(),
            figure: key.figure,
            change,
            old_ns: time_in(old),
            new_ns: time_in(new),
            relative,
        }
    };
    on_either_side(old, new).map(compare).collect()
}
