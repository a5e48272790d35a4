//! Rules about when stages run: order, overlap between queues, and utilisation.

use std::ops::Range;

use super::hints::no_match;
use super::rule::{Matches, in_time_order};
use super::values::{Bounds, Breach, Share, Warmup};
use super::{Finding, Rule, Status};
use crate::stretch::{Split, length};
use crate::{Filter, Queue, Stage, Trace, text};

/// The nth execution of one side belongs with the nth of the other. Where one side runs a whole
/// number of times as often, its executions pair up in groups.
pub fn order(rule: &Rule, later: &Filter, trace: &Trace) -> Finding {
    let (firsts, seconds) = (
        in_time_order(&rule.filter, trace),
        in_time_order(later, trace),
    );
    if seconds.is_empty() {
        return Finding::new(Status::Failed, no_match(later, trace));
    }
    let pairs = firsts.len().min(seconds.len());
    if firsts.len() % pairs != 0 || seconds.len() % pairs != 0 {
        let (ours, theirs) = (firsts.len(), seconds.len());
        return Finding::new(
            Status::Failed,
            format!("its {ours} executions cannot be paired with the {theirs} of {later}"),
        );
    }
    let mut after_warmup = rule.after_warmup(trace);
    let groups = firsts
        .chunks(firsts.len() / pairs)
        .zip(seconds.chunks(seconds.len() / pairs));
    let lateness = groups.filter_map(|(firsts, seconds)| {
        let end = firsts
            .iter()
            .filter(|it| after_warmup(it.1))
            .map(|it| it.1.end())
            .max()?;
        Some((
            end.saturating_sub(seconds[0].1.start()),
            seconds[0].1.start(),
        ))
    });
    let lateness: Vec<_> = lateness.collect();
    let (all, late) = (
        lateness.len(),
        lateness.iter().filter(|it| it.0 > 0).count(),
    );
    match lateness.into_iter().max().filter(|_| late > 0) {
        None => Finding::new(
            Status::Passed,
            format!("it ends before {later} starts, {all} times of {all}"),
        ),
        Some((by, at)) => {
            let (by, at) = (text::time(by), trace.moment(at));
            let message = format!(
                "it ends after {later} has started, {late} times of {all}; the worst was {by} late, {at}"
            );
            Finding::new(Status::Failed, message)
        }
    }
}

/// The share of the stages' time during which one of the others runs on another queue.
pub fn overlap(matches: &Matches, with: &Filter, bounds: &Bounds<Share>, trace: &Trace) -> Finding {
    let others = in_time_order(with, trace);
    let mut split = Split::default();
    for queue in trace.queues() {
        let ours = covered(matches, |it| std::ptr::eq(it, queue));
        if ours.is_empty() {
            continue;
        }
        let theirs = covered(&others, |it| !std::ptr::eq(it, queue));
        if theirs.is_empty() {
            let message = match others.is_empty() {
                true => no_match(with, trace),
                false => format!("{with} runs on no other queue than {}", queue.name),
            };
            return Finding::new(Status::Failed, message);
        }
        for stretch in ours {
            split.add(stretch, &theirs);
        }
    }
    let parts = [
        ("stretch together", split.inside),
        ("stretch alone", split.outside),
    ];
    judge_share(&format!("overlap with {with}"), parts, bounds, trace)
}

/// For each queue, the share of the trace after the warm-up during which the stages run.
pub fn utilisation(
    rule: &Rule,
    matches: &Matches,
    bounds: &Bounds<Share>,
    trace: &Trace,
) -> Vec<Finding> {
    let start = match rule.warmup {
        None => trace.span().start,
        Some(Warmup::Time(time)) => trace.span().start.saturating_add(time.0),
        Some(Warmup::Count(_)) => matches[0].1.start(),
    };
    let window = start..trace.span().end;
    // Labels that span submissions cover idle time too.
    let is_work = |queue: &Queue, stage: &Stage| queue.lane_of(*stage) == crate::trace::Lane::Work;
    let work: Matches = matches
        .iter()
        .copied()
        .filter(|(queue, stage)| is_work(queue, stage))
        .collect();
    let judge = |queue: &Queue| {
        matches.iter().find(|it| std::ptr::eq(it.0, queue))?;
        let mut split = Split::default();
        split.add(
            window.clone(),
            &covered(&work, |it| std::ptr::eq(it, queue)),
        );
        let parts = [("busy stretch", split.inside), ("pause", split.outside)];
        let what = format!("utilisation of {}", queue.name);
        Some(judge_share(&what, parts, bounds, trace))
    };
    trace.queues().iter().filter_map(judge).collect()
}

/// The time that the stages on some queues cover, as sorted stretches that do not touch.
fn covered(matches: &Matches, on: impl Fn(&Queue) -> bool) -> Vec<Range<u64>> {
    let mut stretches: Vec<Range<u64>> = Vec::new();
    for (_, stage) in matches.iter().filter(|(queue, _)| on(queue)) {
        match stretches.last_mut() {
            Some(last) if stage.start() <= last.end => last.end = last.end.max(stage.end()),
            _ => stretches.push(stage.start()..stage.end()),
        }
    }
    stretches
}

/// Judges the first part's share of both. Each part has a name for one of its stretches.
fn judge_share(
    what: &str,
    parts: [(&str, Vec<Range<u64>>); 2],
    bounds: &Bounds<Share>,
    trace: &Trace,
) -> Finding {
    let total = |stretches: &[_]| stretches.iter().map(|it| length(it) as f64).sum::<f64>();
    let [first, second] = parts.each_ref().map(|it| total(&it.1));
    let (breach, mut words) = bounds.judge(Share(first / (first + second).max(1.0)));
    let too_large = breach.map(|breach| match breach {
        Breach::Above => &parts[0],
        Breach::Below => &parts[1],
    });
    words.extend(too_large.and_then(|(name, stretches)| {
        let longest = stretches.iter().rev().max_by_key(|it| length(it))?;
        let (time, moment) = (text::time(length(longest)), trace.moment(longest.start));
        Some(format!("; the longest {name} was {time}, {moment}"))
    }));
    Finding::passing_if(breach.is_none(), format!("{what} is {words}"))
}
