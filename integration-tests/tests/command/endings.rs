//! What ends a recording, and what ends its program.

use std::fs;
use std::time::Duration;

use integration_tests::harness::{Lab, Running, Traced, built, config, eventually};

use crate::{assert_says, exits, lab, traces, workload};

fn paused_after_ten(lab: &Lab, flags: &[&str]) -> Running {
    let mut record = Running::start(lab.record(flags, &[&workload(), "endless"]));
    record.reach("ten done");
    record
}

fn ten_submissions() -> String {
    ["work(step)"; 10].join(" ")
}

#[test]
fn a_signal_ends_the_trace_whole_and_then_the_program() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    for (flags, signal) in [
        (&[][..], libc::SIGINT),
        (&[], libc::SIGTERM),
        (&["--system"], libc::SIGINT),
    ] {
        let record = paused_after_ten(&lab, flags);
        record.signal(signal);
        let finished = record.finish_paused();
        assert_eq!(finished.status.code(), Some(128 + signal), "{finished}");
        assert_eq!(finished.messages().len(), 1, "{finished}");
        assert_eq!(lab.trace().outline(), ten_submissions());
        assert_eq!(traces(&lab), ["trace.pftrace"]);
    }
}

#[test]
fn the_trace_is_on_disk_while_the_program_runs_and_ctrl_c_keeps_it() {
    let lab = lab();
    let record = paused_after_ten(&lab, &[]);
    eventually("the stages to reach the disk", || {
        let partial = lab.path(&traces(&lab).pop()?);
        let summary = stagelight_analysis::Summary::read(fs::File::open(partial).ok()?);
        (summary.ok()?.stages == 20).then_some(())
    });
    // As a terminal sends it.
    // SAFETY: the group is the one that the harness made for `record`.
    unsafe { libc::killpg(record.pid(), libc::SIGINT) };
    let finished = record.finish_paused();
    assert_eq!(finished.status.code(), Some(130));
    assert_says(&finished, "wrote trace.pftrace: 20 stages");
    assert_eq!(lab.trace().outline(), ten_submissions());
}

#[test]
fn a_duration_ends_the_trace_and_the_program_with_success() {
    let lab = lab();
    fs::write(lab.path("config"), config("") + "duration_ms: 3000").unwrap();
    let _traced = Traced::start(&lab);
    for flags in [
        &["--duration", "3s"][..],
        &["-c", "config"],
        &["--system", "-c", "config"],
    ] {
        let finished = exits(0, lab.record(flags, &[&workload(), "endless"]));
        let trace = lab.trace();
        assert!(trace.slices.len() > 20);
        assert_eq!(trace.named("step").len(), trace.submits.len());
        assert_eq!(
            (trace.missing(), finished.messages().len()),
            (vec![], 1),
            "{finished}"
        );
    }
}

#[test]
fn run_passes_a_signal_on() {
    let lab = lab();
    let mut run = Running::start(lab.run(&[], &[&workload(), "endless"]));
    run.reach("ten done");
    run.signal(libc::SIGTERM);
    assert_eq!(run.finish_paused().status.code(), Some(128 + libc::SIGTERM));
}

#[test]
fn a_request_to_save_without_a_flight_recorder_ends_nothing() {
    let lab = lab();
    let record = paused_after_ten(&lab, &[]);
    for signal in [libc::SIGUSR1, libc::SIGUSR2, libc::SIGTERM] {
        record.signal(signal);
    }
    let finished = record.finish_paused();
    assert_says(&finished, "SIGUSR1 saves only with --keep-last");
    assert_eq!(lab.trace().outline(), ten_submissions());
}

#[test]
fn a_duration_that_ends_before_vulkan_starts_is_named_as_the_cause() {
    let finished = exits(2, lab().record(&["--duration", "100ms"], &["sleep", "600"]));
    assert_says(&finished, "the time was up before any process used Vulkan");
}

#[test]
fn what_a_launcher_script_has_started_ends_with_it() {
    let lab = lab();
    let script = r#"sh -c 'sleep 600 & echo $! >pid; wait'; true"#;
    // The shell's earlier child becomes one of `record`'s, and is none of the program's.
    let start =
        r#"sleep 600 >/dev/null 2>&1 & echo $! >stranger; exec "$0" record -o t -- sh -c "$1""#;
    let record = Running::start(lab.bare(&["sh", "-c", start, &built("stagelight"), script]));
    let pid: u32 = eventually("the program to start", || {
        fs::read_to_string(lab.path("pid"))
            .ok()?
            .trim()
            .parse()
            .ok()
    });
    record.signal(libc::SIGTERM);
    let has_ended = |pid: &str| {
        let status = fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
        status.map_or(true, |it| it.contains(") Z "))
    };
    let ended = |pid: String| eventually("a process to end", || has_ended(&pid).then_some(()));
    ended(record.pid().to_string());
    ended(pid.to_string());
    assert!(!has_ended(
        &fs::read_to_string(lab.path("stranger")).unwrap()
    ));
    record.finish_with(128 + libc::SIGTERM);
}

/// The program is paused. It must outlive the end of its trace, which `record` explains at once.
#[track_caller]
pub fn assert_runs_on(mut record: Running, cause: &str, code: i32) {
    let said = eventually("record to speak", || {
        Some(record.read_stderr()).filter(|said| said.contains("the program runs on"))
    });
    assert!(said.contains(cause), "{said}");
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!(record.status(), None);
    record.finish_with(code);
}

fn paused_under_traced(lab: &Lab, more_config: &str, frames: &str) -> Running {
    fs::write(lab.path("config"), config("") + more_config).unwrap();
    let program = [&workload(), "rounds", "1", frames];
    let mut record = Running::start(lab.record(&["--system", "-c", "config"], &program));
    record.resume();
    record.reach("done");
    record
}

#[test]
fn the_program_outlives_traced_and_record_fails() {
    let lab = lab();
    let traced = Traced::start(&lab);
    let record = paused_under_traced(&lab, "write_into_file: true", "5");
    traced.service.signal(libc::SIGTERM);
    assert_runs_on(record, "traced has stopped", 2);
}

#[test]
fn the_program_outlives_a_trace_that_has_reached_its_size_and_record_fails() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    let limit = "write_into_file: true file_write_period_ms: 100 max_file_size_bytes: 30000";
    assert_runs_on(
        paused_under_traced(&lab, limit, "1000"),
        "max_file_size_bytes",
        2,
    );
    assert!(lab.path("trace.pftrace").exists());
}

#[test]
fn the_program_outlives_a_trace_that_its_trigger_has_ended_and_record_succeeds() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    let triggers = r#"trigger_config { trigger_mode: STOP_TRACING trigger_timeout_ms: 600000
        triggers { name: "now" } }"#;
    let record = paused_under_traced(&lab, triggers, "5");
    fs::write(lab.path("trigger"), r#"activate_triggers: "now""#).unwrap();
    exits(0, lab.bare(&["perfetto", "--txt", "-c", "trigger"]));
    assert_runs_on(record, "a trigger has ended the trace", 0);
    assert_eq!(lab.trace().named("step").len(), 5);
}

/// This stand-in goes on writing empty packets after the real client has ended, for longer than
/// `record` waits for a trace that does not grow.
const SLOW_PERFETTO: &str = r#"#!/bin/bash
PATH=${PATH#*:}
[[ $1 == --help ]] && exec perfetto "$@"
perfetto "$@" <&0 &
trap 'kill $!' INT
wait; wait
while [[ $1 != -o ]]; do shift; done
for _ in {1..63}; do sleep 1; printf '\n\0' >>"$2"; done
"#;

#[test]
fn a_trace_that_takes_over_a_minute_to_arrive_is_waited_for() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    fs::create_dir(lab.path("slow")).unwrap();
    fs::write(lab.path("slow/perfetto"), SLOW_PERFETTO).unwrap();
    let record = format!(
        "chmod +x slow/perfetto; PATH=$PWD/slow:$PATH {} record --system -o trace.pftrace -- {} 'work step'",
        built("stagelight"),
        built("scripted")
    );
    exits(0, lab.bare(&["sh", "-c", &record]));
    let trace = fs::read(lab.path("trace.pftrace")).unwrap();
    let late = b"\n\0".repeat(63);
    assert!(trace.windows(late.len()).any(|bytes| bytes == late));
    assert_eq!(lab.trace().named("step").len(), 1);
}
