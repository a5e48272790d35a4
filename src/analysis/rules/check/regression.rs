//! Checks the limits on change since a baseline.

use super::counters::gap;
use crate::compare::{
    Change, Comparison, CostShift, CounterChange, CounterVerdict, Estimate, FrameFigure, Per,
    Shift, StageChange,
};
use crate::rules::finding::{Finding, Metric, Status};
use crate::rules::rule::{Drift, Rule, Rules};
use crate::rules::values::{Bounds, Share};
use crate::text;
use crate::trace::is_same_counter;

/// A doubt about the loading keeps a rule open only if so many runs of each build would settle it.
const RUNS_FOR_LOADING: usize = 20;

pub fn check(rules: &Rules, rule: &Rule, comparison: &Comparison) -> Vec<Finding> {
    let mut findings = Vec::new();
    let doubt = if rules.allow_undecided {
        Status::Warning
    } else {
        Status::Undecided
    };
    if let Some(regression) = rule.regression {
        findings.extend(notable(judge_times(comparison, regression.max, doubt)));
    }
    for (name, limits) in &rule.counters {
        let Some(drift) = limits.drift else {
            continue;
        };
        let changes = comparison.counters.iter();
        let changes = changes.filter(|change| is_same_counter(&change.counter, name));
        let judged = changes
            .clone()
            .filter_map(|change| judge_counter(change, drift, doubt));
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

/// `doubt` is the status of growth that is above the limit and within noise.
fn judge_times(comparison: &Comparison, max: Share, doubt: Status) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut judge = |subject: Option<&str>, label: &str, cost: CostShift, is_startup: bool| {
        let unit = match cost.per {
            Per::Execution => "",
            Per::Frame => " a frame",
            Per::Run => " a run",
        };
        let movement = |label: &str, shift: Shift| {
            let [old, new] = [shift.old, shift.new].map(|time| text::time(time.round() as u64));
            Movement {
                subject,
                counter: None,
                opening: format!("{label} went from {old} to {new}{unit}"),
                share: shift
                    .relative
                    .map_or(f64::INFINITY, |estimate| estimate.value),
                estimate: shift.relative,
                exceeds_noise: shift.change() == Change::Slower,
                shift: Some(shift),
            }
        };
        // Loading is erratic, so it fails only where it has clearly grown, and is not waited for long.
        let drift = Drift::Regression(max);
        let judge_loading = |label: String, shift| {
            let mut finding = movement(&label, shift).judge(drift, Status::Warning);
            let is_near = finding
                .runs_needed
                .is_some_and(|runs| runs <= RUNS_FOR_LOADING);
            finding.is_open &= finding.status == Status::Failed || is_near;
            finding
        };
        if is_startup {
            return findings.push(judge_loading(
                format!("{label}, outside the steady run,"),
                cost.shift,
            ));
        }
        let steady = movement(label, cost.shift).judge(drift, doubt);
        let whole = cost
            .with_loading
            .map(|shift| judge_loading(format!("with the loading, {label}"), shift));
        let whole = whole.filter(|whole| whole.status > steady.status);
        findings.extend([steady].into_iter().chain(whole));
    };

    let stages = || comparison.stages.iter().filter(|stage| !stage.too_small);
    let has_steady_stages = stages().any(|stage| stage.shift.is_some_and(|cost| !cost.is_startup));
    let mut absent = Vec::new();
    for stage in stages() {
        let name = &stage.stage.name;
        let label = match comparison.of {
            FrameFigure::Mean => format!("\"{name}\""),
            figure => format!("{figure} of \"{name}\""),
        };
        match stage.shift {
            Some(cost) => judge(
                Some(name),
                &label,
                cost,
                cost.is_startup && has_steady_stages,
            ),
            None if stage.change == Change::New => {
                // A stage of the same name and another kind may well be there.
                let is_namesake =
                    |other: &StageChange| other.stage.name == *name && other.stage != stage.stage;
                absent.push(if comparison.stages.iter().any(is_namesake) {
                    format!("{label} ({})", stage.stage.kind)
                } else {
                    label
                });
            }
            None => {}
        }
    }
    if let Some(cost) = comparison.together {
        judge(None, "all its stages together", cost, false);
    }
    for frames in &comparison.frames {
        let label = format!("{} of \"{}\"", frames.figure, frames.name);
        match frames.shift {
            Some(cost) => judge(Some(&frames.name), &label, cost, false),
            None => absent.extend((frames.change == Change::New).then_some(label)),
        }
    }
    findings.extend(absent.iter().map(|label| not_in_baseline(label)));
    if findings.is_empty() && comparison.stages.iter().any(|stage| stage.new_count > 0.0) {
        findings.push(not_in_baseline("the time of all its stages together"));
    }
    findings
}

fn judge_counter(change: &CounterChange, drift: Drift, doubt: Status) -> Option<Finding> {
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
        subject: Some(&change.stage.name),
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
        shift: change.shift,
    };
    let mut finding = movement.judge(drift, doubt);
    finding.is_open |= change.needs_a_second_run;
    Some(finding)
}

/// Describes how far one figure has moved since the baseline.
struct Movement<'a> {
    subject: Option<&'a str>,
    counter: Option<&'a str>,
    /// The finding's sentence begins with these words.
    opening: String,
    share: f64,
    estimate: Option<Estimate>,
    exceeds_noise: bool,
    /// An exact comparison has none.
    shift: Option<Shift>,
}

impl Movement<'_> {
    /// A figure fails if it moved by more than its limit, and also by more than noise.
    fn judge(self, drift: Drift, doubt: Status) -> Finding {
        let (metric, min, Share(max)) = match drift {
            Drift::Regression(max) => (Metric::Regression, None, max),
            Drift::Change(max @ Share(share)) => (Metric::Change, Some(Share(-share)), max),
        };
        let bounds = Bounds {
            min,
            max: Some(Share(max)),
        };
        let mut measurement = bounds.measure(metric, Share(self.share));
        measurement.subject = self.subject.map(str::to_owned);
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
        let mut runs_needed = None;
        let mut is_open = self.shift.is_some_and(|shift| !shift.is_measured);
        let status = if measurement.breach().is_none() {
            message += &format!(" (at most {limit})");
            // A failure rules out no growth at all, and a pass is as sure once it rules out as much
            // on the other side of the limit.
            is_open |= self.estimate.is_some_and(|Estimate { low, high, .. }| {
                high > 2.0 * max || min.is_some_and(|Share(min)| low < 2.0 * min)
            });
            Status::Passed
        } else if self.exceeds_noise {
            message += &format!(", above the limit of {limit}");
            Status::Failed
        } else {
            runs_needed = self.shift.and_then(|shift| shift.runs_needed);
            let remedy = match runs_needed {
                Some(runs) => format!("about {runs} runs of each build would settle it"),
                None => "not even 1000 runs of each build would settle it".into(),
            };
            message += &format!(", above the limit of {limit} but within noise: {remedy}");
            is_open = true;
            doubt
        };
        Finding {
            runs_needed,
            is_open,
            ..Finding::new(status, message).with(measurement)
        }
    }
}

pub const NOT_IN_BASELINE: &str =
    "is not in the baseline: it is new, or a saved baseline is out of date";

fn not_in_baseline(label: &str) -> Finding {
    Finding::failure(format!("{label} {NOT_IN_BASELINE}"))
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
    let dropped = findings.split_off(not_passed.max(1).min(findings.len()));
    if let Some(first) = findings
        .first_mut()
        .filter(|first| first.status != Status::Failed)
    {
        first.is_open |= dropped.iter().any(|finding| finding.is_open);
    }
    findings
}
