//! GPU counters in `report`, `check` and `diff`.

use serde_json::json;
use stagelight_analysis::{Baseline, Rules, Status};
use stagelight_protos::facts::CounterNotice;
use stagelight_protos::facts::account::Subject;
use stagelight_protos::facts::counter_notice::Boundary;

use super::build::{MS, frames};
use super::report::{json, report};
use super::rules::judge_on;
use super::script::{GRAPHICS, Script, collected};
use super::{assert_has, lab_with, stagelight};

/// Ten frames, each with a dispatch `cull` and a pass `forward` in a label `scene`. `cull` gives
/// the invocations of each frame, or a gap.
fn counted(cull: impl Fn(u64) -> Option<u64>) -> Script {
    let mut script = Script::default();
    let names = [
        "input_vertices",
        "geometry_invocations",
        "compute_invocations",
        "Shader busy",
    ];
    script.notice(CounterNotice {
        disturbs_timing: true,
        ..collected(&names, &[], Boundary::Pass)
    });
    script.left_out("Cache misses");
    for frame in 0..10 {
        let busy = 40.5 + frame as f64;
        script
            .buffer(GRAPHICS, 1, 1..10)
            .work(GRAPHICS, "label", "scene", 1..10);
        script.work(GRAPHICS, "dispatch", "cull", 1..3);
        if let Some(invocations) = cull(frame) {
            script.extra("counter.compute_invocations", invocations);
            script.extra("counter.Shader busy", busy);
        }
        script.work(GRAPHICS, "transfer", "CopyBuffer", 3..4);
        script.work(GRAPHICS, "render_pass", "forward", 4..10);
        script
            .extra("counter.input_vertices", 3)
            .extra("counter.geometry_invocations", 0);
        script.extra("counter.Shader busy", busy);
        script.end_frame(10);
    }
    script
}

fn without_size() -> Script {
    let mut script = steady(32);
    script.left_out("Größe");
    script
}

fn steady(invocations: u64) -> Script {
    counted(|_| Some(invocations))
}

fn with_a_gap() -> Script {
    let mut script = counted(|frame| (frame != 9).then_some(32));
    script.account(Subject::StagesWithoutCounters, "the program's own query", 1);
    script
}

#[test]
fn the_table_has_a_column_for_each_counter_and_says_what_is_amiss() {
    let table = report(&mut with_a_gap(), &[]);
    for part in [
        "\
note: reading counters around each pass disturbs these timings; record without counters to judge times
note: counters left out: Cache misses
note: 1 stage without counters: the program's own query
",
        "
mean of each  kind         no value  input_vertices  compute_invocations  Shader busy
forward       render_pass         0               3                    -           45
cull          dispatch            1               -                   32        44.50
always 0: geometry_invocations
",
        "
per frame            no value  mean  min  max  total
input_vertices              0     3    3    3     30
compute_invocations         1    32   32   32    288
always 0: geometry_invocations
",
    ] {
        assert_has(&table, part);
    }
}

#[test]
fn json_and_csv_add_up_only_what_sums() {
    let whole = json(&mut with_a_gap(), &["--name", "cull"]);
    let cull = &whole["queues"][0]["stages"][0]["counters"];
    assert_eq!(
        [&cull["compute_invocations"], &cull["Shader busy"]],
        [
            &json!({ "count": 9, "missing": 1, "total": 288, "mean": 32, "min": 32, "max": 32 }),
            &json!({ "count": 9, "missing": 1, "total": null, "mean": 44.5, "min": 40.5, "max": 48.5 })
        ]
    );
    assert_eq!(whole["frames"][0]["counters"].get("Shader busy"), None);
    assert_eq!(
        whole["counters"]["collected"][3],
        json!({ "name": "Shader busy", "sums": false })
    );

    let csv = report(&mut with_a_gap(), &["--format", "csv"]);
    assert_has(
        &csv,
        ",max_ns,share,counter.input_vertices.total,counter.input_vertices.mean,",
    );
    assert_has(&csv, ",288,32,32,32,1,,44.5,40.5,48.5,1\n");
    assert_has(&csv, &format!(",1.000000{}\n", ",".repeat(20)));

    let expected = "\
gpu,gpu_id,queue,process,pid,frame,stage,kind,start_ns,duration_ns,counter.input_vertices,counter.geometry_invocations,counter.compute_invocations,counter.Shader busy,pipeline
Card,0,Graphics 0,game,42,9,cull,dispatch,5081000000,2000000,,,32,48.5,
Card,0,Graphics 0,game,42,9,forward,render_pass,5084000000,6000000,3,0,,48.5,
Card,0,Graphics 0,game,42,10,cull,dispatch,5091000000,2000000,,,,,
Card,0,Graphics 0,game,42,10,forward,render_pass,5094000000,6000000,3,0,,49.5,
";
    assert_eq!(
        report(&mut with_a_gap(), &["--each", "draw", "--from", "80ms"]),
        expected
    );
    let frames = report(&mut with_a_gap(), &["--each", "frame", "--from", "79ms"]);
    assert!(
        frames.ends_with(",0,3,0,,,false,,\n") && frames.contains(",0,3,0,32,,false,,\n"),
        "{frames}"
    );
}

#[test]
fn a_drivers_counter_sums_if_the_layer_says_so_and_its_name_may_hold_a_comma() {
    let mut script = Script::default();
    script.notice(collected(
        &["Ratio", "Reads, L2"],
        &["Reads, L2"],
        Boundary::Frame,
    ));
    for _ in 0..2 {
        script
            .buffer(GRAPHICS, 0, 0..4)
            .extra("counter.Reads, L2", 7)
            .extra("counter.Ratio", 2);
        script.work(GRAPHICS, "command_buffer", "secondary", 1..2);
        script
            .end_frame(4)
            .extra("counter.Reads, L2", 7)
            .extra("counter.Ratio", 2);
    }
    let whole = json(&mut script, &[]);
    let collected =
        json!([{ "name": "Ratio", "sums": false }, { "name": "Reads, L2", "sums": true }]);
    assert_eq!(whole["counters"]["collected"], collected);
    let (frames, stages) = (
        &whole["frames"][0]["counters"],
        &whole["queues"][0]["stages"],
    );
    assert_eq!(
        [&frames["Reads, L2"]["total"], &frames["Ratio"]["mean"]],
        [14, 2]
    );
    assert_eq!(
        (&stages[0]["counters"], stages[1].get("counters")),
        (frames, None)
    );
}

#[test]
fn draws_with_the_same_times_keep_their_own_values() {
    let mut script = Script::default();
    for (name, vertices) in [("a", 3), ("b", 6), ("a", 9)] {
        script
            .work(GRAPHICS, "draw", name, 0..0)
            .extra("counter.input_vertices", vertices);
    }
    let csv = report(&mut script, &["--each", "draw"]);
    let rows = Vec::from_iter(
        csv.lines()
            .skip(1)
            .map(|it| it.split_once(",42,,").unwrap().1),
    );
    assert_eq!(
        rows,
        [
            "a,draw,5000000000,0,3,",
            "b,draw,5000000000,0,6,",
            "a,draw,5000000000,0,9,"
        ]
    );
}

#[test]
fn limits_hold_for_each_value_the_mean_or_the_total_and_no_gap_passes_in_silence() {
    use Status::{Failed, Passed, Warning};
    let one_more = || counted(|frame| Some(32 + u64::from(frame == 4)));
    let mut unplaced = steady(32);
    unplaced.account(
        Subject::StagesWithoutCounters,
        "recorded before the session",
        2,
    );
    let exactly = "counters.compute_invocations = { min = 32, max = 32 }";
    #[rustfmt::skip]
    let cases = [
        (steady(32), format!("stage = 'cull'; {exactly}"), Passed, "compute_invocations of each execution is 32"),
        (steady(32), format!("kind = 'frame'; {exactly}"), Passed, "compute_invocations of each frame is 32"),
        (unplaced, format!("kind = 'frame'; {exactly}"), Failed, "2 stages ran with neither a slice nor counters"),
        (steady(31), format!("stage = 'cull'; {exactly}"), Failed, "is 31, below the minimum of 32"),
        (one_more(), format!("stage = 'cull'; {exactly}"), Failed, r#"is 33, above the limit of 32; that was "cull", 40.0 ms in"#),
        (one_more(), format!("kind = 'frame'; {exactly}"), Failed, "that was frame 5,"),
        (one_more(), format!("stage = 'cull'; warmup = {{ count = 5 }}; {exactly}"), Passed, "is 32"),
        (with_a_gap(), format!("stage = 'cull'; {exactly}"), Failed, r#"has no value for 1 of 10 executions; the first was "cull", 90.0 ms in"#),
        (with_a_gap(), format!("kind = 'frame'; {exactly}"), Failed, "has no value for 1 of 10 frames"),
        (with_a_gap(), "stage = 'cull'; counters.compute_invocations = { max = 32, allow_gaps = true }".into(), Warning, "has no value for 1"),
        (counted(|_| None), "stage = 'cull'; counters.compute_invocations = { max = 32, allow_gaps = true }".into(), Failed, "no execution has a value"),
        (steady(32), "within = 'scene'; counters.Input_Vertices.total = { min = 30, max = 30 }".into(), Passed, "total input_vertices is 30"),
        (steady(32), format!("stage = 'scene'; {exactly}"), Failed, "its values are on stages of kind dispatch,"),
        (steady(32), "stage = 'cull'; counters.'shader busy'.mean = { max = 44.9 }".into(), Failed, "mean Shader busy is 45, above the limit of 44.90"),
        (steady(32), "stage = 'cull'; counters.'Shader busy'.total = { max = 1e9 }".into(), Failed, "has no total"),
        (steady(32), "kind = 'frame'; counters.'Shader busy'.max = 100".into(), Failed, "cannot be added up over a frame"),
        (steady(32), "stage = 'cull'; counters.'Cache misses'.max = 1".into(), Failed, "it was left out"),
        (without_size(), "stage = 'cull'; counters.'GRÖßE'.max = 1".into(), Failed, "it was left out"),
        (steady(32), "stage = 'cull'; counters.invocations_compute.max = 1".into(), Failed, "nearest counter names: "),
    ];
    for (mut script, rule, status, message) in cases {
        let (found, messages) = judge_on(script.trace(), &rule);
        assert_has(&messages, message);
        assert_eq!(found, status, "{rule}: {messages}");
    }
    let (status, message) = judge_on(
        frames(|_| MS).trace(),
        &format!("stage = 'cull'; {exactly}"),
    );
    assert!(
        status == Failed && message.ends_with("record with --counters"),
        "{message}"
    );

    for (limits, message) in [
        ("{}", "a counter needs"),
        ("{ max = '32' }", "is not a plain number"),
        ("{ min = 2, max = 1 }", "`min` is above `max`"),
        (
            "{ regression = { max = '0%' }, change = { max = '0%' } }",
            "and not both",
        ),
    ] {
        let error = Rules::parse(
            "r",
            &format!("[[rule]]\nstage = 'a'\ncounters.x = {limits}"),
        );
        assert_has(&error.unwrap_err().to_string(), message);
    }
}

fn against(old: &mut Script, new: &mut Script, limit: &str) -> (Status, String) {
    let rules = Rules::parse("r", &format!("[[rule]]\nstage = 'cull'\ncounters.{limit}")).unwrap();
    let saved = Baseline::measure(&rules, &[old.trace()]).to_json();
    let baseline = Baseline::from_json("saved", saved.as_bytes()).unwrap();
    let verdict = rules.check(&[new.trace()], Some(&baseline)).unwrap();
    (verdict.outcomes[1].status(), verdict.to_string())
}

#[test]
fn one_invocation_in_a_million_regresses_against_a_saved_baseline() {
    let million = || counted(|frame| Some(100_000 + frame % 3));
    let one_more = || counted(|frame| Some(100_000 + frame % 3 + u64::from(frame == 0)));
    let regression = "compute_invocations.regression = { max = '0%' }";
    let change = "compute_invocations.change = { max = '0%' }";
    #[rustfmt::skip]
    let cases = [
        (million(), million(), change, Status::Passed, "+0.0%, compared exactly"),
        (million(), one_more(), regression, Status::Failed, "went from 100000.9 to 100001"),
        (one_more(), million(), regression, Status::Passed, "compared exactly"),
        (one_more(), million(), change, Status::Failed, "compared exactly"),
        (steady(0), steady(8), regression, Status::Failed, "went from 0 to 8, above the limit"),
        (with_a_gap(), steady(32), regression, Status::Failed, "the baseline lacks 1 value of compute_invocations"),
        (steady(32), with_a_gap(), regression, Status::Failed, "has no value for 1 of 10"),
        (Script::default(), steady(32), regression, Status::Failed, "is not in the baseline"),
        (steady(32), steady(32), "'Shader busy'.change = { max = '1%' }", Status::Passed, "+0.0% [-"),
    ];
    for (mut old, mut new, limit, status, message) in cases {
        let (found, messages) = against(&mut old, &mut new, limit);
        assert_has(&messages, message);
        assert_eq!(found, status, "{messages}");
    }
    let rules = Rules::parse("r", &format!("[[rule]]\nstage = 'cull'\ncounters.{change}")).unwrap();
    let error = rules.check(&[steady(1).trace()], None).unwrap_err();
    assert_has(&error.message, "`change` needs a baseline");
}

#[test]
fn diff_lists_the_counters_that_changed_or_have_gaps() {
    let [old, new, gap] = [steady(32), steady(40), with_a_gap()].map(|mut it| it.bytes());
    let lab = lab_with(&[("old", &old), ("new", &new), ("gap", &gap)]);
    let finished = stagelight(&lab, 0, &["diff", "old", "new"]);
    let expected = "
stage     kind      counter              verdict  old  new  change  interval  no value
Frames 0  frame     compute_invocations  higher    32   40  +25.0%     exact
cull      dispatch  compute_invocations  higher    32   40  +25.0%     exact

Counters: 2 higher, 2 within noise, 4 the same.
";
    assert!(finished.stdout.ends_with(expected), "{finished}");
    assert_has(
        &finished.stdout,
        "note: old: reading counters around each pass disturbs",
    );

    let output = stagelight(
        &lab,
        0,
        &["diff", "old", "gap", "--name", "cull", "--format", "json"],
    );
    let output: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    let expected = json!({
        "name": "cull", "kind": "dispatch", "counter": "compute_invocations", "change": "same", "exact": true,
        "old": 32.0, "new": 32.0, "relative": { "value": 0.0, "low": 0.0, "high": 0.0 },
        "old_missing": 0, "new_missing": 1,
    });
    assert!(
        output["counters"].as_array().unwrap().contains(&expected),
        "{output}"
    );
    assert_has(
        &stagelight(&lab, 0, &["diff", "old", "gap"]).stdout,
        "exact     0 → 1\n",
    );
}

#[test]
fn init_pins_statistics_and_no_time_and_a_rule_on_time_warns_of_disturbance() {
    let runs = [steady(32).trace()];
    let text = Rules::suggest(&runs).unwrap();
    assert_has(
        &text,
        "counters.compute_invocations = { min = 32, max = 32 }\n",
    );
    assert!(!text.contains("mean"), "{text}");
    let text = text + "[[rule]]\nstage = 'cull'\nmean = { max = '1s' }";
    let verdict = Rules::parse("r", &text)
        .unwrap()
        .check(&runs, None)
        .unwrap();
    assert!(verdict.passed(), "{verdict}");
    assert_has(
        &verdict.to_string(),
        "warn  reading counters around each pass disturbs",
    );
}
