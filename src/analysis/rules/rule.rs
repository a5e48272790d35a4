//! One rule: what it looks at, and which checks it runs on that.

use rustc_hash::FxHashMap;

use super::values::{Bounds, Share, Time, Warmup};
use super::{Finding, counters, frames, limits, processes, relations};
use crate::{Filter, FrameFigure, Profile, Queue, Stage, Trace, Values, text};

#[derive(Debug)]
pub struct Rule {
    pub line: usize,
    pub title: Option<String>,
    pub about: About,
    pub filter: Filter,
    pub warmup: Option<Warmup>,
    pub count: Option<Bounds<u64>>,
    pub times: Vec<(limits::Statistic, Bounds<Time>)>,
    pub regression: Option<Regression>,
    pub counters: Vec<(String, counters::Limits)>,
    pub before: Option<Filter>,
    pub overlap: Option<(Filter, Bounds<Share>)>,
    pub utilisation: Option<Bounds<Share>>,
}

/// What a rule looks at. Of its filter, frames and processes heed only the process.
#[derive(Debug)]
pub enum About {
    Stages,
    Frames(frames::FrameRule),
    Processes(processes::ProcessRule),
}

#[derive(Clone, Copy, Debug)]
pub struct Regression {
    pub most: Share,
    pub of: FrameFigure,
    pub line: usize,
}

pub type Matches<'a> = Vec<(&'a Queue, Stage)>;

impl Rule {
    /// Whether each stage, in order of time, comes after the warm-up.
    pub fn after_warmup(&self, trace: &Trace) -> impl FnMut(Stage) -> bool {
        let (warmup, start) = (self.warmup, trace.span().start);
        let mut seen = FxHashMap::default();
        move |stage| match warmup {
            None => true,
            Some(Warmup::Time(Time(time))) => stage.start() - start >= time,
            Some(Warmup::Count(count)) => {
                *seen
                    .entry(stage.name)
                    .and_modify(|it| *it += 1)
                    .or_insert(1)
                    > count
            }
        }
    }

    fn matches<'a>(&self, trace: &'a Trace) -> Matches<'a> {
        let (mut matches, mut after_warmup) =
            (in_time_order(&self.filter, trace), self.after_warmup(trace));
        matches.retain(|&(_, stage)| after_warmup(stage));
        matches
    }

    pub fn matches_with_values<'a>(&self, trace: &'a Trace) -> Vec<(&'a Queue, Stage, Values<'a>)> {
        let mut matches = self.filter.stages_with_values(trace);
        matches.sort_by_key(|it| it.1.start());
        let mut after_warmup = self.after_warmup(trace);
        matches.retain(|it| after_warmup(it.1));
        matches
    }

    pub fn profile(&self, runs: &[Trace]) -> Profile {
        let mut profile = Profile::default();
        for trace in runs {
            profile.begin_run(trace);
            if let About::Frames(frames) = &self.about {
                profile.add_frames(trace, &frames.select(self, trace));
                continue;
            }
            profile.add_stages(trace, &self.matches(trace));
            if !trace.counter_notes().collected.is_empty() {
                profile.add_counters(trace, &self.matches_with_values(trace));
            }
        }
        profile
    }

    /// What the rule looks at. A baseline knows it by this.
    pub fn subject(&self) -> String {
        let process = self.filter.process.iter();
        let process =
            String::from_iter(process.map(|it| format!(" in process \"{}\"", it.as_str())));
        let subject = match &self.about {
            About::Stages => self.filter.to_string(),
            About::Frames(frames) => format!("{frames}{process}"),
            About::Processes(limits) => format!("{limits}{process}"),
        };
        match self.warmup {
            Some(Warmup::Count(frames)) if !matches!(self.about, About::Stages) => {
                format!("{subject} after {}", text::count(frames, "frame"))
            }
            Some(warmup) => format!("{subject} after {warmup}"),
            None => subject,
        }
    }

    pub fn judges_time(&self) -> bool {
        let stutters = matches!(&self.about, About::Frames(it) if it.stutters.is_some());
        let shares = self.overlap.is_some() || self.utilisation.is_some();
        !self.times.is_empty() || self.regression.is_some() || shares || stutters
    }

    pub fn check_run(&self, trace: &Trace) -> Vec<Finding> {
        match &self.about {
            About::Stages => self.check_stages(trace),
            About::Frames(frames) => frames.check(self, trace),
            About::Processes(limits) => limits.check(self, trace),
        }
    }

    fn check_stages(&self, trace: &Trace) -> Vec<Finding> {
        let matches = self.matches(trace);
        if matches.is_empty() {
            return vec![limits::nothing_matched(self, trace)];
        }
        let mut findings = limits::check_stages(self, trace, &matches);
        findings.extend(counters::check_stages(self, trace));
        findings.extend(
            self.before
                .as_ref()
                .map(|later| relations::order(self, later, trace)),
        );
        findings.extend(
            self.overlap
                .as_ref()
                .map(|(with, bounds)| relations::overlap(&matches, with, bounds, trace)),
        );
        findings.extend(
            self.utilisation
                .iter()
                .flat_map(|bounds| relations::utilisation(self, &matches, bounds, trace)),
        );
        findings
    }
}

pub fn in_time_order<'a>(filter: &Filter, trace: &'a Trace) -> Matches<'a> {
    let mut matches = filter.stages(trace);
    matches.sort_by_key(|(_, stage)| stage.start());
    matches
}
