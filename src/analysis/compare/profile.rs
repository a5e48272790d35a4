//! What is kept of each run of one build.

use std::collections::BTreeMap;
use std::ops::Range;

use super::counters::{self, CounterSamples};
use super::frames::{self, FrameSamples};
use super::noise::{ENOUGH_PAIRS, Sample};
use crate::select::Filter;
use crate::trace::{Frame, FrameTrack, Queue, Stage, StageName, Trace, Values};

/// Holds a few figures from each run of one build. It is small, so the traces need not be kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub(crate) runs: usize,
    /// Each run began at one of these times. A saved baseline does not have them.
    pub(crate) starts: Vec<u64>,
    /// A stage has one sample from each run that it ran in, and so do frames and counters.
    pub(crate) stages: BTreeMap<StageName, Vec<Sample>>,
    pub(crate) frames: FrameSamples,
    pub(crate) counters: CounterSamples,
}

impl Profile {
    /// Adds one run: the stages that pass `filter`, and the frames of its process and times.
    pub fn add_run(&mut self, trace: &Trace, filter: &Filter) {
        self.begin_run(trace);
        self.add_stages(trace, &filter.stages(trace));
        if trace.has_counters() {
            self.add_counters(trace, &filter.stages_with_values(trace));
        }
        self.add_frames(trace, &filter.frames(trace));
    }

    pub(crate) fn begin_run(&mut self, trace: &Trace) {
        self.runs += 1;
        self.starts.push(trace.span().start);
    }

    pub(crate) fn add_stages(&mut self, trace: &Trace, stages: &[(&Queue, Stage)]) {
        for (name, durations) in trace.durations_by_name(stages.iter().map(|&(_, stage)| stage)) {
            let samples = self.stages.entry(name.clone()).or_default();
            samples.push(Sample::of(&durations));
        }
    }

    pub(crate) fn add_counters(&mut self, trace: &Trace, stages: &[(&Queue, Stage, Values)]) {
        counters::sample_stages(&mut self.counters, trace, stages);
    }

    /// Tracks of one name are taken together, as stages of one name are.
    pub(crate) fn add_frames(&mut self, trace: &Trace, tracks: &[(&FrameTrack, Range<usize>)]) {
        let mut by_name = BTreeMap::<&str, Vec<&Frame>>::new();
        for (track, indices) in tracks.iter().filter(|(_, indices)| !indices.is_empty()) {
            let frames = &track.frames()[indices.clone()];
            by_name.entry(&track.name).or_default().extend(frames);
        }
        for (track, frames) in by_name {
            frames::sample(&mut self.frames, track, &frames);
            counters::sample_frames(&mut self.counters, trace, track, &frames);
        }
    }

    /// Tells whether there are enough runs to pair, and no other run came between the nth run of
    /// each side.
    pub(super) fn alternates_with(&self, other: &Self) -> bool {
        let starts = self.starts.iter().zip(&other.starts);
        let mut pairs: Vec<_> = starts.map(|(&a, &b)| a.min(b)..a.max(b)).collect();
        pairs.sort_unstable_by_key(|pair| (pair.start, pair.end));
        self.runs == pairs.len()
            && other.runs == pairs.len()
            && pairs.len() >= ENOUGH_PAIRS
            && pairs.windows(2).all(|two| two[0].end < two[1].start)
    }
}
