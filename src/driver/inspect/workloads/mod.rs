//! The GPU work with which `stagelight doctor` tries the layer. It is an ordinary Vulkan 1.0
//! program, which reports what it measured by itself.

mod commands;
mod frames;
mod gpu;
mod pipelines;
mod timing;

use ash::prelude::VkResult;
use serde::{Deserialize, Serialize};

use crate::physical_device::PhysicalDevice;
use gpu::Gpu;

pub use timing::Submitted;

/// Each work group of the built-in dispatch has this many invocations.
pub const GROUP_SIZE: u64 = 8;

/// `groups` is the size of a dispatch that takes a few milliseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Workload {
    /// One command buffer holds one transfer.
    Transfer,
    /// This finds the right number of groups for the device.
    Sizing,
    /// Each dispatch stands between two timestamps of the workload's own.
    Dispatches { groups: u32 },
    /// Every queue that has timestamps gets work at the same time.
    Queues { groups: u32 },
    /// Frames hold dispatches and a render pass. `by_hand` adds the timestamps of the level `pass`.
    Frames { groups: u32, by_hand: bool },
}

/// Holds what a workload saw. Each fills in only its own part.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Observed {
    pub groups: u32,
    pub submissions: Vec<Submitted>,
    /// Each frame is timed from the start of its recording until its fence has been seen.
    pub frame_ns: Vec<u64>,
}

pub(super) fn run(physical: &PhysicalDevice, workload: Workload) -> VkResult<Observed> {
    let gpu = Gpu::new(physical)?;
    let mut observed = Observed::default();
    match workload {
        Workload::Transfer => timing::transfer(&gpu)?,
        Workload::Sizing => observed.groups = timing::size_a_dispatch(&gpu)?,
        Workload::Dispatches { groups } => observed.submissions = timing::dispatches(&gpu, groups)?,
        Workload::Queues { groups } => observed.submissions = timing::on_all_queues(&gpu, groups)?,
        Workload::Frames { groups, by_hand } => {
            observed.frame_ns = frames::run(&gpu, groups, by_hand)?;
        }
    }
    Ok(observed)
}
