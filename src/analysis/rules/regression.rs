//! Limits on growth since a baseline.

use super::values::Share;
use super::{Baseline, Finding, Rule, RulesError, Status};
use crate::trace::is_same_counter as is_named;
use crate::{Change, Comparison, CounterChange, CounterVerdict, Estimate, Profile, Trace, text};

/// The baseline's profile and that of the runs, with only what the rule compares. `None` if the
/// rule compares nothing.
pub fn sides(
    file: &str,
    rule: &Rule,
    runs: &[Trace],
    baseline: Option<&Baseline>,
) -> Result<Option<(Profile, Profile)>, RulesError> {
    let of_counters = (rule.counters.iter()).find_map(|it| Some((it.1.growth()?.0, rule.line)));
    let Some((key, line)) = (rule.regression.map(|it| ("regression", it.line))).or(of_counters)
    else {
        return Ok(None);
    };
    let error = |message| RulesError::new(file, Some(line), message);
    let baseline =
        baseline.ok_or_else(|| error(format!("`{key}` needs a baseline: pass --baseline")))?;
    let old = baseline.profile(&rule.subject()).ok_or_else(|| {
        let subject = rule.subject();
        error(format!(
            "the baseline has nothing for {subject}: save it again"
        ))
    })?;
    let narrow = |mut profile: Profile| {
        profile.stages.retain(|_, _| rule.regression.is_some());
        (profile.frames).retain(|key, _| rule.regression.is_some_and(|it| it.of == key.figure));
        profile.counters.retain(|key, _| {
            let mut compared = rule.counters.iter().filter(|it| it.1.growth().is_some());
            compared.any(|it| is_named(&key.counter, &it.0))
        });
        profile
    };
    Ok(Some((narrow(old.clone()), narrow(rule.profile(runs)))))
}

pub fn check(rule: &Rule, comparison: &Comparison) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(regression) = rule.regression {
        let stages = comparison.stages.iter().map(|it| {
            let name = format!("\"{}\"", it.stage.name);
            (name, it.change, [it.old_ns, it.new_ns], it.relative)
        });
        let frames = comparison.frames.iter().map(|it| {
            let name = format!("{} of \"{}\"", it.figure, it.name);
            (name, it.change, [it.old_ns, it.new_ns], it.relative)
        });
        let judge = |(name, change, times, relative): (String, _, [u64; 2], _)| match relative {
            Some(relative) => Some(
                Growth {
                    name,
                    values: times.map(text::time),
                    relative: Some(relative),
                    is_certain: change == Change::Slower,
                }
                .judge(relative.value, regression.most),
            ),
            None => (change == Change::New).then(|| not_in_baseline(&name)),
        };
        findings.extend(notable(stages.chain(frames).filter_map(judge)));
    }
    for (name, limits) in &rule.counters {
        let Some((_, most)) = limits.growth() else {
            continue;
        };
        let changes = || (comparison.counters.iter()).filter(|it| is_named(&it.counter, name));
        let judged = changes().filter_map(|it| judge_counter(it, most, limits.change.is_some()));
        findings.extend(notable(judged));
        let missing = (changes().map(|it| it.old_missing)).fold(0, u64::saturating_add);
        if missing > 0 {
            let values = text::count(missing, "value");
            findings.push(limits.gap(format!("the baseline lacks {values} of {name}")));
        }
    }
    findings
}

fn judge_counter(it: &CounterChange, most: Share, either_way: bool) -> Option<Ranked> {
    let name = format!("{} of \"{}\"", it.counter, it.stage.name);
    let values = match (it.old, it.new) {
        (Some(old), Some(new)) => [old, new],
        (None, Some(_)) => return Some(not_in_baseline(&name)),
        (Some(_), None) if either_way => {
            let message = format!("{name} is in the baseline, and not in the trace");
            return Some((0.0, Finding::new(Status::Failed, message)));
        }
        _ => return None,
    };
    let growth = Growth {
        name,
        values: values.map(text::number),
        relative: it.relative,
        is_certain: matches!(it.change, CounterVerdict::Higher | CounterVerdict::Lower),
    };
    let relative = (it.relative).map_or(f64::INFINITY.copysign(values[1]), |it| it.value);
    Some(growth.judge(if either_way { relative.abs() } else { relative }, most))
}

/// With how much it grew.
type Ranked = (f64, Finding);

struct Growth {
    name: String,
    values: [String; 2],
    relative: Option<Estimate>,
    /// Whether it is more than noise.
    is_certain: bool,
}

impl Growth {
    /// It fails if `amount` is more than `most`, and more than noise.
    fn judge(self, amount: f64, Share(most): Share) -> Ranked {
        let limit = text::change(most);
        let (status, judgement) = match self.is_certain {
            _ if amount <= most => (Status::Passed, format!(" (at most {limit})")),
            true => (Status::Failed, format!(", above the limit of {limit}")),
            false => (
                Status::Warning,
                format!(", above the limit of {limit} but within noise: record more runs"),
            ),
        };
        let relative = self.relative.map(|it| {
            let [value, low, high] = [it.value, it.low, it.high].map(text::change);
            match it.low == it.high {
                true => format!(": {value}, compared exactly"),
                false => format!(": {value} [{low}, {high}]"),
            }
        });
        let (name, [old, new], relative) = (self.name, self.values, relative.unwrap_or_default());
        let message = format!("{name} went from {old} to {new}{relative}{judgement}");
        (amount, Finding::new(status, message))
    }
}

fn not_in_baseline(name: &str) -> Ranked {
    let message = format!("{name} is not in the baseline: save it again");
    (0.0, Finding::new(Status::Failed, message))
}

/// All that did not pass, or else the one that grew most.
fn notable(findings: impl Iterator<Item = Ranked>) -> impl Iterator<Item = Finding> {
    let mut findings: Vec<_> = findings.collect();
    findings.sort_by(|a, b| b.1.status.cmp(&a.1.status).then(b.0.total_cmp(&a.0)));
    let notable = (findings.iter()).filter(|it| it.1.status != Status::Passed);
    let notable = notable.count().max(1);
    findings.into_iter().take(notable).map(|it| it.1)
}
