//! Explains a slow frame by holding it against its peers.

use serde::Serialize;

use super::growth::{SelfTimes, StageGrowth};
use super::pace::Pace;
use crate::distribution::median;
use crate::text;
use crate::trace::{Breakdown, Cause, Compile, FrameTrack, Process, Queue, Trace};

/// Explains a stutter, or a frame over the threshold.
///
/// The frame is held against its peers, which are the nearest frames that are not slow.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SlowFrame {
    /// The frame has this number.
    pub frame: u64,
    /// The frame began at this time on the trace's clock.
    #[serde(rename = "start_ns")]
    pub start: u64,
    /// The frame took this long.
    #[serde(rename = "duration_ns")]
    pub duration: u64,
    /// The peers took this long, as a median. It is `None` if the frame has no peers.
    #[serde(rename = "usual_ns")]
    pub usual: Option<u64>,
    /// This is true if the frame is far above the median of its neighbours.
    pub stutter: bool,
    /// [`Pace::verdict`] blames this cause.
    pub verdict: Cause,
    /// The frame's time went to these causes.
    #[serde(rename = "spent_ns")]
    pub spent: Breakdown,
    /// The peers spent this long on each cause, as a median.
    #[serde(rename = "usual_spent_ns")]
    pub usual_spent: Option<Breakdown>,
    /// The frame waited for this queue, if that is the verdict. A queue of another process comes
    /// with that process's name.
    pub queue: Option<String>,
    /// The frame waited longest for this compile, if that is the verdict.
    pub compile: Option<Compile>,
    /// These stages grew most. There are up to three, from any queue of the device.
    pub stages: Vec<StageGrowth>,
}

impl SlowFrame {
    /// Explains the frames of `track` at these indices.
    pub(crate) fn explain(
        trace: &Trace,
        track: &FrameTrack,
        pace: &Pace,
        indices: &[usize],
    ) -> Vec<Self> {
        let frames = track.frames();
        let mut is_wanted = vec![false; frames.len()];
        for &index in indices {
            is_wanted[index] = true;
            for peer in pace.peers(index) {
                is_wanted[peer] = true;
            }
        }
        let self_times = SelfTimes::measure(trace, track, &is_wanted);
        let explain = |&index: &usize| {
            let frame = &frames[index];
            let peers = pace.peers(index);
            let verdict = pace.verdict(index);
            let usual = median(peers.iter().map(|&peer| frames[peer].duration()));
            let queue = frame.awaited_queue.filter(|_| verdict == Cause::Queue);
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
                queue: queue.map(|queue| queue_name(&trace.queues()[queue as usize], track)),
                compile: compile.map(|compile| trace.compiles()[compile as usize].clone()),
                stages: self_times.grown(index, &peers, frame.duration().saturating_sub(usual)),
            }
        };
        indices.iter().map(explain).collect()
    }

    /// Puts the verdict into words, such as `GPU busy +12.0 ms: "blur" in "post" +11.9 ms`.
    pub fn explanation(&self) -> String {
        let usual = self.usual_spent.map(|spent| spent[self.verdict]);
        let amount = growth_or_time(self.spent[self.verdict], usual);
        let mut words = format!("{} {amount}", self.verdict.verdict());
        if let Some(queue) = &self.queue {
            words += &format!(": {queue}");
        }
        if let Some(compile) = &self.compile {
            words += &format!(": {compile}");
        }
        if !self.stages.is_empty() {
            words += match self.verdict {
                Cause::Gpu => ": ",
                _ => "; stages: ",
            };
            let stages: Vec<_> = self.stages.iter().map(describe_growth).collect();
            words += &stages.join(", ");
        }
        words
    }
}

fn queue_name(queue: &Queue, track: &FrameTrack) -> String {
    if track.has_queue(queue) {
        return queue.name.clone();
    }
    let process = Process {
        name: queue.process.clone(),
        pid: queue.pid.unwrap_or(0),
    };
    format!("{} of {process}", queue.name)
}

fn describe_growth(growth: &StageGrowth) -> String {
    let name = &growth.stage.name;
    let amount = growth_or_time(growth.time, growth.usual);
    match &growth.within {
        Some(label) => format!("\"{name}\" in \"{label}\" {amount}"),
        None => format!("\"{name}\" {amount}"),
    }
}

fn growth_or_time(time: u64, usual: Option<u64>) -> String {
    match usual {
        Some(usual) => format!("+{}", text::time(time.saturating_sub(usual))),
        None => text::time(time),
    }
}
