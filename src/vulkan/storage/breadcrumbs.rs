//! Marks that follow each timestamp, and that can still be read once the device is lost.

use std::ffi::CStr;

use ash::vk::{self, Handle};
use stagelight_driver::ffi::cast;
use stagelight_driver::{ExtensionList, PhysicalDevice};

use super::range::QueryRange;

const MARKERS: &CStr = ash::amd::buffer_marker::NAME;
const CHECKPOINTS: &CStr = ash::nv::device_diagnostic_checkpoints::NAME;
const WRITE_MARKER: &CStr = c"vkCmdWriteBufferMarkerAMD";
const SET_CHECKPOINT: &CStr = c"vkCmdSetCheckpointNV";
const GET_CHECKPOINTS: &CStr = c"vkGetQueueCheckpointDataNV";

#[derive(Clone, Copy)]
pub enum Breadcrumbs {
    Unsupported,
    /// The device could have them, but they cost the GPU time and the user has not asked.
    Off,
    /// Each query slot has a word in memory, which the GPU sets as it passes.
    Markers(vk::PFN_vkCmdWriteBufferMarkerAMD),
    Checkpoints(
        vk::PFN_vkCmdSetCheckpointNV,
        vk::PFN_vkGetQueueCheckpointDataNV,
    ),
}

impl Breadcrumbs {
    /// Returns the command that could record a mark on this device. NVIDIA has both kinds, and
    /// its checkpoints are the better witness, because they need no memory to survive the loss.
    pub fn command(physical: &PhysicalDevice, extensions: &ExtensionList) -> Option<&'static CStr> {
        // A program with checkpoints of its own would take ours for its pointers.
        if physical.supports(CHECKPOINTS) && !extensions.contains(CHECKPOINTS) {
            return Some(SET_CHECKPOINT);
        }
        physical.supports(MARKERS).then_some(WRITE_MARKER)
    }

    /// Enables the extension of what [`Self::command`] has returned.
    pub fn enable(command: &CStr, extensions: &mut ExtensionList) {
        if command == WRITE_MARKER {
            extensions.add(MARKERS, &[WRITE_MARKER, c"vkCmdWriteBufferMarker2AMD"]);
        } else {
            let second = c"vkGetQueueCheckpointData2NV";
            extensions.add(CHECKPOINTS, &[SET_CHECKPOINT, GET_CHECKPOINTS, second]);
        }
    }

    pub fn writes_to_memory(command: &CStr) -> bool {
        command == WRITE_MARKER
    }

    /// # Safety
    /// `function` looks commands up on a device for which `command` was enabled.
    pub unsafe fn new(command: &CStr, function: impl Fn(&CStr) -> vk::PFN_vkVoidFunction) -> Self {
        // SAFETY: each function is cast to the type of its name.
        unsafe {
            match (function(command), function(GET_CHECKPOINTS)) {
                (Some(write), _) if command == WRITE_MARKER => Self::Markers(cast(write)),
                (Some(set), Some(get)) => Self::Checkpoints(cast(set), cast(get)),
                _ => Self::Unsupported,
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
                Self::Markers(_) | Self::Off | Self::Unsupported => {}
            }
        }
    }
}

/// Differs for each slot.
pub fn checkpoint(pool: vk::QueryPool, slot: u32) -> usize {
    pool.as_raw().rotate_left(16) as usize ^ slot as usize
}
