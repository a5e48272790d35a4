//! `report`, `check` and `diff` on recordings of programs whose slow frames and counts are known.
//!
//! A loaded machine adds stutters of its own, so only the planted frames are judged.

mod causes;
mod counters;
mod timeline;

use integration_tests::harness::{Finished, Lab, Running, built};
use serde_json::Value;

const TRACE: &str = "trace.pftrace";

#[track_caller]
fn record(lab: &Lab, flags: &[&str], workload: &[&str]) -> Finished {
    let program = built("workload");
    Running::start(lab.record(flags, &[&[&*program], workload].concat())).finish_cleanly()
}

/// What it prints. It must exit with `code`.
#[track_caller]
fn stagelight(lab: &Lab, code: i32, arguments: &[&str]) -> String {
    let command = lab.bare(&[&[&*built("stagelight")], arguments].concat());
    let finished = Running::start(command).finish();
    assert_eq!(finished.status.code(), Some(code), "{finished}");
    finished.stdout
}

fn report(lab: &Lab, flags: &[&str]) -> Value {
    let arguments = [&["report", TRACE, "--format", "json"], flags].concat();
    serde_json::from_str(&stagelight(lab, 0, &arguments)).unwrap()
}

/// Checks one rule, whose lines are separated by `;`, on the last recording.
#[track_caller]
pub fn check(lab: &Lab, code: i32, rule: &str, flags: &[&str], expected: &str) {
    let text = format!("[[rule]]\n{}", rule.replace("; ", "\n"));
    std::fs::write(lab.path("rules.toml"), text).unwrap();
    let arguments = [&["check", TRACE, "--rules", "rules.toml"], flags].concat();
    let output = stagelight(lab, code, &arguments);
    assert!(output.contains(expected), "no {expected:?} in:\n{output}");
}
