//! `doctor` finds what is planted, and gives a remedy.

use std::fs;
use std::process::Command;

use integration_tests::harness::{Driver, Lab, Traced};
use serde_json::{Value, json};
use sim_driver::{Card, Config, Extension, Fault};

use crate::{LIBRARY, exits, lab, stagelight, with};

fn doctor(lab: &Lab) -> Command {
    stagelight(lab, &["doctor", "--format", "json"])
}

#[track_caller]
fn diagnosis(code: i32, command: Command) -> Value {
    serde_json::from_str(&exits(code, command).stdout).unwrap()
}

/// Each as `subject: text → remedy`.
fn findings(diagnosis: &Value, status: &str) -> Vec<String> {
    let all = diagnosis["findings"].as_array().unwrap().iter();
    let line = |it: &Value| {
        assert_eq!(it["remedy"].is_string(), status != "ok", "{it}");
        let text = |key: &str| it[key].as_str().unwrap_or_default();
        format!("{}: {} → {}", text("subject"), text("text"), text("remedy"))
    };
    all.filter(|it| it["status"] == status).map(line).collect()
}

#[track_caller]
fn assert_finds(diagnosis: &Value, status: &str, parts: &[&str]) {
    let findings = findings(diagnosis, status);
    let fits = |it: &String| parts.iter().all(|part| it.contains(part));
    assert!(findings.iter().any(fits), "{diagnosis:#}");
}

#[track_caller]
fn assert_one_fault(command: Command, parts: &[&str]) {
    let diagnosis = diagnosis(1, command);
    assert_finds(&diagnosis, "fault", parts);
    assert_eq!(diagnosis["faults"], 1, "{diagnosis:#}");
}

#[test]
fn a_bare_machine_has_notes_and_no_fault() {
    let text = exits(0, stagelight(&lab(), &["doctor"])).stdout;
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    for part in [
        "ok device 0 llvmpipe",
        "Graphics 0: timestamps of 64 bits, 1 ns a tick",
        "ok layer records on device 0",
        "note devices there is only a software driver",
        "→ run `stagelight install`",
        "note traced is not running",
    ] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

#[test]
fn each_card_is_described_and_recorded() {
    let discrete = (Card::discrete().with_display(1_000_000)).with(&[Extension::DisplayTiming]);
    let lab = Lab::simulated([discrete, Card::minimal()]);
    let traced = Traced::start(&lab);
    exits(0, stagelight(&lab, &["install"]));
    let diagnosis = diagnosis(0, doctor(&lab));
    drop(traced);

    let devices = diagnosis["devices"].as_array().unwrap();
    let facts = |name: &str, keys: &[&str]| {
        let device = devices.iter().find(|it| it["name"] == name).unwrap();
        Value::from_iter(keys.iter().map(|&key| device[key].clone()))
    };
    let abilities = [
        "calibrated_timestamps",
        "hardware_counters",
        "display_timing",
    ];
    assert_eq!(
        facts("Sim Discrete", &abilities),
        json!([true, 5, "VK_GOOGLE_display_timing"])
    );
    assert_eq!(facts("Sim Minimal", &abilities), json!([false, 0, null]));
    assert_eq!(
        facts(
            "Sim Discrete",
            &["gpu_id", "pci_address", "tick_ns", "pipeline_statistics"]
        ),
        json!([-727763331, "03:00.0", 10.0, 11])
    );
    assert_eq!(
        facts("Sim Discrete", &["queue_families"])[0][1],
        json!({ "role": "Compute", "first": 0, "queues": 2, "timestamp_bits": 64 })
    );
    for fine in [
        "records on device 0",
        "records on device 1",
        "loads with",
        "traced: answers",
    ] {
        assert_finds(&diagnosis, "ok", &[fine]);
    }
    assert_finds(&diagnosis, "note", &["VK_KHR_calibrated_timestamps"]);
    assert_finds(
        &diagnosis,
        "note",
        &["has no sensors: ", "has no card at 0000:03:00.0"],
    );
    assert_eq!(findings(&diagnosis, "note").len(), 2);
}

#[test]
fn a_missing_loader_driver_or_timestamp_is_a_fault() {
    let lab = lab();
    fs::write(lab.path("libvulkan.so.1"), "").unwrap();
    let broken = with(doctor(&lab), "LD_LIBRARY_PATH", lab.path(""));
    assert_one_fault(broken, &["no Vulkan loader", "install libvulkan1"]);
    let driverless = with(doctor(&lab), "VK_DRIVER_FILES", lab.path("none.json"));
    assert_one_fault(driverless, &["no driver", "mesa-vulkan-drivers"]);

    let mut card = Card::discrete();
    for family in &mut card.families {
        family.timestamp_valid_bits = 0;
    }
    assert_one_fault(doctor(&Lab::simulated([card])), &["has timestamps"]);
}

#[test]
fn a_layer_that_is_off_or_fails_or_is_set_up_wrongly_is_a_fault() {
    let lab = lab();
    for (variable, value, parts) in [
        (
            "STAGELIGHT_DISABLE",
            "1",
            ["STAGELIGHT_DISABLE is set", "unset it"],
        ),
        (
            "VK_LOADER_LAYERS_DISABLE",
            "~implicit~",
            ["VK_LOADER_LAYERS_DISABLE is set", "unset"],
        ),
        (
            "STAGELIGHT_LEVEL",
            "all",
            ["not a valid STAGELIGHT_LEVEL", "correct"],
        ),
    ] {
        assert_one_fault(with(doctor(&lab), variable, value), &parts);
    }

    let failing = Lab::on(Driver::Simulated(Config {
        faults: vec![Fault::FailQueryPools(true)],
        ..Config::default()
    }));
    let parts = ["0 of 2 stages", "2 stages lost: out of memory"];
    assert_one_fault(doctor(&failing), &parts);
}

#[test]
fn a_test_program_that_fails_after_its_work_is_a_fault() {
    let lab = lab();
    let source = "#include <stdlib.h>\n#include <unistd.h>\n\
        __attribute__((destructor)) static void fail() { if (getenv(\"VARIABLE\")) _exit(9); }";
    let source = source.replace("VARIABLE", stagelight_format::link::SOCKET_VARIABLE);
    fs::write(lab.path("fail.cc"), source).unwrap();
    exits(
        0,
        lab.bare(&["g++", "-shared", "-fPIC", "fail.cc", "-o", "fail.so"]),
    );
    let failing = with(doctor(&lab), "LD_PRELOAD", lab.path("fail.so"));
    assert_one_fault(failing, &["the test ended with exit status: 9"]);
}

#[test]
fn a_stale_or_broken_installation_is_found() {
    let lab = lab();
    exits(0, stagelight(&lab, &["install"]));
    let library = fs::read(lab.path(LIBRARY)).unwrap();
    fs::write(lab.path(LIBRARY), [&library[..], b"older"].concat()).unwrap();
    assert_finds(
        &diagnosis(0, doctor(&lab)),
        "note",
        &["another build", "install again"],
    );
    fs::remove_file(lab.path(LIBRARY)).unwrap();
    assert_one_fault(
        doctor(&lab),
        &["installed:", "No such file", "install it again"],
    );
}

#[test]
fn a_traced_that_does_not_answer_is_a_fault() {
    let lab = lab();
    let traced = Traced::start(&lab);
    let wrong = with(
        doctor(&lab),
        "PERFETTO_PRODUCER_SOCK_NAME",
        lab.path("consumer"),
    );
    assert_one_fault(wrong, &["not for producers", "producer socket"]);
    traced.service.signal(libc::SIGSTOP);
    assert_one_fault(doctor(&lab), &["traced: does not answer", "restart it"]);
}
