//! Holds the layer's counters against what a dispatch of a known size must give.

use anyhow::Result;
use stagelight_analysis::{Kind, Trace, Values};
use stagelight_driver::inspect::Abilities;
use stagelight_driver::inspect::workloads::{GROUP_SIZE, Workload};
use stagelight_format::counters::statistics::is_statistic;

use super::{Check, Status, trial};

const INVOCATIONS: &str = "compute_invocations";

pub fn check(device: usize, abilities: &Abilities, groups: u32) -> Result<Vec<Check>> {
    // Counts do not depend on the time that the work takes, so a small dispatch will do.
    let groups = groups.min(64);
    let record = |selection| {
        let flags = ["--level=pass", "--counter-boundary=pass", selection];
        trial::recorded(device, Workload::Dispatches { groups }, &flags).map(|(_, trace)| trace)
    };
    let statistics = if abilities.pipeline_statistics == 0 {
        Check::not_made("statistics", Status::Note, "the device has none")
    } else {
        invocations(&record("--counters=statistics")?, groups)
    };
    let hardware = match &abilities.no_hardware_counters {
        Some(reason) => Check::not_made("hardware counters", Status::Note, reason),
        None => hardware(&record("--counters=*")?),
    };
    Ok(vec![statistics, hardware])
}

fn dispatches(trace: &Trace) -> Vec<Values<'_>> {
    let queues = trace.queues().iter();
    let stages = queues.flat_map(|queue| trace.stages_with_values(queue));
    let dispatches = stages.filter(|&(stage, _)| trace.kind_of(stage) == Kind::Dispatch);
    dispatches.map(|(_, values)| values).collect()
}

/// Passes if every dispatch `is_right`, and there is one.
fn every_dispatch(
    subject: &'static str,
    trace: &Trace,
    what: &str,
    is_right: impl Fn(&Values) -> bool,
) -> Check {
    let all = dispatches(trace);
    let right = all.iter().filter(|values| is_right(values)).count();
    let passed = right == all.len() && right > 0;
    let mut text = vec![format!("{right} of {} dispatches have {what}", all.len())];
    if !passed {
        text.extend(trial::gaps(trace));
        let gaps = trace.counter_notes().missing.keys();
        text.extend(gaps.map(|cause| format!("no values: {cause}")));
    }
    Check::new(subject, passed, right as f64, text.join("; "))
}

fn invocations(trace: &Trace, groups: u32) -> Check {
    let expected = u64::from(groups) * GROUP_SIZE;
    let counter = trace.counter_notes().find(INVOCATIONS);
    let what = format!("exactly their {expected} {INVOCATIONS}");
    every_dispatch("statistics", trace, &what, |values| {
        counter.and_then(|counter| values.get(counter)) == Some(expected as f64)
    })
}

fn hardware(trace: &Trace) -> Check {
    let collected = &trace.counter_notes().collected;
    let has_counted =
        |(counter, value): (usize, f64)| value > 0.0 && !is_statistic(&collected[counter].name);
    let what = "a hardware counter above 0";
    every_dispatch("hardware counters", trace, what, |values| {
        values.iter().any(has_counted)
    })
}
