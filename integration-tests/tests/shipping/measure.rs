//! `doctor --measure` passes drivers that tell the truth, and fails a card whose clock lies.

use integration_tests::harness::{Driver, Lab};
use serde_json::Value;
use sim_driver::{Card, Config, Fault};

use crate::{exits, stagelight};

/// Returns the first device's measurement.
#[track_caller]
fn measure(lab: &Lab, code: i32) -> Value {
    let command = stagelight(lab, &["doctor", "--measure", "--format=json"]);
    let run = exits(code, command);
    let diagnosis: Value = serde_json::from_str(&run.stdout).unwrap();
    let measurement = diagnosis["measurements"][0].clone();
    assert_eq!(measurement["passed"], code == 0, "{diagnosis:#}");
    measurement
}

fn subjects<'a>(measurement: &'a Value, status: &str) -> Vec<&'a str> {
    let checks = measurement["checks"].as_array().unwrap().iter();
    let chosen = checks.filter(|check| check["status"] == status);
    let subjects = chosen.map(|check| check["subject"].as_str().unwrap());
    // The overhead varies with the machine's load.
    subjects.filter(|&subject| subject != "overhead").collect()
}

fn check<'a>(measurement: &'a Value, subject: &str) -> &'a Value {
    let mut checks = measurement["checks"].as_array().unwrap().iter();
    checks.find(|check| check["subject"] == subject).unwrap()
}

fn card_with(fault: Fault) -> Lab {
    let config = Config {
        faults: vec![fault],
        ..Config::new([Card::discrete()])
    };
    Lab::on(Driver::Simulated(config)).without_truth()
}

#[test]
fn lavapipe_passes() {
    assert_passes_with_every_setup_timed(Driver::Lavapipe);
}

#[cfg(feature = "extended")]
#[test]
fn the_new_lavapipe_passes() {
    assert_passes_with_every_setup_timed(Driver::NewLavapipe);
}

#[cfg(feature = "extended")]
#[test]
fn swiftshader_passes() {
    assert_passes_with_every_setup_timed(Driver::SwiftShader);
}

fn assert_passes_with_every_setup_timed(driver: Driver) {
    let text = exits(0, stagelight(&Lab::on(driver), &["doctor", "--measure"])).stdout;
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    for part in [
        "ok durations slices differ by",
        "ok place all 8 command buffers lie between their submit and their fence",
        "note hardware counters",
        "setup frame over no layer over by hand no layer",
        "Verdict: Stagelight's results are right on this device.",
    ] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

#[test]
fn a_card_with_several_queues_and_hardware_counters_passes_every_check() {
    let lab = Lab::simulated([Card::discrete()]);
    let measurement = measure(&lab, 0);
    assert_eq!(
        subjects(&measurement, "ok"),
        [
            "durations",
            "clock rate",
            "place",
            "queues",
            "statistics",
            "hardware counters"
        ]
    );
    let queues = check(&measurement, "queues")["text"].as_str().unwrap();
    assert!(
        queues.contains("Graphics 1, Compute 0, Compute 1, Transfer 0"),
        "{queues}"
    );
    let frames = measurement["frames"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(frames.map(|frame| frame["setup"].as_str().unwrap())),
        [
            "no layer",
            "by hand",
            "no session",
            "submit",
            "pass",
            "draw"
        ]
    );
}

#[test]
fn a_clock_that_is_slower_than_it_claims_fails() {
    let measurement = measure(&card_with(Fault::Drift { ppm: -500_000.0 }), 1);
    assert!(subjects(&measurement, "fault").contains(&"clock rate"));
    // The workload's own timestamps are fooled too.
    assert_eq!(check(&measurement, "durations")["status"], "ok");
}

#[test]
fn a_clock_that_is_faster_than_it_claims_fails() {
    let measurement = measure(&card_with(Fault::Drift { ppm: 2_000_000.0 }), 1);
    let durations = check(&measurement, "durations");
    assert_eq!(durations["status"], "fault");
    assert!(
        durations["text"]
            .to_string()
            .contains("bad timestamp from driver"),
        "{durations}"
    );
}

#[test]
fn a_calibration_that_is_far_off_passes_because_the_layer_sets_it_aside() {
    let measurement = measure(
        &card_with(Fault::CalibrationOffset { ns: 1_000_000_000 }),
        0,
    );
    assert_eq!(check(&measurement, "place")["value"], 0.0);
}
