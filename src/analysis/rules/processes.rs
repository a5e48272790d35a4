//! Rules on compile stalls and peak memory. Each process is judged by itself.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use super::hints::near;
use super::values::{Bounds, Bytes, Time, Warmup};
use super::{Finding, Rule, Status};
use crate::{Compile, Memory, Process, Trace, text};

/// It has at least one of the two.
#[derive(Debug)]
pub struct ProcessRule {
    pub compile_stalls: Option<CompileStalls>,
    pub peak_memory: Option<PeakMemory>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a limit such as { max = 0 }")]
pub struct CompileStalls {
    max: u64,
    /// Shorter compiles are not counted.
    over: Option<Time>,
}

#[derive(Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a limit such as { max = \"512MiB\" }"
)]
pub struct PeakMemory {
    max: Bytes,
    heap: Option<u32>,
}

impl fmt::Display for ProcessRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match (&self.compile_stalls, &self.peak_memory) {
            (Some(_), Some(_)) => "compiles and memory",
            (Some(_), None) => "compiles",
            (None, _) => "memory",
        })
    }
}

impl ProcessRule {
    pub fn check(&self, rule: &Rule, trace: &Trace) -> Vec<Finding> {
        let stalls = self.compile_stalls.iter().map(|it| it.check(rule, trace));
        let memory = self.peak_memory.iter().map(|it| it.check(rule, trace));
        stalls.chain(memory).flatten().collect()
    }
}

/// When the warm-up ends for a process. A count is of frames, and skips nothing where there are none.
fn warm_from(rule: &Rule, trace: &Trace, process: &Process) -> Result<u64, Finding> {
    let mut tracks = (trace.frame_tracks().iter()).filter(|it| it.process.pid == process.pid);
    let end = match rule.warmup {
        Some(Warmup::Time(Time(time))) => trace.span().start.saturating_add(time),
        Some(Warmup::Count(count @ 1..)) if tracks.clone().next().is_some() => {
            let ends = (tracks.by_ref()).filter_map(|it| it.frames().get(count as usize - 1));
            ends.map(|it| it.end()).min().unwrap_or(u64::MAX)
        }
        _ => return Ok(0),
    };
    match end < trace.span().end {
        true => Ok(end),
        false => Err(Finding::new(
            Status::Failed,
            format!("the warm-up skips all of {process}"),
        )),
    }
}

/// `all` are the processes that have such data.
fn absent<'a>(
    what: &str,
    hint: &str,
    rule: &Rule,
    all: impl Iterator<Item = &'a Process>,
) -> Vec<Finding> {
    let names = all.filter_map(|it| it.name.as_deref()).collect();
    let hint = near("process", &rule.filter.process, names).unwrap_or(hint.into());
    let message = format!("no {what} is in the trace; {hint}");
    vec![Finding::new(Status::Failed, message)]
}

impl CompileStalls {
    fn check(&self, rule: &Rule, trace: &Trace) -> Vec<Finding> {
        let mut processes = BTreeMap::<_, Vec<&Compile>>::new();
        for compile in (trace.compiles().iter()).filter(|it| rule.filter.takes_process(&it.process))
        {
            processes
                .entry(compile.process.pid)
                .or_default()
                .push(compile);
        }
        if processes.is_empty() {
            let hint = "record from the program's start, and without --compiles=false";
            return absent(
                "compile",
                hint,
                rule,
                trace.compiles().iter().map(|it| &it.process),
            );
        }
        let over = self.over.map_or(Compile::STALL, |it| it.0);
        let judge = |compiles: Vec<&Compile>| {
            let process = &compiles[0].process;
            let from = warm_from(rule, trace, process)?;
            let stalls = (compiles.iter()).filter(|it| it.start >= from && it.stalls(over));
            let (breach, mut words) =
                Bounds::at_most(self.max).judge(stalls.clone().count() as u64);
            let longest = stalls.rev().max_by_key(|it| it.duration);
            words.extend(longest.filter(|_| breach.is_some()).map(|it| {
                let (time, moment) = (text::time(it.duration), trace.moment(it.start));
                format!("; the longest was {it}, {time}, {moment}")
            }));
            let message = format!("compile stalls of {process} are {words}");
            Ok(Finding::passing_if(breach.is_none(), message))
        };
        let findings = processes.into_values().map(judge);
        findings
            .map(|it| it.unwrap_or_else(|failure| failure))
            .collect()
    }
}

impl PeakMemory {
    fn check(&self, rule: &Rule, trace: &Trace) -> Vec<Finding> {
        let wanted = self.heap.map(|index| format!("heap {index}"));
        let is_meant =
            |it: &&Memory| it.heap_index == self.heap && rule.filter.takes_process(&it.process);
        let judge = |memory: &Memory| {
            let from = match warm_from(rule, trace, &memory.process) {
                Ok(from) => from,
                Err(failure) => return Some(failure),
            };
            let peak = memory.peak(from..u64::MAX)?;
            let (breach, mut words) = Bounds::at_most(self.max).judge(Bytes(peak.bytes));
            words.extend(breach.map(|_| format!("; it was reached {}", trace.moment(peak.time))));
            let heap = String::from_iter(peak.heap.map(|heap| format!(" on {heap}")));
            let message = format!("peak memory of {}{heap} is {words}", peak.process);
            Some(Finding::passing_if(breach.is_none(), message))
        };
        let findings = Vec::from_iter(trace.memory().iter().filter(is_meant).filter_map(judge));
        if !findings.is_empty() {
            return findings;
        }
        let what = wanted.map_or("memory".into(), |heap| format!("memory on {heap}"));
        let hint =
            "it takes the data source vulkan.memory_tracker, and a program that allocates some";
        absent(
            &what,
            hint,
            rule,
            trace.memory().iter().map(|it| &it.process),
        )
    }
}
