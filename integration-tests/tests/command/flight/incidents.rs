//! When the kept time is saved, and where.

use std::fs::{self, File};

use integration_tests::harness::{Lab, Running, Trace, built, eventually, sql};
use serde_json::json;
use stagelight_analysis::Summary;

use super::{await_file, dispatches, faults, lab, record};

/// Sends SIGUSR1 until a save has that many stages, which leaves only that save.
pub fn save_once_it_holds(lab: &Lab, record: &Running, stages: u64) {
    let path = lab.path("trace.signal-1.pftrace");
    eventually("the stages to reach record", || {
        _ = fs::remove_file(&path);
        record.signal(libc::SIGUSR1);
        await_file(lab, "trace.signal-1.pftrace");
        let summary = Summary::read(File::open(&path).unwrap()).unwrap();
        (summary.stages == stages).then_some(())
    });
}

#[test]
fn sigusr1_saves_and_goes_on_and_sigterm_saves_and_ends() {
    let lab = lab();
    let steps = ["work first", "pause one", "work second", "pause two"];
    let mut running = record(&lab, "--keep-last 1h --max-saves 1", &steps);
    running.reach("one");
    save_once_it_holds(&lab, &running, 3);
    running.resume();
    running.reach("two");
    running.signal(libc::SIGUSR1);
    await_file(&lab, "trace.signal-2.pftrace");
    running.signal(libc::SIGTERM);
    let finished = running.finish_paused();
    assert_eq!(finished.status.code(), Some(143), "{finished}");
    finished.assert_says("record got SIGUSR1: wrote trace.signal-1.pftrace: 3 stages");
    finished.assert_says("record got signal 15: saving the last 1h");

    let first = Trace::load(&lab.path("trace.signal-1.pftrace"));
    assert_eq!(first.outline(), "work(frame(first))");
    assert_eq!(faults(&first.path), [""; 0]);
    assert_eq!(dispatches(&lab.path("trace.pftrace")), ["first", "second"]);
}

#[test]
fn a_hang_is_saved_with_the_work_before_it_and_is_taken_back_if_it_finishes() {
    let lab = lab();
    fs::write(lab.path("trace.hang-1.pftrace"), "yesterday's").unwrap();
    let flags = "--keep-last 1s --hang-timeout 2s";
    let running = record(&lab, flags, &["work before", "hang", "work after"]);
    await_file(&lab, "trace.hang-2.pftrace");
    let path = lab.path("trace.hang-2.pftrace");
    assert_eq!(dispatches(&path), ["before"]);
    let query = "select name from slice where name in ('Hang', 'stagelight.hang') order by name";
    let marks = ["Hang", "stagelight.hang"].map(|name| json!({"name": name}));
    assert_eq!(sql(&path, &[query]), [marks]);

    let finished = running.finish_cleanly();
    finished.assert_says("or was lost: wrote trace.hang-2.pftrace: 3 stages");
    finished.assert_says("that was no hang, so trace.hang-2.pftrace is removed");
    let long = lab.path("trace.long-submission-1.pftrace");
    assert!(!path.exists() && dispatches(&long).contains(&"stuck".into()));
    let earlier = fs::read_to_string(lab.path("trace.hang-1.pftrace"));
    assert_eq!(earlier.unwrap(), "yesterday's");
}

#[test]
fn the_slowest_frames_keep_the_files() {
    let lab = lab();
    // A group takes a microsecond.
    let steps = [
        "work quick 100 1 5",
        "work slow 50000",
        "pause one",
        "work slowest 90000",
        "pause two",
        "work dull 30000",
    ];
    let flags = "--keep-last 1h --frame-label frame --slow-frame 20ms --max-saves 1";
    let mut running = record(&lab, flags, &steps);
    let path = lab.path("trace.slow-frame-1.pftrace");
    await_file(&lab, "trace.slow-frame-1.pftrace");
    assert_eq!(dispatches(&path), ["quick", "slow"]);
    running.resume();
    eventually("the slowest frame", || {
        (dispatches(&path).len() == 3).then_some(())
    });
    let finished = running.finish_cleanly();
    finished.assert_says("a frame took 50.0 ms: wrote trace.slow-frame-1.pftrace: 18 stages");
    finished.assert_says("90.0 ms: wrote trace.slow-frame-1.pftrace, in place of one of 50.0 ms");
    finished.assert_says("skipped 1 slow-frame save; --max-saves allows more");
    assert_eq!(dispatches(&path), ["quick", "slow", "slowest"]);
    assert_eq!(faults(&path), [""; 0]);
}

#[test]
fn a_crash_is_saved_while_its_launcher_goes_on() {
    let lab = lab();
    let script = "$0 'work doomed' 'pause ready' abort; $0 'pause again' 'work next'";
    let program = ["sh", "-c", script, &built("scripted")];
    let mut running = Running::start(lab.record(&["--keep-last", "200ms"], &program));
    running.reach("ready");
    save_once_it_holds(&lab, &running, 3);
    running.resume();
    await_file(&lab, "trace.crash-1.pftrace");
    let finished = running.finish_cleanly();
    finished.assert_says("ended abruptly: wrote trace.crash-1.pftrace: 3 stages");
    assert_eq!(dispatches(&lab.path("trace.crash-1.pftrace")), ["doomed"]);
    assert_eq!(dispatches(&lab.path("trace.pftrace")), ["next"]);
}
