//! Checks rules on compile stalls and memory. Each process is judged by itself.

use std::collections::BTreeMap;

use super::{hints, sensors};
use crate::rules::finding::{Finding, Metric};
use crate::rules::rule::{CompileStalls, MemoryBudget, PeakMemory, ProcessRule, Rule};
use crate::rules::values::{Bounds, Bytes, Share, Time, Warmup};
use crate::text;
use crate::trace::{Budget, Compile, Memory, Process, Trace, Watched};

pub fn check(rule: &Rule, limits: &ProcessRule, trace: &Trace) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(limit) = &limits.compile_stalls {
        findings.extend(check_compile_stalls(rule, limit, trace));
    }
    if let Some(limit) = &limits.peak_memory {
        findings.extend(check_peak_memory(rule, limit, trace));
    }
    if let Some(limit) = &limits.memory_budget {
        findings.extend(check_memory_budget(rule, limit, trace));
    }
    for (sensor, limits) in &limits.sensors {
        findings.extend(sensors::check(rule, *sensor, limits, trace));
    }
    findings
}

fn check_compile_stalls(rule: &Rule, limit: &CompileStalls, trace: &Trace) -> Vec<Finding> {
    let mut compiles_by_pid = BTreeMap::<_, (&Process, Vec<&Compile>)>::new();
    for watched in trace.watched.iter().filter(|watched| watched.compiles) {
        compiles_by_pid.insert(watched.process.pid, (&watched.process, Vec::new()));
    }
    for compile in trace.compiles() {
        let entry = compiles_by_pid.entry(compile.process.pid);
        let (_, compiles) = entry.or_insert((&compile.process, Vec::new()));
        compiles.push(compile);
    }
    let watched_processes: Vec<_> = compiles_by_pid
        .values()
        .map(|&(process, _)| process)
        .collect();
    compiles_by_pid.retain(|_, (process, _)| rule.filter.takes_process(process));
    if compiles_by_pid.is_empty() {
        let advice = "record from the program's start, and without --compiles=false";
        return vec![absent(
            "compile",
            advice,
            rule,
            watched_processes.into_iter(),
        )];
    }
    let Time(over) = limit.over.unwrap_or(Time(Compile::STALL));
    let judge = |(process, compiles): (&Process, Vec<&Compile>)| {
        let Some(from) = end_of_warmup(rule, trace, process) else {
            return all_skipped(process);
        };
        let stalls = compiles
            .iter()
            .filter(|compile| compile.start >= from && compile.stalls(over));
        let measurement = Bounds::at_most(limit.max)
            .measure(Metric::CompileStalls, stalls.clone().count() as u64)
            .of_subject(process);
        let worst_case = measurement.breach().and_then(|_| {
            let longest = stalls.rev().max_by_key(|stall| stall.duration)?;
            let duration = text::time(longest.duration);
            Some(format!(
                "the longest was {longest}, {duration}, {}",
                trace.moment(longest.start)
            ))
        });
        Finding::judging(&format!("compile stalls of {process} are"), measurement).and(worst_case)
    };
    let mut findings: Vec<_> = compiles_by_pid.into_values().map(judge).collect();
    for Watched {
        process, compiles, ..
    } in &trace.watched
    {
        if !compiles && rule.filter.takes_process(process) {
            findings.push(Finding::failure(format!(
                "the compiles of {process} were not recorded"
            )));
        }
    }
    findings
}

fn check_peak_memory(rule: &Rule, limit: &PeakMemory, trace: &Trace) -> Vec<Finding> {
    let is_selected = |memory: &&Memory| {
        let is_wanted_heap = match limit.heap {
            Some(index) => memory.heap_index == Some(index),
            None => memory.heap.is_none(),
        };
        is_wanted_heap && rule.filter.takes_process(&memory.process)
    };
    let judge = |memory: &Memory| {
        let process = &memory.process;
        let Some(from) = end_of_warmup(rule, trace, process) else {
            return Some(all_skipped(process));
        };
        let peak = memory.peak(from..u64::MAX)?;
        let measurement = Bounds::at_most(limit.max)
            .measure(Metric::PeakMemory, Bytes(peak.bytes))
            .of_subject(process);
        let worst_case = measurement
            .breach()
            .map(|_| format!("it was reached {}", trace.moment(peak.time)));
        let opening = match &peak.heap {
            Some(heap) => format!("peak memory of {process} on {heap} is"),
            None => format!("peak memory of {process} is"),
        };
        Some(Finding::judging(&opening, measurement).and(worst_case))
    };
    let findings: Vec<_> = trace
        .memory()
        .iter()
        .filter(is_selected)
        .filter_map(judge)
        .collect();
    if !findings.is_empty() {
        return findings;
    }
    let what = match limit.heap {
        Some(index) => format!("memory on heap {index}"),
        None => "memory".to_owned(),
    };
    let advice =
        "it takes the data source vulkan.memory_tracker, and a program that allocates some";
    let processes = trace.memory().iter().map(|memory| &memory.process);
    vec![absent(&what, advice, rule, processes)]
}

fn check_memory_budget(rule: &Rule, limit: &MemoryBudget, trace: &Trace) -> Vec<Finding> {
    let is_selected = |budget: &&Budget| {
        limit.heap.is_none_or(|index| index == budget.heap_index)
            && rule.filter.takes_process(&budget.process)
    };
    let judge = |budget: &Budget| {
        let process = &budget.process;
        let Some(from) = end_of_warmup(rule, trace, process) else {
            return Some(all_skipped(process));
        };
        let peak = budget.peak(&(from..u64::MAX))?;
        let measurement = Bounds::at_most(limit.max)
            .measure(Metric::MemoryBudget, Share(peak.share()))
            .of_subject(process);
        let worst_case = measurement.breach().map(|_| {
            let [usage, budget] = [peak.usage, peak.budget].map(text::bytes);
            format!("that was {usage} of {budget}, {}", trace.moment(peak.time))
        });
        let opening = format!("use of the budget by {process} on {} is", peak.heap);
        Some(Finding::judging(&opening, measurement).and(worst_case))
    };
    let findings = Vec::from_iter(trace.budgets.iter().filter(is_selected).filter_map(judge));
    if !findings.is_empty() {
        return findings;
    }
    let what = limit
        .heap
        .map_or("budget".into(), |index| format!("budget of heap {index}"));
    let advice =
        "it takes the data source vulkan.memory_tracker, and a driver with VK_EXT_memory_budget";
    vec![absent(
        &what,
        advice,
        rule,
        trace.budgets.iter().map(|budget| &budget.process),
    )]
}

/// Returns when the warm-up ends for a process, or `None` if it lasts as long as the trace. A count
/// is of frames, and skips nothing in a process that has none.
pub fn end_of_warmup(rule: &Rule, trace: &Trace, process: &Process) -> Option<u64> {
    let tracks = || {
        trace
            .frame_tracks()
            .iter()
            .filter(|track| track.process.pid == process.pid)
    };
    let end = match rule.warmup {
        Some(Warmup::Time(time)) => trace.after_start(time),
        Some(Warmup::Count(count @ 1..)) if tracks().next().is_some() => {
            let last_skipped = usize::try_from(count - 1).ok()?;
            tracks()
                .filter_map(|track| Some(track.frames().get(last_skipped)?.end()))
                .min()?
        }
        _ => return Some(0),
    };
    (end < trace.span().end).then_some(end)
}

pub fn all_skipped(process: &Process) -> Finding {
    Finding::failure(format!("the warm-up skips all of {process}"))
}

/// Says that the selected processes have no such data. If others have, the rule may mean those.
fn absent<'a>(
    what: &str,
    advice: &str,
    rule: &Rule,
    processes_with_data: impl Iterator<Item = &'a Process>,
) -> Finding {
    let names = processes_with_data.filter_map(|process| process.name.as_deref());
    let hint = hints::near("process", &rule.filter.process, names).unwrap_or(advice.into());
    Finding::failure(format!("no {what} is in the trace; {hint}"))
}
