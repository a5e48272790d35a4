//! Limits on the values of GPU counters.

use std::collections::BTreeSet;

use serde::Deserialize;
use stagelight_format::near::nearest;

use super::values::{Bounds, Ends, Growth, Number, Share};
use super::{Finding, Rule, Status};
use crate::counters::{Tally, applies_to, for_each_reading};
use crate::trace::is_same_counter as is_named;
use crate::{Frame, Trace, text};

/// On one counter. It has at least one limit.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct Limits {
    each: Option<Bounds<Number>>,
    mean: Option<Bounds<Number>>,
    total: Option<Bounds<Number>>,
    regression: Option<Growth>,
    pub change: Option<Growth>,
    allow_gaps: bool,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "limits such as { min = 32, max = 32 }"
)]
struct Written {
    min: Option<Number>,
    max: Option<Number>,
    mean: Option<Bounds<Number>>,
    total: Option<Bounds<Number>>,
    regression: Option<Growth>,
    change: Option<Growth>,
    #[serde(default)]
    allow_gaps: bool,
}

impl TryFrom<Written> for Limits {
    type Error = &'static str;

    fn try_from(it: Written) -> Result<Self, Self::Error> {
        let (min, max) = (it.min, it.max);
        let limits = Self {
            each: (min.or(max).map(|_| Ends { min, max }.try_into())).transpose()?,
            mean: it.mean,
            total: it.total,
            regression: it.regression,
            change: it.change,
            allow_gaps: it.allow_gaps,
        };
        match (
            limits.each.or(it.mean).or(it.total),
            it.regression,
            it.change,
        ) {
            (None, None, None) => {
                Err("a counter needs `min`, `max`, `mean`, `total`, `regression` or `change`")
            }
            (_, Some(_), Some(_)) => Err("give a counter `regression` or `change`, and not both"),
            _ => Ok(limits),
        }
    }
}

/// One execution or frame.
struct Reading<T> {
    of: T,
    start: u64,
    value: Option<f64>,
}

pub fn check_stages(rule: &Rule, trace: &Trace) -> Vec<Finding> {
    if rule.counters.is_empty() {
        return Vec::new();
    }
    let matches = rule.matches_with_values(trace);
    check_each(rule, trace, |counter, limits| {
        let mut readings = Vec::new();
        for_each_reading(trace, &matches, |of, reading| {
            let value = reading.value;
            let start = of.start();
            readings.extend((reading.counter == counter).then_some(Reading { of, start, value }));
        });
        let name_of = |stage| format!("\"{}\"", trace.name_of(stage).name);
        limits.check(trace, counter, &readings, "execution", name_of)
    })
}

pub fn check_frames(rule: &Rule, trace: &Trace, frames: &[Frame]) -> Vec<Finding> {
    check_each(rule, trace, |counter, limits| {
        if trace
            .counter_notes()
            .counters_of_frames()
            .all(|it| it != counter)
        {
            let name = &trace.counter_notes().collected[counter].name;
            return vec![failure(format!(
                "{name} cannot be added up over a frame: record with --counter-boundary frame"
            ))];
        }
        let readings = Vec::from_iter(frames.iter().map(|frame| Reading {
            of: frame.number(),
            start: frame.start(),
            value: trace.values_of_frame(frame).get(counter),
        }));
        limits.check(trace, counter, &readings, "frame", |it| {
            format!("frame {it}")
        })
    })
}

fn check_each(
    rule: &Rule,
    trace: &Trace,
    check: impl Fn(usize, &Limits) -> Vec<Finding>,
) -> Vec<Finding> {
    let check = |(name, limits): &(String, Limits)| match trace.counter_notes().find(name) {
        Some(counter) => check(counter, limits),
        None => vec![failure(not_collected(name, trace))],
    };
    rule.counters.iter().flat_map(check).collect()
}

fn failure(message: String) -> Finding {
    Finding::new(Status::Failed, message)
}

fn not_collected(name: &str, trace: &Trace) -> String {
    let notes = trace.counter_notes();
    let names = BTreeSet::from_iter(notes.collected.iter().map(|it| &*it.name));
    let hint = if notes.left_out.iter().any(|it| is_named(it, name)) {
        "it was left out, because it needs another run".into()
    } else if names.is_empty() {
        "record with --counters".into()
    } else {
        format!("nearest counter names: {}", nearest(name, names).join(", "))
    };
    format!("no counter {name} is in the trace; {hint}")
}

impl Limits {
    /// The key and the limit, if it compares with a baseline.
    pub fn growth(&self) -> Option<(&'static str, Share)> {
        let regression = self.regression.map(|it| ("regression", it.max));
        regression.or(self.change.map(|it| ("change", it.max)))
    }

    pub fn gap(&self, message: String) -> Finding {
        match self.allow_gaps {
            true => Finding::new(Status::Warning, message),
            false => failure(format!("{message} (allow_gaps = true accepts this)")),
        }
    }

    fn check<T: Copy>(
        &self,
        trace: &Trace,
        counter: usize,
        readings: &[Reading<T>],
        thing: &str,
        name_of: impl Fn(T) -> String,
    ) -> Vec<Finding> {
        let info = &trace.counter_notes().collected[counter];
        let (name, mut tally) = (&info.name, Tally::default());
        readings.iter().for_each(|it| tally.add(it.value));
        let summary = tally.summary_of(info);
        let (Some(mean), Some(min), Some(max)) = (summary.mean, summary.min, summary.max) else {
            let hint = String::from_iter(why_no_values(trace, name, readings.is_empty()));
            return vec![failure(format!("no {thing} has a value of {name}{hint}"))];
        };
        let first_with = |value: Option<f64>| {
            let found = readings.iter().find(|it| it.value == value);
            String::from_iter(
                found.map(|it| format!("{}, {}", name_of(it.of), trace.moment(it.start))),
            )
        };

        let mut findings = Vec::new();
        if summary.missing > 0 {
            let (all, first) = (text::count(readings.len() as u64, thing), first_with(None));
            let missing = summary.missing;
            let message =
                format!("{name} has no value for {missing} of {all}; the first was {first}");
            findings.push(self.gap(message));
        }
        if let unplaced @ 1.. = trace.counter_notes().unplaced {
            let stages = text::count(unplaced, "stage");
            findings.push(self.gap(format!(
                "{stages} ran with neither a slice nor counters, and may be meant"
            )));
        }
        if let Some(bounds) = self.each {
            let worst = match bounds.min.is_some_and(|it| min < it.0) || bounds.max.is_none() {
                true => min,
                false => max,
            };
            let (breach, words) = bounds.judge(Number(worst));
            let message = match breach {
                Some(_) => format!("{name} is {words}; that was {}", first_with(Some(worst))),
                None if min == max => format!("{name} of each {thing} is {words}"),
                None if worst == min => format!("the lowest {name} is {words}"),
                None => format!("the highest {name} is {words}"),
            };
            findings.push(Finding::passing_if(breach.is_none(), message));
        }
        let figures = [
            ("mean", self.mean, Some(mean)),
            ("total", self.total, summary.total),
        ];
        findings.extend(figures.into_iter().filter_map(|(figure, bounds, value)| {
            Some(match (bounds?, value) {
                (bounds, Some(value)) => {
                    let (breach, words) = bounds.judge(Number(value));
                    Finding::passing_if(breach.is_none(), format!("{figure} {name} is {words}"))
                }
                _ => failure(format!(
                    "{name} is a rate or a level, and has no total: use `mean`"
                )),
            })
        }));
        findings
    }
}

fn why_no_values(trace: &Trace, name: &str, none_should_have: bool) -> Option<String> {
    let notes = trace.counter_notes();
    if !none_should_have {
        let causes = Vec::from_iter(notes.missing.keys().map(String::as_str)).join(", ");
        return (!causes.is_empty()).then(|| format!("; the trace's causes of gaps: {causes}"));
    }
    if notes.are_of_frames() {
        return Some("; values are on frames: select them with kind = \"frame\"".into());
    }
    notes.boundary.as_ref()?;
    let kinds = (notes.counted_kinds().iter().copied())
        .filter(|kind| applies_to(name, *kind))
        .map(crate::Kind::name);
    let kinds = Vec::from_iter(kinds).join(" or ");
    Some(format!(
        "; its values are on stages of kind {kinds}, and `within` selects a label's"
    ))
}
