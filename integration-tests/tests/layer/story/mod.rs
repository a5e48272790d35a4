//! What a trace tells besides stages: frames, calls, arrows, compiles, memory and the log.

mod arrows;
mod calls;
mod frames;
mod log;
mod memory;

use std::path::Path;

use integration_tests::harness::{Lab, built, sql};
use serde_json::Value;
use sim_driver::{Card, Extension};

fn workload() -> String {
    built("workload")
}

fn simulated() -> Lab {
    let card = Card::discrete().with_display(1_000_000);
    Lab::simulated([card.with(&[
        Extension::FrameBoundary,
        Extension::PipelineCreationFeedback,
    ])])
}

/// The column `line` of each query's rows. The trace processor must find no error.
#[track_caller]
fn lines<const N: usize>(trace: &Path, queries: [&str; N]) -> [Vec<String>; N] {
    let errors = "select name as line from stats where value > 0 and severity != 'info'";
    let line = |row: &Value| row["line"].as_str().unwrap().to_owned();
    let results = sql(trace, &[&queries[..], &[errors]].concat());
    let mut all: Vec<Vec<_>> = (results.iter().map(|it| it.iter().map(line).collect())).collect();
    assert_eq!(all.pop().unwrap(), [""; 0]);
    all.try_into().unwrap()
}
