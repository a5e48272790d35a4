//! Labels in command buffers, from debug utils and from debug markers.

use std::ffi::c_char;

use ash::vk;
use stagelight_format::timeline::{Severity, Topic};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer;

use crate::names::label_name;
use crate::record::CommandBufferState;
use crate::replay::{LabelBalance, Mark};
use crate::{device, untraced};

pub unsafe extern "system" fn begin_label<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    label: *const vk::DebugUtilsLabelEXT,
) {
    type Next = vk::PFN_vkCmdBeginDebugUtilsLabelEXT;
    // SAFETY: the buffer is live, `Next` is this command's type, and the arguments are the
    // program's.
    unsafe {
        if let Some(next) = untraced::bypass::<Next>(buffer, NEXT) {
            return next(buffer, label);
        }
    }
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) = unsafe { device::hooked_buffer::<Next>(buffer, NEXT) };
    // SAFETY: Vulkan requires a valid label, whose name is terminated.
    unsafe { open(state, (*label).p_label_name) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(buffer, label) };
}

pub unsafe extern "system" fn begin_marker<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    marker: *const vk::DebugMarkerMarkerInfoEXT,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkCmdDebugMarkerBeginEXT>(buffer, NEXT) };
    // SAFETY: Vulkan requires a valid marker, whose name is terminated.
    unsafe { open(state, (*marker).p_marker_name) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(buffer, marker) };
}

/// # Safety
/// `name` is null or terminated.
unsafe fn open(state: Option<&mut CommandBufferState>, name: *const c_char) {
    follow(state, LabelBalance::OPEN, |state| {
        // SAFETY: the caller's promise.
        let name = unsafe { label_name(name) };
        let at = mark(state);
        state.script().open_label(&name, at);
    });
}

pub unsafe extern "system" fn end<const NEXT: usize>(buffer: vk::CommandBuffer) {
    type Next = vk::PFN_vkCmdEndDebugUtilsLabelEXT;
    // SAFETY: the buffer is live, `Next` is this command's type, and the argument is the program's.
    unsafe {
        if let Some(next) = untraced::bypass::<Next>(buffer, NEXT) {
            return next(buffer);
        }
    }
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) = unsafe { device::hooked_buffer::<Next>(buffer, NEXT) };
    follow(state, LabelBalance::CLOSE, |state| {
        let at = mark(state);
        state.script().close_label(at);
    });
    // SAFETY: the program's own call.
    unsafe { next(buffer) };
}

pub unsafe extern "system" fn insert_label<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    label: *const vk::DebugUtilsLabelEXT,
) {
    type Next = vk::PFN_vkCmdInsertDebugUtilsLabelEXT;
    // SAFETY: the buffer is live, `Next` is this command's type, and the arguments are the
    // program's.
    unsafe {
        if let Some(next) = untraced::bypass::<Next>(buffer, NEXT) {
            return next(buffer, label);
        }
    }
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) = unsafe { device::hooked_buffer::<Next>(buffer, NEXT) };
    // SAFETY: Vulkan requires a valid label, whose name is terminated.
    unsafe { insert(state, (*label).p_label_name) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(buffer, label) };
}

pub unsafe extern "system" fn insert_marker<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    marker: *const vk::DebugMarkerMarkerInfoEXT,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkCmdDebugMarkerInsertEXT>(buffer, NEXT) };
    // SAFETY: Vulkan requires a valid marker, whose name is terminated.
    unsafe { insert(state, (*marker).p_marker_name) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(buffer, marker) };
}

/// Logs a label when the GPU passes it, or at once if the buffer takes no timestamps.
///
/// # Safety
/// `name` is null or terminated.
unsafe fn insert(state: Option<&mut CommandBufferState>, name: *const c_char) {
    if producer::demand().topics.has(Topic::Log) {
        contain(|| {
            // SAFETY: the caller's promise.
            let name = unsafe { label_name(name) };
            match state.filter(|state| state.level.is_some()) {
                Some(state) => state.timed(|script, writer| {
                    let at = script.ensure_mark(|| writer.write());
                    script.insert_label(&name, at);
                }),
                None => producer::log(Severity::Verbose, "recorded label", || name.into()),
            }
        });
    }
}

fn mark(state: &mut CommandBufferState) -> Mark {
    let at = state.mark();
    state.with_counters(|counters, site| counters.at_label(site, at));
    at
}

#[inline(always)]
fn follow(
    state: Option<&mut CommandBufferState>,
    balance: LabelBalance,
    time: impl FnOnce(&mut CommandBufferState),
) {
    if let Some(state) = state {
        state.summary.labels.then(balance);
        match state.level {
            Some(_) => _ = contain(|| time(state)),
            None => state.script().skip_uninstrumented(balance, false),
        }
    }
}
