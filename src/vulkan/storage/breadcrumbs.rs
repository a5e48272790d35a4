//! Marks that follow each timestamp, and that can still be read once the device is lost.

use std::ffi::CStr;

use ash::vk::{self, Handle};
use stagelight_driver::ffi::cast;
use stagelight_driver::{ExtensionList, PhysicalDevice};

use super::range::QueryRange;

const WRITE_MARKER: &CStr = c"vkCmdWriteBufferMarkerAMD";
const SET_CHECKPOINT: &CStr = c"vkCmdSetCheckpointNV";
const GET_CHECKPOINTS: &CStr = c"vkGetQueueCheckpointDataNV";

#[derive(Clone, Copy, Default)]
pub enum Breadcrumbs {
    #[default]
    None,
    /// Each query slot has a word in memory, which the GPU sets as it passes.
    Markers(vk::PFN_vkCmdWriteBufferMarkerAMD),
    Checkpoints(
        vk::PFN_vkCmdSetCheckpointNV,
        vk::PFN_vkGetQueueCheckpointDataNV,
    ),
}

impl Breadcrumbs {
    /// Enables an extension, and returns its command that records a mark.
    pub fn plan(
        physical: &PhysicalDevice,
        extensions: &mut ExtensionList,
    ) -> Option<&'static CStr> {
        const MARKERS: &CStr = ash::amd::buffer_marker::NAME;
        const CHECKPOINTS: &CStr = ash::nv::device_diagnostic_checkpoints::NAME;
        if physical.supports(MARKERS) {
            extensions.add(MARKERS, &[WRITE_MARKER, c"vkCmdWriteBufferMarker2AMD"]);
            return Some(WRITE_MARKER);
        }
        // A program with checkpoints of its own would take ours for its pointers.
        (physical.supports(CHECKPOINTS) && !extensions.contains(CHECKPOINTS)).then(|| {
            let second = c"vkGetQueueCheckpointData2NV";
            extensions.add(CHECKPOINTS, &[SET_CHECKPOINT, GET_CHECKPOINTS, second]);
            SET_CHECKPOINT
        })
    }

    /// # Safety
    /// `function` looks commands up on the device that was created with the plan.
    pub unsafe fn new(plan: &CStr, function: impl Fn(&CStr) -> vk::PFN_vkVoidFunction) -> Self {
        // SAFETY: each function is cast to the type of its name.
        unsafe {
            match (function(plan), function(GET_CHECKPOINTS)) {
                (Some(write), _) if plan == WRITE_MARKER => Self::Markers(cast(write)),
                (Some(set), Some(get)) => Self::Checkpoints(cast(set), cast(get)),
                _ => Self::None,
            }
        }
    }

    /// # Safety
    /// `buffer` has just recorded a timestamp into `slot`, for a graphics or compute family.
    #[inline]
    pub unsafe fn follow_timestamp(self, buffer: vk::CommandBuffer, slot: QueryRange) {
        let (stage, offset) = (vk::PipelineStageFlags::BOTTOM_OF_PIPE, 4 * slot.first);
        // SAFETY: the caller's promise. A checkpoint's marker is never dereferenced.
        unsafe {
            match self {
                Self::Markers(write) if !slot.markers.is_null() => {
                    write(buffer, stage, slot.markers, offset.into(), 1);
                }
                Self::Checkpoints(set, _) => {
                    set(
                        buffer,
                        std::ptr::without_provenance(checkpoint(slot.pool, slot.first)),
                    );
                }
                Self::Markers(_) | Self::None => {}
            }
        }
    }
}

/// Differs for each slot.
pub fn checkpoint(pool: vk::QueryPool, slot: u32) -> usize {
    pool.as_raw().rotate_left(16) as usize ^ slot as usize
}
