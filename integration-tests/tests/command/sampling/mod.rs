//! What is sampled beside the GPU's work: stacks, the card's sensors, and memory.

mod memory;
mod sensors;
mod stacks;

use integration_tests::harness::{Finished, Lab, sql};
use serde_json::Value;
use sim_driver::Card;

use crate::{exits, report, stagelight, workload};

const MS: u64 = 1_000_000;

fn lab_of(card: Card) -> Lab {
    Lab::simulated([card.with_display(MS)]).without_truth()
}

#[track_caller]
fn record(lab: &Lab, flags: &[&str], arguments: &[&str]) -> Finished {
    exits(0, lab.record(flags, &[&[&*workload()], arguments].concat()))
}

/// Runs `stagelight`, which must exit with `code` and print each of these.
#[track_caller]
fn prints(lab: &Lab, code: i32, arguments: &str, parts: &[&str]) -> String {
    let output = stagelight(lab, code, arguments).stdout;
    let words = Vec::from_iter(output.split(' ').filter(|word| !word.is_empty())).join(" ");
    for part in parts {
        assert!(words.contains(part), "no {part:?} in:\n{output}");
    }
    output
}

#[track_caller]
fn check(lab: &Lab, code: i32, rule: &str, expected: &str) {
    crate::verdicts::check(lab, code, rule, &[], expected);
}

/// Returns the column `line` of a query, from a trace in which Perfetto finds no error.
#[track_caller]
fn lines(lab: &Lab, query: &str) -> Vec<String> {
    let rows = sql(&lab.trace().path, &[query]).remove(0);
    rows.iter()
        .map(|row| row["line"].as_str().unwrap().into())
        .collect()
}

#[track_caller]
fn slow_frame(report: &Value, number: u64) -> &Value {
    let mut slow = report["frames"][0]["slow"].as_array().unwrap().iter();
    slow.find(|frame| frame["frame"] == number)
        .unwrap_or_else(|| panic!("frame {number} is not slow: {report:#}"))
}

/// Compiles a file of `programs` into the lab. `command` is the compiler with its flags.
fn compile(lab: &Lab, command: &str, source: &str, output: &str) {
    let source = format!("{}/programs/{source}", env!("CARGO_MANIFEST_DIR"));
    let words = Vec::from_iter(command.split(' ').chain([&source, "-o", output]));
    exits(0, lab.bare(&words));
}
