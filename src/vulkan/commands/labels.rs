//! Labels in command buffers, from debug utils and from debug markers.

use std::ffi::c_char;

use ash::vk;

use crate::host::panic::contain;
use crate::timeline::LabelBalance;
use crate::vulkan::given_name;
use crate::vulkan::record::{self, Recorder};

pub const UNNAMED: &str = "Label";

pub unsafe extern "system" fn begin_label<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    label: *const vk::DebugUtilsLabelEXT,
) {
    // SAFETY: valid usage.
    unsafe {
        let (recorder, next) = record::hooked::<vk::PFN_vkCmdBeginDebugUtilsLabelEXT>(buffer, NEXT);
        open(recorder, (*label).p_label_name);
        next(buffer, label);
    }
}

pub unsafe extern "system" fn begin_marker<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    marker: *const vk::DebugMarkerMarkerInfoEXT,
) {
    // SAFETY: valid usage.
    unsafe {
        let (recorder, next) = record::hooked::<vk::PFN_vkCmdDebugMarkerBeginEXT>(buffer, NEXT);
        open(recorder, (*marker).p_marker_name);
        next(buffer, marker);
    }
}

/// # Safety
/// `name` is null or terminated.
unsafe fn open(recorder: Option<&mut Recorder>, name: *const c_char) {
    follow(recorder, LabelBalance::OPEN, |recorder| {
        // SAFETY: the caller's promise.
        let name = unsafe { given_name(name) };
        let at = recorder.mark();
        recorder
            .script()
            .open_label(name.as_deref().unwrap_or(UNNAMED), at);
    });
}

pub unsafe extern "system" fn end<const NEXT: usize>(buffer: vk::CommandBuffer) {
    // SAFETY: valid usage.
    let (recorder, next) =
        unsafe { record::hooked::<vk::PFN_vkCmdEndDebugUtilsLabelEXT>(buffer, NEXT) };
    follow(recorder, LabelBalance::CLOSE, |recorder| {
        let at = recorder.mark();
        recorder.script().close_label(at);
    });
    // SAFETY: the program's own call.
    unsafe { next(buffer) };
}

#[inline(always)]
fn follow(
    recorder: Option<&mut Recorder>,
    balance: LabelBalance,
    time: impl FnOnce(&mut Recorder),
) {
    if let Some(recorder) = recorder {
        recorder.outline.labels.then(balance);
        match recorder.level {
            Some(_) => _ = contain(|| time(recorder)),
            None => recorder.script().pass_over(balance, false),
        }
    }
}
