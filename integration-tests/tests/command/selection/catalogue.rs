use std::fs;

use ash::vk::DriverId;
use integration_tests::harness::{Lab, Running, built};
use serde_json::{Value, json};
use sim_driver::{Card, Extension};

use super::{counters, lab};

const HEADING: &str = "Sim Discrete (GPU id -727763331)";

#[test]
fn counters_are_listed_by_group_as_a_table_or_json() {
    let lab = lab();
    let table = counters(&lab, 0, &["input_vertices,core,cache"]).stdout;
    let cells = |line: &str| Vec::from_iter(line.split_whitespace().take(4)).join(" ");
    let lines: Vec<_> = table
        .lines()
        .filter(|it| !it.is_empty())
        .map(cells)
        .collect();
    let columns = "id name type unit";
    #[rustfmt::skip]
    assert_eq!(lines[1..], [
        "statistics", columns, "1 input_vertices uint64 vertices",
        "Core", columns, "100 Busy uint64 cycles", "102 Idle uint64 cycles",
        "Cache", columns, "101 L2 hits, all", "103 Größe uint64 cycles", "The card has no",
    ]);
    assert!(table.starts_with(HEADING) && table.contains("Vertices that input assembly read"));

    let listed = counters(&Lab::default(), 0, &["--format", "json"]).stdout;
    let listed: Value = serde_json::from_str(&listed).unwrap();
    assert_eq!(listed["version"], 1);
    let device = &listed["devices"][0];
    let last = ["id", "name", "type", "unit"].map(|key| device["counters"][10][key].clone());
    assert_eq!(
        json!(last),
        json!([11, "compute_invocations", "uint64", "count"])
    );
    assert_eq!(device["plan"]["passes"], json!([Vec::from_iter(1..=11)]));
}

#[test]
fn the_plan_shows_passes_and_what_does_not_fit() {
    let lab = lab();
    let plan = counters(&lab, 0, &["--plan", "cache,core,greedy,11"]).stdout;
    let expected = "3 passes
  pass 1: compute_invocations, Busy, Idle
  pass 2: compute_invocations, L2 hits, all
  pass 3: compute_invocations, Größe
  not even alone: Greedy
";
    assert_eq!(plan, format!("{HEADING}: {expected}"));

    counters(&lab, 0, &["--max-passes", "3", "--counters", "cache,core"]);
    let over = counters(&lab, 1, &["--max-passes", "2", "cache,core"]);
    assert!(over.stdout.ends_with("all\n  left out: Größe\n"), "{over}");
    over.assert_says("Sim Discrete needs 3 passes, and --max-passes is 2");
    counters(&lab, 1, &["--max-passes", "9", "greedy"]).assert_says("even alone: Greedy");
}

#[test]
fn a_catalogue_is_read_however_it_was_saved() {
    let lab = lab();
    let saved = counters(&lab, 0, &["--format=json"]).stdout;
    let read = ["--catalogue=card.json", "--format=json"];
    for bytes in crate::saving::every_encoding(&saved) {
        fs::write(lab.path("card.json"), bytes).unwrap();
        assert_eq!(counters(&lab, 0, &read).stdout, saved);
    }
}

#[test]
fn a_saved_catalogue_works_without_its_gpu_and_admits_what_it_cannot_know() {
    let (there, here) = (lab(), Lab::simulated([]));
    let saved = counters(&there, 0, &["--format", "json"]).stdout;
    let utf16 = format!("\u{feff}{saved}").replace('\n', "\r\n");
    let utf16: Vec<_> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(here.path("card.json"), utf16).unwrap();
    let offline = |code, flags: &[&str]| {
        counters(
            &here,
            code,
            &[&["--catalogue", "card.json"], flags].concat(),
        )
    };
    for flags in [
        &[][..],
        &["--format=json"],
        &["--plan"],
        &["--plan", "*"],
        &["--plan", "core"],
    ] {
        assert_eq!(offline(0, flags).stdout, counters(&there, 0, flags).stdout);
    }
    let guess = offline(1, &["--max-passes", "1", "cache"]);
    assert!(guess.stdout.contains("at most 2 passes"), "{guess}");
    guess.assert_says("may need 2 passes");
    offline(2, &["idel"]).assert_says(r#"no counter matches "idel"; nearest: "Idle""#);

    for (text, cause) in [
        (
            saved.replace("\"version\": 1", "\"version\": 2"),
            "has version 2",
        ),
        (
            saved.replace("\"id\": 102", "\"id\": 100"),
            "two counters have the id 100",
        ),
        (
            saved.replace("\"id\": 102", "\"id\": 999"),
            "the plan lacks the counter 999",
        ),
        (
            saved.replace("\"unit\"", "\"units\""),
            "missing field `unit`",
        ),
        (saved[..100].into(), "card.json: not a valid catalogue: EOF"),
        ("{}".into(), "not a catalogue of counters"),
    ] {
        fs::write(here.path("card.json"), text).unwrap();
        offline(2, &[]).assert_says(cause);
    }
}

#[test]
fn each_device_has_its_own_list() {
    let lab = Lab::simulated([Card::discrete(), Card::minimal()]);
    let both = counters(&lab, 0, &["busy*"]).stdout;
    assert!(
        both.contains("Busy cycles") && both.contains("): no counters\n\nNo hardware counters: "),
        "{both}"
    );
    counters(&lab, 2, &["--device", "*Minimal", "busy*"]).assert_says("no counter matches");
    counters(&lab, 2, &["--device", "RTX*"]).assert_says("there is Sim Discrete, Sim Minimal");
}

#[test]
fn a_missing_or_crashing_driver_is_a_clear_error() {
    let lab = lab();
    let source = r#"void abort(void); int puts(const char *); int fflush(void *);
        __attribute__((constructor)) void start(void) { puts("bad firmware"); fflush(0); abort(); }"#;
    fs::write(lab.path("driver.c"), source).unwrap();
    Running::start(lab.bare(&["cc", "-shared", "-fPIC", "driver.c", "-o", "driver.so"]))
        .finish_cleanly();
    for (library, cause) in [
        ("driver.so", "a Vulkan driver crashed (signal: 6"),
        ("driver.so", "after it printed: bad firmware"),
        ("absent.so", "the Vulkan loader finds no driver"),
    ] {
        let mut command = lab.bare(&[&built("stagelight"), "counters"]);
        let manifest = sim_driver::write_manifest(&lab.path(""), &lab.path(library)).unwrap();
        command
            .env("VK_DRIVER_FILES", &manifest)
            .env("VK_ICD_FILENAMES", &manifest);
        Running::start(command).finish_with(2).assert_says(cause);
    }
}

#[test]
fn a_card_without_hardware_counters_says_what_turns_them_on() {
    for (driver, remedy) in [
        (DriverId::MESA_RADV, "only on RDNA2"),
        (
            DriverId::INTEL_OPEN_SOURCE_MESA,
            "dev.i915.perf_stream_paranoid=0",
        ),
        (DriverId::MESA_TURNIP, "TU_DEBUG=perfc"),
        (DriverId::MESA_NVK, "NVK has none"),
    ] {
        let card = Card::discrete().without(&[Extension::PerformanceQuery]);
        let lab = Lab::simulated([card.driven_by(driver, 1)]);
        for command in ["counters", "doctor"] {
            let run = Running::start(lab.bare(&[&built("stagelight"), command])).finish_cleanly();
            assert!(run.stdout.contains(remedy), "{run}");
        }
    }
    let offered = counters(&Lab::simulated([Card::discrete()]), 0, &[]).stdout;
    assert!(!offered.contains("No hardware counters"), "{offered}");
}
