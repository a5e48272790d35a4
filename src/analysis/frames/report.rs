//! The frame times of one track, and a verdict on each slow frame.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use super::growth::StageTimes;
use super::pace::median;
use super::{Breakdown, Cause, Frame, FrameTrack, Pace, Slowness, StageGrowth};
use crate::{Compile, CounterSummary, Distribution, Process, Trace, counters, format};

/// One [`FrameTrack`]'s part of a report.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FrameReport {
    /// As in [`FrameTrack`].
    pub name: String,
    /// As in [`FrameTrack`].
    pub gpu: String,
    /// As in [`FrameTrack`].
    #[serde(flatten)]
    pub process: Process,
    /// The frame times.
    #[serde(flatten)]
    pub durations: Distribution,
    /// How many of the slow frames are stutters.
    pub stutters: u64,
    /// What sets the pace: the largest part of `spent`.
    pub verdict: Cause,
    /// The time of all frames but the stutters, which would drown the rest.
    #[serde(rename = "spent_ns")]
    pub spent: Breakdown,
    /// By start.
    pub slow: Vec<SlowFrame>,
    /// The values of the frames, by the counter's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, CounterSummary>,
}

/// A stutter, or a frame over the threshold.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SlowFrame {
    /// Its number.
    pub frame: u64,
    /// On the trace's clock.
    #[serde(rename = "start_ns")]
    pub start: u64,
    /// From start to end.
    #[serde(rename = "duration_ns")]
    pub duration: u64,
    /// The median of the nearest frames that are not slow, if there are any.
    #[serde(rename = "usual_ns")]
    pub usual: Option<u64>,
    /// Whether it is far above the median of its neighbours.
    pub stutter: bool,
    /// As [`Pace::verdict`] gives it.
    pub verdict: Cause,
    /// What its time went to.
    #[serde(rename = "spent_ns")]
    pub spent: Breakdown,
    /// For each cause, the median of those frames.
    #[serde(rename = "usual_spent_ns")]
    pub usual_spent: Option<Breakdown>,
    /// The queue that it waited on, if that is the verdict. Another process's comes with its name.
    pub queue: Option<String>,
    /// The compile that held it for longest, if that is the verdict.
    pub compile: Option<Compile>,
    /// Up to three stages that grew, on any queue of the device.
    pub stages: Vec<StageGrowth>,
}

impl FrameReport {
    /// Of the frames at these indices. The others still serve as neighbours.
    pub(crate) fn new(
        trace: &Trace,
        track: &FrameTrack,
        indices: Range<usize>,
        slowness: Slowness,
    ) -> Self {
        let (frames, pace) = (&track.frames()[indices.clone()], Pace::new(track, slowness));
        let stutters = indices.clone().filter(|&it| pace.stutters(it)).count();
        let spent = Breakdown::from_fn(|cause| {
            let steady =
                (indices.clone()).filter(|&it| !pace.stutters(it) || stutters == frames.len());
            (steady.map(|it| track.frames()[it].spent[cause])).fold(0, u64::saturating_add)
        });
        let slow = Vec::from_iter(indices.filter(|&it| pace.is_slow(it)));
        Self {
            name: track.name.clone(),
            gpu: track.gpu.clone(),
            process: track.process.clone(),
            durations: Distribution::of(&mut Vec::from_iter(frames.iter().map(Frame::duration))),
            stutters: stutters as u64,
            verdict: spent.largest(),
            spent,
            slow: SlowFrame::explain(trace, track, &pace, &slow),
            counters: counters::summarise_frames(trace, frames),
        }
    }
}

impl SlowFrame {
    /// For the frames of `track` at these indices.
    pub(crate) fn explain(
        trace: &Trace,
        track: &FrameTrack,
        pace: &Pace,
        indices: &[usize],
    ) -> Vec<Self> {
        let frames = track.frames();
        let mut wanted = vec![false; frames.len()];
        for &index in indices {
            wanted[index] = true;
            pace.peers(index)
                .into_iter()
                .for_each(|it| wanted[it] = true);
        }
        let times = StageTimes::measure(trace, track, &wanted);
        let queue_name = |index: u32| match &trace.queues()[index as usize] {
            queue if track.has_queue(queue) => queue.name.clone(),
            queue => {
                let (name, pid) = (queue.process.clone(), queue.pid.unwrap_or(0));
                format!("{} of {}", queue.name, Process { name, pid })
            }
        };
        let explain = |&index: &usize| {
            let (frame, peers, verdict) = (&frames[index], pace.peers(index), pace.verdict(index));
            let usual = median(peers.iter().map(|&it| frames[it].duration()));
            let compile = frame.awaited_compile.filter(|_| verdict == Cause::Compile);
            Self {
                frame: frame.number(),
                start: frame.start(),
                duration: frame.duration(),
                usual: (!peers.is_empty()).then_some(usual),
                stutter: pace.stutters(index),
                verdict,
                spent: frame.spent,
                usual_spent: pace.usual_breakdown(index),
                queue: (frame.awaited_queue.filter(|_| verdict == Cause::Queue)).map(queue_name),
                compile: compile.map(|it| trace.compiles()[it as usize].clone()),
                stages: times.grown(index, &peers, frame.duration().saturating_sub(usual)),
            }
        };
        indices.iter().map(explain).collect()
    }

    /// Such as `GPU busy +12.0 ms: "blur" in "post" +11.9 ms`.
    pub fn explanation(&self) -> String {
        let amount = |time: u64, usual: Option<u64>| match usual {
            Some(usual) => format!("+{}", format::time(time.saturating_sub(usual))),
            None => format::time(time),
        };
        let stage = |it: &StageGrowth| {
            let within = (it.within.iter()).map(|label| format!(" in \"{label}\""));
            let (name, amount) = (&it.stage.name, amount(it.time, it.usual));
            format!("\"{name}\"{} {amount}", String::from_iter(within))
        };
        let usual = self.usual_spent.map(|it| it[self.verdict]);
        let mut words = format!(
            "{} {}",
            self.verdict.verdict(),
            amount(self.spent[self.verdict], usual)
        );
        words.extend(self.queue.iter().map(|queue| format!(": {queue}")));
        words.extend(self.compile.iter().map(|compile| format!(": {compile}")));
        if !self.stages.is_empty() {
            words += if self.verdict == Cause::Gpu {
                ": "
            } else {
                "; stages: "
            };
            words += &Vec::from_iter(self.stages.iter().map(stage)).join(", ");
        }
        words
    }
}
