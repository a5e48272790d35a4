//! The same work has one hash in every run, and different work another.

use std::collections::BTreeSet;

use integration_tests::harness::{Running, Traced, config, sql_v55};

use super::{hashes, json, lab, record};
use crate::{stagelight, workload};

#[test]
fn a_hash_follows_the_shaders_and_nothing_else() {
    let lab = lab();
    let [ground, water, blur] = hashes(&record(&lab, "a", "--level draw", "lean"));
    assert_eq!(BTreeSet::from([&ground, &water, &blur]).len(), 3);
    let larger = hashes(&record(&lab, "b", "--level draw --shader-stats", "lean 64"));
    assert_eq!(larger.each_ref(), [&ground, &water, &blur]);
    let changed = hashes(&record(&lab, "c", "--level draw", "spilling"));
    assert!(changed[0] == ground && changed[1] != water && changed[2] != blur);
}

#[test]
fn a_pass_lists_the_pipelines_that_drew_in_it() {
    let lab = lab();
    let [ground, water, _] = hashes(&record(&lab, "draws", "--level draw", "lean"));
    let trace = record(&lab, "passes", "", "lean");
    let passes = trace.named("RenderPass 32x32");
    let listed = |nth: usize| BTreeSet::from_iter(passes[nth].details["pipelines"].split(", "));
    assert_eq!(listed(0), BTreeSet::from([&*ground, &*water]));
    assert_eq!(listed(1), BTreeSet::from([&*water]));
}

#[test]
fn pipelines_are_listed_by_their_time_with_their_statistics() {
    let lab = lab();
    let trace = record(&lab, "run", "--level draw --shader-stats", "spilling");
    let listing = json(&lab, "shaders run");
    let pipelines = listing["pipelines"].as_array().unwrap();
    assert_eq!(pipelines.len(), 4);
    for pipeline in pipelines {
        let hash = pipeline["hash"].as_str();
        let own = trace.slices.iter();
        let own = own.filter(|slice| slice.details.get("pipeline").map(String::as_str) == hash);
        let time: u64 = own.map(|slice| slice.duration()).sum();
        assert_eq!(pipeline["gpu_ns"], time);
        assert!(pipeline["compile_ns"].as_u64() > Some(0), "{pipeline}");
    }
    assert!(pipelines.is_sorted_by(|a, b| a["gpu_ns"].as_u64() >= b["gpu_ns"].as_u64()));

    let [_, _, blur] = hashes(&trace);
    let blur = &json(&lab, &format!("shaders run {blur}"))["pipelines"][0];
    let statistics = &blur["executables"][0]["statistics"];
    assert_eq!(
        ["VGPRs", "registers", "spills"].map(|name| &statistics[name]),
        [96, 96, 7]
    );
    let csv = stagelight(&lab, 0, "shaders run cull --format csv").stdout;
    assert_eq!(csv.lines().count(), 2, "{csv}");
}

#[test]
fn an_unnamed_shader_is_described_by_its_code() {
    let lab = lab();
    let [ground, _, blur] = hashes(&record(&lab, "run", "--level draw", "lean"));
    let table = stagelight(&lab, 0, "shaders run").stdout;
    let row = |hash| table.lines().find(|row| row.starts_with(hash)).unwrap();
    assert!(row(&ground).ends_with("flat.frag"), "{table}");
    assert!(row(&blur).contains("words"), "{table}");
    let found = json(&lab, "shaders run flat.frag");
    assert_eq!(found["pipelines"][0]["hash"], ground);
}

#[test]
fn a_session_that_comes_late_learns_of_the_pipelines() {
    let lab = lab();
    let traced = Traced::start(&lab);
    let command = lab.run(&["--shader-stats"], &[&workload(), "materials", "lean"]);
    let mut program = Running::start(command);
    program.reach("built");
    traced.wait_for_producer();
    let session = traced.session(&config(""));
    program.finish_cleanly();
    let path = session.stop_unread();
    let listing = json(&lab, &format!("shaders {} cull", path.display()));
    let cull = &listing["pipelines"][0];
    assert_eq!(cull["executables"][0]["statistics"]["registers"], 48);
}

#[test]
fn the_flight_recorder_keeps_the_pipelines() {
    let lab = lab();
    let trace = record(&lab, "run", "--level draw --keep-last 10s", "lean");
    let [ground, ..] = hashes(&trace);
    let found = json(&lab, "shaders run flat.frag");
    assert_eq!(found["pipelines"][0]["hash"], ground);
}

#[test]
fn a_launch_has_its_registers() {
    let lab = lab();
    let trace = record(&lab, "run", "--shader-stats", "spilling");
    let query = "select extract_arg(arg_set_id, 'registers_per_thread') as registers from gpu_slice
        where render_stage_category = 2";
    let launches = sql_v55(&trace.path, query);
    let registers = launches
        .iter()
        .map(|launch| launch["registers"].as_u64().unwrap());
    assert_eq!(BTreeSet::from_iter(registers), BTreeSet::from([48, 96]));
}

#[test]
fn the_code_of_a_pipeline_from_binaries_is_not_read_and_no_limit_holds_for_it() {
    let lab = lab();
    let (_, trace) = lab.recorded(&[], &[&workload(), "pipeline_from_binary"]);
    assert_eq!(trace.only("Dispatch").details["pipeline"], "ffffffff");
    let rules = "[[rule]]\nshader = '*'\nspirv_bytes.max = 100000";
    std::fs::write(lab.path("rules"), rules).unwrap();
    let failed = stagelight(&lab, 1, "check trace.pftrace --rules rules");
    assert!(failed.stdout.contains("unknown for 1 pipeline"), "{failed}");
}
