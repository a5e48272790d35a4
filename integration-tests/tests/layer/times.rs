//! Whether slices are as long as the work, and in the right place.

use integration_tests::harness::{Lab, Running, Slice, Trace, Traced, config};

use crate::workload;

/// The median, because the driver's thread may be preempted between its timestamp and ours.
#[test]
fn durations_are_within_two_percent_of_the_programs_own_timestamps() {
    let (run, trace) = Lab::default().recorded(&[], &[&workload(), "self_timed"]);
    let (own, ours) = (run.facts::<f64>("duration"), trace.named("long"));
    assert_eq!(own.len(), ours.len());
    let error = |(own, ours): (&f64, &&Slice)| (ours.duration() as f64 / own - 1.0).abs();
    let mut errors: Vec<_> = own.iter().zip(&ours).map(error).collect();
    errors.sort_by(f64::total_cmp);
    assert!(errors[errors.len() / 2] < 0.02, "{errors:?}");
}

/// Lavapipe takes timestamps late unless it is made to flush, which shifts every time by one stage.
#[test]
fn time_goes_to_the_stage_that_took_it() {
    let (_, trace) =
        Lab::default().recorded(&["--level", "draw"], &[&workload(), "heavy_and_light"]);
    let shortest = |name: String| {
        trace
            .named(&name)
            .iter()
            .map(|it| it.duration())
            .min()
            .unwrap()
    };
    for work in ["draw", "dispatch"] {
        let neighbours = [format!("{work} before"), format!("{work} after")].map(shortest);
        let heavy = shortest(format!("heavy {work}"));
        assert!(
            neighbours.iter().all(|&light| light < heavy),
            "{work}: {heavy} beside {neighbours:?}"
        );
    }
}

#[track_caller]
fn assert_between_submit_and_fence(trace: &Trace, windows: &[[u64; 2]]) {
    assert_eq!(
        (windows.len(), trace.submits.len(), trace.slices.len()),
        (50, 50, 100)
    );
    for (submit, &[before, after]) in trace.submits.iter().zip(windows) {
        assert!(before <= submit.time && submit.time <= after);
        let slices = trace
            .slices
            .iter()
            .filter(|slice| slice.submission == submit.submission);
        assert_eq!(slices.clone().count(), 2);
        for slice in slices {
            assert!(
                submit.time <= slice.start && slice.end <= after,
                "{slice:?} is not in {submit:?}..{after}"
            );
        }
    }
    assert!(trace.counters.contains_key("clock error"));
}

#[test]
fn slices_lie_between_their_submit_and_their_fence() {
    let (run, trace) = Lab::default().recorded(&[], &[&workload(), "fenced"]);
    assert_between_submit_and_fence(&trace, &run.facts("window"));
}

#[test]
fn they_do_so_under_traced_too() {
    let lab = Lab::default();
    let traced = Traced::start(&lab);
    let session = traced.session(&config(""));
    let command = lab.run(&["--wait-for-session", "60s"], &[&workload(), "fenced"]);
    let run = Running::start(command).finish_cleanly();
    assert_between_submit_and_fence(&session.stop(), &run.facts("window"));
}
