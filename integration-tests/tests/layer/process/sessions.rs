//! A `traced` that comes and goes, and sessions that ask for a lot.

use integration_tests::harness::{Lab, Running, Trace, Traced, config};
use sim_driver::Card;

use super::{attachable, frames, play_until, simulated, workload};

const CLEARING: &str = "incremental_state_config { clear_period_ms: 1 }";

#[test]
fn traced_may_be_absent_start_late_die_in_a_session_and_come_back() {
    let lab = Lab::default();
    let mut program = Running::start(lab.run(&[], &[&workload(), "rounds", "5", "3"]));
    program.reach("round 0");
    play_until(&mut program, "round 1");

    let traced = Traced::start(&lab);
    traced.wait_for_producer();
    let session = traced.session(&config(""));
    play_until(&mut program, "round 2");
    assert_eq!(session.stop().outline(), frames(3..6));

    let doomed = traced.session(&config(""));
    play_until(&mut program, "round 3");
    drop((traced, doomed));
    play_until(&mut program, "round 4");

    let traced = Traced::start(&lab);
    traced.wait_for_producer();
    let session = traced.session(&config(""));
    play_until(&mut program, "done");
    let trace = session.stop();
    assert_eq!((trace.outline(), trace.missing()), (frames(12..15), vec![]));
    assert_eq!(program.finish_cleanly().messages(), [""; 0]);
}

#[test]
fn what_survives_in_a_ring_buffer_has_its_name_and_time() {
    const FRAMES: u32 = 5000;
    let lab = simulated();
    let traced = Traced::start(&lab);
    let mut program = attachable(
        &lab,
        &traced,
        &[&workload(), "rounds", "1", "5000"],
        "round 0",
    );
    let session = traced.session(&config("").replace("65536", "128"));
    play_until(&mut program, "done");
    let trace = Trace::load_with_errors(&session.stop_unread());
    program.finish_cleanly();

    // The oldest frame may have lost its first packet.
    let slices = &trace.slices[trace.slices.len() % 2..];
    let kept = slices.len() as u32 / 2;
    assert!((100..FRAMES / 5).contains(&kept), "{kept}");
    let truth = lab.truth();
    let dispatches: Vec<_> = truth.commands_named("vkCmdDispatch").collect();
    for (pair, frame) in slices.chunks(2).zip(FRAMES - kept..) {
        assert_eq!(
            [&pair[0].name, &pair[1].name],
            [&format!("frame {frame}"), "step"]
        );
        let (step, real) = (&pair[1], dispatches[frame as usize]);
        assert!(step.duration().abs_diff(real.end_ns - real.start_ns) <= 2);
        assert!(step.start.abs_diff(real.start_ns) <= trace.counters["clock error"]);
    }
    assert_eq!(trace.counters["stages written"], u64::from(2 * FRAMES));
}

#[test]
fn clearing_incremental_state_and_flushing_every_10_ms_lose_nothing() {
    let lab = simulated();
    let program = [&workload(), "rounds", "1", "2000"];
    let _traced = Traced::start(&lab);
    for (flags, settings) in [
        (&["-c", "config"][..], CLEARING.to_owned()),
        (
            &["-c", "config", "--system"],
            format!("{CLEARING} flush_period_ms: 10"),
        ),
    ] {
        std::fs::write(lab.path("config"), config("") + &settings).unwrap();
        let (_, trace) = lab.recorded(flags, &program);
        assert_eq!(
            (trace.outline(), trace.missing()),
            (frames(0..2000), vec![])
        );
    }
}

#[test]
fn overlapping_sessions_each_get_their_own_level() {
    let lab = Lab::default();
    let traced = Traced::start(&lab);
    let mut program = attachable(&lab, &traced, &[&workload(), "rounds", "3", "1"], "round 0");
    let coarse = traced.session(&config("gpu_renderstages_config { low_overhead: true }"));
    play_until(&mut program, "round 1");
    let fine = traced.session(&config(r#"legacy_config: "level=draw""#));
    play_until(&mut program, "round 2");
    let coarse = coarse.stop();
    play_until(&mut program, "done");
    let fine = fine.stop();
    program.finish_cleanly();

    assert_eq!(coarse.outline(), "frame 0 frame 1");
    let names: Vec<_> = fine.slices.iter().map(|slice| &*slice.name).collect();
    let barrier = "PipelineBarrier";
    assert_eq!(
        names,
        ["frame 1", "step", barrier, "frame 2", "step", barrier]
    );
    assert_eq!((coarse.missing(), fine.missing()), (vec![], vec![]));
}

const STILL_RUNNING: &str = "untimed: still running when the trace ended";

#[test]
fn a_session_that_stops_with_work_in_flight_keeps_the_finished_and_counts_the_rest() {
    let lab = simulated();
    let traced = Traced::start(&lab);
    let mut program = attachable(&lab, &traced, &[&workload(), "held"], "ready");
    let early = traced.session(&(config("") + "flush_period_ms: 10"));
    let late = traced.session(&config(""));
    play_until(&mut program, "in flight");
    let early = early.stop();
    play_until(&mut program, "done");
    let late = late.stop();
    program.finish_cleanly();

    assert_eq!(early.outline(), "done(step)");
    assert_eq!(early.missing(), [(STILL_RUNNING, 2)]);
    assert_eq!(late.outline(), "done(step) held(step) later(step)");
    assert_eq!(late.missing(), []);
}

#[test]
fn record_stops_with_work_in_flight() {
    let lab = simulated();
    let mut record = Running::start(lab.record(&[], &[&workload(), "held"]));
    record.reach("ready");
    play_until(&mut record, "in flight");
    record.signal(libc::SIGTERM);
    record.finish_paused();
    let trace = lab.trace();
    assert_eq!(trace.outline(), "done(step)");
    assert_eq!(trace.missing(), [(STILL_RUNNING, 2)]);
}

#[test]
fn a_duration_that_ends_amid_long_submissions_gives_a_whole_trace() {
    let lab = Lab::simulated([Card::discrete().with_display(16_000_000)]);
    for (milliseconds, is_waited_for) in [("400", true), ("30000", false)] {
        let program = [&workload(), "endless_frames", milliseconds];
        Running::start(lab.record(&["--duration", "1500ms"], &program)).finish_paused();
        let trace = lab.trace();
        let causes = Vec::from_iter(trace.missing().into_iter().map(|(cause, _)| cause));
        if is_waited_for {
            assert_eq!(
                (trace.named("long").len(), causes),
                (trace.submits.len(), vec![])
            );
        } else {
            assert_eq!(causes, [STILL_RUNNING]);
        }
        let trace = stagelight_analysis::Trace::open(lab.path("trace.pftrace")).unwrap();
        assert_eq!(trace.integrity().faults(), [""; 0]);
    }
}
