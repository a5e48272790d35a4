//! Counters, from recording to verdict.

use integration_tests::harness::{Driver, Lab, Running, built};
use serde_json::json;
use sim_driver::{Card, Counter, CounterScope, cost};

use super::{TRACE, check, record, report, stagelight};

const FLAGS: [&str; 4] = [
    "--counters",
    "compute_invocations,input_vertices",
    "--frame-label",
    "step",
];

/// SwiftShader has no pipeline statistics.
fn lab_with_statistics() -> Lab {
    Lab::on(match Driver::from_environment() {
        Driver::SwiftShader => Driver::Lavapipe,
        driver => driver,
    })
}

/// The cells of each row under these headings.
fn columns(csv: &str, headings: &[&str]) -> Vec<String> {
    let mut rows = csv::Reader::from_reader(csv.as_bytes());
    let all = rows.headers().unwrap().clone();
    let indices = headings
        .iter()
        .map(|it| all.iter().position(|name| name == *it).unwrap());
    let pick =
        |row: csv::StringRecord| Vec::from_iter(indices.clone().map(|it| &row[it])).join(" ");
    rows.records().map(|row| pick(row.unwrap())).collect()
}

#[test]
fn invocations_are_reported_exactly_and_one_more_group_fails_the_check() {
    let lab = lab_with_statistics();
    record(&lab, &FLAGS, &["counted_steps", "4"]);
    let report = report(&lab, &["--name", "cull"]);
    let expected =
        json!({ "count": 5, "missing": 0, "total": 160, "mean": 32, "min": 32, "max": 32 });
    assert_eq!(
        report["queues"][0]["stages"][0]["counters"]["compute_invocations"],
        expected
    );
    assert_eq!(
        report["frames"][0]["counters"]["compute_invocations"],
        expected
    );
    assert_eq!(
        report["frames"][0]["counters"]["input_vertices"]["total"],
        30
    );

    let exactly = "stage = 'cull'; counters.compute_invocations = { min = 32, max = 32 }";
    let regression = "kind = 'frame'; counters.compute_invocations.regression = { max = '0%' }";
    check(
        &lab,
        0,
        exactly,
        &[],
        "compute_invocations of each execution is 32",
    );
    check(&lab, 0, regression, &["--save-baseline", "saved"], "");
    std::fs::rename(lab.path(TRACE), lab.path("old")).unwrap();

    record(&lab, &FLAGS, &["counted_steps", "4"]);
    check(
        &lab,
        0,
        regression,
        &["--baseline", "saved"],
        "from 32 to 32: +0.0%, compared exactly",
    );
    record(&lab, &FLAGS, &["counted_steps", "5"]);
    check(
        &lab,
        1,
        exactly,
        &[],
        "compute_invocations is 40, above the limit of 32",
    );
    check(
        &lab,
        1,
        regression,
        &["--baseline", "saved"],
        "from 32 to 40: +25.0%, compared exactly",
    );
    let diff = stagelight(&lab, 0, &["diff", "old", TRACE]);
    assert!(diff.contains("\nCounters: 2 higher, "), "{diff}");
}

#[test]
fn each_draw_gets_a_row_and_a_frame_has_the_same_value_at_every_boundary() {
    let lab = lab_with_statistics();
    let counters = ["counter.compute_invocations", "counter.input_vertices"];
    for boundary in ["frame", "pass", "draw"] {
        let flags = [
            &FLAGS[..],
            &["--level", "draw", "--counter-boundary", boundary],
        ]
        .concat();
        record(&lab, &flags, &["counted_steps", "4"]);
        let frames = stagelight(&lab, 0, &["report", TRACE, "--each", "frame"]);
        assert_eq!(columns(&frames, &counters), ["32 6"; 5], "{boundary}");
    }
    let draws = stagelight(&lab, 0, &["report", TRACE, "--each", "draw"]);
    let rows = columns(&draws, &["frame", "stage", counters[0], counters[1]]);
    assert_eq!(
        rows[12..],
        ["5 cull 32 ", "5 water  3", "5 water  3"],
        "{draws}"
    );
}

#[test]
fn a_hardware_counter_is_named_as_left_out_until_a_second_run_joins_it() {
    let counter = |name, group| Counter::new(name, CounterScope::Command, group);
    let lab = Lab::simulated([Card {
        counters: vec![counter("Busy", 0), counter("L2 hits, all", 1)],
        ..Card::discrete()
    }]);
    let flags = ["--counters=busy,l2*", "--frame-label=step"];
    let command = lab.record(&flags, &[&built("workload"), "counted_steps", "4"]);
    Running::start(command).finish();
    let table = stagelight(&lab, 0, &["report", TRACE]);
    let notes = "disturbs these timings; record without counters to judge times\n\
                 note: counters left out: L2 hits, all\n";
    assert!(table.contains(notes), "{table}");
    let left_out = &report(&lab, &[])["counters"]["left_out"];
    assert_eq!(*left_out, json!(["L2 hits, all"]));

    record(
        &lab,
        &[&flags[..], &["--max-passes=2"]].concat(),
        &["counted_steps", "4"],
    );
    let report = report(&lab, &["--name", "cull"]);
    assert_eq!(report["counters"]["left_out"], json!([]));
    // The simulated counters are multiples of the ticks.
    let (counters, ticks) = (
        &report["queues"][0]["stages"][0]["counters"],
        5 * cost::dispatch(4),
    );
    let totals = ["Busy", "L2 hits, all"].map(|it| &counters[it]["total"]);
    assert_eq!(totals, [ticks, 2 * ticks], "{report:#}");
}
