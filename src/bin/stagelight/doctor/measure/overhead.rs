//! Measures the time of a frame with no layer, with timestamps by hand, and at each level.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde::Serialize;
use stagelight_analysis::Distribution;
use stagelight_analysis::text::{self, time};
use stagelight_driver::inspect::workloads::Workload;
use stagelight_format::level::Level;

use super::{Check, Status, trial};

const TURNS: usize = 3;
/// More than this over timestamps by hand is worth a look, but a busy machine can cause it too.
const USUAL_COST: f64 = 1.15;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Setup {
    NoLayer,
    ByHand,
    NoSession,
    Traced(Level),
}

const SETUPS: [Setup; 6] = [
    Setup::NoLayer,
    Setup::ByHand,
    Setup::NoSession,
    Setup::Traced(Level::Submit),
    Setup::Traced(Level::Pass),
    Setup::Traced(Level::Draw),
];

#[derive(Serialize)]
pub struct FrameTime {
    #[serde(skip)]
    setup: Setup,
    #[serde(rename = "setup")]
    name: &'static str,
    /// This is the median frame of the best turn.
    frame_ns: u64,
    over_no_layer: f64,
    over_by_hand: f64,
}

impl Setup {
    fn name(self) -> &'static str {
        match self {
            Self::NoLayer => "no layer",
            Self::ByHand => "by hand",
            Self::NoSession => "no session",
            Self::Traced(level) => level.name(),
        }
    }

    fn median_frame(self, device: usize, groups: u32) -> Result<u64> {
        let by_hand = self == Self::ByHand;
        let workload = Workload::Frames { groups, by_hand };
        let mut observed = match self {
            Self::NoLayer | Self::ByHand => trial::alone(device, workload)?,
            Self::NoSession => trial::untraced(device, workload)?,
            Self::Traced(level) => {
                let level = level.name();
                let (observed, trace) = trial::recorded(device, workload, &["--level", level])?;
                // A layer that drops stages would look cheap.
                let gaps = trial::gaps(&trace).join("; ");
                ensure!(gaps.is_empty(), "at the level {level}: {gaps}");
                observed
            }
        };
        Ok(Distribution::of(&mut observed.frame_ns).p50)
    }
}

/// The setups take turns, so that a change in the machine's load falls on all of them.
pub fn frame_times(device: usize, groups: u32, deadline: Instant) -> Result<Vec<FrameTime>> {
    let mut best = [u64::MAX; SETUPS.len()];
    for _ in 0..TURNS {
        for (setup, best) in SETUPS.iter().zip(&mut best) {
            *best = setup.median_frame(device, groups)?.min(*best);
        }
        if Instant::now() > deadline {
            break;
        }
    }
    let [no_layer, by_hand, ..] = best.map(|time| time as f64);
    let describe = |(setup, frame_ns): (Setup, u64)| FrameTime {
        setup,
        name: setup.name(),
        frame_ns,
        over_no_layer: frame_ns as f64 / no_layer,
        over_by_hand: frame_ns as f64 / by_hand,
    };
    Ok(SETUPS.into_iter().zip(best).map(describe).collect())
}

/// A high cost makes no result wrong, so it is no fault.
pub fn judge(frames: &[FrameTime]) -> Check {
    let is_default = |frame: &&FrameTime| frame.setup == Setup::Traced(Level::Pass);
    let ratio = frames
        .iter()
        .find(is_default)
        .map(|frame| frame.over_by_hand);
    let ratio = ratio.unwrap_or(f64::NAN);
    Check {
        subject: "overhead",
        status: if ratio <= USUAL_COST {
            Status::Ok
        } else {
            Status::Note
        },
        value: Some(ratio),
        text: format!(
            "at the default level, a frame takes {ratio:.2} times as long as with timestamps by hand"
        ),
    }
}

pub fn table(frames: &[FrameTime]) -> String {
    let row = |frame: &FrameTime| {
        [
            frame.name.into(),
            time(frame.frame_ns),
            format!("{:.2}", frame.over_no_layer),
            format!("{:.2}", frame.over_by_hand),
        ]
    };
    let heading = ["setup", "frame", "over no layer", "over by hand"];
    text::table(heading, 1, frames.iter().map(row))
}
