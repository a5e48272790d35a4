//! The flight recorder: `record --keep-last`, and Perfetto's triggers under `traced`.

mod incidents;
mod keeping;
mod triggers;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use integration_tests::harness::{Lab, Running, built, eventually};
use sim_driver::Card;
use stagelight_analysis as analysis;

fn lab() -> Lab {
    Lab::simulated([Card::discrete()])
}

/// Starts `record` with the flags, which are separated by spaces, on a scripted program.
fn record(lab: &Lab, flags: &str, steps: &[&str]) -> Running {
    let flags: Vec<_> = flags.split(' ').collect();
    Running::start(lab.record(&flags, &[&[&*built("scripted")], steps].concat()))
}

fn await_file(lab: &Lab, name: &str) {
    eventually(name, || lab.path(name).exists().then_some(()));
}

/// The names of the dispatches in a trace, each once.
fn dispatches(trace: &Path) -> Vec<String> {
    let trace = analysis::Trace::open(trace).unwrap();
    let stages = trace.queues().iter().flat_map(|it| it.stages());
    let names = stages.map(|it| trace.name_of(it));
    let names = names.filter(|it| it.kind == "dispatch");
    Vec::from_iter(BTreeSet::from_iter(names.map(|it| it.name.to_string())))
}

/// What `report` and `check` hold against a trace.
fn faults(trace: &Path) -> Vec<String> {
    let summary = analysis::Summary::read(File::open(trace).unwrap());
    summary.unwrap().integrity.faults()
}
