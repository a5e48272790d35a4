//! Budgets for the hot paths, in counts that do not depend on the machine's load. They leave
//! about a quarter of room for other compilers. `scripts/bench counts` prints the present ones.

use std::collections::BTreeMap;

use integration_tests::harness::{Counts, Lab, Running, built, callgrind};
use sim_driver::Card;

const ANY: f64 = f64::INFINITY;

/// A section, and the most instructions, atomic operations and allocations for one of its calls.
type Budget = (&'static str, f64, f64, f64);

fn simulated() -> Lab {
    Lab::simulated([Card::discrete()]).without_truth()
}

/// The workload rests long enough for the worker to catch up under Valgrind.
fn program() -> [String; 4] {
    [built("cost"), "calls".into(), "4".into(), "200".into()]
}

#[track_caller]
fn assert_within(counts: &BTreeMap<String, Counts>, budgets: &[Budget]) {
    for &(section, instructions, atomics, allocations) in budgets {
        let it = counts[section];
        let holds = it.instructions <= instructions
            && it.atomics <= atomics
            && it.allocations <= allocations;
        assert!(holds, "{section}: {it:?}");
    }
    assert!(counts["draw"].instructions > 5.0, "the layer was not seen");
}

#[test]
fn with_no_session_calls_stay_within_their_budgets() {
    let (lab, program) = (simulated(), program());
    let program = program.each_ref().map(String::as_str);
    assert_within(
        &callgrind(&lab, |words| lab.run(&[], words), &program),
        &[
            ("state", 0.0, 0.0, 0.0),
            ("draw", 25.0, 0.0, 0.0),
            ("stage", 48.0, 0.0, 0.0),
            ("create", 600.0, 5.0, 1.1),
            ("name", 1150.0, 12.0, 2.1),
            ("allocate", 400.0, 2.1, 0.1),
            ("shader", 1500.0, ANY, ANY),
            ("submit", 230.0, 0.0, 0.0),
            ("fenced submit", 230.0, 0.0, 0.0),
        ],
    );
}

#[test]
fn at_the_pass_level_recording_takes_no_lock_and_allocates_nothing() {
    let (lab, program) = (simulated(), program());
    let program = program.each_ref().map(String::as_str);
    assert_within(
        &callgrind(&lab, |words| lab.record(&[], words), &program),
        &[
            ("state", 0.0, 0.0, 0.0),
            ("draw", 33.0, 0.0, 0.0),
            ("stage", 420.0, 0.0, 0.0),
            ("submit", 3700.0, 30.0, 0.2),
            ("fenced submit", 3900.0, 32.0, 0.2),
        ],
    );
}

#[test]
fn the_recordings_of_many_secondaries_serve_again() {
    let (lab, program) = (simulated(), [&built("cost"), "secondaries", "30"]);
    let counts = callgrind(&lab, |words| lab.record(&[], words), &program);
    assert!(
        counts["record"].allocations < 10.0,
        "{:?}",
        counts["record"]
    );
}

#[test]
fn with_no_session_submits_wake_no_thread_of_ours() {
    let lab = simulated();
    let program = [&built("cost"), "idle_submits"];
    let run = Running::start(lab.run(&[], &program)).finish_cleanly();
    let [before, after] = run.fact::<[BTreeMap<String, [u64; 2]>; 2]>("threads");
    for thread in ["stagelight-gpu", "stagelight-out"] {
        assert_eq!(before[thread][1], after[thread][1], "{thread}");
    }
}

#[test]
fn a_stage_without_details_takes_at_most_64_bytes() {
    let lab = simulated();
    let program = [&built("cost"), "stream", "20", "1000", "1000000"];
    Running::start(lab.record(&["--details=false"], &program)).finish_cleanly();
    let bytes = std::fs::metadata(lab.path("trace.pftrace")).unwrap().len();
    assert!((40..=64).contains(&bytes.div_ceil(20_000)), "{bytes}");
}

#[test]
fn the_library_is_small_and_has_nothing_of_the_commands() {
    let (lab, library) = (simulated(), built("libstagelight.so"));
    let run = |words: &[&str]| Running::start(lab.bare(words)).finish_cleanly().stdout;
    let symbols = run(&["nm", "--demangle", &library]);
    assert!(symbols.contains("stagelight_vulkan::"));
    for foreign in ["tokio", "clap", "regex_automata", "stagelight_analysis"] {
        assert!(!symbols.contains(foreign), "{foreign}");
    }
    run(&["strip", "-o", "stripped", &library]);
    let bytes = std::fs::metadata(lab.path("stripped")).unwrap().len();
    assert!(bytes <= 5_000_000, "{bytes}");
}
