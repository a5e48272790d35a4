//! Sessions of a real `traced` that start and stop while the program runs.

use integration_tests::harness::{Lab, Running, Trace, Traced, config};

use crate::workload;

const OLD_WITHOUT_DETAIL: &str = "old new(solve(step)) new(solve(step)) old";
const BUFFERS_ONLY: &str = "old new new old";

fn start(lab: &Lab, traced: &Traced, flags: &[&str]) -> Running {
    let mut program = Running::start(lab.run(flags, &[&workload(), "record_once"]));
    program.reach("before round 1");
    traced.wait_for_producer();
    program
}

fn play_round(program: &mut Running, until: &str) {
    program.resume();
    program.reach(until);
}

/// The trace of the first round, and what the layer printed.
fn first_round(flags: &[&str], config: &str) -> (Trace, Vec<String>) {
    let lab = Lab::default();
    let traced = Traced::start(&lab);
    let mut program = start(&lab, &traced, flags);
    let session = traced.session(config);
    play_round(&mut program, "before round 2");
    let trace = session.stop();
    assert_eq!(trace.missing(), []);
    let run = program.finish_cleanly();
    (
        trace,
        run.messages().into_iter().map(String::from).collect(),
    )
}

#[test]
fn a_buffer_recorded_before_the_session_shows_as_one_slice() {
    let (trace, messages) = first_round(&[], &config(""));
    assert_eq!(trace.outline(), OLD_WITHOUT_DETAIL);
    assert_eq!(trace.slices[0].kind, "command_buffer");
    assert_eq!(
        trace.slices[0].details["contents"],
        "recorded before the session"
    );
    assert!(messages.is_empty(), "{messages:?}");
}

#[test]
fn always_instrument_keeps_its_detail_ready() {
    let (trace, _) = first_round(&["--always-instrument"], &config(""));
    assert_eq!(
        trace.outline(),
        "old(solve(step)) new(solve(step)) new(solve(step)) old(solve(step))"
    );
}

#[test]
fn low_overhead_selects_the_submit_level() {
    let (trace, _) = first_round(
        &["--level", "draw"],
        &config("gpu_renderstages_config { low_overhead: true }"),
    );
    assert_eq!(trace.outline(), BUFFERS_ONLY);
}

#[test]
fn a_bad_option_in_a_config_is_named_and_the_rest_apply() {
    let (trace, messages) =
        first_round(&[], &config(r#"legacy_config: "details=maybe level=draw""#));
    assert_eq!(trace.named("PipelineBarrier").len(), 2);
    assert_eq!(
        messages,
        [
            r#"in the legacy_config of gpu.renderstages: "maybe" is not a valid details: expected true or false"#
        ]
    );
}

#[test]
fn the_suffixed_name_works_and_both_names_give_each_event_once() {
    let suffixed = config("").replace("gpu.renderstages", "gpu.renderstages.stagelight");
    let both = config("") + r#"data_sources { config { name: "gpu.renderstages.stagelight" } }"#;
    for config in [suffixed, both] {
        let (trace, _) = first_round(&[], &config);
        assert_eq!(
            (trace.outline().as_str(), trace.submits.len()),
            (OLD_WITHOUT_DETAIL, 2)
        );
    }
}

#[test]
fn each_session_gets_only_what_ran_during_it() {
    let lab = Lab::default();
    let traced = Traced::start(&lab);
    let mut program = start(&lab, &traced, &[]);
    let first = traced.session(&config(""));
    play_round(&mut program, "before round 2");
    let first = first.stop();
    // Untraced, and the buffer recorded during the first session still holds our timestamps.
    play_round(&mut program, "before round 3");
    let second = traced.session(&config(""));
    play_round(&mut program, "done");
    let second = second.stop();
    let output: [u64; 1] = program.finish_cleanly().fact("output");

    assert_eq!([first.outline(), second.outline()], [OLD_WITHOUT_DETAIL; 2]);
    let alone = Running::start(lab.bare(&[&workload(), "record_once"])).finish_cleanly();
    assert_eq!(alone.fact::<[u64; 1]>("output"), output);
}

#[test]
fn the_example_config_records_vkcube_in_mid_run() {
    let lab = Lab::default().with_validation(false);
    let traced = Traced::start(&lab);
    let mut command = lab.bare(&[
        "xvfb-run",
        "-a",
        &integration_tests::harness::built("stagelight"),
    ]);
    command.args(["run", "--always-instrument", "--", "vkcube"]);
    let _cube = Running::start(command);
    traced.wait_for_producer();
    let example = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../examples/renderstages.pbtxt"
    );
    Running::start(lab.bare(&["perfetto", "--txt", "-c", example, "-o", "trace.pftrace"]))
        .finish_cleanly();
    let trace = lab.trace();
    assert!(
        trace
            .outline()
            .ends_with(&" CommandBuffer(RenderPass 500x500)".repeat(3)),
        "{}",
        trace.outline()
    );
    assert_eq!(trace.missing(), []);
}
