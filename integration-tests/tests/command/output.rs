use std::fs;

use integration_tests::harness::{Finished, Lab, Running, built};

use crate::endings::assert_runs_on;
use crate::{assert_says, exits, lab, stagelight, traces, workload};

#[test]
fn a_failed_run_neither_destroys_an_earlier_trace_nor_leaves_it_for_the_next_step() {
    let lab = lab();
    for (code, program, kept) in [
        (2, "./absent", "trace.pftrace.earlier"),
        (1, "false", "trace.pftrace.earlier-2"),
        (2, "true", "trace.pftrace.earlier-3"),
    ] {
        fs::write(lab.path("trace.pftrace"), program).unwrap();
        assert_says(&exits(code, lab.record(&[], &[program])), kept);
        assert_eq!(fs::read_to_string(lab.path(kept)).unwrap(), program);
        assert!(!lab.path("trace.pftrace").exists());
    }

    fs::write(lab.path("trace.pftrace"), "precious").unwrap();
    let failing = ["sh", "-c", r#""$0" five_dispatches; exit 3"#, &workload()];
    exits(3, lab.record(&[], &failing));
    let earlier = fs::read(lab.path("trace.earlier.pftrace")).unwrap();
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

/// A lab with a trace, a copy of it, and rules that it passes.
fn lab_for_check() -> Lab {
    let lab = lab();
    exits(0, lab.record(&[], &[&workload(), "five_dispatches"]));
    fs::copy(lab.path("trace.pftrace"), lab.path("other.pftrace")).unwrap();
    stagelight(&lab, 0, "check trace.pftrace --init --rules rules");
    lab
}

#[test]
fn a_flag_whose_value_was_forgotten_destroys_no_trace_rules_or_baseline() {
    let lab = lab_for_check();
    let check = "check trace.pftrace --rules rules";
    for _ in 0..2 {
        stagelight(&lab, 0, &format!("{check} --save-baseline saved"));
    }
    let files = ["trace.pftrace", "other.pftrace", "rules", "saved"];
    let contents = || files.map(|name| fs::read(lab.path(name)).unwrap());
    let before = contents();
    for (flag, files) in [
        ("--save-baseline", &files[..3]),
        ("--junit", &files),
        ("--markdown", &files),
    ] {
        for file in files {
            let refusal = stagelight(&lab, 2, &format!("{check} {flag} {file}"));
            assert_says(&refusal, "will not be overwritten");
        }
    }
    assert!(contents() == before);
}

fn shell(lab: &Lab, code: i32, script: &str) -> Finished {
    exits(code, lab.bare(&["sh", "-c", script, &built("stagelight")]))
}

#[test]
fn a_full_disk_leaves_the_earlier_baseline_whole() {
    let lab = lab_for_check();
    fs::write(lab.path("saved"), "precious").unwrap();
    let script = "trap '' XFSZ; ulimit -f 1
        $0 check trace.pftrace --rules rules --save-baseline saved";
    assert_says(&shell(&lab, 2, script), "cannot write saved");
    assert_eq!(fs::read(lab.path("saved")).unwrap(), b"precious");
    assert_eq!(shell(&lab, 0, "ls saved*").stdout, "saved\n");
}

#[test]
fn standard_output_that_goes_to_a_log_is_added_to() {
    let lab = lab_for_check();
    fs::write(lab.path("session.atp"), include_bytes!("atp/files/hsa.atp")).unwrap();
    for command in [
        "convert session.atp -o /dev/stdout",
        "check trace.pftrace --rules rules --junit /dev/stdout",
        "check trace.pftrace --rules rules --save-baseline /dev/stdout",
        "record -o /dev/stdout -- true",
    ] {
        fs::write(lab.path("log"), "precious").unwrap();
        let status = shell(&lab, 0, &format!("$0 {command} >>log; echo $?")).stdout;
        let log = fs::read_to_string(lab.path("log")).unwrap();
        let added = log.strip_prefix("precious").unwrap();
        assert_eq!(added.is_empty(), status == "2\n", "{command}: {status}");
    }
}

#[test]
fn a_private_file_stays_private() {
    let lab = lab_for_check();
    shell(&lab, 0, "touch saved; chmod 600 trace.pftrace saved");
    exits(0, lab.record(&[], &[&workload(), "five_dispatches"]));
    stagelight(
        &lab,
        0,
        "check trace.pftrace --rules rules --save-baseline saved",
    );
    let modes = shell(&lab, 0, "stat -c %a trace.pftrace saved").stdout;
    assert_eq!(modes, "600\n600\n");
}
