//! A program gets the signals, and the dispositions of them, that it would get without us.

use integration_tests::harness::{Running, built};

use crate::{exits, lab, workload};

#[test]
fn a_program_starts_with_the_dispositions_and_the_mask_that_it_would_have_had() {
    let (lab, stagelight) = (lab(), built("stagelight"));
    let program = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"];
    for setting in [
        "--default-signal",
        "--ignore-signal=HUP,INT,QUIT,TERM,USR1,USR2,PIPE",
        "--block-signal=CHLD,INT,USR1",
    ] {
        let [alone, run, record] = [
            (0, &[][..]),
            (0, &[&stagelight, "run", "--"]),
            (2, &[&stagelight, "record", "-o", "trace.pftrace", "--"]),
        ]
        .map(|(code, ours)| {
            exits(
                code,
                lab.bare(&[&["env", setting], ours, &program].concat()),
            )
            .stdout
        });
        assert_eq!([&run, &record], [&alone; 2], "{setting}");
    }
}

#[test]
fn under_nohup_a_hangup_ends_neither_the_program_nor_its_trace() {
    let (lab, stagelight, workload) = (lab(), built("stagelight"), workload());
    for ours in [&["run"][..], &["record", "-o", "trace.pftrace"]] {
        let program = ["--", &workload, "rounds", "2", "3"];
        let mut running =
            Running::start(lab.bare(&[&["nohup", &stagelight], ours, &program].concat()));
        running.reach("round 0");
        running.resume();
        running.reach("round 1");
        // SAFETY: the group is the one that the harness has made for the command.
        unsafe { libc::killpg(running.pid(), libc::SIGHUP) };
        running.finish_cleanly();
    }
    assert_eq!(lab.trace().named("step").len(), 6);
}

/// `script` gives the command a terminal, on which the test types Ctrl-C.
#[test]
fn ctrl_c_ends_a_recording_unless_it_was_started_as_a_background_job() {
    for (setting, frames) in [("--default-signal=INT", 3), ("--ignore-signal=INT", 6)] {
        let lab = lab();
        let record = format!(
            "stty -onlcr -echo; exec env {setting} {} record -o trace.pftrace -- {} rounds 2 3",
            built("stagelight"),
            workload()
        );
        let mut terminal = Running::start(lab.bare(&["script", "-qec", &record, "/dev/null"]));
        terminal.reach("round 0");
        terminal.resume();
        terminal.reach("round 1");
        // The layer hands its stages over every 50 ms, and Ctrl-C may kill the program at once.
        std::thread::sleep(std::time::Duration::from_secs(1));
        terminal.send(b"\x03\n\n");
        terminal.finish_paused();
        assert_eq!(lab.trace().named("step").len(), frames, "{setting}");
    }
}

#[test]
fn the_link_to_record_lies_in_tmp_which_steams_container_shares() {
    let lab = lab();
    let mut record = lab.record(&[], &["printenv", stagelight_format::link::SOCKET_VARIABLE]);
    record.env("TMPDIR", lab.path(""));
    assert!(exits(2, record).stdout.starts_with("/tmp/stagelight-"));
}
