//! What `report` says of frames, compiles, memory and hangs, on traces whose every time is known.

use serde_json::json;
use stagelight_analysis::{Cause, Filter, Report, Slowness};
use stagelight_protos::facts::WaitsFor;
use stagelight_protos::facts::account::Subject;

use super::build::{Builder, EPOCH, MS};
use super::report::{json, report};
use super::script::{COMPUTE, GRAPHICS, MAIN, MIB, Script, WORKER};
use super::{assert_has, lab_with, stagelight};

/// Frame 13 of 25 takes 50 ms, with this in it.
fn planted(plant: impl FnOnce(&mut Script)) -> Script {
    let mut script = Script::default();
    plant(script.usual(12));
    script.end_frame(50).usual(12);
    script
}

/// The explanation of the one slow frame.
#[track_caller]
fn verdict_on(plant: impl FnOnce(&mut Script)) -> String {
    let report = Report::new(&planted(plant).trace(), &Filter::default());
    let [slow] = &report.frames[0].slow[..] else {
        panic!("{report:#?}");
    };
    assert_eq!((slow.frame, slow.spent.total()), (13, 50 * MS));
    slow.explanation()
}

fn submit_late(script: &mut Script) {
    script.buffer(GRAPHICS, 42, 42..50);
    script.work(GRAPHICS, "label", "post", 42..50);
    script.work(GRAPHICS, "dispatch", "blur", 42..50);
}

/// The main thread does this, and then submits the usual work 40 ms late.
#[track_caller]
fn verdict_after(calls: impl FnOnce(&mut Script) -> &mut Script) -> String {
    verdict_on(|it| submit_late(calls(it)))
}

const STARVED: &str = "starved by the CPU +40.0 ms";
const COMPILED: &str =
    r#"held by a compile +38.0 ms: vkCreateGraphicsPipelines "water" (cache: miss)"#;

#[test]
fn a_busy_gpu_names_the_stages_that_grew_and_not_their_parents() {
    let verdict = verdict_on(|it| {
        it.buffer(GRAPHICS, 2, 2..50)
            .work(GRAPHICS, "label", "post", 2..38);
        it.work(GRAPHICS, "dispatch", "blur", 2..38);
        it.work(GRAPHICS, "transfer", "CopyBuffer", 38..49);
        it.work(GRAPHICS, "barrier", "too short to matter", 49..50);
    });
    assert_eq!(
        verdict,
        r#"GPU busy +40.0 ms: "blur" in "post" +28.0 ms, "CopyBuffer" +11.0 ms"#
    );
}

#[test]
fn a_late_submit_or_present_is_the_cpus() {
    assert_eq!(verdict_after(|it| it), STARVED);
    let late_present = verdict_on(|it| _ = it.buffer(GRAPHICS, 2, 2..3));
    assert_eq!(late_present, "starved by the CPU +47.0 ms");
    let slow_call = verdict_on(|it| {
        it.call(MAIN, "vkQueueSubmit", 2..49)
            .buffer(GRAPHICS, 2, 49..50);
    });
    assert_eq!(slow_call, "starved by the CPU +47.0 ms");
    let host_signal =
        verdict_on(|it| _ = it.buffer(GRAPHICS, 2, 49..50).waiting_for(WaitsFor::Host));
    assert_eq!(host_signal, "starved by the CPU +47.0 ms");
}

#[test]
fn a_compile_holds_a_frame_only_if_the_submitting_thread_waits_for_it() {
    assert_eq!(verdict_after(|it| it.compile(MAIN, 2..40)), COMPILED);
    assert_eq!(verdict_after(|it| it.compile(WORKER, 2..40)), COMPILED);
    // It goes on past the submit, ends long before it, or is one of many.
    assert_eq!(verdict_after(|it| it.compile(WORKER, 2..45)), STARVED);
    assert_eq!(verdict_after(|it| it.compile(WORKER, 0..25)), STARVED);
    let endless = verdict_after(|it| it.compile(WORKER, 0..41).compile(WORKER, 41..70));
    assert_eq!(endless, STARVED);
}

#[test]
fn another_queue_holds_a_frame_by_a_semaphore_a_fence_or_the_gpu_itself() {
    let expected = r#"waiting on another queue +40.0 ms: Compute 0; stages: "particles" +40.0 ms, "CommandBuffer" +8.00 ms"#;
    let particles = |it: &mut Script| {
        let signal = it.buffer(COMPUTE, 1, 2..42).id;
        it.work(COMPUTE, "dispatch", "particles", 2..42);
        signal
    };
    let semaphore = verdict_on(|it| {
        let signal = particles(it);
        it.buffer(GRAPHICS, 2, 42..50).awaiting(signal);
    });
    let fence = verdict_on(|it| {
        let signal = particles(it);
        it.call(MAIN, "vkWaitForFences", 2..42).awaiting(signal);
        it.buffer(GRAPHICS, 42, 42..50);
    });
    let shared_gpu = verdict_on(|it| {
        particles(it);
        it.buffer(GRAPHICS, 2, 42..50);
    });
    assert_eq!([semaphore, fence, shared_gpu], [expected; 3]);

    let signal_submitted_late = verdict_on(|it| {
        let signal = it.buffer(COMPUTE, 47, 47..49).id;
        it.buffer(GRAPHICS, 2, 49..50).awaiting(signal);
    });
    assert_eq!(signal_submitted_late, "starved by the CPU +45.0 ms");
}

#[test]
fn the_display_holds_a_frame_in_a_call_a_fence_or_a_semaphore() {
    let expected = "waiting for the display +38.0 ms";
    for command in [
        "vkAcquireNextImageKHR",
        "vkQueuePresentKHR",
        "vkWaitForPresentKHR",
    ] {
        assert_eq!(verdict_after(|it| it.call(MAIN, command, 2..40)), expected);
    }
    let fence = verdict_after(|it| {
        it.call(MAIN, "vkAcquireNextImageKHR", 1..2)
            .call(MAIN, "vkWaitForFences", 2..39)
    });
    assert_eq!(fence, expected);
    let semaphore = verdict_on(|it| {
        _ = it
            .buffer(GRAPHICS, 11, 49..50)
            .waiting_for(WaitsFor::Display)
    });
    assert_eq!(semaphore, expected);
}

#[test]
fn work_that_waits_for_nothing_known_is_blamed_on_nobody() {
    let verdict = verdict_on(|it| _ = it.buffer(GRAPHICS, 2, 49..50));
    assert_eq!(verdict, "submitted but not started +47.0 ms");
}

#[test]
fn a_slow_spell_is_held_against_the_frames_around_it_and_a_slow_program_against_none() {
    let mut slowness = Slowness::default();
    slowness.threshold = Some(12 * MS);
    let report = |script: &mut Script| {
        Report::with_slowness(&script.trace(), &Filter::default(), slowness)
            .frames
            .remove(0)
    };
    // The GPU takes most of each frame, but the CPU is what grew.
    let mut spell = Script::default();
    spell.usual(20);
    (0..60).for_each(|_| _ = spell.buffer(GRAPHICS, 6, 6..14).end_frame(14));
    let spell = report(spell.usual(20));
    assert_eq!((spell.slow.len(), spell.stutters), (60, 0));
    assert!((spell.slow.iter()).all(|it| (it.verdict, it.usual) == (Cause::Cpu, Some(10 * MS))));

    let mut steady = Script::default();
    (0..30).for_each(|_| _ = steady.frame(28));
    let steady = report(&mut steady);
    assert_eq!((steady.slow.len(), steady.verdict), (30, Cause::Gpu));
    assert_eq!(
        steady.slow[7].explanation(),
        r#"GPU busy 28.0 ms: "blur" in "post" 28.0 ms"#
    );
}

fn eventful() -> Script {
    let mut script = Script::default();
    script.compile(MAIN, 0..2).memory(None, 10 * MIB).usual(12);
    script
        .memory(None, 96 * MIB)
        .memory(Some(0), 64 * MIB)
        .frame(28);
    script.memory(None, 20 * MIB).usual(12);
    submit_late(script.compile(MAIN, 2..40));
    script.end_frame(50).compile(WORKER, 0..60).usual(12);
    let hang = [
        ("queue", GRAPHICS),
        ("submission_id", "39"),
        ("stage", "blur\x1b"),
        ("labels", "post"),
    ];
    script.hang(&hang).device_lost();
    script.account(Subject::EventsLost, "gpu.log", 3);
    script
}

#[test]
fn the_table_has_hangs_first_and_frames_compiles_and_memory_last() {
    let table = report(&mut eventful(), &["--slow", "40ms"]);
    let start = r#"warning: 3 events lost: frames, calls, memory or messages are missing
warning: game 42 hung the GPU on Graphics 0, in submission 39, at "blur\u{1b}" within "post", at 0.440 s
warning: game 42 lost its device, at an unknown stage, at 0.440 s
"#;
    let end = r#"
Card · Frames 0 · game 42
38 frames, 2 stutters, 1 over 40.0 ms
mean 11.6 ms, p50 10.0 ms, p95 30.0 ms, p99 50.0 ms, max 50.0 ms
overall: GPU busy 73.6%, starved by the CPU 17.3%, held by a compile 9.1%

frame       at     time    usual  verdict
   26  0.270 s  50.0 ms  10.0 ms  held by a compile +38.0 ms: vkCreateGraphicsPipelines "water" (cache: miss)
   13  0.120 s  30.0 ms  10.0 ms  GPU busy +20.0 ms: "blur" in "post" +20.0 ms

Compiles · game 42
3 calls in 100 ms, 1 stall

     at     time  stall
0.272 s  38.0 ms  vkCreateGraphicsPipelines "water" (cache: miss)

memory of  heap               peak       at
game 42    all            96.0 MiB  0.120 s
game 42    heap 0 · Card  64.0 MiB  0.120 s
"#;
    assert!(table.starts_with(start) && table.ends_with(end), "{table}");
}

/// Scripts depend on these names: add to them, but change none.
#[test]
fn json_has_each_slow_frame_and_the_filters_cut_by_time_and_process() {
    let early = json(&mut eventful(), &["--from", "100ms", "--to", "200ms"]);
    let spent = |gpu: u64, cpu: u64| json!({ "gpu": gpu * MS, "cpu": cpu * MS, "queue": 0, "compile": 0, "display": 0, "unexplained": 0 });
    let slow = json!({
        "frame": 13, "start_ns": EPOCH + 120 * MS, "duration_ns": 30 * MS, "usual_ns": 10 * MS,
        "stutter": true, "verdict": "gpu", "spent_ns": spent(28, 2), "usual_spent_ns": spent(8, 2),
        "queue": null, "compile": null, "cpu_ns": null, "usual_cpu_ns": null, "paced": false,
        "functions": [], "coincidences": [],
        "stages": [{
            "name": "blur", "kind": "dispatch", "within": "post", "queue": GRAPHICS,
            "self_ns": 28 * MS, "usual_ns": 8 * MS,
        }],
    });
    let expected = json!([{
        "name": "Frames 0", "gpu": "Card", "process": "game", "pid": 42, "count": 8, "total_ns": 100 * MS,
        "mean_ns": 12_500_000, "p50_ns": 10 * MS, "p95_ns": 30 * MS, "p99_ns": 30 * MS, "max_ns": 30 * MS,
        "stutters": 1, "partial": 0, "verdict": "gpu", "spent_ns": spent(84, 16), "cpu_ns": null, "paced": false,
        "slow": [slow],
    }]);
    assert_eq!(early["frames"], expected);
    assert_eq!([&early["compiles"], &early["hangs"]], [&json!([]); 2]);

    let late = json(&mut eventful(), &["--from", "200ms", "--process", "game"]);
    let stall = json!({
        "process": "game", "pid": 42, "tid": MAIN, "command": "vkCreateGraphicsPipelines", "name": "water",
        "cache": "miss", "start_ns": EPOCH + 272 * MS, "duration_ns": 38 * MS,
    });
    assert_eq!(late["frames"][0]["slow"][0]["compile"], stall);
    assert_eq!(
        late["compiles"],
        json!([{ "process": "game", "pid": 42, "count": 2, "total_ns": 98 * MS, "stalls": [stall] }])
    );
    assert_eq!(
        late["memory"][0],
        json!({ "process": "game", "pid": 42, "heap": null, "peak_bytes": 20 * MIB, "time_ns": EPOCH + 150 * MS })
    );
    assert_eq!(
        late["hangs"][1],
        json!({
            "process": "game", "pid": 42, "device_lost": true, "time_ns": EPOCH + 440 * MS, "queue": null,
            "submission_id": null, "stage": null, "labels": null, "evidence": null,
        })
    );

    let other = json(&mut eventful(), &["--process", "other"]);
    for key in ["frames", "compiles", "memory", "hangs"] {
        assert_eq!(other[key], json!([]));
    }
}

#[test]
fn frames_are_no_stages_and_leave_the_stages_csv_as_it_was() {
    let mut plain = Builder::default();
    for at in [2 * MS, 12 * MS] {
        plain.stage(GRAPHICS, "command_buffer", "CommandBuffer", at, 8 * MS);
        plain
            .label("post", at, 8 * MS)
            .stage(GRAPHICS, "dispatch", "blur", at, 8 * MS);
    }
    let mut framed = Script::default();
    let csv = ["--format", "csv"];
    assert_eq!(report(framed.usual(2), &csv), report(&mut plain, &csv));
    assert_eq!(framed.trace().integrity(), plain.trace().integrity());
    assert_eq!(framed.trace().span(), plain.trace().span());
}

#[test]
fn each_frame_gets_a_row_on_request_and_bad_flags_are_refused() {
    let lab = lab_with(&[("trace", &eventful().bytes())]);
    let run =
        |code, flags: &[&str]| stagelight(&lab, code, &[&["report", "trace"], flags].concat());
    let rows = run(0, &["--each", "frame", "--from", "105ms", "--to", "125ms"]);
    let expected = "\
gpu,track,process,pid,frame,start_ns,duration_ns,stutter,verdict,gpu_ns,cpu_ns,queue_ns,compile_ns,display_ns,unexplained_ns,partial,cpu_running_ns,cpu_not_running_ns
Card,Frames 0,game,42,12,5110000000,10000000,false,,8000000,2000000,0,0,0,0,false,,
Card,Frames 0,game,42,13,5120000000,30000000,true,gpu,28000000,2000000,0,0,0,0,false,,
";
    assert_eq!(rows.stdout, expected);
    assert_has(&rows.stderr, "warning: trace: game 42 lost its device");
    assert_has(
        &run(0, &["--stutter-factor", "4"]).stdout,
        "38 frames, 1 stutter\n",
    );
    assert_has(
        &run(2, &["--stutter-factor", "1"]).stderr,
        "must be above 1",
    );
    run(0, &["--from", "0s 1ms", "--to", "1min 30s"]);
    assert_has(
        &run(2, &["--to", "585years"]).stderr,
        "the limit is 584 years",
    );
    assert_has(&run(2, &["--slow", "16"]).stderr, "needs a unit");
    assert_has(
        &run(2, &["--each", "frame", "--format", "json"]).stderr,
        "--each prints CSV",
    );
}
