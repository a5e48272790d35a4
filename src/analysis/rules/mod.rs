//! Assertions on traces, written in TOML. `docs/ci.md` describes the format.

mod baseline;
mod counters;
mod frames;
mod hints;
mod init;
mod limits;
mod parse;
mod processes;
mod regression;
mod relations;
mod rule;
mod values;
mod verdict;

use std::path::Path;

pub use baseline::Baseline;
pub use verdict::{Finding, RuleOutcome, Status, Verdict};

use stagelight_format::text_file;

use super::{Comparison, Trace};
use rule::Rule;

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
            .map(|(old, new)| Comparison::interval_count(old, new))
            .sum();

        let mut outcomes = vec![RuleOutcome {
            title: "the trace is whole".into(),
            line: None,
            findings: self.check_integrity(runs),
        }];
        for (rule, sides) in self.rules.iter().zip(sides) {
            let mut findings = for_each_run(runs, |trace| rule.check_run(trace));
            if let Some((old, new)) = sides {
                let comparison = Comparison::in_family(family, &old, &new, self.noise);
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
            let faults = self.faults(trace).map(|fault| match fault.waiver {
                Some((_, true)) => Finding::new(Status::Warning, fault.text),
                Some((key, false)) => {
                    let text = format!("{} ({key} = true accepts this)", fault.text);
                    Finding::new(Status::Failed, text)
                }
                None => Finding::new(Status::Failed, fault.text),
            });
            let notes = (trace.integrity().notes().into_iter())
                .chain((trace.counter_notes().disturbance()).filter(|_| judges_time))
                .chain(trace.hangs().iter().map(ToString::to_string))
                .map(|note| Finding::new(Status::Warning, note));
            faults.chain(notes).collect()
        })
    }

    /// Why these rules do not accept the trace as whole, if they do not.
    pub fn objection_to(&self, trace: &Trace) -> Option<String> {
        let is_waived = |fault: &Fault| matches!(fault.waiver, Some((_, true)));
        Some(self.faults(trace).find(|it| !is_waived(it))?.text)
    }

    fn faults(&self, trace: &Trace) -> impl Iterator<Item = Fault> {
        let fault = |waiver| move |text| Fault { text, waiver };
        let (losses, early_end) = (trace.integrity().losses(), trace.integrity().early_end());
        let empty = (trace.queues().is_empty()).then(|| "it holds no GPU stage".to_owned());
        (losses
            .into_iter()
            .map(fault(Some(("allow_loss", self.allow_loss)))))
        .chain(early_end.map(fault(Some(("allow_cut_off", self.allow_cut_off)))))
        .chain(empty.map(fault(None)))
    }
}

/// A way in which a trace is not whole.
struct Fault {
    text: String,
    /// The key that accepts it, and whether that is set.
    waiver: Option<(&'static str, bool)>,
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
