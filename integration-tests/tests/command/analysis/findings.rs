//! A finding's value and limits as numbers, in Rust and in JSON.

use serde_json::{Value, json};
use stagelight_analysis::{Baseline, Metric, Rules, Trace, Unit, Verdict};

use super::build::{MS, frames};
use super::{assert_has, lab_with, script, stagelight};

fn check(keys: &str, runs: &[Trace], baseline_runs: &[Trace]) -> Verdict {
    let rules = Rules::parse("rules", &format!("[[rule]]\n{keys}")).unwrap();
    let baseline = Baseline::measure(&rules, baseline_runs);
    rules.check(runs, Some(&baseline)).unwrap()
}

/// Returns the rule's first measurement, as JSON has it.
fn measured(keys: &str, trace: &Trace) -> Value {
    let runs = std::slice::from_ref(trace);
    let json: Value = serde_json::from_str(&check(keys, runs, runs).to_json()).unwrap();
    let findings = json["outcomes"][1]["findings"].as_array().unwrap();
    let mut measurements = findings
        .iter()
        .filter_map(|finding| finding.get("measurement"));
    measurements.next().cloned().unwrap_or_default()
}

#[test]
fn a_broken_limit_gives_its_numbers_and_its_run() {
    let runs = [MS, 3 * MS].map(|shadow| frames(|_| shadow).trace());
    let verdict = check(
        "stage = 'shadow*'\np95 = { min = '1us', max = '2ms' }",
        &runs,
        &runs,
    );
    let [passed, failed] = &verdict.outcomes[1].findings[..] else {
        panic!("{verdict}");
    };
    assert_eq!([passed.run, failed.run], [Some(1), Some(2)]);
    assert_eq!(passed.measurement.as_ref().unwrap().broken_limit(), None);
    let p95 = failed.measurement.as_ref().unwrap();
    assert_eq!((p95.metric, p95.unit), (Metric::P95, Unit::Nanoseconds));
    assert_eq!(
        (p95.value, p95.min, p95.broken_limit()),
        (3e6, Some(1e3), Some(2e6))
    );
    assert_has(
        &failed.message,
        "p95 is 3.00 ms, above the limit of 2.00 ms",
    );
}

#[test]
fn each_limit_on_stages_gives_numbers() {
    let trace = frames(|_| MS).trace();
    for (keys, expected) in [
        (
            "stage = 'cull'\ncount = { min = 300 }",
            json!({ "metric": "count", "value": 200, "unit": "count", "min": 300, "max": null }),
        ),
        (
            "stage = 'none'\ncount = { max = 0 }",
            json!({ "metric": "count", "value": 0, "unit": "count", "min": null, "max": 0 }),
        ),
        (
            "stage = 'scene'\nbefore = 'shadow*'",
            json!({ "metric": "before", "value": 100, "unit": "count", "min": null, "max": 0 }),
        ),
        (
            "stage = 'particles'\noverlap = { with = 'scene', min = '50%' }",
            json!({ "metric": "overlap", "value": 0.25, "unit": "share", "min": 0.5, "max": null }),
        ),
        (
            "stage = 'particles'\nutilisation = { max = '50%' }",
            json!({ "metric": "utilisation", "subject": "Compute 0", "value": 0.4, "unit": "share", "min": null, "max": 0.5 }),
        ),
        (
            "stage = 'scene'\nregression = { max = '10%' }",
            json!({ "metric": "regression", "subject": "scene", "value": 0, "unit": "share", "min": null, "max": 0.1 }),
        ),
        ("stage = 'none'\np95 = { max = '1ms' }", Value::Null),
    ] {
        assert_eq!(measured(keys, &trace), expected, "{keys}");
    }
}

#[test]
fn limits_on_frames_processes_and_counters_name_what_was_measured() {
    let trace = script::a_bit_of_everything().trace();
    let counter = "kind = 'dispatch'\ncounters.COMPUTE_invocations";
    for (keys, [metric, unit], (field, name)) in [
        (
            "stutters = { max = '1%' }",
            ["stutters", "share"],
            ("subject", "Frames 0"),
        ),
        (
            "compile_stalls = { max = 0 }",
            ["compile_stalls", "count"],
            ("subject", "game 42"),
        ),
        (
            "peak_memory = { max = '1KiB' }",
            ["peak_memory", "bytes"],
            ("subject", "game 42"),
        ),
        (
            &format!("{counter} = {{ max = 1 }}"),
            ["max", "counter"],
            ("counter", "compute_invocations"),
        ),
        (
            &format!("{counter} = {{ change = {{ max = '1%' }} }}"),
            ["change", "share"],
            ("counter", "compute_invocations"),
        ),
    ] {
        let measurement = measured(keys, &trace);
        assert_eq!(
            [&measurement["metric"], &measurement["unit"]],
            [metric, unit],
            "{keys}"
        );
        assert_eq!(measurement[field], name, "{keys}");
        assert!(measurement["value"].is_number() && measurement["max"].is_number());
    }
}

#[test]
fn no_overlap_at_all_is_zero_without_a_sign() {
    let runs = [frames(|_| MS).trace()];
    let verdict = check(
        "stage = 'shadow*'\noverlap = { with = 'particles', min = '1%' }",
        &runs,
        &runs,
    );
    assert_has(&verdict.to_string(), " is 0.0%, below the minimum of 1.0%");
}

#[test]
fn the_library_writes_each_format_as_the_command_does() {
    let text = "[[rule]]\nstage = 'shadow*'\np95 = { max = '1us' }";
    let lab = lab_with(&[("rules", text.as_bytes()), ("run", &frames(|_| MS).bytes())]);
    let rules = Rules::parse("rules", text).unwrap();
    let verdict = rules.check(&[frames(|_| MS).trace()], None).unwrap();
    for (format, written) in [
        ("json", verdict.to_json()),
        ("junit", verdict.to_junit()),
        ("markdown", verdict.to_markdown()),
    ] {
        let arguments = ["check", "run", "--rules", "rules", "--format", format];
        assert_eq!(stagelight(&lab, 1, &arguments).stdout, written);
        assert_has(&written, "p95 is 1.00 ms, above the limit of 1.00 µs");
    }
}
