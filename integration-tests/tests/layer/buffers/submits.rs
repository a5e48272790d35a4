//! Batches keep their meaning when our buffers join them.

use integration_tests::harness::{Driver, Lab};
use sim_driver::record::Command;
use sim_driver::{Card, Config};

use super::{Case, one_queue, truth};

#[test]
fn calls_and_batches_without_buffers_signal_as_before() {
    let case = Case::new("without_buffers", "between(k)");
    case.check_in(&Lab::default());
    let lab = Lab::simulated([one_queue()]);
    let (_, trace) = case.check_in(&lab);
    assert_eq!(trace.submits.len(), 4);
    let truth = lab.truth();
    truth::assert_agrees(&trace, &truth);
    let with_commands = truth.batches.iter().filter(|it| !it.commands.is_empty());
    assert_eq!(with_commands.count(), 1);
}

#[test]
fn device_masks_grow_with_the_batch() {
    Case::new("group_masks", "a(k) b(k) a(k) b(k)").everywhere();
}

#[test]
fn masks_behind_an_unknown_structure_stay_as_they_are_and_the_loss_is_counted() {
    let lab = Lab::simulated([one_queue()]);
    Case::new("group_masks_behind_unknown", "")
        .missing(&[("lost: unknown structure in submit", 8)])
        .check_in(&lab);
    let batches = lab.truth().batches;
    let theirs = batches
        .iter()
        .filter(|it| it.chain.contains(&1_999_999_000));
    assert_eq!(
        Vec::from_iter(theirs.map(|it| &it.device_masks)),
        [&[1, 1]; 2]
    );
}

#[test]
fn a_buffer_that_may_stand_twice_behind_an_unknown_structure_holds_no_timestamps() {
    Case::new("twice_behind_unknown", "many many")
        .missing(&[
            ("lost: unknown structure in submit", 2),
            ("untimed: simultaneous use", 4),
        ])
        .check_in(&Lab::simulated([one_queue()]));
}

#[test]
fn the_gpu_gets_nothing_of_ours_but_timestamps() {
    let lab = Lab::simulated([one_queue()]);
    Case::new("resubmitted", &"again(k) ".repeat(100)).check_in(&lab);
    for batch in lab
        .truth()
        .batches
        .iter()
        .filter(|it| !it.commands.is_empty())
    {
        let names = batch.commands.iter().map(|command| &*command.name);
        let names = Vec::from_iter(names.filter(|name| !name.contains("Bind")));
        let stamp = "vkCmdWriteTimestamp";
        let work = ["vkCmdPushConstants", stamp, "vkCmdDispatch", stamp];
        let rest = ["vkCmdPipelineBarrier", stamp, Command::END_BUFFER];
        assert_eq!(names, [&[Command::BEGIN_BUFFER], &work[..], &rest].concat());
    }
}

#[test]
fn a_device_group_is_left_alone_and_reported() {
    let lab = Lab::on(Driver::Simulated(
        Config::new(Card::twins()).as_device_group(),
    ));
    Case::new("device_group", "")
        .missing(&[("untimed: device group", 8)])
        .check_in(&lab);
    let truth = lab.truth();
    assert_eq!(truth.timestamps().count(), 0);
    assert_eq!(
        Vec::from_iter(truth.batches.iter().map(|it| &it.device_masks)),
        [&[3, 3]; 2]
    );
}

#[test]
fn a_sparse_bind_keeps_its_order_and_is_reported() {
    Case::new("sparse", "after(k)")
        .missing(&[("untimed: sparse binding", 1)])
        .simulated(one_queue());
}

#[test]
fn a_submit_reaches_the_driver_as_one_call() {
    let lab = Lab::simulated([one_queue()]);
    Case::new("failed_submits", &"retried(label(k)) ".repeat(2)).check_in(&lab);
    assert_eq!(lab.truth().batches.len(), 2);
}
