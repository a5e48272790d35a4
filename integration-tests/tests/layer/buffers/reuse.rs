//! Each execution of a primary gets slices of its own.

use integration_tests::harness::Lab;
use sim_driver::Card;

use super::{Case, one_queue};

#[test]
fn a_buffer_resubmitted_as_its_fence_signals_is_timed_each_time() {
    Case::new("resubmitted", &"again(k) ".repeat(100)).everywhere();
}

#[test]
fn a_buffer_is_timed_each_time_that_it_runs_in_one_batch_or_while_pending() {
    let outline = "many(k) many(k) other(k) many(k) many(k) many(k) many(k)";
    Case::new("simultaneous", outline).everywhere();
}

#[test]
fn a_buffer_that_may_run_on_two_queues_at_once_is_timed_from_outside() {
    Case::new("on_two_queues", "many many again(k) | many again(k)")
        .missing(&[("untimed: simultaneous use", 3)])
        .simulated(Card::discrete());
}

#[test]
fn slices_survive_a_reset_free_or_destruction_as_the_fence_signals() {
    Case::new("short_lived", &"outer(label(inner(k))) ".repeat(50)).everywhere();
}

#[test]
fn a_primarys_inheritance_info_is_never_read() {
    let case = Case::new("dangling_inheritance", "dangling(k)");
    case.simulated(one_queue());
    case.check_in(&Lab::default());
}
