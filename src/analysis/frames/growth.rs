//! Finds the stages that took longer in a slow frame than in its peers.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;
use stagelight_format::level::Kind;

use crate::distribution::median;
use crate::stretch::shared;
use crate::sweep::Sweep;
use crate::trace::{Frame, FrameTrack, Lane, StageName, Trace};

const MOST_STAGES: usize = 3;
/// A stage is named if it accounts for one part in so many of the frame's excess.
const LEAST_PART: u64 = 10;

/// Describes a stage that grew in a slow frame. Its times are self times within the frame, so a
/// label does not grow with the work inside it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageGrowth {
    /// The stage has this name and kind.
    #[serde(flatten)]
    pub stage: StageName,
    /// This label is the innermost one around the stage.
    pub within: Option<String>,
    /// The stage ran on the queue with this name.
    pub queue: String,
    /// The stage took this long in the slow frame.
    #[serde(rename = "self_ns")]
    pub time: u64,
    /// The stage took this long, as a median, in the frames that the slow one is held against.
    /// It is `None` if there are no such frames.
    #[serde(rename = "usual_ns")]
    pub usual: Option<u64>,
}

/// Identifies the same stage from frame to frame, by indices into the trace's queues and names.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct StageKey {
    queue: u32,
    name: u32,
    label: Option<u32>,
}

/// Holds the self times of the stages in some of a track's frames.
pub struct SelfTimes<'a> {
    trace: &'a Trace,
    /// Each frame has its stages at its own index, sorted by their keys.
    frames: Vec<Vec<(StageKey, u64)>>,
}

impl<'a> SelfTimes<'a> {
    /// Measures the wanted frames, in one pass over each queue of the track's device.
    pub fn measure(trace: &'a Trace, track: &FrameTrack, is_wanted: &[bool]) -> Self {
        let mut times = Self {
            trace,
            frames: vec![Vec::new(); is_wanted.len()],
        };
        let frames = track.frames().iter().enumerate();
        let wanted: Vec<_> = frames.filter(|&(index, _)| is_wanted[index]).collect();
        for (index, queue) in (0..).zip(trace.queues()) {
            if track.has_queue(queue) {
                times.measure_queue(index, &wanted);
            }
        }
        for stages in &mut times.frames {
            stages.sort_unstable();
        }
        times
    }

    fn measure_queue(&mut self, queue: u32, frames: &[(usize, &Frame)]) {
        let trace = self.trace;
        let end = frames
            .iter()
            .map(|(_, frame)| frame.end())
            .max()
            .unwrap_or(0);
        let mut frames_ahead = frames;
        let mut current_frame = FxHashMap::<StageKey, u64>::default();
        let mut credit = |time: Range<u64>, stage: StageKey| {
            while let Some(&(index, frame)) = frames_ahead.first() {
                let part = shared(&time, &frame.time);
                if part > 0 {
                    *current_frame.entry(stage).or_default() += part;
                }
                if time.end < frame.end() {
                    break;
                }
                self.frames[index].extend(current_frame.drain());
                frames_ahead = &frames_ahead[1..];
            }
        };

        let is_label = |name: u32| trace.names()[name as usize].kind() == Kind::Label;
        let mut work = Sweep::<StageKey>::default();
        let mut queue_labels = Sweep::<u32>::default();
        let stages = trace.queues()[queue as usize].stages_with_lanes();
        for (stage, lane) in stages.take_while(|(stage, _)| stage.start() < end) {
            let name = stage.name;
            queue_labels.advance(stage.start(), |_, _| {});
            if lane == Lane::Labels {
                queue_labels.open(stage.end(), name);
                continue;
            }
            work.advance(stage.start(), &mut credit);
            let label = match work.innermost() {
                Some(parent) if is_label(parent.name) => Some(parent.name),
                Some(parent) => parent.label,
                None => queue_labels.innermost(),
            };
            work.open(stage.end(), StageKey { queue, name, label });
        }
        work.advance(end, &mut credit);
        // An empty stretch at the end closes the frames that the queue's work did not reach.
        credit(end..end, StageKey::default());
    }

    /// Returns the stages that grew, with the largest growth first. The frame took `excess` longer
    /// than its peers.
    pub fn grown(&self, frame: usize, peers: &[usize], excess: u64) -> Vec<StageGrowth> {
        let least_growth = (excess / LEAST_PART).max(1);
        let names = self.trace.names();
        let mut grown = Vec::new();
        for &(key, time) in self.frames[frame]
            .iter()
            .filter(|&&(_, time)| time >= least_growth)
        {
            let usual = median(peers.iter().map(|&peer| self.time_in(peer, key)));
            if time.saturating_sub(usual) >= least_growth {
                grown.push(StageGrowth {
                    stage: names[key.name as usize].clone(),
                    within: key.label.map(|label| names[label as usize].name.clone()),
                    queue: self.trace.queues()[key.queue as usize].name.clone(),
                    time,
                    usual: (!peers.is_empty()).then_some(usual),
                });
            }
        }
        grown.sort_by_key(|stage| Reverse(stage.time - stage.usual.unwrap_or(0)));
        grown.truncate(MOST_STAGES);
        grown
    }

    fn time_in(&self, frame: usize, stage: StageKey) -> u64 {
        let stages = &self.frames[frame];
        let Ok(index) = stages.binary_search_by_key(&stage, |&(key, _)| key) else {
            return 0;
        };
        let (_, time) = stages[index];
        time
    }
}
