//! Secondaries, and timestamps inside render passes.

use integration_tests::harness::Lab;
use sim_driver::{Card, Extension};

use super::{Case, one_queue};

fn shared_outline() -> String {
    let (first, second) = ("first(shared(k) own(k) shared(k))", "second(shared(k))");
    [first, second, second, second, first].join(" ")
}

#[test]
fn a_secondary_is_timed_each_time_that_it_runs_in_any_primary() {
    let outline = shared_outline();
    let case = Case::new("shared_secondary", &outline);
    case.simulated(one_queue());
    // Validation 1.3.239 aborts on a lock of its own when a secondary with queries is pending
    // twice.
    case.check_in(&Lab::default().with_validation(false));
}

#[test]
fn a_secondary_that_may_run_on_two_queues_at_once_is_timed_from_outside() {
    let first = "first(shared own(k) shared)";
    let outline = [first, "second", "second", "second", first].join(" ");
    Case::new("shared_secondary", &outline)
        .missing(&[("untimed: simultaneous use", 4 + 3 * 2)])
        .simulated(Card::discrete());
}

fn nested_outline() -> String {
    let twice = "twice(leaf(k) leaf(k))";
    format!("top({twice} once(own(k) leaf(k)) {twice}) ").repeat(2)
}

#[test]
fn nested_secondaries_are_timed_each_time() {
    Case::new("nested", &nested_outline()).simulated(one_queue());
}

#[test]
#[cfg(feature = "extended")]
fn shared_and_nested_secondaries_pass_the_newer_validation() {
    let lab = || Lab::on(integration_tests::harness::Driver::NewLavapipe);
    Case::new("shared_secondary", &shared_outline()).check_in(&lab());
    Case::new("nested", &nested_outline()).check_in(&lab());
}

#[test]
fn below_the_draw_level_a_secondary_in_a_pass_has_timestamps_only_for_its_labels() {
    let outline = "frame(pass(inside inside)) ".repeat(2);
    let outline = format!("prepare {outline}");
    let case =
        Case::new("pass_of_secondaries", &outline).missing(&[("untimed: simultaneous use", 4)]);
    case.everywhere();
}

#[test]
fn at_the_draw_level_a_pass_of_secondaries_times_all_but_the_simultaneous_ones() {
    let frame = "frame(pass(left(inside(Draw)) right(inside(Draw))) PipelineBarrier)";
    let outline = format!("prepare(PipelineBarrier) {frame} {frame}");
    Case::new("pass_of_secondaries", &outline)
        .with_draws()
        .missing(&[
            ("untimed: in a pass of secondary buffers", 4),
            ("untimed: simultaneous use", 8),
        ])
        .everywhere();
}

#[test]
fn a_secondarys_times_survive_its_next_execution_in_another_primary() {
    Case::new("moving_secondary", &"host(moving(k)) ".repeat(50)).everywhere();
}

#[test]
fn secondaries_that_may_inherit_viewports_stay_in_one_call() {
    Case::new(
        "inherited_viewports",
        "prepare(PipelineBarrier) frame(pass)",
    )
    .with_draws()
    .missing(&[
        ("untimed: in a pass of secondary buffers", 2),
        ("untimed: simultaneous use", 2),
    ])
    .simulated(one_queue().with(&[Extension::InheritedViewportScissor]));
}

#[test]
fn a_secondary_that_an_unknown_command_may_execute_holds_no_timestamps() {
    Case::new("executed_by_unknown_command", "frame frame")
        .simulated(one_queue().with(&[Extension::FutureExecution]));
}

fn draws(count: usize) -> String {
    vec!["Draw"; count].join(" ")
}

#[test]
fn a_timestamp_under_multiview_takes_a_query_per_view_and_gives_one_slice() {
    let (draws, barrier) = (draws(30), "PipelineBarrier");
    let frame = format!(
        "frame(pass({draws}) {barrier} RenderPass 16x16({draws}) {barrier} \
         pass(inner({draws})) {barrier})"
    );
    let outline = format!("prepare({barrier}) {frame} {frame}");
    Case::new("multiview", &outline).with_draws().everywhere();
}

#[test]
fn a_pass_holds_no_reset_or_copy_however_many_queries_it_needs() {
    let outline = format!("prepare(PipelineBarrier) frame(pass({}))", draws(4200));
    Case::new("long_pass", &outline).with_draws().everywhere();
}
