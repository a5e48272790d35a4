//! Storage grows up to the limits. Past one, stages are dropped, counted, and warned of once.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;

use integration_tests::harness::{Finished, Lab, Running, built, sql};
use serde_json::json;
use sim_driver::{CONFIG_VARIABLE, Card, Config, cost};
use stagelight_analysis::Summary;

use super::{TICK_NS, one_queue, warnings};

// As users are told.
const STAGES_PER_BUFFER: u64 = 1_048_576;
const STAGES_IN_FLIGHT: u64 = 4_194_304;
const SUBMISSIONS_IN_FLIGHT: u64 = 16_384;

/// `unrecorded` keeps the simulated card, but spares it writing millions of commands down.
#[track_caller]
fn record(lab: &Lab, unrecorded: Option<Card>, workload: &str) -> (Finished, Summary) {
    let binary = built("workload");
    let mut command = lab.record(
        &[],
        &Vec::from_iter([&*binary].into_iter().chain(workload.split(' '))),
    );
    if let Some(card) = unrecorded {
        command.env(CONFIG_VARIABLE, Config::new([card]).to_json().unwrap());
    }
    let run = Running::start(command).finish_cleanly();
    let trace = BufReader::new(File::open(lab.path("trace.pftrace")).unwrap());
    (run, Summary::read(trace).unwrap())
}

#[track_caller]
fn simulate(card: Card, workload: &str) -> (Finished, Summary) {
    record(&Lab::simulated([card.clone()]), Some(card), workload)
}

fn only(cause: &str, stages: u64) -> BTreeMap<String, u64> {
    [(cause.into(), stages)].into()
}

#[test]
fn three_frames_of_100_000_stages_in_flight_are_all_timed() {
    let lab = Lab::simulated([one_queue()]);
    let (_, summary) = record(&lab, Some(one_queue()), "long_frames 100000 1");
    assert_eq!(
        (
            summary.stages,
            summary.integrity.lost.len() + summary.integrity.untimed.len()
        ),
        (300_003, 0)
    );
    let query = "select name, dur, count(distinct ts) as count from gpu_slice
                 where name in ('frame', 'k') group by name, dur order by name";
    let dispatch = cost::dispatch(1) * TICK_NS;
    assert_eq!(
        sql(&lab.path("trace.pftrace"), &[query])[0],
        [
            json!({"name": "frame", "dur": 100_000 * dispatch, "count": 3}),
            json!({"name": "k", "dur": dispatch, "count": 300_000}),
        ]
    );
}

/// The dispatches have no groups, because synchronisation validation would want barriers.
#[test]
fn long_frames_in_flight_are_all_timed_on_a_software_driver() {
    // Validation takes minutes over the full number of queries.
    for (validation, count) in [(false, 100_000), (true, 5_000)] {
        let lab = Lab::default().with_validation(validation);
        let (_, summary) = record(&lab, None, &format!("long_frames {count} 0"));
        let missing = summary.integrity.lost.len() + summary.integrity.untimed.len();
        assert_eq!((summary.stages, missing), (3 * (count + 1), 0));
    }
}

/// Its stages are untimed, which keeps the trace small and shows that none was dropped.
#[test]
fn a_buffer_at_the_limit_loses_nothing() {
    let (_, summary) = simulate(
        Card::discrete(),
        &format!("long_buffers {STAGES_PER_BUFFER} true"),
    );
    assert_eq!(
        (summary.stages, summary.integrity.lost),
        (4, BTreeMap::new())
    );
    assert_eq!(
        summary.integrity.untimed,
        only("simultaneous use", 2 * STAGES_PER_BUFFER)
    );
}

#[test]
fn a_buffer_past_the_limit_keeps_only_its_own_slice() {
    let stages = STAGES_PER_BUFFER + 1;
    let (run, summary) = simulate(one_queue(), &format!("long_buffers {stages}"));
    assert_eq!(
        (summary.stages, summary.integrity.lost),
        (4, only("command buffer too long", 2 * stages))
    );
    assert_eq!(warnings(&run, "command buffer too long"), 1);
}

#[test]
fn submissions_past_the_limit_are_dropped_and_still_reset() {
    let (run, summary) = simulate(
        one_queue(),
        &format!("pile_up {} 1", SUBMISSIONS_IN_FLIGHT + 50),
    );
    assert_eq!(summary.stages, 2 * SUBMISSIONS_IN_FLIGHT);
    assert_eq!(summary.integrity.lost, only("too much in flight", 2 * 50));
    assert_eq!(warnings(&run, "too much in flight"), 1);
}

#[test]
fn stages_past_the_limit_in_flight_are_dropped() {
    let each = STAGES_IN_FLIGHT / 64;
    let (run, summary) = simulate(Card::discrete(), &format!("pile_up 67 {}", each - 1));
    assert_eq!(
        (summary.stages, summary.integrity.lost),
        (64, only("too much in flight", 3 * each))
    );
    assert_eq!(
        summary.integrity.untimed,
        only("simultaneous use", 64 * (each - 1))
    );
    assert_eq!(warnings(&run, "too much in flight"), 1);
}
