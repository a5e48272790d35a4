//! Families that cannot reset, copy or write queries, and protected work.

use integration_tests::harness::{Lab, built};
use sim_driver::{Card, Extension, cost};

use super::{Case, durations, truth};

#[test]
fn a_transfer_queue_is_timed_through_the_host_even_when_resubmitted_at_once() {
    let outline = "again(CopyBuffer inner(CopyBuffer)) ".repeat(100) + "many many";
    let (_, trace) = Case::new("uploads", &outline)
        .missing(&[("untimed: simultaneous use", 2)])
        .simulated(Card::discrete());
    assert!(trace.slices[0].track.starts_with("Transfer 0"));
}

#[test]
fn without_host_reset_a_transfer_queue_borrows_resets_from_another() {
    let lab = Lab::simulated([Card::discrete().without(&[Extension::HostQueryReset])]);
    let program = [
        &built("workload"),
        "uploads_with_borrowed_resets",
        "simulated.jsonl",
    ];
    let (run, trace) = lab.recorded(&[], &program);
    let expected = format!(
        "lender | probe {}again again again",
        "once(CopyBuffer) ".repeat(3)
    );
    assert_eq!(trace.outline(), expected);
    // What ran before any reset was lent, and what a reusable buffer holds.
    let early = 2 + run.facts::<bool>("probe").len() as u64 - 1;
    assert_eq!(
        trace.missing(),
        [("untimed: queue cannot reset queries", early + 3)]
    );
    truth::assert_agrees(&trace, &lab.truth());
}

#[test]
fn a_family_without_timestamps_is_left_alone_and_reported() {
    let mut card = Card::discrete();
    card.families[1].timestamp_valid_bits = 0;
    let lab = Lab::simulated([card]);
    Case::new("compute_and_graphics", "graphics(label(k))")
        .missing(&[("untimed: queue has no timestamps", 3)])
        .check_in(&lab);
    let truth = lab.truth();
    let compute = truth.batches.iter().filter(|it| it.family == 1);
    let mut commands = compute.clone().flat_map(|it| &it.commands);
    assert_eq!(compute.count(), 1);
    assert!(commands.all(|it| !it.name.contains("Query") && it.timestamp.is_none()));
}

#[test]
fn a_video_queue_has_video_slices() {
    let outline = "picture(ControlVideoCodingKHR DecodeVideoKHR) ".repeat(100);
    let (_, trace) = Case::new("video", &outline).simulated(Card::discrete());
    assert_eq!(trace.kinds(), [("command_buffer", 100), ("video", 200)]);
    assert_eq!(
        durations(&trace, "DecodeVideoKHR"),
        [cost::VIDEO_DECODE; 100]
    );
    assert!(trace.slices[0].track.starts_with("Video 0"));
}

#[test]
fn protected_work_is_reported_and_the_rest_of_its_queue_is_timed() {
    let (_, trace) = Case::new("protected", "public(k) | public(k)")
        .missing(&[("untimed: protected memory", 4)])
        .simulated(Card::discrete());
    assert!(trace.slices[0].track.starts_with("Graphics 0 protected"));
}
