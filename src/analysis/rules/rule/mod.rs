//! A rule as plain data, and what it selects from a trace.

mod limits;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use rustc_hash::FxHashMap;
use stagelight_format::counters::sensors::Sensor;

pub use limits::{
    CompileStalls, CountOrShare, CounterLimits, Drift, MemoryBudget, PeakMemory, StatisticLimits,
    Stutters,
};

use super::finding::Metric;
use super::values::{Bounds, Share, Time, Warmup};
use crate::compare::{FrameFigure, Profile, Start};
use crate::distribution::Distribution;
use crate::fold::Fold;
use crate::select::{Filter, Pattern, passes};
use crate::text;
use crate::trace::{FrameTrack, Pipeline, Queue, Stage, Trace, Values};

/// Holds a set of rules, which is never empty.
#[derive(Debug)]
pub struct Rules {
    pub(super) file: String,
    pub(super) rules: Vec<Rule>,
    pub(super) noise: f64,
    pub(super) warning: Option<String>,
    /// Names are folded by these patterns before any rule looks at them.
    pub folds: Vec<Fold>,
    /// If this is true, a trace may lack stages that were dropped.
    pub allow_loss: bool,
    /// If this is true, a trace may end early.
    pub allow_cut_off: bool,
    /// If this is true, the program may have failed.
    pub allow_exit_status: bool,
    /// If this is true, a device may have been lost.
    pub allow_device_lost: bool,
    /// If this is true, a submission may never have finished.
    pub allow_hang: bool,
    /// If this is true, a process that used Vulkan may be missing.
    pub allow_unrecorded: bool,
    /// If this is true, a limit may hold although stages that it could mean have no time.
    pub allow_untimed: bool,
    /// If this is true, growth above a limit that is within noise is only a warning.
    pub allow_undecided: bool,
    /// If this is true, runs of different devices, drivers or levels may be compared.
    pub allow_different_setup: bool,
}

impl Rules {
    /// Tells whether no rule needs a stage.
    pub(super) fn are_on_shaders_alone(&self) -> bool {
        self.rules
            .iter()
            .all(|rule| matches!(rule.about, About::Shaders(_)))
    }
}

#[derive(Debug)]
pub struct Rule {
    pub line: usize,
    pub title: Option<String>,
    pub about: About,
    /// Rules on frames and on processes heed only the filter's process.
    pub filter: Filter,
    pub warmup: Option<Warmup>,
    pub count: Option<Bounds<u64>>,
    pub times: Vec<(Statistic, Bounds<Time>)>,
    pub regression: Option<Regression>,
    pub counters: BTreeMap<String, CounterLimits>,
    pub before: Option<Filter>,
    pub overlap: Option<Overlap>,
    pub utilisation: Option<Bounds<Share>>,
}

/// Says what a rule looks at, and holds the keys that only such a rule has.
#[derive(Debug)]
pub enum About {
    Stages,
    Frames(FrameRule),
    Processes(ProcessRule),
    Shaders(ShaderRule),
}

#[derive(Debug)]
pub struct ShaderRule {
    pub pipeline: Pattern,
    pub stage: Option<Pattern>,
    /// There is at least one limit, and each stands under the name of its statistic.
    pub limits: BTreeMap<String, StatisticLimits>,
}

impl ShaderRule {
    pub fn pipelines<'a>(&self, trace: &'a Trace) -> impl Iterator<Item = &'a Pipeline> {
        trace
            .pipelines()
            .iter()
            .filter(|pipeline| self.pipeline.matches_pipeline(pipeline))
    }

    /// A driver may compile several stages to one part, such as `vertex+geometry`, or one to several.
    pub fn takes_part(&self, part: &str) -> bool {
        let stages = part
            .trim_end_matches(|character: char| character.is_ascii_digit())
            .trim_end();
        stages.split('+').any(|stage| passes(&self.stage, stage))
    }

    fn description(&self) -> String {
        let stage = self
            .stage
            .as_ref()
            .map_or(String::new(), |stage| format!("{} ", stage.as_str()));
        format!("{stage}shader \"{}\"", self.pipeline.as_str())
    }
}

#[derive(Debug)]
pub struct FrameRule {
    pub track: Option<Pattern>,
    pub stutters: Option<Stutters>,
}

/// At least one limit is set.
#[derive(Debug)]
pub struct ProcessRule {
    pub compile_stalls: Option<CompileStalls>,
    pub peak_memory: Option<PeakMemory>,
    pub memory_budget: Option<MemoryBudget>,
    pub sensors: Vec<(Sensor, CounterLimits)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Regression {
    pub max: Share,
    pub of: FrameFigure,
    pub line: usize,
}

#[derive(Debug)]
pub struct Overlap {
    pub with: Filter,
    pub bounds: Bounds<Share>,
}

/// Names a figure of some durations that a rule can limit.
#[derive(Clone, Copy, Debug)]
pub struct Statistic {
    pub key: &'static str,
    pub metric: Metric,
    pub value_in: fn(&Distribution) -> u64,
}

/// The stages that a filter selects are kept with their queues, in order of their start.
pub type Matches<'a> = Vec<(&'a Queue, Stage)>;

pub fn in_time_order<'a>(filter: &Filter, trace: &'a Trace) -> Matches<'a> {
    let mut matches = filter.stages(trace);
    matches.sort_by_key(|(_, stage)| stage.start());
    matches
}

impl Rule {
    /// Returns a test of whether a stage comes after the warm-up. It counts executions, so it must
    /// be given every selected stage, in order of time.
    pub fn warmup_test(&self, trace: &Trace) -> impl FnMut(Stage) -> bool {
        let warmup = self.warmup;
        let start = trace.span().start;
        let mut executions = FxHashMap::<u32, u64>::default();
        move |stage| match warmup {
            None => true,
            Some(Warmup::Time(time)) => stage.start() - start >= time,
            Some(Warmup::Count(count)) => {
                let seen = executions.entry(stage.name).or_default();
                *seen += 1;
                *seen > count
            }
        }
    }

    /// Returns the selected stages that come after the warm-up.
    pub fn stages<'a>(&self, trace: &'a Trace) -> Matches<'a> {
        let mut stages = in_time_order(&self.filter, trace);
        let mut is_warm = self.warmup_test(trace);
        stages.retain(|&(_, stage)| is_warm(stage));
        stages
    }

    pub fn stages_with_values<'a>(&self, trace: &'a Trace) -> Vec<(&'a Queue, Stage, Values<'a>)> {
        let mut stages = self.filter.stages_with_values(trace);
        stages.sort_by_key(|(_, stage, _)| stage.start());
        let mut is_warm = self.warmup_test(trace);
        stages.retain(|&(_, stage, _)| is_warm(stage));
        stages
    }

    /// Returns each selected track, with the indices of its frames after the warm-up.
    pub fn frames<'a>(
        &self,
        frame_rule: &FrameRule,
        trace: &'a Trace,
    ) -> Vec<(&'a FrameTrack, Range<usize>)> {
        let after_warmup = |track: &FrameTrack| {
            let all = track.frames().len();
            match self.warmup {
                None => 0..all,
                Some(Warmup::Count(count)) => count.min(all as u64) as usize..all,
                Some(Warmup::Time(time)) => track.starting_in(&(trace.after_start(time)..u64::MAX)),
            }
        };
        trace
            .frame_tracks()
            .iter()
            .filter(|track| self.filter.takes_process(&track.process))
            .filter(|track| passes(&frame_rule.track, &track.name))
            .map(|track| (track, after_warmup(track)))
            .collect()
    }

    /// Measures what the rule selects in each run. Unless the rule names its passes, or they must go
    /// `by_size`, unnamed ones go by their attachments.
    pub fn profile(&self, runs: &[Trace], by_size: bool) -> Profile {
        let name = self.filter.name.as_ref();
        let identifies =
            !by_size && name.is_none_or(|name| name.is_wide() || name.is_for_attachments());
        let mut profile = Profile::default();
        for trace in runs {
            if !profile.begin_run(trace) {
                continue;
            }
            let start = match self.warmup {
                None => Start::Loading,
                Some(Warmup::Time(time)) => Start::Window(trace.after_start(time)..u64::MAX),
                Some(Warmup::Count(0)) => Start::Window(0..u64::MAX),
                Some(Warmup::Count(count)) => Start::Skipped(count as usize),
            };
            if let About::Shaders(shaders) = &self.about {
                profile.add_pipelines(shaders.pipelines(trace));
                continue;
            }
            if let About::Frames(frame_rule) = &self.about {
                profile.add_frames(trace, &self.frames(frame_rule, trace), &start);
                continue;
            }
            let mut stages = self.stages(trace);
            if identifies {
                stages
                    .iter_mut()
                    .for_each(|(_, stage)| *stage = trace.identified(*stage));
            }
            profile.add_stages(trace, || stages.iter().copied(), &start);
            if trace.has_counters() {
                profile.add_counters(trace, &self.stages_with_values(trace));
            }
        }
        profile
    }

    /// Tells whether any of the rule's limits depends on how long the GPU took.
    pub fn judges_time(&self) -> bool {
        !self.times.is_empty()
            || self.regression.is_some()
            || self.overlap.is_some()
            || self.utilisation.is_some()
            || matches!(&self.about, About::Frames(frames) if frames.stutters.is_some())
    }

    /// Tells whether an execution that the trace lacks could break a limit. Only a least count holds
    /// all the same.
    pub fn needs_every_execution(&self) -> bool {
        self.judges_time()
            || self.before.is_some()
            || self.count.is_some_and(|count| count.max.is_some())
    }

    /// Describes what the rule selects, for people. Nothing else may depend on the wording.
    pub fn description(&self) -> String {
        let in_process = match &self.filter.process {
            Some(process) => format!(" in process \"{}\"", process.as_str()),
            None => String::new(),
        };
        let (selection, counted_thing) = match &self.about {
            About::Shaders(shaders) => return shaders.description(),
            About::Stages => (self.filter.to_string(), "execution"),
            About::Frames(frames) => (frames.description() + &in_process, "frame"),
            About::Processes(limits) => (limits.description() + &in_process, "frame"),
        };
        match self.warmup {
            None => selection,
            Some(Warmup::Count(count)) => {
                format!("{selection} after {}", text::count(count, counted_thing))
            }
            Some(Warmup::Time(time)) => {
                let time = humantime::format_duration(Duration::from_nanos(time));
                format!("{selection} after {time}")
            }
        }
    }
}

impl FrameRule {
    fn description(&self) -> String {
        match &self.track {
            Some(track) => format!("frames on track \"{}\"", track.as_str()),
            None => "frames".to_owned(),
        }
    }
}

impl ProcessRule {
    fn description(&self) -> String {
        let has_memory = self.peak_memory.is_some() || self.memory_budget.is_some();
        let subjects = [
            self.compile_stalls.is_some().then_some("compiles"),
            has_memory.then_some("memory"),
            (!self.sensors.is_empty()).then_some("sensors"),
        ];
        Vec::from_iter(subjects.into_iter().flatten()).join(" and ")
    }
}
