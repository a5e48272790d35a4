//! The compiles of each process, and which of them stalled it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::select::Filter;
use crate::trace::{Compile, Process, Trace};

/// Summarises the compiles of one process.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CompileReport {
    /// This process made the calls.
    #[serde(flatten)]
    pub process: Process,
    /// There were so many calls, whether or not they stalled.
    pub count: u64,
    /// The calls took this long, on all threads together.
    #[serde(rename = "total_ns")]
    pub total: u64,
    /// These calls stalled. The longest comes first.
    pub stalls: Vec<Compile>,
}

impl CompileReport {
    pub(super) fn of_each_process(trace: &Trace, filter: &Filter) -> Vec<Self> {
        let window = filter.window(trace);
        let passes = |compile: &&Compile| {
            window.contains(&compile.start) && filter.takes_process(&compile.process)
        };
        let mut reports = BTreeMap::new();
        for compile in trace.compiles().iter().filter(passes) {
            let report = reports.entry(compile.process.pid).or_insert_with(|| Self {
                process: compile.process.clone(),
                count: 0,
                total: 0,
                stalls: Vec::new(),
            });
            report.count += 1;
            report.total = report.total.saturating_add(compile.duration);
            if compile.stalls(Compile::STALL) {
                report.stalls.push(compile.clone());
            }
        }
        for report in reports.values_mut() {
            report.stalls.sort_by_key(|stall| Reverse(stall.duration));
        }
        reports.into_values().collect()
    }
}
