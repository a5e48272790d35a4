//! A limit does not hold because the trace could not see, and does not fail because there was
//! nothing to see.

use stagelight_analysis::{Filter, Report, Status};
use stagelight_format::level::Level;
use stagelight_format::timeline::MissingCause;
use stagelight_protos::facts::account::Subject;

use super::assert_has;
use super::build::{Builder, MS};
use super::report::{json, report};
use super::rules::judge_on;
use super::script::{GRAPHICS, MAIN, Script};

fn at_level(level: Level) -> Builder {
    let mut run = Builder::watching(level);
    run.stage(GRAPHICS, "command_buffer", "frame", 0, 2 * MS);
    run
}

#[test]
fn what_the_trace_could_not_show_fails_a_limit_of_none() {
    use Level::{Draw, Pass, Submit};
    for (level, selection, cause) in [
        (Pass, "kind = 'draw'", "record with --level draw"),
        (Pass, "stage = 'DrawIndexed'", "record with --level draw"),
        (
            Pass,
            "stage = 'DrawIndirectCount'",
            "record with --level draw",
        ),
        (Submit, "kind = 'dispatch'", "record with --level pass"),
        (Submit, "stage = 'debug*'", "record with --level pass"),
        (
            Draw,
            "kind = 'draw'; process = 'gmae'",
            r#"no process "gmae""#,
        ),
        (
            Draw,
            "kind = 'draw'; queue = 'Grafics*'",
            r#"no queue "Grafics*""#,
        ),
        (
            Draw,
            "kind = 'draw'; within = 'scene'",
            r#"no label "scene""#,
        ),
        (Draw, "stage = '*'; warmup = '1s'", "skips the whole trace"),
        (
            Draw,
            "stage = '*'; warmup.count = 5",
            "skips the whole trace",
        ),
    ] {
        let rule = format!("{selection}; count = {{ max = 0 }}");
        let (status, messages) = judge_on(at_level(level).trace(), &rule);
        assert_has(&messages, cause);
        assert_eq!(status, Status::Failed, "{rule}");
    }
    let seen = judge_on(at_level(Draw).trace(), "kind = 'draw'; count.max = 0");
    assert_eq!(seen.0, Status::Passed);
}

#[test]
fn limits_on_a_whole_process_need_the_process_and_some_time_after_the_warm_up() {
    for limit in [
        "compile_stalls.max = 0",
        "peak_memory.max = '1GB'",
        "stutters.max = 0",
    ] {
        for selection in ["process = 'gmae'", "warmup = '1h'"] {
            let mut script = Script::default();
            script.compile(MAIN, 0..1).memory(None, 1).usual(10);
            let (status, messages) = judge_on(script.trace(), &format!("{selection}; {limit}"));
            assert_eq!(status, Status::Failed, "{selection}; {limit}: {messages}");
        }
    }
}

#[test]
fn a_stage_that_ran_untimed_may_be_the_one_that_breaks_a_limit() {
    let judge = |rule| {
        let mut run = at_level(Level::Pass);
        let cause = MissingCause::Protected.describe();
        run.account(Subject::StagesUntimed, cause, 50);
        judge_on(run.trace(), rule)
    };
    let (status, messages) = judge("stage = 'frame'; max.max = '3ms'");
    assert_has(&messages, "50 stages ran untimed");
    assert_eq!(status, Status::Failed);
    assert_eq!(judge("stage = 'frame'; count.min = 1").0, Status::Passed);
}

#[test]
fn a_program_that_was_watched_and_compiled_nothing_has_no_stall() {
    let status = |mut run: Builder| judge_on(run.trace(), "compile_stalls.max = 0").0;
    assert_eq!(status(at_level(Level::Pass)), Status::Passed);
    let mut unwatched = Builder::default();
    unwatched.label("scene", 0, MS);
    assert_eq!(status(unwatched), Status::Failed);
}

#[test]
fn loading_after_an_upload_is_no_stall() {
    let stalls_after = |kind| {
        let mut script = Script::default();
        script
            .buffer(GRAPHICS, 0, 0..1)
            .work(GRAPHICS, kind, "first", 0..1);
        script.compile(MAIN, 2..90).buffer(GRAPHICS, 91, 91..99);
        script.work(GRAPHICS, "dispatch", "blur", 91..99);
        Report::new(&script.trace(), &Filter::default()).compiles[0]
            .stalls
            .len()
    };
    assert_eq!(["transfer", "dispatch"].map(stalls_after), [0, 1]);
}

#[test]
fn a_submission_that_has_finished_is_long_and_one_that_has_not_is_a_hang() {
    let hung_in = |submission| {
        let mut script = Script::default();
        script
            .usual(5)
            .hang(&[("queue", GRAPHICS), ("submission_id", submission)]);
        script
    };
    let table = report(&mut hung_in("5"), &[]);
    assert!(table.starts_with("note: submission 5 of game 42 on Graphics 0 was long"));
    assert!(!table.contains("hung"), "{table}");
    assert_eq!(json(&mut hung_in("5"), &[])["hangs"], serde_json::json!([]));
    assert_eq!(hung_in("5").trace().faults(), [""; 0]);
    assert_has(&hung_in("6").trace().faults()[0], "hung the GPU");
}

#[test]
fn a_short_first_frame_is_not_in_the_mean_and_overall_has_all_of_the_time() {
    let mut script = Script::default();
    script.buffer(GRAPHICS, 0, 0..1).end_frame(1);
    for _ in 0..10 {
        script.buffer(GRAPHICS, 19, 19..20).end_frame(20);
    }
    assert_has(&report(&mut script, &[]), "mean 20.0 ms, p50 20.0 ms");

    // Every other frame counts as a stutter here.
    let mut script = Script::default();
    for _ in 0..20 {
        script.buffer(GRAPHICS, 0, 0..1).end_frame(1);
        script.buffer(GRAPHICS, 18, 18..19).end_frame(19);
    }
    let overall = "overall: starved by the CPU 90.0%, GPU busy 10.0%";
    assert_has(&report(&mut script, &[]), overall);
}

#[test]
fn the_frame_that_a_ring_buffers_cut_runs_through_is_partial_and_has_no_verdict() {
    let mut script = Script::default();
    script.usual(3).packets.clear();
    script
        .buffer(GRAPHICS, 392, 392..400)
        .end_frame(400)
        .usual(20);
    let table = report(&mut script, &[]);
    assert_has(&table, "21 frames, 0 stutters, 1 partial\nmean 10.0 ms");
    assert_has(&table, "overall: GPU busy 80.0%");
}
