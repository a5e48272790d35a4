//! The command and the libraries behind it. The files beside this one test `record` and `run`, and
//! each directory tests another part.

mod about;
mod analysis;
mod atp;
mod carrying;
mod casualties;
mod compare;
mod configs;
mod endings;
mod flight;
mod live_line;
mod namespaces;
mod output;
mod panels;
mod processes;
mod released;
mod ruler;
mod sampling;
mod saving;
mod schema;
mod selection;
mod shaders;
mod signals;
mod silence;
mod verdicts;

use std::process::Command;

use integration_tests::harness::{Finished, Lab, Running, built};

fn lab() -> Lab {
    Lab::default().with_validation(false)
}

fn simulated() -> Lab {
    Lab::simulated([sim_driver::Card::discrete()]).without_truth()
}

/// These flags of `record` choose its own service, and a running `traced`.
const SERVICES: [&[&str]; 2] = [&[], &["--system"]];

/// Runs `stagelight` with these arguments, quoted as for a shell. It must exit with `code`.
#[track_caller]
fn stagelight(lab: &Lab, code: i32, arguments: &str) -> Finished {
    let mut command = lab.command(built("stagelight"));
    command.args(shlex::split(arguments).unwrap());
    exits(code, command)
}

/// Returns the report on the lab's trace, as JSON.
#[track_caller]
fn report(lab: &Lab) -> serde_json::Value {
    serde_json::from_str(&stagelight(lab, 0, "report trace.pftrace --format json").stdout).unwrap()
}

fn workload() -> String {
    built("workload")
}

/// Runs a command that must exit with `code`.
#[track_caller]
fn exits(code: i32, command: Command) -> Finished {
    Running::start(command).finish_with(code)
}

#[track_caller]
fn assert_says(finished: &Finished, text: &str) {
    finished.assert_says(text);
}

/// The names of the lab's traces, whole or partial.
fn traces(lab: &Lab) -> Vec<String> {
    let entries = std::fs::read_dir(lab.path("")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.contains("pftrace")).collect();
    names.sort();
    names
}
