//! A trace says how its recording went, and `check` fails on what went wrong.

use std::fs;

use integration_tests::harness::{Lab, Running, Traced, built};

use crate::{SERVICES, assert_says, exits, simulated, stagelight};

/// Records a script, in which `$0` is the scripted program, after a run of that which goes well.
fn record(lab: &Lab, flags: &[&str], script: &str) -> Option<i32> {
    let script = format!("$0 'work good'; {script}");
    let record = lab.record(flags, &["sh", "-c", &script, &built("scripted")]);
    Running::start(record).finish().status.code()
}

/// Every command leads with the fault, and only the waiver with this key lets the trace pass.
#[track_caller]
fn assert_is_fault(lab: &Lab, fault: &str, key: &str) {
    let rules = "[[rule]]\nstage = 'good'\ncount.min = 1";
    fs::write(lab.path("rules"), rules).unwrap();
    fs::write(lab.path("lenient"), format!("{key} = true\n{rules}")).unwrap();
    assert_eq!(lab.trace().named("good").len(), 1);

    for command in ["report trace.pftrace", "diff trace.pftrace trace.pftrace"] {
        let output = stagelight(lab, 0, command).stdout;
        let mut warnings = output.lines().take_while(|it| it.starts_with("warning: "));
        assert!(warnings.any(|it| it.contains(fault)), "{output}");
    }
    let verdict = stagelight(lab, 1, "check trace.pftrace --rules rules").stdout;
    assert!(
        verdict.contains(fault) && verdict.contains(key),
        "{verdict}"
    );
    let save = "check trace.pftrace --rules rules --save-baseline saved";
    assert_says(&stagelight(lab, 2, save), "cannot be a baseline");
    assert!(!lab.path("saved").exists());
    stagelight(lab, 0, "check trace.pftrace --rules lenient");
    let flag = key.replace('_', "-");
    stagelight(
        lab,
        0,
        &format!("check trace.pftrace --rules rules --{flag}"),
    );
}

fn with_each_service(script: &str, code: i32, fault: &str, key: &str) {
    let lab = simulated();
    let _traced = Traced::start(&lab);
    for flags in SERVICES {
        assert_eq!(record(&lab, flags, script), Some(code));
        assert_is_fault(&lab, fault, key);
    }
}

#[test]
fn a_status_other_than_0() {
    with_each_service("exit 7", 7, "exited with 7", "allow_exit_status");
}

#[test]
fn a_child_that_crashes_right_after_its_work() {
    with_each_service(
        "$0 'work last' abort; true",
        0,
        "ended abruptly",
        "allow_cut_off",
    );
}

#[test]
fn a_lost_device() {
    with_each_service(
        "$0 'work last' lose-device",
        0,
        "lost its device",
        "allow_device_lost",
    );
}

#[test]
fn a_submission_that_never_finishes() {
    with_each_service("$0 leave-hung", 0, "not finished by the GPU", "allow_hang");
}

#[test]
fn a_child_that_is_forked_after_vulkan_has_started() {
    let fault = "50 stages lost: submitted by a forked process";
    with_each_service("$0 'work parent' 'fork 50'", 0, fault, "allow_unrecorded");
}

#[test]
fn a_child_that_cannot_be_recorded() {
    let script = "(ulimit -v 1500000; $0 'work unseen')";
    with_each_service(script, 0, "could not be recorded", "allow_unrecorded");
}

#[test]
fn more_children_than_record_has_descriptors_are_all_recorded_or_named() {
    const CHILDREN: usize = 24;
    let lab = simulated();
    let children =
        format!("for child in $(seq {CHILDREN}); do \"$0\" 'work child' 'sleep 3000' & done; wait");
    for (limit, is_whole) in [("-S", true), ("", false)] {
        let script = format!(
            r#"ulimit {limit} -n 32; exec "$0" record -o trace.pftrace -- sh -c "$1" "$2""#
        );
        let (stagelight, scripted) = (built("stagelight"), built("scripted"));
        exits(
            0,
            lab.bare(&["sh", "-c", &script, &stagelight, &children, &scripted]),
        );
        let trace = stagelight_analysis::Trace::open(lab.path("trace.pftrace")).unwrap();
        let (recorded, named) = (trace.queues().len(), trace.integrity().unrecorded.len());
        assert!(recorded + named >= CHILDREN, "{recorded} and {named}");
        assert!(named == 0 || !is_whole);
        assert_eq!(trace.faults().is_empty(), named == 0);
    }
}

#[test]
fn a_child_whose_session_is_late() {
    let lab = simulated();
    let script = "kill -STOP $PPID; $0 'work unseen'; kill -CONT $PPID";
    assert_eq!(record(&lab, &[], script), Some(0));
    assert_is_fault(&lab, "could not be recorded", "allow_unrecorded");
}
