//! The layer on unruly clocks, with untidy names, and among other layers and devices.

mod clocks;
mod layer_chain;
mod names;

use integration_tests::harness::{Finished, Lab, Running, Slice, Trace, built};
use sim_driver::Card;

fn simulated() -> Lab {
    Lab::simulated([Card::discrete()])
}

/// The simulated driver, and a software one with validation.
fn both_drivers() -> [Lab; 2] {
    [simulated(), Lab::default()]
}

/// Records a workload, and holds its dispatches against the driver's record if there is one.
#[track_caller]
fn record(lab: &Lab, workload: &[&str]) -> (Finished, Trace) {
    let (run, trace) = lab.recorded(&[], &[&[&*built("workload")], workload].concat());
    if lab.path("simulated.jsonl").exists() {
        let truth = lab.truth();
        let ran = truth.commands_named("vkCmdDispatch");
        let mut ran: Vec<_> = ran.map(|it| it.start_ns).collect();
        ran.sort_unstable();
        let (shown, error) = (dispatches(&trace), clock_error(&trace));
        assert_eq!(shown.len(), ran.len());
        for (slice, start) in shown.into_iter().zip(ran) {
            assert!(
                slice.start.abs_diff(start) <= error,
                "{slice:?} began at {start} ± {error}"
            );
        }
    }
    (run, trace)
}

/// As [`record`], for a workload of which nothing may be missing.
#[track_caller]
fn record_whole(lab: &Lab, workload: &[&str]) -> (Finished, Trace) {
    let (run, trace) = record(lab, workload);
    assert_eq!(trace.missing(), []);
    (run, trace)
}

#[track_caller]
fn run_without_layer(lab: &Lab, workload: &[&str]) -> Finished {
    Running::start(lab.bare(&[&[&*built("workload")], workload].concat())).finish_cleanly()
}

fn dispatches(trace: &Trace) -> Vec<&Slice> {
    trace
        .slices
        .iter()
        .filter(|it| it.kind == "dispatch")
        .collect()
}

/// How far the trace says that its times may be off.
fn clock_error(trace: &Trace) -> u64 {
    trace.counters["clock error"]
}
