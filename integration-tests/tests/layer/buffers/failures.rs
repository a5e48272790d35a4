//! When the driver refuses us, the program goes on, the loss is counted, and tracing recovers.

use sim_driver::Extension;

use super::{Case, one_queue, warnings};

#[test]
fn stages_are_lost_only_while_query_pools_cannot_be_had() {
    // A buffer that was recorded meanwhile is timed from outside afterwards.
    let (run, _) = Case::new("no_query_pools", "during after(k)")
        .missing(&[("lost: out of memory", 3 * 2 + 1)])
        .simulated(one_queue());
    assert_eq!(warnings(&run, "out of memory"), 1);
}

/// Only the buffer for simultaneous use needs memory and command buffers of ours.
#[test]
fn queries_are_still_reset_while_memory_or_command_buffers_cannot_be_had() {
    for workload in ["short_of memory", "short_of buffers"] {
        Case::new(workload, &("again(k) ".repeat(21) + "many(k)"))
            .missing(&[("lost: out of memory", 20 * 2)])
            .simulated(one_queue());
    }
}

#[test]
fn without_host_reset_queries_are_still_reset_while_anything_cannot_be_had() {
    for workload in ["short_of memory", "short_of buffers", "short_of fences"] {
        Case::new(workload, "again(k) many(k)")
            .missing(&[("lost: out of memory", 40 * 2)])
            .simulated(one_queue().without(&[Extension::HostQueryReset]));
    }
}

#[test]
fn timestamps_that_never_come_hold_up_no_later_ones() {
    Case::new("dropped_timestamps", &"work(k) ".repeat(38))
        .missing(&[("lost: bad timestamp from driver", 4)])
        .simulated(one_queue());
}

#[test]
fn any_number_of_buffers_get_their_resets_while_nothing_can_be_had() {
    Case::new("many_while_short_of_buffers", "")
        .missing(&[("lost: out of memory", 20 * 2)])
        .simulated(one_queue());
}

#[test]
fn a_buffer_whose_resets_cannot_be_had_holds_no_timestamps() {
    Case::new(
        "recorded_while_short_of_buffers",
        "many many many(k) many(k)",
    )
    .missing(&[("lost: out of memory", 2)])
    .simulated(one_queue());
}

#[test]
fn a_failed_submit_gives_its_error_and_leaves_no_trace() {
    let (_, trace) =
        Case::new("failed_submits", &"retried(label(k)) ".repeat(2)).simulated(one_queue());
    assert_eq!(trace.submits.len(), 2);
}

#[test]
fn work_whose_fence_could_not_be_submitted_is_read_with_the_next() {
    Case::new("failed_fence_submits", "work(k) work(k) work(k)").simulated(one_queue());
}

#[test]
fn old_timestamps_do_not_pass_for_the_results_of_work_on_a_lost_device() {
    Case::new("lost_after_secondaries", "done(shared(k))")
        .missing(&[("lost: device lost", 2)])
        .simulated(one_queue());
}

#[test]
fn work_whose_fence_a_reset_has_signalled_is_blamed_for_the_loss() {
    let (run, _) = Case::new("lost_behind_a_signalled_fence", "")
        .missing(&[("lost: device lost", 2)])
        .simulated(one_queue());
    run.assert_says("was not seen to finish before the device was lost");
}
