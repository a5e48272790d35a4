//! Checks the limits on the values of GPU counters.

use std::collections::BTreeSet;

use stagelight_format::counters::sensors::Sensor;
use stagelight_format::level::Kind;
use stagelight_format::near::nearest;

use crate::counters::{Tally, applies_to, for_each_reading};
use crate::rules::finding::{Finding, Metric};
use crate::rules::rule::{CounterLimits, Rule};
use crate::rules::values::{Bounds, CounterValue};
use crate::text;
use crate::trace::{CounterInfo, Frame, Stage, Trace, is_same_counter};

/// Tells what a value was read around.
#[derive(Clone, Copy)]
enum Source<'a> {
    Stage(Stage),
    Frame(&'a Frame),
}

/// Holds one counter's values and gaps, over all that a rule selects.
struct Readings<'a> {
    trace: &'a Trace,
    counter: &'a CounterInfo,
    /// Messages call each source an `execution` or a `frame`.
    thing: &'static str,
    values: Vec<(Source<'a>, Option<f64>)>,
}

pub fn check_stages(rule: &Rule, trace: &Trace) -> Vec<Finding> {
    if rule.counters.is_empty() {
        return Vec::new();
    }
    let stages = rule.stages_with_values(trace);
    check_each_counter(rule, trace, |counter, limits| {
        let mut values = Vec::new();
        for_each_reading(trace, &stages, |stage, reading| {
            if reading.counter == counter {
                values.push((Source::Stage(stage), reading.value));
            }
        });
        let readings = Readings {
            trace,
            counter: &trace.counter_notes().collected[counter],
            thing: "execution",
            values,
        };
        readings.check(limits)
    })
}

pub fn check_frames(rule: &Rule, trace: &Trace, frames: &[Frame]) -> Vec<Finding> {
    let notes = trace.counter_notes();
    check_each_counter(rule, trace, |counter, limits| {
        if !notes
            .counters_of_frames()
            .any(|of_frames| of_frames == counter)
        {
            return vec![Finding::failure(format!(
                "{} cannot be added up over a frame: record with --counter-boundary frame",
                notes.collected[counter].name
            ))];
        }
        let value_of = |frame| {
            (
                Source::Frame(frame),
                trace.values_of_frame(frame).get(counter),
            )
        };
        let readings = Readings {
            trace,
            counter: &notes.collected[counter],
            thing: "frame",
            values: frames
                .iter()
                .filter(|frame| !frame.is_partial())
                .map(value_of)
                .collect(),
        };
        readings.check(limits)
    })
}

/// Reports missing values. They fail the check unless the rule allows gaps.
pub fn gap(limits: &CounterLimits, message: String) -> Finding {
    Finding::waivable(("allow_gaps", limits.allow_gaps), message)
}

/// Every value is within the bounds if the lowest and the highest are. Returns the one to judge.
pub fn extreme(bounds: Bounds<CounterValue>, min: f64, max: f64) -> (Metric, &'static str, f64) {
    let is_too_low = bounds.min.is_some_and(|limit| CounterValue(min) < limit);
    if is_too_low || bounds.max.is_none() {
        (Metric::Min, "lowest", min)
    } else {
        (Metric::Max, "highest", max)
    }
}

fn check_each_counter(
    rule: &Rule,
    trace: &Trace,
    check: impl Fn(usize, &CounterLimits) -> Vec<Finding>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, limits) in &rule.counters {
        match trace.counter_notes().find(name) {
            Some(counter) => findings.extend(check(counter, limits)),
            None => findings.push(not_collected(name, trace)),
        }
    }
    findings
}

fn not_collected(name: &str, trace: &Trace) -> Finding {
    if Sensor::named(name).is_some() {
        return Finding::failure(format!(
            "{name} is a sensor of the card: give it a [[rule]] that selects neither stages nor frames"
        ));
    }
    let notes = trace.counter_notes();
    let names: BTreeSet<_> = notes
        .collected
        .iter()
        .map(|counter| counter.name.as_str())
        .collect();
    let hint = if notes
        .left_out
        .iter()
        .any(|left_out| is_same_counter(left_out, name))
    {
        "it was left out, because it needs another run".into()
    } else if names.is_empty() {
        "record with --counters".into()
    } else {
        format!("nearest counter names: {}", nearest(name, names).join(", "))
    };
    Finding::failure(format!("no counter {name} is in the trace; {hint}"))
}

impl Readings<'_> {
    fn check(&self, limits: &CounterLimits) -> Vec<Finding> {
        let name = &self.counter.name;
        let tally: Tally = self.values.iter().map(|&(_, value)| value).collect();
        let summary = tally.summary_of(self.counter);
        let (Some(mean), Some(min), Some(max)) = (summary.mean, summary.min, summary.max) else {
            let message = format!("no {} has a value of {name}", self.thing);
            return vec![Finding::failure(message).and(self.why_there_are_no_values())];
        };

        let mut findings = self.check_gaps(limits, summary.missing);
        if let Some(bounds) = limits.each {
            findings.push(self.check_each_value(bounds, min, max));
        }
        let judge = |bounds: Bounds<CounterValue>, metric, figure: &str, value| {
            let measurement = bounds.measure(metric, CounterValue(value)).of_counter(name);
            Finding::judging(&format!("{figure} {name} is"), measurement)
        };
        if let Some(bounds) = limits.mean {
            findings.push(judge(bounds, Metric::Mean, "mean", mean));
        }
        if let Some(bounds) = limits.total {
            findings.push(match summary.total {
                Some(total) => judge(bounds, Metric::Total, "total", total),
                None => Finding::failure(format!(
                    "{name} is a rate or a level, and has no total: use `mean`"
                )),
            });
        }
        findings
    }

    fn check_gaps(&self, limits: &CounterLimits, missing: u64) -> Vec<Finding> {
        let mut messages = Vec::new();
        if let Some(first) = self.describe_first_with(None) {
            let all = text::count(self.values.len() as u64, self.thing);
            let name = &self.counter.name;
            messages.push(format!(
                "{name} has no value for {missing} of {all}; the first was {first}"
            ));
        }
        if let unplaced @ 1.. = self.trace.counter_notes().unplaced {
            let stages = text::count(unplaced, "stage");
            messages.push(format!(
                "{stages} ran with neither a slice nor counters, and may be meant"
            ));
        }
        messages
            .into_iter()
            .map(|message| gap(limits, message))
            .collect()
    }

    fn check_each_value(&self, bounds: Bounds<CounterValue>, min: f64, max: f64) -> Finding {
        let name = &self.counter.name;
        let (metric, which, value) = extreme(bounds, min, max);
        let measurement = bounds.measure(metric, CounterValue(value)).of_counter(name);
        if measurement.breach().is_some() {
            let source = self.describe_first_with(Some(value));
            Finding::judging(&format!("{name} is"), measurement)
                .and(source.map(|source| format!("that was {source}")))
        } else if min == max {
            Finding::judging(&format!("{name} of each {} is", self.thing), measurement)
        } else {
            Finding::judging(&format!("the {which} {name} is"), measurement)
        }
    }

    fn describe_first_with(&self, wanted: Option<f64>) -> Option<String> {
        let (source, _) = self.values.iter().find(|&&(_, value)| value == wanted)?;
        let (name, start) = match *source {
            Source::Stage(stage) => (
                format!("\"{}\"", self.trace.name_of(stage).name),
                stage.start(),
            ),
            Source::Frame(frame) => (format!("frame {}", frame.number()), frame.start()),
        };
        Some(format!("{name}, {}", self.trace.moment(start)))
    }

    fn why_there_are_no_values(&self) -> Option<String> {
        let notes = self.trace.counter_notes();
        if !self.values.is_empty() {
            let causes: Vec<_> = notes.missing.keys().map(String::as_str).collect();
            return (!causes.is_empty())
                .then(|| format!("the trace's causes of gaps: {}", causes.join(", ")));
        }
        if notes.are_of_frames() {
            return Some("values are on frames: select them with kind = \"frame\"".into());
        }
        let kinds = notes.counted_kinds().iter().copied();
        let kinds: Vec<_> = kinds
            .filter(|&kind| applies_to(&self.counter.name, kind))
            .map(Kind::name)
            .collect();
        let kinds = kinds.join(" or ");
        (!kinds.is_empty()).then(|| {
            format!("its values are on stages of kind {kinds}, and `within` selects a label's")
        })
    }
}
