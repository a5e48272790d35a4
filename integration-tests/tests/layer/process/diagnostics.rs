//! What the layer and the command say of themselves when they are asked to.

use integration_tests::harness::{Finished, Running, Traced, built, config};

use super::{attachable, play_until, simulated, workload};

/// Records a workload with this value of `STAGELIGHT_LOG`.
fn recorded_with_log(value: &str) -> Finished {
    let lab = simulated();
    let mut record = lab.record(&[], &[&workload(), "rounds", "1", "1"]);
    record.env("STAGELIGHT_LOG", value);
    Running::start(record).finish_cleanly()
}

/// Returns the layer's diagnostics, which start with the id of its process.
fn diagnostics(run: &Finished) -> Vec<&str> {
    let lines = run.stderr.lines();
    lines
        .filter(|line| line.starts_with("stagelight["))
        .collect()
}

fn says(run: &Finished, text: &str) -> bool {
    diagnostics(run).iter().any(|line| line.contains(text))
}

#[test]
fn a_level_shows_the_life_of_a_session_and_debug_adds_the_sdks_log() {
    let (info, debug) = (recorded_with_log("info"), recorded_with_log("debug"));
    for run in [&info, &debug] {
        for event in [
            "the layer has started",
            "a session is starting",
            "a session has ended",
        ] {
            assert!(says(run, event), "{event}: {run}");
        }
    }
    assert!(says(&debug, "DEBUG perfetto: "), "{debug}");
    assert!(!says(&info, "DEBUG"), "{info}");
}

#[test]
fn the_switch_of_the_same_name_shows_nothing() {
    for switch in ["true", "1", "false"] {
        assert_eq!(diagnostics(&recorded_with_log(switch)), [""; 0]);
    }
}

#[test]
fn a_sessions_config_can_ask_a_running_program() {
    let lab = simulated();
    let traced = Traced::start(&lab);
    let mut program = attachable(&lab, &traced, &[&workload(), "rounds", "2", "1"], "round 0");
    assert_eq!(program.read_stderr(), "");
    let session = traced.session(&config(r#"legacy_config: "verbose""#));
    play_until(&mut program, "round 1");
    session.stop();
    let run = program.finish_cleanly();
    assert!(says(&run, "a session has ended"), "{run}");
}

#[test]
fn every_command_is_silent_until_a_flag_or_the_variable_asks() {
    let lab = simulated();
    let program = [&workload(), "rounds", "1", "1"];
    let record = |flags| Running::start(lab.record(flags, &program)).finish_cleanly();
    assert!(!record(&[]).stderr.contains("INFO"));
    for flag in [&["--verbose"], &["--log=info"]] {
        let run = record(flag);
        run.assert_says("a process has loaded the layer");
        assert!(says(&run, "a session has ended"), "{run}");
    }

    let stagelight = built("stagelight");
    let stderr = |arguments: &[&str], variable| {
        let mut command = lab.bare(&[&[&*stagelight], arguments].concat());
        command.env("STAGELIGHT_LOG", variable);
        Running::start(command).finish_cleanly().stderr
    };
    assert_eq!(stderr(&["report", "trace.pftrace"], ""), "");
    for printed in [
        stderr(&["report", "trace.pftrace"], "debug"),
        stderr(&["report", "trace.pftrace", "--verbose"], ""),
        stderr(&["--verbose", "report", "trace.pftrace"], ""),
    ] {
        assert!(printed.contains("found a queue"), "{printed}");
    }
}
