//! The layer as a guest in a process, and as a client of a service that may fail it.

mod address_space;
mod descriptors;
mod diagnostics;
mod endings;
mod frozen;
mod habits;
mod memcheck;
mod panics;
mod sessions;
mod soak;

use std::fs;
use std::ops::Range;
use std::process::Command;

use integration_tests::harness::{Finished, Lab, Running, Trace, Traced, built, eventually};
use sim_driver::Card;
use stagelight_analysis::Summary;

/// The flags of `record` for its embedded service, and for a real `traced`.
const SERVICES: [&[&str]; 2] = [&[], &["--system"]];

fn workload() -> String {
    built("workload")
}

fn simulated() -> Lab {
    Lab::simulated([Card::discrete()])
}

/// Turns off the simulated driver's record, which is large and needs a descriptor.
fn without_truth(mut command: Command) -> Command {
    let config = sim_driver::Config::default().to_json().unwrap();
    command.env(sim_driver::CONFIG_VARIABLE, config);
    command
}

/// Records a workload through each service. It must exit with `status`, and draw no complaint.
fn with_each_service(lab: &Lab, name: &str, status: i32, check: impl Fn(&Finished, &Trace)) {
    let _traced = Traced::start(lab);
    for flags in SERVICES {
        let run = Running::start(without_truth(lab.record(flags, &[&workload(), name]))).finish();
        assert_eq!(run.status.code(), Some(status), "{flags:?} {run}");
        assert_eq!(run.complaints(), [""; 0], "{flags:?}");
        check(&run, &lab.trace());
    }
}

/// Starts a workload for `traced` to attach to, and leaves it at its first pause.
fn attachable(lab: &Lab, traced: &Traced, program: &[&str], pause: &str) -> Running {
    let mut program = Running::start(lab.run(&[], program));
    program.reach(pause);
    traced.wait_for_producer();
    program
}

#[track_caller]
fn play_until(program: &mut Running, pause: &str) {
    program.resume();
    program.reach(pause);
}

/// The outline of these frames of the `rounds` workload.
fn frames(numbers: Range<u32>) -> String {
    let frames: Vec<_> = numbers.map(|it| format!("frame {it}(step)")).collect();
    frames.join(" ")
}

/// Waits until the file that `record` is still writing holds this many stages.
fn wait_for_stages_on_disk(lab: &Lab, stages: u64) {
    eventually("the stages to reach the disk", || {
        let mut files = fs::read_dir(lab.path(""))
            .ok()?
            .flatten()
            .map(|it| it.path());
        let partial = files.find(|path| path.extension() == Some("partial".as_ref()))?;
        let summary = Summary::read(&fs::read(partial).ok()?[..]).ok()?;
        (summary.stages >= stages).then_some(())
    });
}
