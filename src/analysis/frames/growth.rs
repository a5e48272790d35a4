//! Which stages took longer in a slow frame than in its peers.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::pace::median;
use super::{Frame, FrameTrack};
use crate::stretch::shared;
use crate::sweep::Sweep;
use crate::{Queue, StageName, Trace};

const MOST_STAGES: usize = 3;
/// A stage is named if it accounts for one part in so many of the frame's excess.
const LEAST_PART: u64 = 10;

/// A stage that grew in a slow frame. Times are self times within the frame, so that a label
/// does not grow with the work inside it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageGrowth {
    /// Its name and kind.
    #[serde(flatten)]
    pub stage: StageName,
    /// The innermost label around it.
    pub within: Option<String>,
    /// Its queue's name.
    pub queue: String,
    /// In the slow frame.
    #[serde(rename = "self_ns")]
    pub time: u64,
    /// The median of the frames that it is held against, if there are any.
    #[serde(rename = "usual_ns")]
    pub usual: Option<u64>,
}

/// Indices into the trace's queues and names.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Place {
    queue: u32,
    name: u32,
    label: Option<u32>,
}

/// The self times of the stages in some of a track's frames.
pub struct StageTimes<'a> {
    trace: &'a Trace,
    /// By the frame's index, and sorted.
    frames: Vec<Vec<(Place, u64)>>,
}

impl<'a> StageTimes<'a> {
    /// One pass over each queue of the track's device.
    pub fn measure(trace: &'a Trace, track: &FrameTrack, wanted: &[bool]) -> Self {
        let mut times = Self {
            trace,
            frames: vec![Vec::new(); wanted.len()],
        };
        let frames = Vec::from_iter(track.frames().iter().enumerate().filter(|it| wanted[it.0]));
        for (index, queue) in (0..).zip(trace.queues()) {
            if track.has_queue(queue) {
                times.sweep(index, queue, &frames);
            }
        }
        times.frames.iter_mut().for_each(|it| it.sort_unstable());
        times
    }

    fn sweep(&mut self, index: u32, queue: &Queue, frames: &[(usize, &Frame)]) {
        let end = frames.iter().map(|it| it.1.end()).max().unwrap_or(0);
        let (mut ahead, mut tally) = (frames, FxHashMap::<Place, u64>::default());
        let mut credit = |time: Range<u64>, place: Place| {
            while let Some(&(index, frame)) = ahead.first() {
                let part = shared(&time, &frame.time);
                if part > 0 {
                    *tally.entry(place).or_default() += part;
                }
                if time.end < frame.end() {
                    break;
                }
                self.frames[index].extend(tally.drain());
                ahead = &ahead[1..];
            }
        };
        let is_label = |name: u32| self.trace.names()[name as usize].kind == "label";
        let (mut sweep, mut queue_labels) = (Sweep::<Place>::default(), Sweep::<u32>::default());
        for (stage, is_work) in queue.stages_by_lane().take_while(|it| it.0.start() < end) {
            queue_labels.advance(stage.start(), |_, _| {});
            if !is_work {
                queue_labels.open(stage.end(), stage.name);
                continue;
            }
            sweep.advance(stage.start(), &mut credit);
            let label = match sweep.innermost() {
                Some(parent) if is_label(parent.name) => Some(parent.name),
                Some(parent) => parent.label,
                None => queue_labels.innermost(),
            };
            let place = Place {
                queue: index,
                name: stage.name,
                label,
            };
            sweep.open(stage.end(), place);
        }
        sweep.advance(end, &mut credit);
        credit(end..end, Place::default());
    }

    /// Most first. `excess` is how much longer the frame took than its peers.
    pub fn grown(&self, frame: usize, peers: &[usize], excess: u64) -> Vec<StageGrowth> {
        let least = (excess / LEAST_PART).max(1);
        let time_in = |frame: usize, place| {
            let times = &self.frames[frame];
            let found = times.binary_search_by_key(&place, |it| it.0);
            found.map_or(0, |index| times[index].1)
        };
        let large = self.frames[frame].iter().filter(|it| it.1 >= least);
        let mut grown = Vec::from_iter(large.filter_map(|&(place, time)| {
            let usual = median(peers.iter().map(|&peer| time_in(peer, place)));
            (time.saturating_sub(usual) >= least).then_some((place, time, usual))
        }));
        grown.sort_by_key(|&(_, time, usual)| Reverse(time - usual));
        let names = self.trace.names();
        let describe = |(place, time, usual): (Place, u64, u64)| StageGrowth {
            stage: names[place.name as usize].clone(),
            within: place.label.map(|it| names[it as usize].name.clone()),
            queue: self.trace.queues()[place.queue as usize].name.clone(),
            time,
            usual: (!peers.is_empty()).then_some(usual),
        };
        grown.into_iter().take(MOST_STAGES).map(describe).collect()
    }
}
