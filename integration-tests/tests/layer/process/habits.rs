//! Programs that take the whole process to be theirs.

use integration_tests::harness::{Lab, Running, Traced, built, config, sql};

use super::{attachable, play_until, simulated, with_each_service, workload};

#[test]
fn a_signal_meant_for_sigwait_reaches_it() {
    with_each_service(&simulated(), "in_sigwait", 0, |run, trace| {
        assert_eq!(run.fact::<i32>("signal"), libc::SIGUSR1);
        assert_eq!(trace.outline(), "before(step) | after(step)");
    });
}

#[test]
fn a_warning_into_a_broken_pipe_does_not_kill_the_program() {
    let program = ["env", "STAGELIGHT_LEVEL=bad", &workload(), "broken_stderr"];
    let (_, trace) = simulated().recorded(&[], &program);
    assert_eq!(trace.outline(), "work(step)");
}

#[test]
fn a_program_with_its_own_sdk_traces_beside_us() {
    let lab = Lab::default();
    let traced = Traced::start(&lab);
    let events = r#"data_sources { config { name: "track_event" track_event_config { enabled_categories: "program" } } }"#;
    let own_events = |trace: &std::path::Path| {
        sql(trace, &["select 1 from slice where name = 'own event'"])[0].len()
    };

    let mut program = attachable(&lab, &traced, &[&built("own_sdk"), "own_sdk"], "ready");
    let session = traced.session(&(config("") + events));
    play_until(&mut program, "done");
    let both = session.stop();
    program.finish_cleanly();
    assert_eq!(
        (&*both.outline(), own_events(&both.path)),
        ("work(step)", 1)
    );

    // Our embedded service, and the program's connection to `traced`.
    let session = traced.session(&(config("") + events));
    let mut record = Running::start(lab.record(&[], &[&built("own_sdk"), "own_sdk"]));
    record.reach("ready");
    play_until(&mut record, "done");
    assert_eq!(own_events(&session.stop_unread()), 1);
    record.finish_cleanly();
    assert_eq!(lab.trace().outline(), "work(step)");
}
