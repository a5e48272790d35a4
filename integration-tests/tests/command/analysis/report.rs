use integration_tests::harness::{Running, built};
use serde_json::{Value, json};
use stagelight_protos::facts::account::Subject;
use stagelight_protos::facts::queue_track::Lane;

use super::build::{Builder, EPOCH, MS, frames};
use super::{assert_has, lab_with, stagelight};

pub fn report(trace: &mut Builder, flags: &[&str]) -> String {
    stagelight(
        &lab_with(&[("trace", &trace.bytes())]),
        0,
        &[&["report", "trace"], flags].concat(),
    )
    .stdout
}

pub fn json(trace: &mut Builder, flags: &[&str]) -> Value {
    serde_json::from_str(&report(trace, &[&["--format", "json"], flags].concat())).unwrap()
}

#[test]
fn the_table_starts_with_loss_and_has_each_queue_and_stage() {
    let table = report(
        frames(|frame| MS + frame * 10_000).account(Subject::StagesLost, "out of memory", 3),
        &["--flat"],
    );
    let expected = "\
warning: 3 stages lost: out of memory

game · Card

Card · Compute 0 · game 42
busy 400 ms (40.0%), idle 600 ms

stage      kind      count   total    self     mean      p50      p95      p99      max   share
particles  dispatch    100  400 ms  400 ms  4.00 ms  4.00 ms  4.00 ms  4.00 ms  4.00 ms  100.0%

Card · Graphics 0 · game 42
busy 800 ms (80.0%), idle 200 ms

stage       kind            count    total     self     mean      p50      p95      p99      max   share
frame       command_buffer    100   800 ms   350 ms  8.00 ms  8.00 ms  8.00 ms  8.00 ms  8.00 ms  100.0%
scene       label             100   300 ms   275 ms  3.00 ms  3.00 ms  3.00 ms  3.00 ms  3.00 ms   37.5%
shadow map  label             100   150 ms  99.5 ms  1.50 ms  1.49 ms  1.94 ms  1.98 ms  1.99 ms   18.7%
cull        dispatch          200  75.0 ms  75.0 ms   375 µs   250 µs   500 µs   500 µs   500 µs    9.4%
";
    assert_eq!(table, expected);
}

/// Scripts depend on these names: add to them, but change none.
#[test]
fn json_has_a_versioned_schema() {
    let mut trace = Builder::default();
    trace.label("a", 0, 10).label("a", 30, 20).account(
        Subject::StagesUntimed,
        "protected memory",
        2,
    );
    let expected = json!({
        "schema": "stagelight.report",
        "version": 1,
        "integrity": {
            "lost": {}, "untimed": { "protected memory": 2 }, "packets_lost": false, "cut_off": false,
            "unfinished_processes": 0, "unfinished_labels": 0, "events_lost": 0, "samples_lost": 0, "unsampled": [], "ended_abruptly": [],
            "ended_early": null, "unrecorded": [], "exit_status": null, "fatal_signal": null,
        },
        "span_ns": { "start": EPOCH, "end": EPOCH + 50 },
        "ruler_start_ns": EPOCH,
        "about": { "programs": ["game"], "devices": ["Card"], "drivers": [], "levels": [], "versions": [], "notes": {} },
        "queues": [{
            "gpu": "Card", "gpu_id": 0, "name": "Graphics 0", "process": "game", "pid": 42,
            "busy_ns": 30, "idle_ns": 20,
            "stages": [{
                "name": "a", "kind": "label", "count": 2, "total_ns": 30, "self_ns": 30, "mean_ns": 15,
                "p50_ns": 10, "p95_ns": 20, "p99_ns": 20, "max_ns": 20, "share": 1.0,
            }],
            "tree": [{
                "name": "a", "kind": "label", "depth": 0, "count": 2, "total_ns": 30, "per_frame_ns": null,
                "share_of_parent": 1.0, "pipeline": null, "description": null, "size": null,
            }],
        }],
        "pipelines": [],
        "frames": [], "compiles": [], "memory": [], "hangs": [], "long_submissions": [],
        "idle_gaps": [], "budgets": [], "memory_at_peak": [], "sensors": [], "sensors_left_out": [],
        "counters": { "collected": [], "boundary": null, "disturbs_timing": false, "left_out": [], "missing": {}, "unplaced": 0 },
    });
    assert_eq!(json(&mut trace, &[]), expected);
}

#[test]
fn filters_choose_by_name_kind_process_queue_label_and_time() {
    let counts = |flags: &[&str]| {
        let report = json(&mut frames(|_| MS), flags);
        let stages = report["queues"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|it| it["stages"].as_array().unwrap());
        Vec::from_iter(stages.map(|it| format!("{} {}", it["name"].as_str().unwrap(), it["count"])))
            .join(", ")
    };
    assert_eq!(counts(&["--name", "s*"]), "scene 100, shadow map 100");
    assert_eq!(
        counts(&["--kind", "dispatch", "--process", "ga?e"]),
        "particles 100, cull 200"
    );
    assert_eq!(
        counts(&["--queue", "Compute*", "--process", "42"]),
        "particles 100"
    );
    assert_eq!(counts(&["--within", "scene"]), "cull 100");
    assert_eq!(
        counts(&["--name", "frame", "--from", "15ms", "--to", "0.05 s"]),
        "frame 3"
    );
    assert_eq!(counts(&["--process", "other"]), "");

    let queue = &json(&mut frames(|_| MS), &["--from", "15ms", "--to", "50ms"])["queues"][1];
    assert_eq!([&queue["busy_ns"], &queue["idle_ns"]], [27 * MS, 8 * MS]);
}

#[test]
fn a_label_across_submissions_encloses_stages_but_is_not_busy_time() {
    let mut trace = Builder::default();
    trace
        .label("a", 0, 10)
        .label("a", 90, 10)
        .label("a", 200, 10);
    trace.stage_in_lane(("Graphics 0", Lane::Labels), "label", "level", 0, 100);
    let queue = &json(&mut trace, &["--within", "level"])["queues"][0];
    assert_eq!([&queue["busy_ns"], &queue["stages"][0]["count"]], [30, 2]);
}

#[test]
fn names_cannot_become_formulas_or_reach_the_terminal() {
    let mut trace = Builder::default();
    for (index, name) in [
        "=cmd|' /C calc'!A0",
        " @SUM(1)",
        "a;-2+3",
        "say \"hi\", twice",
        "\x1b[2J\r\u{9b}red",
    ]
    .iter()
    .enumerate()
    {
        trace.label(name, index as u64 * 100, 50 - index as u64);
    }
    let csv = report(&mut trace, &["--format", "csv"]);
    assert!(csv.starts_with(
        "gpu,gpu_id,queue,process,pid,queue_busy_ns,queue_idle_ns,stage,kind,count,total_ns,"
    ));
    assert_has(
        &csv,
        "\nCard,0,Graphics 0,game,42,240,206,'=cmd|' /C calc'!A0,label,1,50,50,50,50,50,50,50,0.208333\n",
    );
    for cell in [",' @SUM(1),", ",a;'-2+3,", r#","say ""hi"", twice","#] {
        assert_has(&csv, cell);
    }
    for format in ["table", "json", "csv"] {
        let text = report(&mut trace, &["--format", format]);
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
    }
    assert_eq!(
        json(&mut trace, &[])["queues"][0]["stages"][4]["name"],
        "\x1b[2J\r\u{9b}red"
    );
}

#[test]
fn a_long_read_shows_progress_on_a_terminal_only() {
    let trace = frames(|_| MS).bytes();
    let lab = lab_with(&[("trace", &trace.repeat((33 << 20) / trace.len()))]);
    let on_terminal = format!(
        "{} report trace --format json >/dev/null",
        built("stagelight")
    );
    let mut command = lab.bare(&[
        "script",
        "--quiet",
        "--return",
        "--command",
        &on_terminal,
        "/dev/null",
    ]);
    command.env("TERM", "xterm");
    assert_has(&Running::start(command).finish_paused().stdout, "reading");
    assert!(
        !stagelight(&lab, 0, &["report", "trace"])
            .stderr
            .contains("reading")
    );
}

#[test]
fn stages_that_have_only_our_names_bring_a_hint() {
    for (name, hints) in [("Dispatch 0badcafe", true), ("blur", false)] {
        let mut trace = super::build::Builder::default();
        trace.stage("Graphics 0", "render_pass", "RenderPass 64x64", 0, 5);
        trace.stage("Graphics 0", "dispatch", name, 5, 5);
        let lab = lab_with(&[("trace", &trace.bytes())]);
        let said = stagelight(&lab, 0, &["report", "trace"]).stderr;
        assert_eq!(said.contains("these stages have no names"), hints, "{said}");
        trace
            .stage("Graphics 0", "dispatch", "Dispatch 0ddba115", 10, 5)
            .label("post", 0, 15);
        let lab = lab_with(&[("trace", &trace.bytes())]);
        let said = stagelight(&lab, 0, &["report", "trace", "--kind=dispatch"]).stderr;
        assert!(
            !said.contains("no names"),
            "a filter hides the labels: {said}"
        );
    }
}
