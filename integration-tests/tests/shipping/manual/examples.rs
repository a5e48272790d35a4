//! The example configs, under a real `traced`. Those that are not here are in `tests/layer` and
//! `tests/flight`.

use std::path::PathBuf;

use integration_tests::harness::{
    Counted, Finished, Lab, Running, Trace, Traced, built, packets, sql,
};
use serde_json::json;

use super::{assert_none, files_in, read, stand_ins};

/// A test takes an example as a constant, by its relative path. The compiler sees that it is used.
#[test]
fn every_example_is_in_a_test() {
    let tests = files_in("integration-tests/tests").into_iter().map(read);
    let tests = String::from_iter(tests);
    let names = files_in("examples");
    let names = names.iter().map(|it| it.display().to_string());
    assert_none(names.filter(|name| !tests.contains(&format!("../{name}\""))));
}

fn record(lab: &Lab, config: &str) -> (Finished, PathBuf) {
    std::fs::write(lab.path("config"), config).unwrap();
    let flags = ["--system", "-c", "config"];
    let finished = Running::start(lab.record(&flags, &[&built("game")])).finish_cleanly();
    (finished, lab.path("trace.pftrace"))
}

#[test]
fn the_counters_config_gives_each_stage_its_statistics() {
    let lab = stand_ins::lab();
    let _traced = Traced::start(&lab);
    let (_, path) = record(&lab, include_str!("../../../../examples/counters.pbtxt"));
    let counted = Counted::load(&path);
    for (counter, frame) in [
        ("input_vertices", "sun depth=30 forward=60"),
        ("input_primitives", "sun depth=10 forward=20"),
        ("fragment_invocations", "sun depth=1000 forward=2000"),
    ] {
        assert_eq!(counted.of(counter), [frame; 8].join(" "));
    }
    let invocations = counted.of("compute_invocations");
    assert_eq!(invocations.matches("cull=32").count(), 8, "{invocations}");
    assert_eq!(counted.gaps, [""; 0]);
    counted.assert_tracks_match_slices();
}

#[test]
fn the_scheduling_config_puts_gpu_work_beside_the_systems_processes() {
    let lab = stand_ins::lab();
    let traced = Traced::start(&lab);
    let _probes = Running::start(lab.command("traced_probes"));
    traced.wait_for_source("linux.process_stats");
    let (finished, path) = record(&lab, include_str!("../../../../examples/scheduling.pbtxt"));

    let trace = Trace::load_with_errors(&path);
    assert_eq!((trace.named("cull").len(), trace.missing()), (8, vec![]));
    let this_test = format!(
        "select count(*) as count from process where pid = {} and cmdline glob '*manual*'",
        std::process::id()
    );
    let game_ran = format!(
        "select count(*) > 0 as ran from sched join thread using (utid) where tid = {}",
        trace.submits[0].tid
    );
    let [this_test, game_ran] = sql(&path, &[&this_test, &game_ran]).try_into().unwrap();
    assert_eq!(this_test, [json!({ "count": 1 })]);

    // Most containers and users have no tracefs. The rest of the trace must be sound even so.
    let packets = packets(&path);
    let has_ftrace = packets.iter().any(|it| it.get("ftrace_events").is_some());
    assert_eq!(game_ran, [json!({ "ran": u8::from(has_ftrace) })]);
    if !has_ftrace {
        finished.assert_says("a data source has not started");
    }
    // A data source that never started does not answer a flush either.
    let signs = ["ftrace", "sched", "flush"];
    let about_ftrace = |name: &str| signs.iter().any(|sign| name.contains(sign));
    let errors = trace.errors.keys();
    assert_none(errors.filter(|it| !about_ftrace(it)).cloned());
}
