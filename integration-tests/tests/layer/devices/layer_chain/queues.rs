//! One track for each queue, and no deadlock on any.

use integration_tests::harness::{Lab, Running, Traced, built, config};

use super::buffers_by_track;
use crate::devices::{both_drivers, record_whole, simulated};

#[test]
fn a_queue_has_one_track_however_it_is_fetched() {
    let all = [
        ("Compute 0", "1.0"),
        ("Compute 1", "1.1"),
        ("Graphics 0", "0.0"),
        ("Graphics 1", "0.1"),
    ];
    for (lab, expected) in both_drivers().iter().zip([&all[..], &all[2..3]]) {
        let (_, trace) = record_whole(lab, &["fetched_repeatedly"]);
        let tracks = buffers_by_track(&trace);
        assert_eq!(tracks.len(), expected.len());
        for ((track, buffers), (queue, buffer)) in tracks.into_iter().zip(expected) {
            assert!(track.starts_with(queue), "{track}");
            assert_eq!(buffers, [*buffer; 4]);
        }
    }
}

#[test]
fn sixteen_recording_threads_keep_their_work_apart() {
    for (lab, queues) in both_drivers().iter().zip([4, 1]) {
        let (_, trace) = record_whole(lab, &["sixteen_threads"]);
        assert_eq!(
            (buffers_by_track(&trace).len(), trace.slices.len()),
            (queues, 16 * 20 * 3)
        );
        let outline = trace.outline();
        for thread in 0..16 {
            assert_eq!(
                outline
                    .matches(&format!("b{thread}(l{thread}(k{thread}))"))
                    .count(),
                20
            );
        }
    }
}

/// Who signals, and what then shows on other queues than the one that waits.
fn signallers() -> [(Lab, &'static str, &'static [&'static str]); 3] {
    [
        (Lab::default(), "host", &[]),
        (simulated(), "host", &[]),
        (simulated(), "queue", &["signals(step)"]),
    ]
}

#[test]
fn work_may_wait_before_its_signal_is_submitted() {
    for (lab, signaller, others) in signallers() {
        let (_, trace) = record_whole(&lab, &["wait_before_signal", signaller]);
        let tracks = [&["waits(step) behind(step)"], others].concat();
        let twice = Vec::from_iter(tracks.iter().map(|round| format!("{round} {round}")));
        assert_eq!(trace.outline(), twice.join(" | "));
    }
}

#[test]
fn sessions_may_start_and_stop_while_work_waits_for_its_signal() {
    for (lab, signaller, others) in signallers() {
        let traced = Traced::start(&lab);
        let workload = [&built("workload"), "wait_before_signal", signaller];
        let mut program = Running::start(lab.run(&[], &workload));
        program.reach("ready");
        traced.wait_for_producer();
        program.resume();
        program.reach("blocked 1");
        let session = traced.session(&config(""));
        program.resume();
        program.reach("blocked 2");
        let trace = session.stop();
        program.finish_cleanly();

        // The first round's signal was recorded before the session, and submitted in it.
        assert_eq!(trace.outline(), others.concat().replace("(step)", ""));
        assert_eq!(
            trace.missing(),
            [("untimed: still running when the trace ended", 4)]
        );
    }
}
