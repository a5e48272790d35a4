//! Checks the limits on change since a baseline.

use super::counters::gap;
use crate::compare::{Change, Comparison, CounterChange, CounterVerdict, Estimate, Profile};
use crate::rules::baseline::Baseline;
use crate::rules::error::RulesError;
use crate::rules::finding::{Finding, Metric, Status};
use crate::rules::rule::{Drift, Rule};
use crate::rules::values::{Bounds, Share};
use crate::text;
use crate::trace::{Trace, is_same_counter};

/// Holds the baseline's profile and that of the runs, each with only what one rule compares.
pub struct Sides {
    pub old: Profile,
    pub new: Profile,
}

impl Sides {
    /// Returns `None` if the rule compares nothing with a baseline.
    pub fn for_rule(
        rule: &Rule,
        file: &str,
        runs: &[Trace],
        baseline: Option<&Baseline>,
    ) -> Result<Option<Self>, RulesError> {
        let counter_drift = rule.counters.values().find_map(|limits| limits.drift);
        let (key, line) = match (rule.regression, counter_drift) {
            (Some(regression), _) => ("regression", regression.line),
            (None, Some(drift)) => (drift.key(), rule.line),
            (None, None) => return Ok(None),
        };
        let error = |message| RulesError::new(file, Some(line), message);
        let baseline =
            baseline.ok_or_else(|| error(format!("`{key}` needs a baseline: pass --baseline")))?;
        let old = baseline.profile_for(rule).ok_or_else(|| {
            error(format!(
                "the baseline has nothing for {}: save it again",
                rule.description()
            ))
        })?;
        Ok(Some(Self {
            old: keep_compared(old.clone(), rule),
            new: keep_compared(rule.profile(runs), rule),
        }))
    }
}

/// Each figure that is compared widens all intervals, so those without a limit are dropped.
fn keep_compared(mut profile: Profile, rule: &Rule) -> Profile {
    profile.stages.retain(|_, _| rule.regression.is_some());
    let figure = rule.regression.map(|regression| regression.of);
    profile.frames.retain(|key, _| figure == Some(key.figure));
    profile.counters.retain(|key, _| {
        let mut counters = rule.counters.iter();
        counters.any(|(name, limits)| limits.drift.is_some() && is_same_counter(&key.counter, name))
    });
    profile
}

pub fn check(rule: &Rule, comparison: &Comparison) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(regression) = rule.regression {
        findings.extend(notable(judge_times(comparison, regression.max)));
    }
    for (name, limits) in &rule.counters {
        let Some(drift) = limits.drift else {
            continue;
        };
        let changes = comparison.counters.iter();
        let changes = changes.filter(|change| is_same_counter(&change.counter, name));
        let judged = changes
            .clone()
            .filter_map(|change| judge_counter(change, drift));
        findings.extend(notable(judged.collect()));
        let missing = changes
            .map(|change| change.old_missing)
            .fold(0, u64::saturating_add);
        if missing > 0 {
            let values = text::count(missing, "value");
            findings.push(gap(
                limits,
                format!("the baseline lacks {values} of {name}"),
            ));
        }
    }
    findings
}

fn judge_times(comparison: &Comparison, max: Share) -> Vec<Finding> {
    let judge =
        |subject: &str, label: String, change, times: [u64; 2], relative: Option<Estimate>| {
            let Some(estimate) = relative else {
                return (change == Change::New).then(|| not_in_baseline(&label));
            };
            let [old, new] = times.map(text::time);
            let movement = Movement {
                subject,
                counter: None,
                opening: format!("{label} went from {old} to {new}"),
                share: estimate.value,
                estimate: relative,
                exceeds_noise: change == Change::Slower,
            };
            Some(movement.judge(Drift::Regression(max)))
        };
    let stages = comparison.stages.iter().filter_map(|stage| {
        let name = &stage.stage.name;
        let label = format!("\"{name}\"");
        judge(
            name,
            label,
            stage.change,
            [stage.old_ns, stage.new_ns],
            stage.relative,
        )
    });
    let frames = comparison.frames.iter().filter_map(|frames| {
        let label = format!("{} of \"{}\"", frames.figure, frames.name);
        judge(
            &frames.name,
            label,
            frames.change,
            [frames.old_ns, frames.new_ns],
            frames.relative,
        )
    });
    stages.chain(frames).collect()
}

fn judge_counter(change: &CounterChange, drift: Drift) -> Option<Finding> {
    let label = format!("{} of \"{}\"", change.counter, change.stage.name);
    let (old, new) = match (change.old, change.new, drift) {
        (Some(old), Some(new), _) => (old, new),
        (None, Some(_), _) => return Some(not_in_baseline(&label)),
        (Some(_), None, Drift::Change(_)) => {
            let message = format!("{label} is in the baseline, and not in the trace");
            return Some(Finding::failure(message));
        }
        _ => return None,
    };
    let from_zero = f64::INFINITY.copysign(new);
    let movement = Movement {
        subject: &change.stage.name,
        counter: Some(&change.counter),
        opening: format!(
            "{label} went from {} to {}",
            text::number(old),
            text::number(new)
        ),
        share: change.relative.map_or(from_zero, |estimate| estimate.value),
        estimate: change.relative,
        exceeds_noise: matches!(
            change.change,
            CounterVerdict::Higher | CounterVerdict::Lower
        ),
    };
    Some(movement.judge(drift))
}

/// Describes how far one figure has moved since the baseline.
struct Movement<'a> {
    subject: &'a str,
    counter: Option<&'a str>,
    /// The finding's sentence begins with these words.
    opening: String,
    share: f64,
    estimate: Option<Estimate>,
    exceeds_noise: bool,
}

impl Movement<'_> {
    /// A figure fails if it moved by more than its limit, and also by more than noise.
    fn judge(self, drift: Drift) -> Finding {
        let (metric, min, Share(max)) = match drift {
            Drift::Regression(max) => (Metric::Regression, None, max),
            Drift::Change(max @ Share(share)) => (Metric::Change, Some(Share(-share)), max),
        };
        let bounds = Bounds {
            min,
            max: Some(Share(max)),
        };
        let mut measurement = bounds
            .measure(metric, Share(self.share))
            .of_subject(self.subject);
        measurement.counter = self.counter.map(str::to_owned);

        let amount = text::change(measurement.value);
        let mut message = match self.estimate {
            None => self.opening,
            Some(estimate) if estimate.is_exact() => {
                format!("{}: {amount}, compared exactly", self.opening)
            }
            Some(Estimate { low, high, .. }) => {
                format!(
                    "{}: {amount} [{}, {}]",
                    self.opening,
                    text::change(low),
                    text::change(high)
                )
            }
        };
        let limit = text::change(max);
        let status = if measurement.breach().is_none() {
            message += &format!(" (at most {limit})");
            Status::Passed
        } else if self.exceeds_noise {
            message += &format!(", above the limit of {limit}");
            Status::Failed
        } else {
            message += &format!(", above the limit of {limit} but within noise: record more runs");
            Status::Warning
        };
        Finding::new(status, message).with(measurement)
    }
}

fn not_in_baseline(label: &str) -> Finding {
    Finding::failure(format!("{label} is not in the baseline: save it again"))
}

/// Keeps all findings that did not pass, or else the one that moved furthest. The worst comes
/// first.
fn notable(mut findings: Vec<Finding>) -> Vec<Finding> {
    let movement = |finding: &Finding| match &finding.measurement {
        Some(measurement) if measurement.metric == Metric::Change => measurement.value.abs(),
        Some(measurement) => measurement.value,
        None => 0.0,
    };
    findings.sort_by(|a, b| {
        b.status
            .cmp(&a.status)
            .then(movement(b).total_cmp(&movement(a)))
    });
    let not_passed = findings
        .iter()
        .filter(|finding| finding.status != Status::Passed)
        .count();
    findings.truncate(not_passed.max(1));
    findings
}
