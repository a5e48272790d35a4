//! Holds traces to a set of rules.

mod blind_spots;
mod counters;
mod frames;
mod hints;
mod integrity;
mod processes;
mod regression;
mod relations;
mod sensors;
mod shaders;
mod sides;
mod times;

use super::baseline::Baseline;
use super::error::RulesError;
use super::finding::{Finding, Metric, Status};
use super::rule::{About, Rule, Rules};
use super::verdict::{RuleOutcome, Verdict};
use crate::compare::Question;
use crate::fold::folded;
use crate::text;
use crate::trace::Trace;
pub(super) use blind_spots::may_hide;
use sides::Sides;

impl Rules {
    /// Checks one or more runs of one build. Each run must pass by itself, but `regression` looks
    /// at them together.
    ///
    /// # Errors
    ///
    /// It fails if a rule has `regression` or `change`, and the baseline has nothing for that rule
    /// or is of another device, driver or level.
    pub fn check(
        &self,
        runs: &[Trace],
        baseline: Option<&Baseline>,
    ) -> Result<Verdict, RulesError> {
        self.check_as_one_of(1, runs, baseline)
    }

    /// Checks as [`Self::check`] does, for a caller who adds runs and checks again, up to `looks`
    /// times in all. The intervals are wider, so that all those checks together raise no more false
    /// alarms than one would. [`RuleOutcome::is_settled`] tells when to stop.
    pub fn check_as_one_of(
        &self,
        looks: usize,
        runs: &[Trace],
        baseline: Option<&Baseline>,
    ) -> Result<Verdict, RulesError> {
        let runs = &*folded(runs, &self.folds);
        let sides_of_rules = self
            .rules
            .iter()
            .map(|rule| Sides::for_rule(self, rule, runs, baseline))
            .collect::<Result<Vec<_>, _>>()?;
        // The intervals of all rules must hold together, or more rules would mean more false
        // alarms.
        let questions = sides_of_rules.iter().flatten().map(Sides::question);
        let intervals: usize = questions
            .map(|question| Question::interval_count(&question))
            .sum();
        let family = intervals.saturating_mul(looks);

        let mut outcomes = vec![self.check_integrity(runs)];
        for (rule, sides) in self.rules.iter().zip(sides_of_rules) {
            let mut findings = check_each_run(runs, |trace| check_run(self, rule, trace));
            if let Some(sides) = sides {
                let comparison = sides.question().answer(family, self.noise);
                findings.extend(match &rule.about {
                    About::Shaders(limits) => {
                        shaders::regression(limits, &sides.old.pipelines, &sides.new.pipelines)
                    }
                    _ => regression::check(self, rule, &comparison),
                });
                let notes = comparison
                    .warnings
                    .into_iter()
                    .chain(comparison.notes)
                    .chain(sides.note);
                findings.extend(notes.map(|note| Finding::new(Status::Warning, note)));
            }
            outcomes.push(RuleOutcome {
                title: rule.title.clone().unwrap_or_else(|| rule.description()),
                line: Some(rule.line),
                findings,
            });
        }
        Ok(Verdict {
            file: self.file.clone(),
            outcomes,
        })
    }

    fn check_integrity(&self, runs: &[Trace]) -> RuleOutcome {
        let findings = if runs.is_empty() {
            vec![Finding::failure("there is no trace")]
        } else {
            check_each_run(runs, |trace| integrity::check(self, trace))
        };
        RuleOutcome {
            title: "the trace is whole".into(),
            line: None,
            findings,
        }
    }
}

/// Only the first run shows what passed, so that forty runs do not bury the one that failed.
fn check_each_run(runs: &[Trace], check: impl Fn(&Trace) -> Vec<Finding>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (run, trace) in (1..).zip(runs) {
        for mut finding in check(trace) {
            if run > 1 && finding.status == Status::Passed {
                continue;
            }
            if runs.len() > 1 {
                finding.run = Some(run);
                finding.message = format!("run {run}: {}", finding.message);
            }
            findings.push(finding);
        }
    }
    findings
}

fn check_run(rules: &Rules, rule: &Rule, trace: &Trace) -> Vec<Finding> {
    match &rule.about {
        About::Stages => {
            let mut findings = check_stages(rule, trace);
            findings.extend(blind_spots::untimed_stages(rules, rule, trace));
            findings
        }
        About::Frames(frame_rule) => frames::check(rules, rule, frame_rule, trace),
        About::Processes(limits) => processes::check(rule, limits, trace),
        About::Shaders(limits) => shaders::check(limits, trace),
    }
}

fn check_stages(rule: &Rule, trace: &Trace) -> Vec<Finding> {
    let stages = rule.stages(trace);
    if stages.is_empty() {
        return vec![nothing_matched(rule, trace)];
    }
    let mut findings = times::check_stages(rule, trace, &stages);
    findings.extend(counters::check_stages(rule, trace));
    if let Some(later) = &rule.before {
        findings.push(relations::order(rule, later, trace));
    }
    if let Some(overlap) = &rule.overlap {
        findings.push(relations::overlap(&stages, overlap, trace));
    }
    if let Some(bounds) = &rule.utilisation {
        findings.extend(relations::utilisation(rule, &stages, bounds, trace));
    }
    findings
}

/// A rule that matches nothing fails, unless its `count` expects that and the trace could have
/// shown a match.
fn nothing_matched(rule: &Rule, trace: &Trace) -> Finding {
    if let Some(bounds) = rule.count
        && (bounds.min == Some(0) || bounds.max == Some(0))
    {
        return match blind_spots::why_nothing_could_match(rule, trace) {
            Some(reason) => Finding::failure(format!("nothing matches, but {reason}")),
            None => {
                Finding::new(Status::Passed, "count is 0").with(bounds.measure(Metric::Count, 0))
            }
        };
    }
    match rule.filter.stages(trace).len() as u64 {
        0 => Finding::failure(hints::no_match(&rule.filter, trace)),
        skipped => {
            let skipped = text::count(skipped, "execution");
            Finding::failure(format!("the warm-up skips every match ({skipped})"))
        }
    }
}
