//! A panic of ours stops tracing, and the program goes on.

use integration_tests::harness::{Lab, Running, Traced};

use super::{SERVICES, workload};

fn survives_a_panic_in(site: &str) {
    let (lab, program) = (Lab::default(), [&workload(), "rounds", "1", "10"]);
    let output: u64 = Running::start(lab.bare(&program))
        .finish_cleanly()
        .fact("output");
    let _traced = Traced::start(&lab);
    for flags in SERVICES {
        let mut command = lab.record(flags, &program);
        lab.plant_panic(&mut command, site);
        let run = Running::start(command).finish_cleanly();
        assert_eq!(run.fact::<u64>("output"), output);
        let messages = run.messages();
        let of_panic = messages
            .iter()
            .filter(|it| it.contains("tracing has stopped"));
        assert_eq!(of_panic.count(), 1, "{run}");
        assert!(
            messages[0].ends_with(&format!("planted in {site}")),
            "{run}"
        );
        assert!(!run.stderr.contains("did not answer"), "{run}");
        assert!(!run.stderr.contains("abruptly"), "{run}");

        let trace = lab.trace();
        assert!(trace.named("frame 0").is_empty());
        let lost = trace.missing();
        assert!(
            matches!(lost[..], [("lost: internal error", _)]),
            "{flags:?} {lost:?}"
        );
    }
}

#[test]
fn while_setting_up_a_device_which_then_goes_untraced() {
    let (lab, program) = (Lab::default(), [&workload(), "rounds", "1", "10"]);
    let alone = Running::start(lab.bare(&program)).finish_cleanly();
    for site in ["plan", "device"] {
        let mut command = lab.record(&[], &program);
        lab.plant_panic(&mut command, site);
        let run = Running::start(command).finish_cleanly();
        assert_eq!(run.fact::<u64>("output"), alone.fact::<u64>("output"));
        run.assert_says(&format!("planted in {site}"));
    }
}

#[test]
fn while_recording_commands() {
    survives_a_panic_in("record");
}

#[test]
fn while_submitting() {
    survives_a_panic_in("submit");
}

#[test]
fn while_reading_back() {
    survives_a_panic_in("worker");
}

#[test]
fn while_writing_packets() {
    survives_a_panic_in("writer");
}

#[test]
fn while_closing_a_session_at_exit() {
    let lab = Lab::default();
    let mut command = lab.record(&[], &[&workload(), "rounds", "1", "10"]);
    lab.plant_panic(&mut command, "close");
    Running::start(command)
        .finish_cleanly()
        .assert_says("planted in close");
}

#[test]
fn in_a_callback_of_the_sdk() {
    survives_a_panic_in("session");
}

#[test]
fn a_thread_that_the_sdk_cannot_start_stops_only_tracing() {
    // The SDK's thread alone takes its stack's size from this limit, and no stack can be as large.
    let script = r#"ulimit -s 1000000000000; exec "$0" rounds 1 10"#;
    let (lab, program) = (super::simulated(), ["sh", "-c", script, &workload()]);
    for (code, command) in [(0, lab.run(&[], &program)), (2, lab.record(&[], &program))] {
        let run = Running::start(command).finish_with(code);
        assert!(run.stdout.contains("paused done"), "{run}");
        run.assert_says("nothing will be traced: cannot start a thread: the process is at a limit");
    }
}
