//! Programs that others wrote run as they do without us, and all their work is in the trace.

use std::collections::BTreeSet;
use std::process::Command;

use integration_tests::harness::{
    Counted, Display, Driver, Finished, Lab, Running, Trace, built, config, counter_source, sql,
};
use serde_json::Value;

use super::catalogue::{CHROMIUM, DXVK, GLMARK2, GODOT, LLAMA, Program, VKCUBE, WGPU};
use super::{LEVELS, assert_nothing_missing};

const DRIVERS: [Driver; 3] = [Driver::Lavapipe, Driver::NewLavapipe, Driver::SwiftShader];

#[test]
fn vkcube_is_unharmed_on_every_driver() {
    for driver in DRIVERS {
        check(&VKCUBE, driver);
    }
}

#[test]
fn each_frame_of_vkcube_has_the_vertices_of_a_cube() {
    let counted = count(&VKCUBE, Driver::Lavapipe, "frame");
    assert_eq!(counted.on_track("input_vertices · Frames 0"), [36.0; 30]);
}

#[test]
#[ignore = "takes minutes: scripts/programs runs it"]
fn every_program_is_unharmed_by_counters() {
    for (program, driver) in [(LLAMA, Driver::NewLavapipe), (GLMARK2, Driver::Lavapipe)] {
        for boundary in ["frame", "pass", "draw"] {
            let values = count(&program, driver.clone(), boundary).values.len();
            println!(
                "{} has {values} values at the boundary {boundary}",
                program.name
            );
        }
    }
}

/// Runs a program without us, and with all statistics. Every stage must get them.
fn count(program: &Program, driver: Driver, boundary: &str) -> Counted {
    let lab = Lab::on(driver);
    let display = program.needs_display.then(|| Display::start(&lab));
    let config = config("") + &counter_source(&["statistics"], boundary, "");
    std::fs::write(lab.path("config"), config).unwrap();
    let words = (program.words)();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let commands = [lab.bare(&words), lab.record(&["-c", "config"], &words)];
    let [alone, with_us] = commands.map(|command| run(program, &display, command));
    assert_eq!(results(program, &with_us), results(program, &alone));
    let new = &validation_messages(&with_us) - &validation_messages(&alone);
    assert!(new.is_empty(), "{new:#?}");
    let counted = Counted::load(&lab.path("trace.pftrace"));
    counted.assert_tracks_match_slices();
    assert!(
        counted.gaps.is_empty() && !counted.plateaus.is_empty(),
        "{:?}",
        counted.gaps
    );
    counted
}

fn run(program: &Program, display: &Option<Display>, mut command: Command) -> Finished {
    (program.environment)(&mut command)
        .env("VK_LOADER_DEBUG", "layer")
        .envs(display.iter().map(|display| ("DISPLAY", &display.name)));
    Running::start(command).finish()
}

#[track_caller]
fn results(program: &Program, run: &Finished) -> String {
    assert!(run.status.success(), "{run}");
    let streams = [&run.stdout, &run.stderr];
    streams
        .map(|text| (program.results)(text).join("\n"))
        .concat()
}

#[test]
fn llama_is_unharmed_on_the_new_lavapipe() {
    check(&LLAMA, Driver::NewLavapipe);
}

#[test]
fn llama_refuses_swiftshader_with_and_without_us() {
    check(&LLAMA, Driver::SwiftShader);
}

#[test]
fn wgpu_is_unharmed_on_swiftshader() {
    check(&WGPU, Driver::SwiftShader);
}

#[test]
fn zink_is_unharmed_on_lavapipe() {
    check(&GLMARK2, Driver::Lavapipe);
}

#[test]
fn godot_is_unharmed_on_the_new_lavapipe() {
    check(&GODOT, Driver::NewLavapipe);
}

#[test]
fn a_stutter_that_is_planted_in_godot_is_found_in_its_stacks_and_its_heap_has_a_budget() {
    let lab = Lab::on(Driver::NewLavapipe).with_validation(false);
    let display = Some(Display::start(&lab));
    let words = (GODOT.words)();
    let mut command = lab.record(
        &["--stacks"],
        &Vec::from_iter(words.iter().map(String::as_str)),
    );
    command.envs([("FRAMES", "30"), ("STUTTER", "20")]);
    results(&GODOT, &run(&GODOT, &display, command));
    assert!(!lab.trace().frames.is_empty());
    let report = lab.bare(&[
        &built("stagelight"),
        "report",
        "trace.pftrace",
        "--format=json",
        "--slow=400ms",
    ]);
    let report: Value =
        serde_json::from_str(&Running::start(report).finish_cleanly().stdout).unwrap();
    let slow = report["frames"][0]["slow"].as_array().unwrap().iter();
    let mut functions = slow.flat_map(|frame| frame["functions"].as_array().unwrap());
    let sleep = functions.find(|it| it["state"] == "blocked" && it["callee"] == "nanosleep");
    let sleep = sleep.unwrap_or_else(|| panic!("{:#}", report["frames"]));
    // The script's interpreter calls `alloca`, so a blocked stack ends there. A running one does not.
    for name in [&sleep["function"], &sleep["callers"][0]] {
        assert!(name.as_str().unwrap().starts_with("godot+0x"), "{sleep:#}");
    }
    let main = "select id from stack_profile_frame where name = 'main'";
    assert_eq!(sql(&lab.path("trace.pftrace"), &[main])[0].len(), 1);
    assert!(
        report["budgets"][0]["usage_bytes"].as_u64() >= report["memory"][0]["peak_bytes"].as_u64()
    );
}

#[test]
fn chromium_is_unharmed_on_lavapipe() {
    check(&CHROMIUM, Driver::Lavapipe);
}

#[test]
#[ignore = "needs 2 GB of Wine: scripts/programs runs it"]
fn direct3d_11_on_dxvk_is_unharmed_on_the_new_lavapipe() {
    println!(
        "slices at {LEVELS:?}: {}",
        check(&DXVK, Driver::NewLavapipe)
    );
}

#[test]
#[ignore = "needs 2 GB of Wine: scripts/programs runs it"]
fn direct3d_11_does_not_abort_when_wine_ends_its_threads() {
    let lab = Lab::on(Driver::NewLavapipe).with_validation(false);
    let display = Some(Display::start(&lab));
    let words = (DXVK.words)();
    for _ in 0..60 {
        let program = [&words[0], &words[1], "--leak"];
        let run = run(&DXVK, &display, lab.record(&[], &program));
        // Wine kills a process in which it has ended a thread inside `malloc`.
        assert!(
            matches!(run.status.code(), Some(0 | 137)) && !run.stderr.contains("FATAL"),
            "{run}"
        );
    }
}

#[test]
#[ignore = "takes minutes: scripts/programs runs it"]
fn every_program_is_unharmed_on_every_driver() {
    let mut failures = 0;
    println!("\n{:17}{:13}slices at {LEVELS:?}", "program", "driver");
    for program in [VKCUBE, LLAMA, WGPU, GLMARK2] {
        for driver in DRIVERS {
            let name = format!("{driver:?}");
            let outcome = std::panic::catch_unwind(|| check(&program, driver));
            failures += usize::from(outcome.is_err());
            let outcome = outcome.unwrap_or("FAILED".into());
            println!("{:17}{name:13}{outcome}", program.name);
        }
    }
    assert_eq!(failures, 0);
}

/// Runs a program without us and at each level. Returns a summary for people.
fn check(program: &Program, driver: Driver) -> String {
    let refusal = (program.refusal)(&driver);
    let lab = Lab::on(driver);
    let display = program.needs_display.then(|| Display::start(&lab));
    let run = |command| run(program, &display, command);
    let words = (program.words)();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let record = |level| run(lab.record(&["--level", level], &words));

    let alone = run(lab.bare(&words));
    if let Some(refusal) = refusal {
        for run in [alone, record("pass")] {
            let refused = !run.status.success() && run.stderr.contains(refusal);
            assert!(refused, "expected {refusal:?}: {run}");
        }
        return format!("does not run without us either: {refusal}");
    }
    let results = |run: &Finished| results(program, run);
    let (expected, its_own) = (results(&alone), validation_messages(&alone));
    assert_ne!(expected, "", "{alone}");

    let slices = LEVELS.map(|level| {
        let mut run = record(level);
        if program.ends_abruptly {
            let lines = run
                .stderr
                .lines()
                .filter(|line| !line.contains("ended abruptly"));
            run.stderr = Vec::from_iter(lines).join("\n");
        }
        assert_eq!(results(&run), expected, "at {level}");
        assert_validation_is_below_us(&run);
        let new = &validation_messages(&run) - &its_own;
        assert!(new.is_empty(), "at {level}: {new:#?}");
        let trace = lab.trace();
        assert_nothing_missing(&run, &trace);
        assert_work_lies_in_its_buffer(&trace);
        assert_landmarks(program, level, &trace);
        trace.slices.len()
    });
    format!("{slices:?}")
}

/// Without their handles and other numbers, which differ from run to run.
fn validation_messages(run: &Finished) -> BTreeSet<String> {
    let lines: Vec<_> = run.stdout.lines().chain(run.stderr.lines()).collect();
    let message = |at: usize| {
        let signs = ["Validation Error", "Validation Warning"];
        let start = signs.iter().find_map(|sign| lines[at].find(sign))?;
        // The newer layer puts the text on a line of its own.
        let text = [&lines[at][start..], lines.get(at + 1).unwrap_or(&"")].join(" ");
        let words = text.split([' ', '(', '[']);
        let words = words.filter(|word| word.starts_with(|first: char| first.is_alphabetic()));
        Some(words.collect::<Vec<_>>().join(" "))
    };
    (0..lines.len()).filter_map(message).collect()
}

/// The loader reports each layer as it builds the chain, from the driver up.
fn assert_validation_is_below_us(run: &Finished) {
    let inserted = |layer| run.stderr.find(&format!("Inserted device layer \"{layer}"));
    let places = ["VK_LAYER_KHRONOS_validation", "VK_LAYER_STAGELIGHT"].map(inserted);
    assert!(places[0].is_some() && places.is_sorted(), "{run}");
}

/// A label may span buffers, and nothing else may.
fn assert_work_lies_in_its_buffer(trace: &Trace) {
    let slices = trace.slices.iter().filter(|slice| slice.kind != "label");
    let (buffers, work): (Vec<_>, Vec<_>) = slices.partition(|it| it.kind == "command_buffer");
    assert!(!buffers.is_empty());
    for slice in work {
        let held = buffers.iter().any(|buffer| {
            (buffer.submission, buffer.command_buffer) == (slice.submission, slice.command_buffer)
                && buffer.contains(slice)
        });
        assert!(held, "{slice:?}");
    }
}

fn assert_landmarks(program: &Program, level: &str, trace: &Trace) {
    for &(kind, name, count) in program.landmarks {
        let slices = trace.slices.iter();
        let found = slices.filter(|slice| slice.kind == kind && slice.name.starts_with(name));
        let found = found.count();
        let expected = match (level, kind) {
            ("submit", _) | ("pass", "draw") => 0,
            _ => count.unwrap_or(found.max(1)),
        };
        assert_eq!(found, expected, "{name} at {level}: {}", trace.outline());
    }
}
