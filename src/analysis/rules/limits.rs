//! Limits on counts and durations.

use std::ops::Range;

use super::hints::no_match;
use super::rule::Matches;
use super::values::{Breach, Time};
use super::{Finding, Rule, Status};
use crate::{Distribution, Trace, text};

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

pub fn check_stages(rule: &Rule, trace: &Trace, matches: &Matches) -> Vec<Finding> {
    let time_of = |index: usize| matches[index].1.start()..matches[index].1.end();
    let name_of = |index: usize| format!("\"{}\"", trace.name_of(matches[index].1).name);
    check(rule, trace, 0..matches.len(), time_of, name_of, |_, _| {
        String::new()
    })
}

/// The count and the durations of some stages or frames, which are known by an index. `why` adds
/// to the words on the longest, and is also given the limit.
pub fn check(
    rule: &Rule,
    trace: &Trace,
    indices: Range<usize>,
    time_of: impl Fn(usize) -> Range<u64>,
    name_of: impl Fn(usize) -> String,
    why: impl Fn(usize, u64) -> String,
) -> Vec<Finding> {
    let (all, duration) = (|| indices.clone(), |it| time_of(it).end - time_of(it).start);
    let moment = |index| trace.moment(time_of(index).start);
    let mut findings = Vec::new();
    if let Some(bounds) = &rule.count {
        let (breach, mut words) = bounds.judge(indices.len() as u64);
        let (which, index) = match breach {
            Some(Breach::Above) => (
                "the first too many",
                all().nth(bounds.max.unwrap_or(0) as usize),
            ),
            Some(Breach::Below) => ("the last", all().next_back()),
            None => ("", None),
        };
        words.extend(index.map(|it| format!("; {which} began {}", moment(it))));
        findings.push(Finding::passing_if(
            breach.is_none(),
            format!("count is {words}"),
        ));
    }
    let durations = Distribution::of(&mut all().map(duration).collect::<Vec<_>>());
    for (statistic, bounds) in &rule.times {
        let (name, value) = statistic.of(&durations);
        let (breach, mut words) = bounds.judge(Time(value));
        let (which, worst) = match breach {
            Some(Breach::Above) => ("longest", all().rev().max_by_key(|&it| duration(it))),
            Some(Breach::Below) => ("shortest", all().min_by_key(|&it| duration(it))),
            None => ("", None),
        };
        words.extend(worst.map(|it| {
            let (name, time) = (name_of(it), text::time(duration(it)));
            format!("; the {which} was {name}, {time}, {}", moment(it))
        }));
        let limit = bounds.max.filter(|_| breach == Some(Breach::Above));
        words.extend(worst.zip(limit).map(|(it, limit)| why(it, limit.0)));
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
            text::count(all, "execution")
        ),
    };
    Finding::new(Status::Failed, message)
}
