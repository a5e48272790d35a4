//! The program's own queries stay right, and commands from outside the core work.

use integration_tests::harness::{Lab, Running, built};
use sim_driver::cost::{self, BARRIER};

use super::{Case, durations, one_queue};

#[test]
fn the_programs_own_queries_keep_their_results() {
    let case = Case::new("own_queries", "prepare measured(k k pass(seen))");
    let ticks = cost::dispatch(3 + 5) + 2 * BARRIER;
    let (run, _) = case.simulated(one_queue());
    assert_eq!(run.fact::<u64>("ticks"), ticks);
    assert_eq!(run.fact::<[u64; 2]>("counts"), [cost::draw(6), (3 + 5) * 8]);

    let lab = Lab::default();
    let alone = Running::start(lab.bare(&[&built("workload"), "own_queries"])).finish_cleanly();
    let counts: [u64; 2] = alone.fact("counts");
    assert!(counts[0] > 0 && counts[1] > 0, "{counts:?}");
    assert_eq!(case.check_in(&lab).0.fact::<[u64; 2]>("counts"), counts);
}

#[test]
fn buffers_with_performance_queries_are_timed_from_outside() {
    let lab = Lab::simulated([one_queue()]);
    let (run, trace) = lab.recorded(&[], &[&built("workload"), "performance_queries"]);
    let ticks = cost::dispatch(3) + BARRIER;
    assert_eq!(run.fact::<u64>("counter"), 5 * ticks);
    assert_eq!(trace.kinds(), [("command_buffer", 2)]);
    assert_eq!(durations(&trace, "counted"), [ticks]);
    assert_eq!(
        trace.missing(),
        [("untimed: program uses performance queries", 1)]
    );
}

#[test]
fn debug_markers_label_and_name_as_debug_utils_do() {
    Case::new("debug_markers", "first(marker(label(marked) marked))").simulated(one_queue());
}

/// The driver itself checks the arguments.
#[test]
fn an_unknown_command_arrives_intact_and_shares_no_timestamp() {
    let (_, trace) = Case::new("unknown_commands", "future(first k k last)").simulated(one_queue());
    let [before, after] = trace.named("k")[..] else {
        unreachable!();
    };
    assert_eq!(
        after.start - before.end,
        cost::future_work(11) * super::TICK_NS
    );
    assert_eq!(durations(&trace, "last"), [cost::future_work(13)]);
}
