//! Memory, threads and descriptors stay flat. `STAGELIGHT_SOAK_SECONDS` sets for how long.

use std::time::{Duration, Instant};

use integration_tests::harness::{Finished, Running, Trace, Traced, config};

use super::{simulated, without_truth, workload};

/// Room for pools and tables to reach their working size.
const HEAP_SLACK: u64 = 256 << 10;
const RESIDENT_SLACK: u64 = 4 << 20;

/// Compares the second and last quarters of a run. A leak raises even the lowest sample.
#[track_caller]
pub fn assert_flat(run: &Finished) {
    for (name, slack) in [
        ("threads", 0),
        ("descriptors", 0),
        ("heap", HEAP_SLACK),
        ("resident", RESIDENT_SLACK),
    ] {
        let samples: Vec<u64> = run.facts(name);
        let lowest = |quarter: usize| {
            let range = quarter * samples.len() / 4..(quarter + 1) * samples.len() / 4;
            *samples[range].iter().min().unwrap()
        };
        let quarters = [0, 1, 2, 3].map(lowest);
        println!("{name}, lowest in each quarter: {quarters:?}");
        assert!(quarters[3] <= quarters[1] + slack, "{name}: {samples:?}");
    }
}

#[test]
fn sessions_names_and_objects_come_and_go_and_leave_nothing_behind() {
    let seconds = std::env::var("STAGELIGHT_SOAK_SECONDS").map_or(3, |it| it.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let lab = simulated();
    let traced = Traced::start(&lab);
    let mut program = Running::start(without_truth(lab.run(&[], &[&workload(), "soaking"])));
    let mut outlive_a_device = || {
        program.resume();
        program.reach("measured");
    };

    outlive_a_device();
    traced.wait_for_producer();

    let mut cycles = 0;
    let last = loop {
        let first = traced.session(&config(""));
        outlive_a_device();
        let second = traced.session(&config(r#"legacy_config: "level=draw""#));
        outlive_a_device();
        std::fs::remove_file(first.stop_unread()).unwrap();
        let second = second.stop_unread();
        outlive_a_device();
        cycles += 1;
        if cycles >= 12 && Instant::now() >= end {
            break second;
        }
        std::fs::remove_file(second).unwrap();
    };

    let run = program.finish_cleanly();
    println!(
        "{} sessions, {} frames",
        2 * cycles,
        run.fact::<u64>("frames")
    );
    assert_flat(&run);
    assert_eq!(run.messages(), [""; 0]);
    let trace = Trace::load(&last);
    assert!(trace.named("present").len() >= 20);
    assert_eq!(trace.counters["stages written"], trace.slices.len() as u64);
}
