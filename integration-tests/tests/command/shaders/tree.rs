//! The tree of `report` and `diff`.

use serde_json::Value;

use super::{hashes, json, lab, record};
use crate::{stagelight, workload};

const PASS: &str = "RenderPass to R8G8B8A8_UNORM (clear, store)";

fn rows(tree: &Value) -> &[Value] {
    tree.as_array().unwrap()
}

#[test]
fn the_tree_goes_from_labels_through_passes_to_pipelines() {
    let lab = lab();
    let trace = record(&lab, "run", "--level draw", "lean");
    let [ground, water, _] = hashes(&trace);
    let report = json(&lab, "report run --iteration wait");
    let tree = rows(&report["queues"][0]["tree"]);
    let scene = tree.iter().position(|row| row["name"] == "scene").unwrap();
    let below = tree[scene + 1..].iter().take_while(|row| row["depth"] != 0);
    let below = Vec::from_iter(below.filter(|row| row["kind"] != "barrier"));
    let pass = below.iter().find(|row| row["name"] == PASS).unwrap();
    let draws = below.iter().filter(|row| row["depth"] == 2);
    let draws = draws.map(|row| (row["pipeline"].as_str().unwrap(), row["count"].as_u64()));
    assert_eq!(
        Vec::from_iter(draws),
        [(&*water, Some(10)), (&*ground, Some(20))]
    );

    let total: u64 = trace.named("scene").iter().map(|it| it.duration()).sum();
    assert_eq!(tree[scene]["total_ns"], total);
    let share = pass["total_ns"].as_f64().unwrap() / total as f64;
    assert!((pass["share_of_parent"].as_f64().unwrap() - share).abs() < 1e-9);
    let roots = tree.iter().filter(|row| row["depth"] == 0);
    let shares: f64 = roots
        .map(|row| row["share_of_parent"].as_f64().unwrap())
        .sum();
    assert!((0.9..1.000_001).contains(&shares), "{shares}");

    let table = stagelight(&lab, 0, "report run");
    let cull = &trace.named("cull")[0].details["pipeline"];
    assert!(
        table
            .stdout
            .contains(&format!("  cull {cull} · 4 groups of 8\n")),
        "{table}"
    );
    let top = stagelight(&lab, 0, "report run --top 1");
    assert!(top.stdout.contains(" more, which --top"), "{top}");
}

#[test]
fn submits_or_waits_can_stand_in_for_frames() {
    let lab = lab();
    record(&lab, "run", "", "lean");
    assert!(rows(&json(&lab, "report run")["frames"]).is_empty());
    for iteration in ["submit", "wait"] {
        let report = json(&lab, &format!("report run --iteration {iteration}"));
        let scene = rows(&report["queues"][0]["tree"]).iter();
        let scene = scene.rev().find(|row| row["name"] == "scene").unwrap();
        // The set-up is an iteration too.
        let each = scene["total_ns"].as_u64().unwrap() / 11;
        let shown = scene["per_frame_ns"].as_f64().unwrap();
        assert!((shown - each as f64).abs() <= 1.0, "{scene}");
    }
}

#[test]
fn diff_names_a_change_once_and_with_its_shader() {
    let lab = lab();
    record(&lab, "old", "--shader-stats", "lean");
    record(&lab, "new", "--shader-stats", "spilling");
    let diff = stagelight(&lab, 0, "diff old new");
    let slower = diff.stdout.lines().filter(|row| row.starts_with("slower"));
    let slower = Vec::from_iter(slower);
    assert_eq!(slower.len(), 2, "{diff}");
    assert!(slower.iter().any(|row| row.contains(PASS)), "{diff}");
    assert!(slower.iter().any(|row| row.contains("Dispatch ")), "{diff}");
    for stage in ["fragment", "compute"] {
        let change = format!("{stage} shader changed: 48 → 96 registers");
        assert!(diff.stdout.contains(&change), "{diff}");
    }
    assert!(diff.stdout.contains("0 new, 0 vanished"), "{diff}");
}

#[test]
fn a_change_of_resolution_is_the_same_pass_taking_longer() {
    let lab = lab();
    record(&lab, "old", "", "lean 32");
    record(&lab, "new", "", "lean 256");
    let diff = stagelight(&lab, 0, "diff old new");
    let is_slower = |row: &str| row.starts_with("slower") && row.contains(PASS);
    assert_eq!(
        diff.stdout.lines().filter(|row| is_slower(row)).count(),
        1,
        "{diff}"
    );
    assert!(diff.stdout.contains("0 new, 0 vanished"), "{diff}");

    let rules = "[[rule]]\nstage = 'RenderPass 32x32'\ncount = { min = 20, max = 20 }
[[rule]]\nstage = 'RenderPass to R8G8B8A8_UNORM*'\nwithin = 'scene'\ncount = { min = 10, max = 10 }";
    std::fs::write(lab.path("rules"), rules).unwrap();
    stagelight(&lab, 0, "check old --rules rules");
    let failed = stagelight(&lab, 1, "check new --rules rules");
    assert_eq!(
        failed.stdout.matches("\nFAIL").count() + usize::from(failed.stdout.starts_with("FAIL")),
        1,
        "{failed}"
    );
}

#[test]
fn submits_that_share_a_wait_are_one_iteration() {
    let lab = lab();
    lab.recorded(&[], &[&workload(), "back_to_back", "5"]);
    for (iteration, count) in [("submit", 5), ("wait", 1)] {
        let report = json(
            &lab,
            &format!("report trace.pftrace --iteration {iteration}"),
        );
        assert_eq!(report["frames"][0]["count"], count, "{iteration}");
    }
}

#[test]
fn report_adds_up_a_pipeline_over_all_passes() {
    let lab = lab();
    let [_, water, _] = hashes(&record(&lab, "run", "--level draw", "lean"));
    let report = json(&lab, "report run");
    let mut pipelines = rows(&report["pipelines"]).iter();
    let row = pipelines.find(|row| row["hash"] == water).unwrap();
    // It draws once in each of the two passes of ten frames.
    assert_eq!(row["count"], 20);
}
