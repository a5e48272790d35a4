//! What is kept of each run of one build.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cost::Cost;
use super::counters::{self, CounterSamples};
use super::frames::Tracks;
use super::measure::{Execution, Meter, Start, cost_of_each};
use super::memory::MemorySample;
use super::noise::ENOUGH_PAIRS;
use super::power::{self, Energies};
use super::series::Series;
use super::shaders::{PipelineSample, PipelineSamples};
use super::timeline::Timeline;
use super::tree::{self, Branches};
use crate::groups::Groups;
use crate::select::Filter;
use crate::trace::{
    Frame, FrameTrack, Lane, Pipeline, Queue, Setup, Stage, StageName, Trace, Values,
};
use crate::tree::MOST_NAMES;

/// Holds a few figures from each run of one build. It is small, so the traces need not be kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub(crate) runs: usize,
    /// A saved baseline does not tell which runs it holds.
    pub(crate) identities: Vec<RunIdentity>,
    /// So many runs were given again, and were not added.
    pub(crate) repeats: usize,
    pub(crate) setups: BTreeSet<Setup>,
    /// The runs have these notes of the user's, each as `KEY=VALUE`.
    pub(crate) notes: BTreeSet<String>,
    pub(crate) stages: BTreeMap<StageName, Series>,
    /// Each run that has stages beyond [`MOST_NAMES`] has a list here, sorted by their hashes.
    pub(crate) minor_stages: Vec<Vec<MinorStage>>,
    /// These are the times during which any of the stages ran.
    pub(crate) together: Series,
    pub(crate) tree: Branches,
    pub(crate) pipelines: PipelineSamples,
    pub(crate) frames: Tracks,
    pub(crate) counters: CounterSamples,
    /// Each run whose card has a sensor for it has the clock of its work here, in MHz.
    pub(crate) clocks: Vec<u64>,
    pub(crate) energies: Energies,
    pub(crate) memory: Vec<MemorySample>,
    pub(crate) timelines: Vec<Timeline>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunIdentity {
    start: u64,
    fingerprint: u64,
}

/// Holds what is needed of a stage in case another run lists it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, packed(4))]
pub struct MinorStage {
    hash: u64,
    total_ns: u64,
    count: u32,
}

impl Profile {
    /// Adds one run: the stages that pass `filter`, and the frames of its process and times. A run
    /// that has been added before counts once.
    pub fn add_run(&mut self, trace: &Trace, filter: &Filter) {
        if !self.begin_run(trace) {
            return;
        }
        let start = match (filter.from, filter.to) {
            (None, None) => Start::Loading,
            _ => Start::Window(filter.window(trace)),
        };
        let selection = filter.on(trace);
        self.add_stages(trace, || selection.stages(), &start);
        tree::add_run(
            &mut self.tree,
            trace,
            &selection,
            &Meter::new(trace, start.clone()),
        );
        self.add_pipelines(trace.pipelines().iter());
        if trace.has_counters() {
            self.add_counters(trace, &filter.stages_with_values(trace));
        }
        self.add_frames(trace, &filter.frames(trace), &start);
        for (track, indices) in filter.frames(trace) {
            power::add_energy(&mut self.energies, trace, track, indices);
        }
        self.memory.extend(MemorySample::of(trace, filter));
        self.notes.extend(trace.stated.written_notes());
        let mut timeline = Timeline::of(trace, filter, trace.span().start);
        if self.timelines.len() >= Timeline::MOST_OVERLAID {
            timeline.keep_only_counts();
        }
        self.timelines.push(timeline);
    }

    /// Returns false if the profile has this run already.
    pub(crate) fn begin_run(&mut self, trace: &Trace) -> bool {
        let identity = RunIdentity {
            start: trace.span().start,
            fingerprint: trace.fingerprint(),
        };
        if self.identities.contains(&identity) {
            self.repeats += 1;
            return false;
        }
        self.runs += 1;
        self.identities.push(identity);
        self.setups.insert(trace.setup());
        self.clocks.extend(power::working_clock(trace));
        true
    }

    /// `stages` is called several times, and must give each queue's stages in order.
    pub(crate) fn add_stages<'a, I>(
        &mut self,
        trace: &'a Trace,
        stages: impl Fn() -> I,
        start: &Start,
    ) where
        I: Iterator<Item = (&'a Queue, Stage)>,
    {
        let indices: FxHashMap<_, _> = trace
            .queues()
            .iter()
            .map(std::ptr::from_ref)
            .zip(0..)
            .collect();
        let execution = |queue, stage| Execution::of(indices[&std::ptr::from_ref(queue)], stage);
        let meter = Meter::new(trace, start.clone());

        let is_work = |&(queue, stage): &(&Queue, Stage)| queue.lane_of(stage) == Lane::Work;
        let has_work = stages().any(|stage| is_work(&stage));
        let busy = stages().filter(|stage| !has_work || is_work(stage));
        let outermost = outermost(busy.map(|(queue, stage)| execution(queue, stage)));
        if !outermost.is_empty() {
            self.together.costs.push(meter.cost(&outermost));
        }
        drop(outermost);

        let is_listed = self.set_minor_stages_aside(trace, stages().map(|(_, stage)| stage));
        let groups = Groups::new(trace.names().len(), || {
            let listed = stages().filter(|(_, stage)| is_listed[stage.name as usize]);
            listed.map(|(queue, stage)| (stage.name, execution(queue, stage)))
        });
        for name in groups.occupied() {
            let series = self.stages.entry(trace.names()[name as usize].clone());
            meter.add_run(series.or_default(), groups.get(name).to_vec());
        }
    }

    /// Returns, for each of the trace's names, whether it is among the largest.
    fn set_minor_stages_aside(
        &mut self,
        trace: &Trace,
        stages: impl Iterator<Item = Stage>,
    ) -> Vec<bool> {
        let names = trace.names();
        let mut is_listed = vec![true; names.len()];
        if names.len() <= MOST_NAMES {
            return is_listed;
        }
        let unused = |name| MinorStage {
            hash: FxBuildHasher.hash_one(name),
            total_ns: 0,
            count: 0,
        };
        let mut minor: Vec<_> = names.iter().map(unused).collect();
        for stage in stages {
            let sums = &mut minor[stage.name as usize];
            sums.total_ns = sums.total_ns.saturating_add(stage.duration());
            sums.count += 1;
        }
        let mut by_size: Vec<u32> = (0..names.len() as u32).collect();
        let size = |&name: &u32| (minor[name as usize].total_ns, minor[name as usize].count);
        let (smaller, ..) = by_size.select_nth_unstable_by_key(names.len() - MOST_NAMES, size);
        for &name in &*smaller {
            is_listed[name as usize] = false;
        }
        let mut listed = is_listed.iter();
        minor.retain(|stage| listed.next() == Some(&false) && stage.count > 0);
        minor.shrink_to_fit();
        minor.sort_unstable_by_key(|stage| stage.hash);
        self.minor_stages.push(minor);
        is_listed
    }

    /// Returns all that the runs say about a stage, if any has it.
    pub(super) fn series_of(&self, stage: &StageName) -> Option<Cow<'_, Series>> {
        let mut series = self.stages.get(stage).map(Cow::Borrowed);
        let hash = FxBuildHasher.hash_one(stage);
        for run in &self.minor_stages {
            if let Ok(index) = run.binary_search_by_key(&hash, |stage| stage.hash) {
                let (count, total) = (run[index].count.into(), run[index].total_ns);
                let series = series.get_or_insert_default().to_mut();
                series.add_run(Cost::of_total(count, total), &[total / count]);
            }
        }
        series
    }

    /// Where runs disagree on a figure, the highest counts.
    pub(crate) fn add_pipelines<'a>(&mut self, pipelines: impl Iterator<Item = &'a Pipeline>) {
        for pipeline in pipelines.filter(|pipeline| !pipeline.shaders.is_empty()) {
            let known = self.pipelines.entry(pipeline.short_hash());
            let known = known.or_insert_with(|| PipelineSample::of(pipeline));
            for (part, figures) in pipeline.parts() {
                let known = known.parts.entry(part).or_default();
                for (name, value) in figures {
                    let highest = known.entry(name).or_insert(value);
                    *highest = value.max(*highest);
                }
            }
        }
    }

    pub(crate) fn add_counters(&mut self, trace: &Trace, stages: &[(&Queue, Stage, Values)]) {
        counters::sample_stages(&mut self.counters, trace, stages);
    }

    /// Tracks of one name are taken together, as stages of one name are.
    pub(crate) fn add_frames(
        &mut self,
        trace: &Trace,
        tracks: &[(&FrameTrack, Range<usize>)],
        start: &Start,
    ) {
        let mut by_name = BTreeMap::<&str, Vec<&Frame>>::new();
        for (track, indices) in tracks {
            let frames = track.frames()[indices.clone()].iter();
            let whole = frames.filter(|frame| !frame.is_partial());
            by_name.entry(&track.name).or_default().extend(whole);
        }
        for (track, frames) in by_name {
            let timed = frames.iter().filter(|frame| frame.has_frame_time());
            let durations: Vec<_> = timed.map(|frame| frame.duration()).collect();
            if !durations.is_empty() {
                let series = self.frames.entry(track.to_owned()).or_default();
                series.add_run(cost_of_each(&durations, start), &durations);
                counters::sample_frames(&mut self.counters, trace, track, &frames);
            }
        }
    }

    /// Says how the runs of the two differ in their device, driver or level, if they do.
    pub(crate) fn difference_in_setup(&self, other: &Self) -> Option<String> {
        let all = || self.setups.iter().chain(&other.setups);
        all().find_map(|one| all().find_map(|another| one.difference(another)))
    }

    pub(crate) fn shares_a_run_with(&self, other: &Self) -> bool {
        self.identities
            .iter()
            .any(|run| other.identities.contains(run))
    }

    /// Tells whether there are enough runs to pair, and no other run came between the nth run of
    /// each side.
    pub(super) fn alternates_with(&self, other: &Self) -> bool {
        let runs = self.identities.iter().zip(&other.identities);
        let mut pairs: Vec<_> = runs
            .map(|(a, b)| a.start.min(b.start)..a.start.max(b.start))
            .collect();
        pairs.sort_unstable_by_key(|pair| (pair.start, pair.end));
        self.runs == pairs.len()
            && other.runs == pairs.len()
            && pairs.len() >= ENOUGH_PAIRS
            && pairs.windows(2).all(|two| two[0].end < two[1].start)
    }
}

/// Joins the executions that overlap on one queue, and returns the results in order of their start.
fn outermost(executions: impl Iterator<Item = Execution>) -> Vec<Execution> {
    let mut joined = Vec::<Execution>::new();
    let mut last_on_queue = FxHashMap::<u32, usize>::default();
    for next in executions {
        let last = last_on_queue
            .get(&{ next.queue })
            .map(|&index| &mut joined[index]);
        match last.filter(|last| next.start < last.start + last.duration) {
            Some(last) => {
                last.duration = last.duration.max(next.start + next.duration - last.start)
            }
            None => {
                last_on_queue.insert(next.queue, joined.len());
                joined.push(next);
            }
        }
    }
    joined.sort_by_key(|execution| execution.start);
    joined
}
