//! What the saved trace holds.

use integration_tests::harness::{Lab, Running, built, sql};
use serde_json::json;
use sim_driver::{Counter, CounterScope};

use super::{dispatches, faults, lab, record};

/// Longer than the kept time, and than the layer takes to start afresh.
const LONG_SLEEP: &str = "sleep 2000";

#[test]
fn the_end_survives_a_crash_with_its_names_and_memory_totals() {
    let lab = Lab::default();
    let steps = [
        "allocate 8000000",
        "work early 1 20 30",
        LONG_SLEEP,
        "work late 1 2000",
        "pause submitted",
        "abort",
    ];
    let mut running = record(&lab, "--keep-last 1s", &steps);
    running.reach("submitted");
    super::incidents::save_once_it_holds(&lab, &running, 2002);
    let finished = running.finish();
    assert_eq!(finished.status.code(), Some(134), "{finished}");
    finished.assert_says("the program was killed by signal 6: saving the last 1s");

    let trace = lab.trace();
    let kept = ["early", "late"].map(|name| trace.named(name).len());
    assert_eq!(kept, [0, 2000]);
    assert_eq!(trace.counters["stages written"], 2002);
    let [killed, abrupt] = faults(&trace.path).try_into().unwrap();
    assert_eq!(killed, "the program was killed by signal 6");
    assert!(abrupt.starts_with("scripted (pid ") && abrupt.contains(") ended abruptly"));
    let answers = sql(
        &trace.path,
        &[
            "select distinct process_name, thread_name from (select p.name as process_name,
                t.name as thread_name from slice s join thread_track k on k.id = s.track_id
                join thread t using (utid) join process p using (upid))",
            "select min(value) >= 8000000 as whole from counter c
                join track t on t.id = c.track_id where t.name = 'vulkan memory'",
        ],
    );
    let names = json!({"process_name": "scripted", "thread_name": "scripted"});
    assert_eq!(answers, [[names], [json!({"whole": 1})]]);
}

#[test]
fn only_losses_within_the_kept_time_count() {
    let lab = lab();
    let path = lab.path("trace.pftrace");
    let steps = ["lose", "work early", LONG_SLEEP, "work late"];
    let finished = record(&lab, "--keep-last 1s", &steps).finish_cleanly();
    finished.assert_says("stages were lost");
    finished.assert_says("the program exited with 0: saving the last 1s");
    assert_eq!(dispatches(&path), ["late"]);
    assert_eq!(faults(&path), [""; 0]);

    record(&lab, "--keep-last 1h", &["work early", "lose"]).finish_cleanly();
    assert!(faults(&path)[0].contains("stages lost"));
}

#[test]
fn the_limit_on_memory_holds_and_is_reported() {
    let lab = lab();
    let steps = ["work early 1 1000 40", "work late"];
    let finished = record(&lab, "--keep-last 1h --keep-mib 1", &steps).finish_cleanly();
    finished.assert_says("of 1h fit into 1 MiB; --keep-mib allows more");
    let trace = lab.trace();
    let bytes = trace.path.metadata().unwrap().len();
    assert!((900 << 10..1100 << 10).contains(&bytes), "{bytes}");
    assert_eq!(dispatches(&trace.path), ["early", "late"]);
    assert_eq!(trace.counters["stages written"], trace.slices.len() as u64);
    assert_eq!(faults(&trace.path), [""; 0]);
}

#[test]
fn processes_that_ended_long_ago_leave_nothing_behind() {
    let lab = lab();
    let script = "$0 'work first'; $0 'work early' 'sleep 2000' 'work late'";
    let program = ["sh", "-c", script, &built("scripted")];
    let (_, trace) = lab.recorded(&["--keep-last", "1s"], &program);
    assert_eq!(trace.outline(), "work(frame(late))");
    assert_eq!(faults(&trace.path), [""; 0]);
}

#[test]
fn with_system_it_is_refused_before_the_program_starts() {
    let lab = lab();
    let record = lab.record(&["--keep-last", "1s", "--system"], &["touch", "ran"]);
    let finished = Running::start(record).finish();
    assert_eq!(finished.status.code(), Some(2));
    finished.assert_says("examples/flight-recorder.pbtxt");
    assert!(!lab.path("ran").exists());
}

#[test]
fn counter_tracks_keep_their_names_wherever_the_cut_falls() {
    // With this many counters, the layer starts afresh more often than it declares them.
    let mut card = sim_driver::Card::discrete();
    let counter = |nth| Counter::new(&format!("counter number {nth}"), CounterScope::Command, 0);
    card.counters = (0..100).map(counter).collect();
    let lab = Lab::simulated([card]);
    let flags = "--keep-last 1h --keep-mib 1 --counters *number*";
    record(&lab, flags, &["work step 1 50 20"]).finish_cleanly();
    let trace = lab.trace();
    let kept = trace.named("step").len();
    assert!((100..1000).contains(&kept), "{kept}");
    let query = "select count(distinct t.name) as tracks, count(*) > 10000 as many from counter c
        join gpu_counter_track t on t.id = c.track_id where t.name like 'counter number %'";
    let expected = json!({"tracks": 100, "many": 1});
    assert_eq!(sql(&trace.path, &[query]), [[expected]]);
}

#[test]
fn the_frame_that_causes_a_save_is_whole_however_long_it_is() {
    let lab = lab();
    let steps = [
        "work quick 1 1 8",
        "work slow 2500000",
        "sleep 1500",
        "work late",
    ];
    let flags = "--keep-last 1s --frame-label frame --slow-frame 1s";
    record(&lab, flags, &steps).finish_cleanly();
    let trace = stagelight_analysis::Trace::open(lab.path("trace.slow-frame-1.pftrace")).unwrap();
    let frames = trace.frame_tracks()[0].frames().iter();
    let longest = frames.max_by_key(|frame| frame.duration()).unwrap();
    assert!(longest.duration() >= 2_500_000_000 && !longest.is_partial());
    assert!(dispatches(&lab.path("trace.slow-frame-1.pftrace")).contains(&"slow".into()));
}

#[test]
fn a_save_in_mid_run_names_a_process_that_could_not_be_recorded() {
    let lab = lab();
    let script = "(ulimit -v 1500000; $0 'work unseen'); $0 'work slow 5000' 'work late'";
    let flags = ["--keep-last=1h", "--frame-label=frame", "--slow-frame=2ms"];
    lab.recorded(&flags, &["sh", "-c", script, &built("scripted")]);
    for file in ["trace.slow-frame-1.pftrace", "trace.pftrace"] {
        let [fault] = faults(&lab.path(file)).try_into().unwrap();
        assert!(fault.contains("could not be recorded") && fault.matches("(pid").count() == 1);
    }
}
