//! Checks the limits on the count and the durations of stages or frames.

use std::ops::Range;

use crate::distribution::Distribution;
use crate::rules::finding::{Breach, Finding, Metric};
use crate::rules::rule::{Matches, Rule};
use crate::rules::values::{Bounds, Time};
use crate::stretch::length;
use crate::text;
use crate::trace::Trace;

/// A series is the executions of some stages or the frames of a track, in order of their start.
pub trait Series {
    fn indices(&self) -> Range<usize>;

    fn time_of(&self, index: usize) -> Range<u64>;

    fn name_of(&self, index: usize) -> String;

    /// Says why an item took longer than `limit`, where that can be told.
    fn explain(&self, _index: usize, _limit: u64) -> Option<String> {
        None
    }

    /// Tells whether the item's duration belongs in the figures of single items.
    fn is_timed(&self, _index: usize) -> bool {
        true
    }

    fn distribution(&self) -> Distribution {
        let mut durations: Vec<_> = self
            .indices()
            .map(|index| self.duration_of(index))
            .collect();
        Distribution::of(&mut durations)
    }

    fn duration_of(&self, index: usize) -> u64 {
        length(&self.time_of(index))
    }
}

struct Executions<'a> {
    trace: &'a Trace,
    stages: &'a Matches<'a>,
}

impl Series for Executions<'_> {
    fn indices(&self) -> Range<usize> {
        0..self.stages.len()
    }

    fn time_of(&self, index: usize) -> Range<u64> {
        let (_, stage) = self.stages[index];
        stage.start()..stage.end()
    }

    fn name_of(&self, index: usize) -> String {
        let (_, stage) = self.stages[index];
        format!("\"{}\"", self.trace.name_of(stage).name)
    }
}

pub fn check_stages(rule: &Rule, trace: &Trace, stages: &Matches) -> Vec<Finding> {
    check(rule, trace, &Executions { trace, stages })
}

pub fn check(rule: &Rule, trace: &Trace, series: &impl Series) -> Vec<Finding> {
    let mut findings = Vec::from_iter(rule.count.map(|bounds| check_count(bounds, trace, series)));
    let distribution = series.distribution();
    for (statistic, bounds) in &rule.times {
        let measurement =
            bounds.measure(statistic.metric, Time((statistic.value_in)(&distribution)));
        let worst_case = measurement.breach().and_then(|breach| match breach {
            Breach::Above => describe_longest(trace, series, bounds.max?),
            Breach::Below => describe_shortest(trace, series),
        });
        let opening = format!("{} is", statistic.key);
        findings.push(Finding::judging(&opening, measurement).and(worst_case));
    }
    findings
}

fn check_count(bounds: Bounds<u64>, trace: &Trace, series: &impl Series) -> Finding {
    let measurement = bounds.measure(Metric::Count, series.indices().len() as u64);
    let worst_case = measurement.breach().and_then(|breach| {
        let (which, index) = match breach {
            Breach::Above => (
                "the first too many",
                series.indices().nth(bounds.max? as usize)?,
            ),
            Breach::Below => ("the last", series.indices().next_back()?),
        };
        Some(format!(
            "{which} began {}",
            trace.moment(series.time_of(index).start)
        ))
    });
    Finding::judging("count is", measurement).and(worst_case)
}

/// Describes the longest item, or the first of several that took equally long.
fn describe_longest(trace: &Trace, series: &impl Series, Time(limit): Time) -> Option<String> {
    let longest = series
        .indices()
        .rev()
        .filter(|&index| series.is_timed(index))
        .max_by_key(|&index| series.duration_of(index))?;
    let mut clause = format!("the longest was {}", describe(trace, series, longest));
    if let Some(explanation) = series.explain(longest, limit) {
        clause += &format!(": {explanation}");
    }
    Some(clause)
}

fn describe_shortest(trace: &Trace, series: &impl Series) -> Option<String> {
    let shortest = series
        .indices()
        .filter(|&index| series.is_timed(index))
        .min_by_key(|&index| series.duration_of(index))?;
    Some(format!(
        "the shortest was {}",
        describe(trace, series, shortest)
    ))
}

/// Names an item, and says how long it took and when it began.
pub fn describe(trace: &Trace, series: &impl Series, index: usize) -> String {
    let name = series.name_of(index);
    let duration = text::time(series.duration_of(index));
    format!(
        "{name}, {duration}, {}",
        trace.moment(series.time_of(index).start)
    )
}
