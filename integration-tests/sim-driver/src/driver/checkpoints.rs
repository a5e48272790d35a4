//! Reading diagnostic checkpoints. Commands do not overlap here, so the last checkpoint that a
//! queue passed is the same at the top of the pipe as at the bottom.

use ash::vk::{self, PipelineStageFlags as Stage};

use super::device::Queue;
use super::ffi::OutArray;

pub const STAGES: [Stage; 2] = [Stage::TOP_OF_PIPE, Stage::BOTTOM_OF_PIPE];

fn last_passed(queue: &Queue) -> Vec<(Stage, usize)> {
    const CALL: &str = "vkGetQueueCheckpointDataNV";
    let state = queue.device.lock(CALL);
    require!(state.lost, "{CALL}: the device is not lost");
    let marker = state.timelines[queue.slot].checkpoint;
    let at_each = |stage| Some((stage, marker?));
    STAGES.into_iter().filter_map(at_each).collect()
}

pub extern "system" fn get(queue: &Queue, count: &mut u32, out: OutArray<vk::CheckpointDataNV>) {
    _ = out.fill(count, &last_passed(queue), |to, &(stage, marker)| {
        (to.stage, to.p_checkpoint_marker) = (stage, marker as _);
    });
}

pub extern "system" fn get2(queue: &Queue, count: &mut u32, out: OutArray<vk::CheckpointData2NV>) {
    _ = out.fill(count, &last_passed(queue), |to, &(stage, marker)| {
        to.stage = vk::PipelineStageFlags2::from_raw(stage.as_raw().into());
        to.p_checkpoint_marker = marker as _;
    });
}
