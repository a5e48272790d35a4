//! Rules on frames, compile stalls and memory, and frames in `diff`.

use stagelight_analysis::{Baseline, Rules, Status};
use stagelight_protos::facts::account::Subject;

use super::build::{MS, frames};
use super::rules::judge_on;
use super::script::{GRAPHICS, MAIN, MIB, Script, WORKER};
use super::{assert_has, lab_with, stagelight};

/// 100 frames of 10 ms, but for frame 21 with a long blur and frame 51 with a compile.
pub fn game() -> Script {
    let mut script = Script::default();
    script.compile(MAIN, 0..2).memory(None, 100 * MIB).usual(20);
    script
        .memory(None, 30 * MIB)
        .memory(Some(1), 5 * MIB)
        .frame(28)
        .usual(29);
    script
        .compile(MAIN, 0..12)
        .buffer(GRAPHICS, 12, 12..20)
        .end_frame(20);
    script.compile(WORKER, 0..200).usual(49);
    script
}

#[track_caller]
fn expect(status: Status, rule: &str, message: &str) {
    let (found, messages) = judge_on(game().trace(), rule);
    assert_has(&messages, message);
    assert_eq!(found, status, "{messages}");
}

#[test]
fn frame_times_have_limits_and_a_failure_says_why_the_longest_was_long() {
    expect(
        Status::Passed,
        r#"kind = "frame"; count = { min = 100 }; p95 = { max = "10ms" }; p99 = { max = "20ms" }"#,
        "count is 100 (at least 100) / p95 is 10.0 ms (at most 10.0 ms) / p99 is 20.0 ms",
    );
    expect(
        Status::Failed,
        r#"kind = "frame"; p99 = { max = "16.7ms" }"#,
        r#"p99 is 20.0 ms, above the limit of 16.7 ms; the longest was frame 21, 30.0 ms, 198 ms in (ts 5200000000): GPU busy +20.0 ms: "blur" in "post" +20.0 ms"#,
    );
    for warmup in ["{ count = 21 }", "'200ms'"] {
        let rule = format!("track = 'Frames 0'; warmup = {warmup}; max = {{ max = '20ms' }}");
        expect(Status::Passed, &rule, "max is 20.0 ms");
    }
}

#[test]
fn stutters_are_limited_by_count_or_share() {
    expect(
        Status::Passed,
        "stutters = { max = 2 }",
        "stutters are 2 (at most 2)",
    );
    expect(
        Status::Passed,
        "stutters = { max = '2%' }",
        "stutters are 2.0%",
    );
    expect(
        Status::Passed,
        "stutters = { max = 1, factor = 2 }",
        "stutters are 1",
    );
    expect(
        Status::Passed,
        "stutters = { max = 0, over = '30ms' }",
        "stutters are 0",
    );
    expect(
        Status::Failed,
        "stutters = { max = '1%' }",
        "2.0%, above the limit of 1.0%",
    );
    expect(
        Status::Failed,
        "kind = 'frame'; warmup = { count = 30 }; stutters = { max = 0 }",
        "stutters are 1, above the limit of 0; the longest was frame 51, 20.0 ms, 518 ms in (ts 5520000000): held by a compile",
    );
}

#[test]
fn without_frames_a_compile_on_any_thread_stalls_if_the_queues_run_dry_for_it() {
    let mut script = Script::default();
    script.compile(WORKER, 0..9).buffer(GRAPHICS, 10, 10..11);
    script.compile(WORKER, 12..30).buffer(GRAPHICS, 31, 31..60);
    // Behind running work, beside new work, and after the last.
    script.compile(WORKER, 32..55);
    script.compile(WORKER, 61..90).buffer(GRAPHICS, 70, 70..71);
    script.buffer(GRAPHICS, 91, 91..92).compile(WORKER, 93..130);
    let (_, messages) = judge_on(script.trace(), "compile_stalls = { max = 0 }");
    assert_has(&messages, "are 1, above the limit of 0");
    assert_has(&messages, "18.0 ms");
}

#[test]
fn compiles_before_the_first_submit_or_in_the_background_are_no_stalls() {
    expect(
        Status::Passed,
        "compile_stalls = { max = 1 }",
        "compile stalls of game 42 are 1",
    );
    expect(
        Status::Passed,
        "compile_stalls = { max = 0, over = '12ms' }",
        "are 0",
    );
    expect(
        Status::Passed,
        "compile_stalls = { max = 0 }; warmup = { count = 51 }",
        "are 0",
    );
    expect(
        Status::Failed,
        "compile_stalls = { max = 0 }; warmup = '0.5s'",
        r#"are 1, above the limit of 0; the longest was vkCreateGraphicsPipelines "water" (cache: miss), 12.0 ms, 518 ms in"#,
    );
}

#[test]
fn peak_memory_is_limited_in_all_or_on_one_heap() {
    expect(
        Status::Passed,
        "peak_memory = { max = '100 MiB' }",
        "peak memory of game 42 is 100.0 MiB",
    );
    expect(
        Status::Passed,
        "peak_memory = { max = '30mib' }; warmup = '300ms'",
        "is 30.0 MiB",
    );
    expect(
        Status::Failed,
        "peak_memory = { max = '100MB' }",
        "is 100.0 MiB, above the limit of 95.4 MiB; it was reached before the first stage (ts 5000000000)",
    );
    expect(
        Status::Failed,
        "peak_memory = { max = '4MiB', heap = 1 }",
        "on heap 1 · Card is 5.0 MiB, above",
    );
}

#[test]
fn a_rule_whose_data_is_absent_fails() {
    for (rule, message) in [
        (
            "kind = 'frame'; count = { min = 0 }",
            "no frame is in the trace",
        ),
        ("stutters = { max = 0 }", "no frame is in the trace"),
        ("compile_stalls = { max = 0 }", "no compile is in the trace"),
        ("peak_memory = { max = '1GB' }", "no memory is in the trace"),
    ] {
        let (status, messages) = judge_on(frames(|_| MS).trace(), rule);
        assert_has(&messages, message);
        assert_eq!(status, Status::Failed);
    }
    for (rule, message) in [
        (
            "track = 'frames 0'; stutters = { max = 9 }",
            r#"nearest track names: "Frames 0""#,
        ),
        (
            "process = 'gam'; compile_stalls = { max = 9 }",
            r#"nearest process names: "game""#,
        ),
        (
            "peak_memory = { max = '1GB', heap = 0 }",
            "no memory on heap 0 is in the trace",
        ),
        (
            "warmup = '2s'; stutters = { max = 9 }",
            "the warm-up skips every match (100 frames)",
        ),
        (
            "warmup = '2s'; compile_stalls = { max = 9 }",
            "the warm-up skips all of game 42",
        ),
        (
            "warmup = { count = 101 }; peak_memory = { max = '1GB' }",
            "the warm-up skips all",
        ),
    ] {
        expect(Status::Failed, rule, message);
    }
    let (status, message) = judge_on(Script::default().usual(3).trace(), "stutters = { max = 0 }");
    assert_eq!(
        (status, &*message),
        (
            Status::Failed,
            "it takes 4 frames to tell a stutter, and the trace has 3"
        )
    );
}

#[test]
fn keys_that_would_be_ignored_are_errors() {
    for (rule, message) in [
        ("kind = 'frame'", "this rule checks nothing"),
        ("kind = 'frames'", "other, frame"),
        (
            "stage = 'a'; stutters = { max = 0 }",
            "a rule on frames selects with",
        ),
        (
            "kind = 'frame'; before = 'a'",
            "a rule on frames selects with",
        ),
        (
            "stage = 'a'; before = { kind = 'frame' }",
            "frames have no order",
        ),
        (
            "kind = 'frame'; regression = { max = '1%', of = 'p90' }",
            "unknown variant `p90`",
        ),
        ("stutters = { max = -1 }", "neither a count nor a share"),
        ("stutters = { max = 0, factor = 0.5 }", "must be above 1"),
        (
            "queue = 'a'; compile_stalls = { max = 0 }",
            "need a [[rule]] of their own",
        ),
        (
            "peak_memory = { max = '1GB' }; p95 = { max = '1ms' }",
            "need a [[rule]] of their own",
        ),
        ("peak_memory = { max = 512 }", "needs a unit"),
        ("peak_memory = { max = '1,5GB' }", "is not a size"),
    ] {
        let text = format!("[[rule]]\n{}", rule.replace("; ", "\n"));
        assert_has(&Rules::parse("r", &text).unwrap_err().to_string(), message);
    }
}

#[test]
fn lost_events_fail_a_check() {
    let rules = Rules::parse("r", "[[rule]]\nstutters = { max = 9 }").unwrap();
    let mut script = game();
    let verdict = rules.check(
        &[script.account(Subject::EventsLost, "gpu.log", 1).trace()],
        None,
    );
    assert_has(&verdict.unwrap().to_string(), "FAIL  1 event lost");
}

/// Every tenth of 200 frames has a blur of this many milliseconds.
fn with_tail(blur: u64) -> Script {
    let mut script = Script::default();
    (0..20).for_each(|_| _ = script.usual(9).frame(blur));
    script
}

#[test]
fn a_percentile_regresses_against_a_saved_baseline_in_every_format() {
    let rules = "[[rule]]\nkind = 'frame'\nregression = { max = '10%', of = 'p95' }\n\
                 [[rule]]\nkind = 'frame'\nregression = { max = '10%', of = 'p50' }";
    let (old, new) = (with_tail(10).bytes(), with_tail(16).bytes());
    let lab = lab_with(&[("old", &old), ("new", &new), ("rules", rules.as_bytes())]);
    let check = |code, flags: &[&str]| {
        stagelight(
            &lab,
            code,
            &[&["check", "--rules", "rules"], flags].concat(),
        )
    };
    check(0, &["old", "--save-baseline", "saved"]);
    assert_has(
        &check(0, &["old", "--baseline", "saved"]).stdout,
        "all 3 checks passed",
    );
    for format in ["text", "json", "junit", "markdown"] {
        let output = check(1, &["new", "--format", format, "--baseline", "saved"]).stdout;
        assert_has(&output, "went from 12.0 ms to 18.0 ms: +50.0% [");
        assert_has(&output, "went from 10.0 ms to 10.0 ms: +0.0% [");
    }

    let table = stagelight(&lab, 0, &["diff", "old", "new"]).stdout;
    assert_has(
        &table,
        "\nframes    time     verdict           old      new  change  ",
    );
    assert_has(
        &table,
        "\nFrames 0  p50      within noise  10.0 ms  10.0 ms   +0.0%  ",
    );
    assert_has(
        &table,
        "\nFrames 0  p95      slower        12.0 ms  18.0 ms  +50.0%  ",
    );
}

#[test]
fn a_baseline_of_a_program_without_frames_fails_a_rule_on_frames() {
    let rules = Rules::parse("r", "[[rule]]\nkind = 'frame'\nregression = { max = '9%' }").unwrap();
    let baseline = Baseline::measure(&rules, &[frames(|_| MS).trace()]);
    let verdict = rules.check(&[game().trace()], Some(&baseline)).unwrap();
    assert_has(
        &verdict.to_string(),
        r#"FAIL  mean of "Frames 0" is not in the baseline"#,
    );
}

#[test]
fn a_baseline_from_before_frames_and_counters_still_judges() {
    let saved = r#"{
      "schema": "stagelight.baseline",
      "version": 1,
      "selections": {
        "stage \"blur\" after 2 executions": {
          "runs": 1,
          "stages": [{
            "name": "blur",
            "kind": "dispatch",
            "samples": [{ "count": 98, "typical_ns": 4000000, "spread": 0.0 }]
          }]
        }
      }
    }"#;
    let rules = "warmup = { count = 2 }\n[[rule]]\nstage = 'blur'\nregression = { max = '10%' }";
    let baseline = Baseline::from_json("saved", saved.as_bytes()).unwrap();
    let verdict = Rules::parse("r", rules)
        .unwrap()
        .check(&[game().trace()], Some(&baseline));
    let verdict = verdict.unwrap().to_string();
    assert_has(
        &verdict,
        r#"FAIL  typical of "blur" went from 4.00 ms to 8.00 ms: +100.0% ["#,
    );
    assert_has(&verdict, "warn  the baseline holds only typical times");
    let compact = |text: &str| text.split_whitespace().collect::<String>();
    assert_eq!(compact(&baseline.to_json()), compact(saved));
}

#[test]
fn init_adds_rules_on_frames_and_memory_that_pass() {
    let runs = [game().trace()];
    let text = Rules::suggest(&runs).unwrap();
    assert_has(&text, "track = \"Frames 0\"\nmean = { max = \"16ms\" }");
    assert_has(&text, "peak_memory = { max = \"150MiB\" }");
    assert!(
        Rules::parse("r", &text)
            .unwrap()
            .check(&runs, None)
            .unwrap()
            .passed()
    );
}
