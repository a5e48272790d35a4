//! A render pass that is suspended and resumed is one slice, with nothing of ours in its gaps.
//! Only the simulated driver notices a whole buffer there.

use integration_tests::harness::{Lab, Running, Trace, Traced, built, config};
use sim_driver::cost::{BEGIN_PASS, END_PASS, draw};

use super::{durations, one_queue};

const PASS: &str = "RenderPass 16x16";
const PART: u64 = BEGIN_PASS + draw(3) + END_PASS;
/// Where a pass goes on, a buffer's timestamp has to stand inside it.
const START: u64 = PART - END_PASS;
const MIDDLE: u64 = draw(3);
const END: u64 = PART - BEGIN_PASS;

/// The simulated driver's trace. The software driver's must have the same stages.
#[track_caller]
fn record(workload: &str) -> Trace {
    let [simulated, software] = [Lab::simulated([one_queue()]), Lab::default()].map(|lab| {
        lab.recorded(&["--level", "draw"], &[&built("workload"), workload])
            .1
    });
    assert_eq!(software.kinds(), simulated.kinds());
    assert_eq!(software.missing(), simulated.missing());
    simulated
}

#[test]
fn a_pass_across_primaries_is_one_slice() {
    let trace = record("suspended");
    assert_eq!(durations(&trace, PASS), [3 * PART, 2 * PART]);
    assert_eq!(durations(&trace, "Draw"), [draw(3); 5]);
    assert_eq!(
        ["start", "middle", "end"].map(|name| durations(&trace, name)),
        [vec![START; 2], vec![MIDDLE], vec![END; 2]]
    );
    assert_eq!(trace.named(PASS)[0].details["draws"], "3");
    // The buffer without work, and its label.
    assert_eq!(trace.missing(), [("untimed: suspended render pass", 2)]);
}

#[test]
fn a_pass_across_secondaries_is_one_slice() {
    let trace = record("suspended_in_secondaries");
    assert_eq!(durations(&trace, PASS), [3 * PART; 2]);
    assert_eq!(durations(&trace, "Draw"), [draw(3); 6]);
    assert_eq!(
        ["start", "middle", "end"].map(|name| durations(&trace, name)),
        [[START; 2], [MIDDLE; 2], [END; 2]]
    );
    assert_eq!(durations(&trace, "whole"), [3 * PART]);
    assert_eq!(durations(&trace, "first + 1 more"), [3 * PART]);
    assert_eq!(trace.missing(), [("untimed: suspended render pass", 1)]);
}

#[test]
fn a_buffer_that_may_run_twice_within_a_pass_holds_no_timestamp() {
    let trace = record("repeated_link");
    assert_eq!(durations(&trace, PASS), [4 * PART]);
    assert_eq!(durations(&trace, "Draw"), [draw(3); 2]);
    assert_eq!(durations(&trace, "start + 3 more"), [4 * PART]);
    assert_eq!(
        trace.missing(),
        [
            ("untimed: simultaneous use", 2),
            ("untimed: suspended render pass", 3)
        ]
    );
}

#[test]
fn no_execution_within_a_chain_gets_the_times_of_a_later_one() {
    let lab = Lab::simulated([one_queue()]);
    let (_, trace) = lab.recorded(&[], &[&built("workload"), "repeated_link_with_secondary"]);
    assert_eq!(trace.outline(), "prepare start + 3 more");
    // Three passes, the secondary and its dispatch twice each, and the chain's other buffers.
    assert_eq!(
        trace.missing(),
        [
            ("untimed: simultaneous use", 7),
            ("untimed: suspended render pass", 3)
        ]
    );
}

#[test]
fn a_chain_recorded_before_the_session_is_timed_as_a_whole() {
    let lab = Lab::simulated([one_queue()]);
    let traced = Traced::start(&lab);
    let mut program =
        Running::start(lab.run(&[], &[&built("workload"), "suspended_before_session"]));
    program.reach("recorded");
    traced.wait_for_producer();
    let session = traced.session(&config(""));
    program.resume();
    program.reach("done");
    let trace = session.stop();
    program.finish_cleanly();
    assert_eq!(trace.outline(), "start + 2 more");
    assert_eq!(durations(&trace, "start + 2 more"), [3 * PART]);
    assert_eq!(trace.missing(), [("untimed: suspended render pass", 2)]);
}
