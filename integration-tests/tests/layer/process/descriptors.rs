//! The layer shares the program's table of descriptors, and keeps away from the program's files.

use integration_tests::harness::{Finished, Running, Traced, config, eventually};

use super::{SERVICES, simulated, with_each_service, without_truth, workload};

const WARNING: &str =
    "tracing has stopped: the program closed file descriptors that it does not own";
const TAKERS: [&str; 3] = [
    "closing_descriptors",
    "reusing_descriptors",
    "replacing_event_descriptors",
];

#[test]
fn one_number_is_one_file_for_every_thread() {
    with_each_service(&simulated(), "listing_descriptors", 0, |run, trace| {
        assert!(run.fact::<usize>("threads") >= 4, "{run}");
        assert_eq!(run.fact::<usize>("tables"), 1);
        assert_eq!(trace.outline(), "work(step)");
    });
}

#[track_caller]
fn assert_unharmed(run: &Finished) {
    assert!(run.fact::<bool>("untouched"), "{run}");
    let warnings = run.messages().into_iter().filter(|line| *line == WARNING);
    assert_eq!(warnings.count(), 1, "{run}");
    assert!(!run.stderr.contains("did not answer"), "{run}");
}

#[test]
fn a_program_that_takes_our_descriptors_is_unharmed_and_keeps_its_earlier_work() {
    let lab = simulated();
    let _traced = Traced::start(&lab);
    for taker in TAKERS {
        for flags in SERVICES {
            let record = without_truth(lab.record(flags, &[&workload(), taker]));
            let run = Running::start(record).finish_cleanly();
            assert_unharmed(&run);
            // What is in shared memory before the layer notices may still reach `traced`.
            let outline = lab.trace().outline();
            assert!(
                outline.starts_with("before(step)"),
                "{taker} {flags:?}: {outline}"
            );
            // The trace may lack later work, so it must not pass for a whole one.
            let trace = stagelight_analysis::Trace::open(lab.path("trace.pftrace")).unwrap();
            assert!(trace.integrity().early_end().is_some(), "{taker} {flags:?}");
        }
    }
}

#[test]
fn a_session_that_comes_later_does_not_reach_the_programs_files_either() {
    for taker in TAKERS {
        let lab = simulated();
        let traced = Traced::start(&lab);
        let mut program = Running::start(without_truth(lab.run(&[], &[&workload(), taker])));
        program.reach("taken");
        let session = traced.session(&config(""));
        eventually("the warning", || {
            program.read_stderr().contains(WARNING).then_some(())
        });
        assert_unharmed(&program.finish_cleanly());
        drop(session);
    }
}

#[test]
fn a_socket_that_is_closed_in_the_middle_of_a_send_does_not_end_the_program() {
    let lab = simulated();
    let _traced = Traced::start(&lab);
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/programs/close_after_send.c");
    let compiler = lab.bare(&["cc", "-shared", "-fPIC", source, "-o", "closer.so"]);
    Running::start(compiler).finish_cleanly();
    let program = ["env", "LD_PRELOAD=./closer.so", &workload(), "one_step"];
    let run = Running::start(without_truth(lab.run(&[], &program))).finish_cleanly();
    run.assert_says(WARNING);
}

#[test]
fn a_program_that_is_short_of_descriptors_runs_on_and_is_told_if_it_is_not_traced() {
    let lab = simulated();
    let _traced = Traced::start(&lab);
    for (free, end) in [("1", "high"), ("4", "high"), ("2", "low"), ("3", "low")] {
        let program = [&workload(), "short_of_descriptors", free, end];
        let run = Running::start(without_truth(lab.run(&[], &program))).finish_cleanly();
        let record = Running::start(without_truth(lab.record(&[], &program))).finish();
        assert!(
            record.status.code().is_some_and(|code| code < 128),
            "{record}"
        );
        if end == "high" {
            run.assert_says("nothing will be traced");
        }
        if !record.stderr.contains("nothing will be traced") {
            assert_eq!(
                lab.trace().outline(),
                "work(step)",
                "{free} {end}: {record}"
            );
        }
    }
}
