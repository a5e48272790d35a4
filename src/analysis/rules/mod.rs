//! Assertions on traces, written in TOML. `docs/ci.md` describes the format.

mod baseline;
mod counters;
mod frames;
mod init;
mod limits;
mod parse;
mod processes;
mod regression;
mod relations;
mod values;
mod verdict;

use std::path::Path;

use rustc_hash::FxHashMap;

pub use baseline::Baseline;
pub use verdict::{Finding, RuleOutcome, Status, Verdict};

use super::{Comparison, Filter, FrameFigure, Profile, Queue, Stage, Trace, Values, format};
use crate::text_file;
use values::{Bounds, Share, Time, Warmup};

/// A mistake in a rules file or a baseline.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct RulesError {
    /// The file's name.
    pub file: String,
    /// Counted from 1. `None` if the file could not be read.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

impl RulesError {
    fn new(file: &str, line: Option<usize>, message: impl ToString) -> Self {
        Self {
            file: file.to_owned(),
            line,
            message: message.to_string(),
        }
    }
}

/// A set of rules, which is never empty.
#[derive(Debug)]
pub struct Rules {
    file: String,
    rules: Vec<Rule>,
    noise: f64,
    /// Whether a trace may lack stages that were dropped.
    pub allow_loss: bool,
    /// Whether a trace may end early.
    pub allow_cut_off: bool,
}

#[derive(Debug)]
struct Rule {
    line: usize,
    title: Option<String>,
    about: About,
    filter: Filter,
    warmup: Option<Warmup>,
    count: Option<Bounds<u64>>,
    times: Vec<(limits::Statistic, Bounds<Time>)>,
    regression: Option<Regression>,
    counters: Vec<(String, counters::Limits)>,
    before: Option<Filter>,
    overlap: Option<(Filter, Bounds<Share>)>,
    utilisation: Option<Bounds<Share>>,
}

/// What a rule looks at. Of its filter, frames and processes heed only the process.
#[derive(Debug)]
enum About {
    Stages,
    Frames(frames::FrameRule),
    Processes(processes::ProcessRule),
}

#[derive(Clone, Copy, Debug)]
struct Regression {
    most: Share,
    of: FrameFigure,
    line: usize,
}

type Matches<'a> = Vec<(&'a Queue, Stage)>;

impl Rule {
    /// Whether each stage, in order of time, comes after the warm-up.
    fn after_warmup(&self, trace: &Trace) -> impl FnMut(Stage) -> bool {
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

    fn matches_with_values<'a>(&self, trace: &'a Trace) -> Vec<(&'a Queue, Stage, Values<'a>)> {
        let mut matches = self.filter.stages_with_values(trace);
        matches.sort_by_key(|it| it.1.start());
        let mut after_warmup = self.after_warmup(trace);
        matches.retain(|it| after_warmup(it.1));
        matches
    }

    fn profile(&self, runs: &[Trace]) -> Profile {
        let mut profile = Profile::default();
        for trace in runs {
            if let About::Frames(frames) = &self.about {
                profile.add_stages(trace, &[]);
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
    fn subject(&self) -> String {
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
                format!("{subject} after {}", format::count(frames, "frame"))
            }
            Some(warmup) => format!("{subject} after {warmup}"),
            None => subject,
        }
    }

    fn judges_time(&self) -> bool {
        let stutters = matches!(&self.about, About::Frames(it) if it.stutters.is_some());
        let shares = self.overlap.is_some() || self.utilisation.is_some();
        !self.times.is_empty() || self.regression.is_some() || shares || stutters
    }

    fn check_run(&self, trace: &Trace) -> Vec<Finding> {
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

fn in_time_order<'a>(filter: &Filter, trace: &'a Trace) -> Matches<'a> {
    let mut matches = filter.stages(trace);
    matches.sort_by_key(|(_, stage)| stage.start());
    matches
}

impl Rules {
    /// Reads a rules file of at most 1 MiB.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, RulesError> {
        let file = path.as_ref().display().to_string();
        let bytes =
            text_file::read(path.as_ref()).map_err(|error| RulesError::new(&file, None, error))?;
        parse::rules(&file, &text_file::decode(&bytes))
    }

    /// Reads rules from text. Messages call it `file`.
    pub fn parse(file: &str, text: &str) -> Result<Self, RulesError> {
        parse::rules(file, &text_file::decode(text.as_bytes()))
    }

    /// The text of a rules file to start from, which these runs pass.
    pub fn suggest(runs: &[Trace]) -> Option<String> {
        init::suggest(runs)
    }

    /// Checks one or more runs of one build. Each must pass, and `regression` looks at them together.
    ///
    /// It is an error if a rule has `regression` and the baseline has nothing for it.
    pub fn check(
        &self,
        runs: &[Trace],
        baseline: Option<&Baseline>,
    ) -> Result<Verdict, RulesError> {
        let sides =
            (self.rules.iter()).map(|rule| regression::sides(&self.file, rule, runs, baseline));
        let sides = sides.collect::<Result<Vec<_>, _>>()?;
        let family = sides
            .iter()
            .flatten()
            .map(|(old, new)| Comparison::size(old, new))
            .sum();

        let mut outcomes = vec![RuleOutcome {
            title: "the trace is whole".into(),
            line: None,
            findings: self.check_integrity(runs),
        }];
        for (rule, sides) in self.rules.iter().zip(sides) {
            let mut findings = for_each_run(runs, |trace| rule.check_run(trace));
            if let Some((old, new)) = sides {
                let comparison = Comparison::among(family, &old, &new, self.noise);
                findings.extend(regression::check(rule, &comparison));
            }
            outcomes.push(RuleOutcome {
                title: rule.title.clone().unwrap_or_else(|| rule.subject()),
                line: Some(rule.line),
                findings,
            });
        }
        Ok(Verdict {
            file: self.file.clone(),
            outcomes,
        })
    }

    fn check_integrity(&self, runs: &[Trace]) -> Vec<Finding> {
        if runs.is_empty() {
            return vec![Finding::new(Status::Failed, "there is no trace")];
        }
        let judges_time = self.rules.iter().any(Rule::judges_time);
        for_each_run(runs, |trace| {
            let integrity = trace.integrity();
            let fault = |allowed, key, text| match allowed {
                true => Finding::new(Status::Warning, text),
                false => Finding::new(
                    Status::Failed,
                    format!("{text} ({key} = true accepts this)"),
                ),
            };
            let losses = integrity
                .losses()
                .into_iter()
                .map(|it| fault(self.allow_loss, "allow_loss", it));
            let end = integrity
                .early_end()
                .map(|it| fault(self.allow_cut_off, "allow_cut_off", it));
            let empty = trace
                .queues()
                .is_empty()
                .then(|| Finding::new(Status::Failed, "it holds no GPU stage"));
            let notes = integrity
                .notes()
                .into_iter()
                .chain((trace.counter_notes().disturbance()).filter(|_| judges_time))
                .chain(trace.hangs().iter().map(ToString::to_string))
                .map(|note| Finding::new(Status::Warning, note));
            losses.chain(end).chain(empty).chain(notes).collect()
        })
    }
}

/// Of several runs, only the first shows what passed.
fn for_each_run(runs: &[Trace], check: impl Fn(&Trace) -> Vec<Finding>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, trace) in runs.iter().enumerate() {
        for mut finding in check(trace)
            .into_iter()
            .filter(|it| index == 0 || it.status != Status::Passed)
        {
            if runs.len() > 1 {
                finding.message = format!("run {}: {}", index + 1, finding.message);
            }
            findings.push(finding);
        }
    }
    findings
}
