//! The same events under a real `traced`, with the example config.

use std::path::{Path, PathBuf};

use integration_tests::harness::{Lab, Running, Trace, Traced, built, eventually, packets};

use super::{dispatches, lab};

const EXAMPLE: &str = include_str!("../../../../examples/flight-recorder.pbtxt");

fn run(lab: &Lab, steps: &[&str]) -> Running {
    let flags = [
        "--wait-for-session=3min",
        "--frame-label=frame",
        "--hang-timeout=2s",
    ];
    Running::start(lab.run(&flags, &[&[&*built("scripted")], steps].concat()))
}

/// The last trigger that the session had received.
fn trigger(trace: &Path) -> Option<String> {
    let packets = packets(trace);
    let mut names = packets.iter().rev();
    names.find_map(|it| it.text("trigger.trigger_name"))
}

#[test]
fn each_event_stops_a_session_that_then_holds_what_led_to_it() {
    let stops = |steps: &[&str], expected: &str, names: &[&str]| {
        let lab = lab();
        let traced = Traced::start(&lab);
        let session = traced.session(EXAMPLE);
        let _running = run(&lab, steps);
        let path = session.wait();
        assert_eq!(trigger(&path).as_deref(), Some(expected));
        assert_eq!(dispatches(&path), names);
    };
    std::thread::scope(|threads| {
        threads.spawn(|| stops(&["work a", "hang"], "stagelight.hang", &["a"]));
        let slow = &["work b 150000", "pause slow"];
        threads.spawn(|| stops(slow, "stagelight.slow_frame", &["b"]));
        threads.spawn(|| stops(&["work c"], "stagelight.exit", &["c"]));
        stops(&["abort"], "stagelight.signal", &[]);
    });
}

#[test]
fn each_event_gives_a_snapshot_of_a_session_that_goes_on() {
    let lab = lab();
    let traced = Traced::start(&lab);
    let session = traced.session(&EXAMPLE.replace("mode: STOP_TRACING", "mode: CLONE_SNAPSHOT"));
    let mut taken = 0;
    let mut next_snapshot = |name: &str| {
        let mut path = session.path().as_os_str().to_owned();
        path.push(format!(".{taken}"));
        taken += 1;
        let path = PathBuf::from(path);
        // The service's statistics end a snapshot.
        eventually(name, || {
            let bytes = std::fs::read(&path).ok()?;
            let summary = stagelight_analysis::Summary::read(&bytes[..]).ok()?;
            let ended = || {
                packets(&path)
                    .iter()
                    .any(|it| it.get("trace_stats").is_some())
            };
            (!summary.integrity.cut_off && ended()).then_some(())
        });
        assert_eq!(trigger(&path).as_deref(), Some(name));
        path
    };

    let steps = ["work a", "pause one", "work b 150000", "pause two", "hang"];
    let mut running = run(&lab, &steps);
    running.reach("one");
    running.signal(libc::SIGUSR1);
    assert_eq!(dispatches(&next_snapshot("stagelight.signal")), ["a"]);
    running.resume();
    assert_eq!(
        dispatches(&next_snapshot("stagelight.slow_frame")),
        ["a", "b"]
    );
    running.resume();
    next_snapshot("stagelight.hang");
    running.finish_cleanly();
    let last = Trace::load(&next_snapshot("stagelight.exit"));
    assert_eq!(last.named("stuck").len(), 1);
}

#[test]
fn without_traced_sigusr1_says_so_and_a_crash_says_nothing() {
    let lab = lab();
    let program = ["sh", "-c", "kill -USR1 $PPID; read line; kill -KILL $$"];
    let running = Running::start(lab.run(&[], &program));
    eventually("the warning", || {
        (!running.read_stderr().is_empty()).then_some(())
    });
    let finished = running.finish();
    assert_eq!(finished.status.code(), Some(137));
    assert_eq!(finished.messages().len(), 1, "{finished}");
    finished.assert_says("cannot fire stagelight.signal: no traced is at");
}
