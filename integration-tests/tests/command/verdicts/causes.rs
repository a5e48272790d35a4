//! Each cause of a slow frame, and the rules that catch it.

use integration_tests::harness::{Finished, Lab, Running, built};
use serde_json::Value;
use sim_driver::Card;

use super::{TRACE, check, record, report, stagelight};

const MS: u64 = 1_000_000;

/// The stutter that a plant caused, which must have this verdict.
#[track_caller]
fn planted<'a>(run: &Finished, report: &'a Value, plant: &str, verdict: &str) -> &'a Value {
    let number = run.fact::<u64>(plant);
    let mut slow = report["frames"][0]["slow"].as_array().unwrap().iter();
    let frame = slow.find(|it| it["frame"] == number);
    let frame = frame.unwrap_or_else(|| panic!("{plant}: frame {number} is not slow: {report:#}"));
    assert!(
        frame["stutter"] == true && frame["verdict"] == verdict,
        "{plant}: {frame:#}"
    );
    frame
}

#[test]
fn each_planted_cause_gets_its_verdict_and_fails_its_rule() {
    let lab = Lab::simulated([Card::discrete().with_display(16 * MS)]);
    let run = record(&lab, &[], &["every_cause"]);
    let report = report(&lab, &[]);
    assert_eq!(report["frames"][0]["count"], 7 * 13);

    let grown = &planted(&run, &report, "long_dispatch", "gpu")["stages"][0];
    assert_eq!([&grown["name"], &grown["within"]], ["blur", "post"]);
    planted(&run, &report, "sleep", "cpu");
    planted(&run, &report, "sleep_beside_a_compile", "cpu");
    for plant in ["semaphore", "fence"] {
        let frame = planted(&run, &report, plant, "queue");
        assert_eq!(
            [&frame["queue"], &frame["stages"][0]["name"]],
            ["Compute 0", "particles"]
        );
    }
    for (plant, on_main_thread) in [("compile", true), ("awaited_compile", false)] {
        let compile = &planted(&run, &report, plant, "compile")["compile"];
        assert_eq!(compile["tid"] == compile["pid"], on_main_thread);
    }

    // A module and a pipeline in each of the two plants.
    check(
        &lab,
        0,
        "compile_stalls = { max = 4 }",
        &[],
        "are 4 (at most 4)",
    );
    check(
        &lab,
        1,
        "compile_stalls = { max = 3 }",
        &[],
        "are 4, above the limit of 3",
    );
    check(
        &lab,
        0,
        "stutters = { max = '50%' }",
        &[],
        "ok    stutters are",
    );
    check(
        &lab,
        1,
        "stutters = { max = 6, over = '400ms' }",
        &[],
        "FAIL  stutters are",
    );
    check(
        &lab,
        0,
        "kind = 'frame'; p50 = { max = '400ms' }",
        &[],
        "ok    p50 is",
    );
    check(
        &lab,
        1,
        "kind = 'frame'; p95 = { max = '400ms' }",
        &[],
        "; the longest was frame ",
    );
}

#[test]
fn a_program_that_the_display_paces_is_said_to_be_and_regresses_on_a_slower_one() {
    let on_display = |refresh| {
        let lab = Lab::simulated([Card::discrete().with_display(refresh)]);
        record(&lab, &[], &["paced_by_the_display"]);
        lab
    };
    let (fast, slow) = (on_display(5 * MS), on_display(250 * MS));
    let frames = &report(&slow, &["--slow", "200ms"])["frames"][0];
    assert_eq!(frames["verdict"], "display", "{frames:#}");
    let verdicts = frames["slow"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["verdict"]);
    assert!(
        verdicts.filter(|it| *it == "display").count() >= 6,
        "{frames:#}"
    );

    let rule = "kind = 'frame'; regression = { max = '50%', of = 'p50' }";
    let [fast_trace, slow_trace] = [&fast, &slow].map(|it| it.path(TRACE).display().to_string());
    check(
        &slow,
        1,
        rule,
        &["--baseline", &fast_trace],
        "FAIL  p50 of \"Frames 0\" went from",
    );
    check(
        &fast,
        0,
        rule,
        &["--baseline", &slow_trace],
        "ok    p50 of \"Frames 0\" went from",
    );
}

#[test]
fn a_real_drivers_labelled_frames_get_verdicts_and_its_memory_a_peak() {
    let lab = Lab::default();
    let run = record(&lab, &["--frame-label", "step"], &["slow_steps"]);
    let report = report(&lab, &[]);
    assert_eq!(
        planted(&run, &report, "long_dispatch", "gpu")["stages"][0]["name"],
        "solve"
    );
    planted(&run, &report, "sleep", "cpu");

    // Two kernels' buffers, and the plant.
    assert_eq!(report["memory"][0]["peak_bytes"], (2 << 18) + (64 << 20));
    check(
        &lab,
        0,
        "peak_memory = { max = '65MiB' }",
        &[],
        "is 64.5 MiB (at most",
    );
    check(
        &lab,
        1,
        "peak_memory = { max = '64MiB' }",
        &[],
        "is 64.5 MiB, above",
    );
    check(
        &lab,
        0,
        "compile_stalls = { max = 0 }",
        &[],
        "are 0 (at most 0)",
    );
}

#[test]
fn a_lost_device_is_reported_and_what_was_switched_off_fails_its_rule() {
    let lab = Lab::simulated([Card::discrete()]);
    let flags = ["--memory=false", "--compiles=false"];
    Running::start(lab.record(&flags, &[&built("workload"), "lose_the_device"])).finish();
    let table = stagelight(&lab, 0, &["report", TRACE]);
    assert!(
        table.contains(" lost its device on Graphics 0, in submission "),
        "{table}"
    );
    check(
        &lab,
        1,
        "peak_memory = { max = '1GB' }",
        &[],
        "no memory is in the trace",
    );
    check(
        &lab,
        1,
        "compile_stalls = { max = 9 }",
        &[],
        "no compile is in the trace",
    );
}
