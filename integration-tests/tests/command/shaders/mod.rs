//! From a slice to its shader, on the workload `materials` and a card that gives statistics.

mod dump;
mod identity;
mod rules;
mod tree;

use integration_tests::harness::{Lab, Running, Trace};
use serde_json::Value;
use sim_driver::{Card, Extension};

use crate::{stagelight, workload};

fn lab() -> Lab {
    Lab::simulated([Card::discrete().with(&[Extension::PipelineExecutables])]).without_truth()
}

/// Records `materials` with these arguments into the file `name`.
fn record(lab: &Lab, name: &str, flags: &str, arguments: &str) -> Trace {
    let workload = workload();
    let program = format!("materials {arguments}");
    let program = Vec::from_iter([&*workload].into_iter().chain(program.split(' ')));
    let flags = Vec::from_iter(flags.split_whitespace());
    Running::start(lab.record(&flags, &program)).finish_cleanly();
    std::fs::rename(lab.path("trace.pftrace"), lab.path(name)).unwrap();
    Trace::load(&lab.path(name))
}

fn json(lab: &Lab, arguments: &str) -> Value {
    let output = stagelight(lab, 0, &format!("{arguments} --format json"));
    serde_json::from_str(&output.stdout).unwrap()
}

/// Returns the hashes of the ground, the water and the blur, from a trace of the level `draw`.
fn hashes(trace: &Trace) -> [String; 3] {
    let of_kind = |kind: &str, nth| {
        let mut slices = trace.slices.iter().filter(|slice| slice.kind == kind);
        slices.nth(nth).unwrap().details["pipeline"].clone()
    };
    [
        of_kind("draw", 0),
        of_kind("draw", 1),
        of_kind("dispatch", 1),
    ]
}
