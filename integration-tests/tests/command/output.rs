use std::fs;

use integration_tests::harness::{Running, built};

use crate::endings::assert_runs_on;
use crate::{assert_says, exits, lab, traces, workload};

#[test]
fn a_failed_run_neither_destroys_an_earlier_trace_nor_leaves_it_for_the_next_step() {
    let lab = lab();
    for (code, program, kept) in [
        (2, "./absent", "trace.earlier.pftrace"),
        (1, "false", "trace.earlier-2.pftrace"),
        (2, "true", "trace.earlier-3.pftrace"),
    ] {
        fs::write(lab.path("trace.pftrace"), program).unwrap();
        assert_says(&exits(code, lab.record(&[], &[program])), kept);
        assert_eq!(fs::read_to_string(lab.path(kept)).unwrap(), program);
        assert!(!lab.path("trace.pftrace").exists());
    }

    fs::write(lab.path("trace.pftrace"), "precious").unwrap();
    let failing = ["sh", "-c", r#""$0" five_dispatches; exit 3"#, &workload()];
    exits(3, lab.record(&[], &failing));
    let earlier = fs::read(lab.path("trace.earlier-4.pftrace")).unwrap();
    assert_eq!((traces(&lab).len(), earlier), (5, b"precious".into()));
    assert_eq!(lab.trace().slices.len(), 9);
}

#[test]
fn a_good_run_replaces_the_trace_and_follows_a_link() {
    let lab = lab();
    fs::write(lab.path("real.pftrace"), "old").unwrap();
    std::os::unix::fs::symlink("real.pftrace", lab.path("trace.pftrace")).unwrap();
    let (_, trace) = lab.recorded(&[], &[&workload(), "five_dispatches"]);
    assert_eq!((trace.slices.len(), traces(&lab).len()), (9, 2));
    assert!(lab.path("trace.pftrace").is_symlink());
}

#[test]
fn an_unusable_path_is_refused_before_the_program_runs() {
    let lab = lab();
    exits(0, lab.bare(&["mkfifo", "pipe"]));
    for (path, cause) in [
        ("absent/t.pftrace", "there is no directory"),
        (".", "not a regular file"),
        ("pipe", "not a regular file"),
        ("-", "not standard output"),
    ] {
        let record = lab.bare(&[
            &built("stagelight"),
            "record",
            "-o",
            path,
            "--",
            "touch",
            "ran",
        ]);
        assert_says(&exits(2, record), cause);
    }
    assert!(!lab.path("ran").exists());
}

#[test]
fn a_file_that_cannot_grow_is_an_error_and_still_opens_and_the_program_runs_on() {
    let lab = lab();
    // Unpacks the layer, which the limit would stop too.
    exits(0, lab.run(&[], &["true"]));
    let script = r#"trap '' XFSZ; ulimit -S -f 200
        exec "$0" record -o trace.pftrace -- sh -c 'ulimit -f unlimited; exec "$0" rounds 1 3000' "$1""#;
    let record = lab.bare(&["sh", "-c", script, &built("stagelight"), &workload()]);
    let mut record = Running::start(record);
    record.resume();
    record.reach("done");
    assert_runs_on(record, "cannot write the trace: File too large", 2);
    assert!(!lab.trace().slices.is_empty());
}

#[test]
fn an_input_is_never_overwritten() {
    let lab = lab();
    let input = "trace.pftrace";
    fs::write(lab.path(input), "precious").unwrap();
    for (flags, program) in [
        (&[][..], &["./trace.pftrace"][..]),
        (&[], &["sh", input]),
        (&["-c", input], &["true"]),
        (&["--counters", "@trace.pftrace"], &["true"]),
    ] {
        assert_says(&exits(2, lab.record(flags, program)), "is an input");
    }
    assert_eq!(fs::read(lab.path(input)).unwrap(), b"precious");
}
