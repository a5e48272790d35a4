//! Limits on counts and durations, and on their growth since a baseline.

use std::collections::BTreeSet;

use super::values::{Breach, Share, Time};
use super::{Finding, Matches, Rule, Status};
use crate::analysis::{
    Change, Comparison, Distribution, Filter, Pattern, Stage, StageChange, Trace, format,
};

#[derive(Clone, Copy, Debug)]
pub enum Statistic {
    Total,
    Mean,
    P50,
    P95,
    P99,
    Max,
}

impl Statistic {
    fn of(self, durations: &Distribution) -> (&'static str, u64) {
        match self {
            Self::Total => ("total", durations.total),
            Self::Mean => ("mean", durations.mean),
            Self::P50 => ("p50", durations.p50),
            Self::P95 => ("p95", durations.p95),
            Self::P99 => ("p99", durations.p99),
            Self::Max => ("max", durations.max),
        }
    }
}

/// Such as `1.20 s in (ts 5123456789)`. The second number finds it in Perfetto.
pub fn moment(trace: &Trace, time: u64) -> String {
    format!("{} in (ts {time})", format::time(time - trace.span().start))
}

pub fn check(rule: &Rule, trace: &Trace, matches: &Matches) -> Vec<Finding> {
    let stages = || matches.iter().map(|&(_, stage)| stage);
    let mut findings = Vec::new();
    if let Some(bounds) = &rule.count {
        let (breach, mut words) = bounds.judge(matches.len() as u64);
        let (which, stage) = match breach {
            Some(Breach::Above) => (
                "the first too many",
                stages().nth(bounds.max.unwrap_or(0) as usize),
            ),
            Some(Breach::Below) => ("the last", stages().next_back()),
            None => ("", None),
        };
        words
            .extend(stage.map(|stage| format!("; {which} began {}", moment(trace, stage.start()))));
        findings.push(Finding::passing_if(
            breach.is_none(),
            format!("count is {words}"),
        ));
    }
    let durations = Distribution::of(&mut stages().map(Stage::duration).collect::<Vec<_>>());
    for (statistic, bounds) in &rule.times {
        let (name, value) = statistic.of(&durations);
        let (breach, mut words) = bounds.judge(Time(value));
        let (which, worst) = match breach {
            Some(Breach::Above) => ("longest", stages().rev().max_by_key(|it| it.duration())),
            Some(Breach::Below) => ("shortest", stages().min_by_key(|it| it.duration())),
            None => ("", None),
        };
        words.extend(worst.map(|it| {
            let (name, time) = (&trace.name_of(it).name, format::time(it.duration()));
            format!(
                "; the {which} was \"{name}\", {time}, {}",
                moment(trace, it.start())
            )
        }));
        findings.push(Finding::passing_if(
            breach.is_none(),
            format!("{name} is {words}"),
        ));
    }
    findings
}

pub fn nothing_matched(rule: &Rule, trace: &Trace) -> Finding {
    if rule
        .count
        .is_some_and(|bounds| bounds.min == Some(0) || bounds.max == Some(0))
    {
        return Finding::new(Status::Passed, "count is 0");
    }
    let message = match rule.filter.stages(trace).len() as u64 {
        0 => no_match(&rule.filter, trace),
        all => format!(
            "the warm-up skips every match ({})",
            format::count(all, "execution")
        ),
    };
    Finding::new(Status::Failed, message)
}

/// Says that nothing matches, and names what nearly does.
pub fn no_match(filter: &Filter, trace: &Trace) -> String {
    let (names, queues) = (trace.names().iter(), trace.queues().iter());
    let labels = names.clone().filter(|it| it.kind == "label");
    let hints = [
        near(
            "stage",
            &filter.name,
            names.clone().map(|it| &*it.name).collect(),
        ),
        near(
            "label",
            &filter.within,
            labels.map(|it| &*it.name).collect(),
        ),
        near(
            "queue",
            &filter.queue,
            queues.clone().map(|it| &*it.name).collect(),
        ),
        near(
            "process",
            &filter.process,
            queues.filter_map(|it| it.process.as_deref()).collect(),
        ),
    ];
    let named = names.filter(|it| {
        filter
            .name
            .as_ref()
            .is_none_or(|name| name.matches(&it.name))
    });
    let kinds: BTreeSet<_> = named.map(|it| it.kind).collect();
    let wrong_kind = filter
        .kind
        .filter(|kind| !kinds.is_empty() && !kinds.contains(kind));
    let wrong_kind = wrong_kind.map(|_| {
        format!(
            "such stages are of kind {}",
            Vec::from_iter(kinds).join(", ")
        )
    });
    let hints = hints.into_iter().flatten().chain(wrong_kind);
    hints.fold(format!("no {filter} is in the trace"), |message, hint| {
        format!("{message}; {hint}")
    })
}

/// The three most similar names, unless the pattern fits one as it is.
fn near(what: &str, pattern: &Option<Pattern>, names: BTreeSet<&str>) -> Option<String> {
    let pattern = pattern
        .as_ref()
        .filter(|it| !names.iter().any(|name| it.matches(name)))?;
    let nearest = crate::near::nearest(pattern.as_str(), names);
    let nearest: Vec<_> = nearest.iter().map(|name| format!("\"{name}\"")).collect();
    (!nearest.is_empty()).then(|| format!("nearest {what} names: {}", nearest.join(", ")))
}

/// A stage fails if it grew by more than `most`, and its growth is more than noise.
pub fn regression(comparison: &Comparison, Share(most): Share) -> Vec<Finding> {
    let limit = format::change(most);
    let describe = |it: &StageChange| {
        let Some(relative) = it.relative else {
            let message = format!(
                "\"{}\" is not in the baseline: save it again",
                it.stage.name
            );
            return (it.change == Change::New)
                .then(|| (0.0, Finding::new(Status::Failed, message)));
        };
        let (status, judgement) = match it.change {
            _ if relative.value <= most => (Status::Passed, format!(" (at most {limit})")),
            Change::Slower => (Status::Failed, format!(", above the limit of {limit}")),
            _ => (
                Status::Warning,
                format!(", above the limit of {limit} but within noise: record more runs"),
            ),
        };
        let [value, low, high] = [relative.value, relative.low, relative.high].map(format::change);
        let (name, old, new) = (
            &it.stage.name,
            format::time(it.old_ns),
            format::time(it.new_ns),
        );
        let message =
            format!("\"{name}\" went from {old} to {new}: {value} [{low}, {high}]{judgement}");
        Some((relative.value, Finding::new(status, message)))
    };
    let mut findings: Vec<_> = comparison.stages.iter().filter_map(describe).collect();
    findings.sort_by(|a, b| b.1.status.cmp(&a.1.status).then(b.0.total_cmp(&a.0)));
    let notable = findings
        .iter()
        .filter(|(_, it)| it.status != Status::Passed)
        .count();
    findings
        .into_iter()
        .take(notable.max(1))
        .map(|(_, finding)| finding)
        .collect()
}
