//! Checks rules on when stages run: their order, their overlap between queues, and utilisation.

use std::ops::Range;

use super::hints::no_match;
use crate::rules::finding::{Breach, Finding, Measurement, Metric};
use crate::rules::rule::{Matches, Overlap, Rule, in_time_order};
use crate::rules::values::{Bounds, Share, Warmup};
use crate::select::Filter;
use crate::stretch::{Split, length};
use crate::text;
use crate::trace::{Lane, Queue, Stage, Trace};

/// Says by how much an execution ended after its partner had started.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Lateness {
    time: u64,
    partner_start: u64,
}

/// The nth execution of one side belongs with the nth of the other. Where one side runs a whole
/// number of times as often, its executions pair up in groups.
pub fn order(rule: &Rule, later: &Filter, trace: &Trace) -> Finding {
    let ours = in_time_order(&rule.filter, trace);
    let theirs = in_time_order(later, trace);
    if theirs.is_empty() {
        return Finding::failure(no_match(later, trace));
    }
    let pairs = ours.len().min(theirs.len());
    if !ours.len().is_multiple_of(pairs) || !theirs.len().is_multiple_of(pairs) {
        return Finding::failure(format!(
            "its {} executions cannot be paired with the {} of {later}",
            ours.len(),
            theirs.len()
        ));
    }

    let mut is_warm = rule.warmup_test(trace);
    let groups = ours
        .chunks(ours.len() / pairs)
        .zip(theirs.chunks(theirs.len() / pairs));
    let latenesses: Vec<_> = groups
        .filter_map(|(ours, theirs)| {
            let stages = ours.iter().map(|&(_, stage)| stage);
            let end = stages
                .filter(|&stage| is_warm(stage))
                .map(Stage::end)
                .max()?;
            let (_, partner) = theirs[0];
            Some(Lateness {
                time: end.saturating_sub(partner.start()),
                partner_start: partner.start(),
            })
        })
        .collect();
    let all = latenesses.len();
    let late = latenesses.iter().filter(|lateness| lateness.time > 0);
    let measurement = Bounds::at_most(0).measure(Metric::Before, late.clone().count() as u64);
    let message = match late.max() {
        None => format!("it ends before {later} starts, {all} times of {all}"),
        Some(worst) => format!(
            "it ends after {later} has started, {} times of {all}; the worst was {} late, {}",
            measurement.value,
            text::time(worst.time),
            trace.moment(worst.partner_start)
        ),
    };
    Finding::new(measurement.status(), message).with(measurement)
}

/// Checks the share of the stages' time during which one of the others runs on another queue.
pub fn overlap(stages: &Matches, overlap: &Overlap, trace: &Trace) -> Finding {
    let with = &overlap.with;
    let others = in_time_order(with, trace);
    if others.is_empty() {
        return Finding::failure(no_match(with, trace));
    }
    let mut split = Split::default();
    for queue in trace.queues() {
        let ours = covered(on_queue(stages, queue));
        if ours.is_empty() {
            continue;
        }
        let elsewhere = others
            .iter()
            .filter(|&&(other, _)| !std::ptr::eq(other, queue));
        let theirs = covered(elsewhere.map(|&(_, stage)| stage));
        if theirs.is_empty() {
            return Finding::failure(format!("{with} runs on no other queue than {}", queue.name));
        }
        for stretch in ours {
            split.add(stretch, &theirs);
        }
    }
    let measurement = overlap
        .bounds
        .measure(Metric::Overlap, share_inside(&split));
    let worst_case = worst_stretch(
        &measurement,
        &split,
        ["stretch together", "stretch alone"],
        trace,
    );
    Finding::judging(&format!("overlap with {with} is"), measurement).and(worst_case)
}

/// Checks, for each queue, the share of the trace after the warm-up during which the stages run.
pub fn utilisation(
    rule: &Rule,
    stages: &Matches,
    bounds: &Bounds<Share>,
    trace: &Trace,
) -> Vec<Finding> {
    let (_, first_stage) = stages[0];
    let start = match rule.warmup {
        None => trace.span().start,
        Some(Warmup::Time(time)) => trace.after_start(time),
        Some(Warmup::Count(_)) => first_stage.start(),
    };
    let judge = |queue: &Queue| {
        // Labels that span submissions cover idle time too, so they do not count.
        let work = on_queue(stages, queue).filter(|&stage| queue.lane_of(stage) == Lane::Work);
        let mut split = Split::default();
        split.add(start..trace.span().end, &covered(work));
        let measurement = bounds
            .measure(Metric::Utilisation, share_inside(&split))
            .of_subject(&queue.name);
        let worst_case = worst_stretch(&measurement, &split, ["busy stretch", "pause"], trace);
        Finding::judging(&format!("utilisation of {} is", queue.name), measurement).and(worst_case)
    };
    let queues = trace.queues().iter();
    queues
        .filter(|queue| on_queue(stages, queue).next().is_some())
        .map(judge)
        .collect()
}

fn on_queue(stages: &Matches, queue: &Queue) -> impl Iterator<Item = Stage> {
    let own = stages
        .iter()
        .filter(move |&&(own, _)| std::ptr::eq(own, queue));
    own.map(|&(_, stage)| stage)
}

/// Merges stages, which are in order of their start, into stretches that do not touch.
fn covered(stages: impl Iterator<Item = Stage>) -> Vec<Range<u64>> {
    let mut stretches: Vec<Range<u64>> = Vec::new();
    for stage in stages {
        match stretches.last_mut() {
            Some(last) if stage.start() <= last.end => last.end = last.end.max(stage.end()),
            _ => stretches.push(stage.start()..stage.end()),
        }
    }
    stretches
}

fn share_inside(split: &Split) -> Share {
    // A sum of no floats is -0.0, which would print with its sign, so this one starts from 0.0.
    let total = |stretches: &[Range<u64>]| {
        stretches
            .iter()
            .fold(0.0, |total, stretch| total + length(stretch) as f64)
    };
    let inside = total(&split.inside);
    Share(inside / (inside + total(&split.outside)).max(1.0))
}

/// Describes the longest stretch of the side that there is too much of.
fn worst_stretch(
    measurement: &Measurement,
    split: &Split,
    [inside_name, outside_name]: [&str; 2],
    trace: &Trace,
) -> Option<String> {
    let (name, stretches) = match measurement.breach()? {
        Breach::Above => (inside_name, &split.inside),
        Breach::Below => (outside_name, &split.outside),
    };
    let longest = stretches
        .iter()
        .rev()
        .max_by_key(|stretch| length(stretch))?;
    let duration = text::time(length(longest));
    Some(format!(
        "the longest {name} was {duration}, {}",
        trace.moment(longest.start)
    ))
}
