//! Unloading, exiting, forking and being killed.

use integration_tests::harness::{Driver, Lab, Running, Traced, built};

use super::soak::assert_flat;
use super::{
    SERVICES, frames, play_until, simulated, wait_for_stages_on_disk, with_each_service, workload,
};

const STATUS: i32 = 7;
const ONE_FRAME_UNFINISHED: [(&str, u64); 1] = [("lost: not finished by the GPU", 2)];

#[test]
fn being_unloaded_100_times_leaves_nothing_behind() {
    with_each_service(&simulated(), "reloading", 0, |run, trace| {
        assert_eq!(trace.outline(), ["work(step)"; 100].join(" | "));
        assert_flat(run);
    });
}

#[test]
fn exit_keeps_finished_work_and_counts_the_rest() {
    with_each_service(&simulated(), "exit_in_flight", STATUS, |_, trace| {
        assert_eq!(trace.outline(), "done(step)");
        assert_eq!(trace.missing(), ONE_FRAME_UNFINISHED);
    });
}

#[test]
fn work_that_an_exit_handler_runs_before_destroying_the_device_is_kept() {
    with_each_service(&simulated(), "destroy_at_exit", STATUS, |_, trace| {
        assert_eq!(trace.outline(), "done(step) held(step) last(step)");
        assert_eq!(trace.missing(), []);
    });
}

#[test]
fn a_thread_may_be_killed_in_the_middle_of_a_call() {
    let lab = Lab::on(Driver::Lavapipe).with_validation(false);
    let (run, trace) = lab.recorded(&[], &[&workload(), "killed_in_a_call"]);
    assert_eq!(trace.outline(), "before(step) after(step)");
    assert_eq!(run.messages().len(), 1, "{run}");
}

#[test]
fn a_driver_is_not_called_after_its_exit_handler() {
    with_each_service(&simulated(), "driver_exits_first", STATUS, |_, trace| {
        assert_eq!(trace.outline(), "done(step)");
        assert_eq!(trace.missing(), ONE_FRAME_UNFINISHED);
    });
}

#[test]
fn a_process_that_ends_before_its_session_starts_has_not_ended_abruptly() {
    let script = r#"for _ in 1 2 3 4 5 6 7 8; do "$0" instance_only; done; "$0" rounds 1 1"#;
    let (run, trace) = simulated().recorded(&[], &["sh", "-c", script, &workload()]);
    assert_eq!(trace.outline(), frames(0..1));
    assert_eq!(run.messages().len(), 1, "{run}");
}

#[test]
fn a_process_ends_with_the_programs_last_thread_and_not_before() {
    let lab = simulated();
    let _traced = Traced::start(&lab);
    for name in ["main_starts_vulkan", "main_never_uses_vulkan"] {
        let program = [&built("last_thread"), name];
        for flags in SERVICES {
            let run = Running::start(lab.record(flags, &program)).finish_cleanly();
            assert!(run.fact::<bool>("exit handler can be ended"));
            assert_eq!(lab.trace().outline(), "first(step) | last(step)");
        }
    }
    let alone = simulated();
    let program = [&built("last_thread"), "main_starts_vulkan"];
    Running::start(alone.run(&[], &program)).finish_cleanly();
}

#[test]
fn forked_children_exit_or_exec_and_the_parents_trace_is_whole() {
    with_each_service(&simulated(), "forking", 0, |run, trace| {
        assert_eq!(run.fact::<Vec<[i32; 2]>>("statuses"), [[STATUS, 0]; 150]);
        let expected = vec!["work(step)"; run.fact("frames")];
        assert_eq!(trace.outline(), expected.join(" "));
        assert_eq!((trace.missing(), run.messages().len()), (vec![], 1));
    });
}

#[test]
fn a_killed_program_leaves_what_it_had_finished() {
    let lab = Lab::default();
    let _traced = Traced::start(&lab);
    for flags in SERVICES {
        let program = r#"echo $$ >pid; exec "$0" rounds 2 10"#;
        let mut record = Running::start(lab.record(flags, &["sh", "-c", program, &workload()]));
        record.reach("round 0");
        play_until(&mut record, "round 1");
        wait_for_stages_on_disk(&lab, 20);
        Running::start(lab.bare(&["sh", "-c", "kill -KILL $(cat pid)"])).finish_cleanly();
        let run = record.finish_paused();
        assert_eq!(run.status.code(), Some(128 + libc::SIGKILL), "{run}");
        run.assert_says("ended abruptly");
        assert_eq!(lab.trace().outline(), frames(0..10));
    }
}
