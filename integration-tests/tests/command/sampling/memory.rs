//! The heaps' budgets, and what is in memory at its peak.

use integration_tests::harness::Lab;
use serde_json::json;
use sim_driver::{Card, Extension};

use super::{check, lab_of, lines, prints, record, report};

const MIB: u64 = 1 << 20;

fn with_budget(mib: u64) -> Lab {
    lab_of(
        Card {
            heap_budget: mib * MIB,
            ..Card::discrete()
        }
        .with(&[Extension::MemoryBudget]),
    )
}

#[test]
fn a_heap_over_its_budget_is_reported_and_fails_its_rule() {
    let lab = with_budget(160);
    record(&lab, &[], &["hoard", "1"]);
    check(
        &lab,
        0,
        "memory_budget = { max = '100%' }",
        "heap 0 · Sim Discrete at 03:00.0 is ",
    );
    assert!(!prints(&lab, 0, "report trace.pftrace", &["budget of"]).contains("warning"));

    record(&lab, &[], &["hoard", "4"]);
    let tracks = "select substr(name, 1, instr(name, ':')) || cast(max(value) / 1048576 as int) as line
        from counter c join counter_track t on t.id = c.track_id where name like 'vulkan heap %heap 0 %' group by name";
    // The simulated driver has a mebibyte of its own.
    assert_eq!(
        lines(&lab, tracks),
        ["vulkan heap budget:160", "vulkan heap usage:193"]
    );
    prints(
        &lab,
        0,
        "report trace.pftrace",
        &[
            "warning: workload ",
            " used 193.0 MiB of a budget of 160.0 MiB on heap 0 · ",
        ],
    );
    check(
        &lab,
        1,
        "memory_budget = { max = '100%' }",
        "is 120.6%, above the limit of 100.0%; that was 193.0 MiB of 160.0 MiB",
    );
    check(&lab, 0, "memory_budget = { max = '100%', heap = 1 }", "ok");
    check(
        &lab,
        0,
        "peak_memory = { max = '192MiB', heap = 0 }",
        "is 192.0 MiB",
    );
}

#[test]
fn a_rule_on_the_budget_fails_where_the_driver_tells_none() {
    let lab = lab_of(Card::discrete());
    record(&lab, &[], &["hoard", "1"]);
    check(
        &lab,
        1,
        "memory_budget = { max = '100%' }",
        "a driver with VK_EXT_memory_budget",
    );
}

#[test]
fn the_peak_lists_its_resources_and_a_diff_shows_what_grew() {
    let lab = Lab::default();
    record(&lab, &[], &["hoard", "1"]);
    std::fs::rename(lab.path("trace.pftrace"), lab.path("old.pftrace")).unwrap();
    record(&lab, &[], &["hoard", "5"]);
    let census = &report(&lab)["memory_at_peak"][0];
    let resources = json!([
        { "kind": "buffer", "name": "particles", "bytes": 80 * MIB, "count": 5 },
        { "kind": "buffer", "name": "terrain", "bytes": 64 * MIB, "count": 1 },
        { "kind": "image", "name": "sky", "bytes": 4 * MIB, "count": 1 },
    ]);
    assert_eq!(census["resources"], resources);
    prints(
        &lab,
        0,
        "report trace.pftrace",
        &[
            "208.0 MiB allocated, 60.0 MiB never bound",
            "particles buffer 80.0 MiB 5",
        ],
    );
    let grown = [
        "allocated 144.0 MiB 208.0 MiB +64.0 MiB",
        "particles buffer 16.0 MiB 80.0 MiB +64.0 MiB",
    ];
    let diff = prints(&lab, 0, "diff old.pftrace trace.pftrace", &grown);
    assert!(
        !diff.contains("terrain") && !diff.contains("never bound"),
        "{diff}"
    );
}

#[test]
fn a_heap_is_over_its_budget_no_longer_than_its_memory_lives() {
    let lab = with_budget(160);
    let script = r#""$0" hoard 4; sleep 1; "$0" limited 1"#;
    crate::exits(
        0,
        lab.record(&[], &["sh", "-c", script, &crate::workload()]),
    );
    let report = report(&lab);
    let budgets = report["budgets"].as_array().unwrap().iter();
    let over = budgets.max_by_key(|peak| peak["over_ns"].as_u64()).unwrap();
    let mut queues = report["queues"].as_array().unwrap().iter();
    assert!(queues.any(|queue| queue["pid"] != over["pid"]));
    let until = over["time_ns"].as_u64().unwrap() + over["over_ns"].as_u64().unwrap();
    assert!(
        until + 900_000_000 < report["span_ns"]["end"].as_u64().unwrap(),
        "{over:#}"
    );
}
