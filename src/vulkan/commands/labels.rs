//! Labels in command buffers, from debug utils and from debug markers.

use std::ffi::c_char;

use ash::vk;
use stagelight_format::timeline::{Severity, Topic};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer;

use crate::record::{self, Recorder};
use crate::replay::{LabelBalance, Mark};
use crate::{label_name, untraced};

pub unsafe extern "system" fn begin_label<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    label: *const vk::DebugUtilsLabelEXT,
) {
    // SAFETY: valid usage.
    unsafe {
        if let Some(next) = untraced::bypass::<vk::PFN_vkCmdBeginDebugUtilsLabelEXT>(buffer, NEXT) {
            return next(buffer, label);
        }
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
        let name = unsafe { label_name(name) };
        let at = mark(recorder);
        recorder.script().open_label(&name, at);
    });
}

pub unsafe extern "system" fn end<const NEXT: usize>(buffer: vk::CommandBuffer) {
    // SAFETY: valid usage.
    let (recorder, next) = unsafe {
        if let Some(next) = untraced::bypass::<vk::PFN_vkCmdEndDebugUtilsLabelEXT>(buffer, NEXT) {
            return next(buffer);
        }
        record::hooked::<vk::PFN_vkCmdEndDebugUtilsLabelEXT>(buffer, NEXT)
    };
    follow(recorder, LabelBalance::CLOSE, |recorder| {
        let at = mark(recorder);
        recorder.script().close_label(at);
    });
    // SAFETY: the program's own call.
    unsafe { next(buffer) };
}

pub unsafe extern "system" fn insert_label<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    label: *const vk::DebugUtilsLabelEXT,
) {
    // SAFETY: valid usage.
    unsafe {
        if let Some(next) = untraced::bypass::<vk::PFN_vkCmdInsertDebugUtilsLabelEXT>(buffer, NEXT)
        {
            return next(buffer, label);
        }
        let (recorder, next) =
            record::hooked::<vk::PFN_vkCmdInsertDebugUtilsLabelEXT>(buffer, NEXT);
        insert(recorder, (*label).p_label_name);
        next(buffer, label);
    }
}

pub unsafe extern "system" fn insert_marker<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    marker: *const vk::DebugMarkerMarkerInfoEXT,
) {
    // SAFETY: valid usage.
    unsafe {
        let (recorder, next) = record::hooked::<vk::PFN_vkCmdDebugMarkerInsertEXT>(buffer, NEXT);
        insert(recorder, (*marker).p_marker_name);
        next(buffer, marker);
    }
}

/// Logs a label when the GPU passes it, or at once if the buffer takes no timestamps.
///
/// # Safety
/// `name` is null or terminated.
unsafe fn insert(recorder: Option<&mut Recorder>, name: *const c_char) {
    if producer::demand().topics.has(Topic::Log) {
        contain(|| {
            // SAFETY: the caller's promise.
            let name = unsafe { label_name(name) };
            match recorder.filter(|it| it.level.is_some()) {
                Some(recorder) => recorder.timed(|script, stamper| {
                    let at = script.pin(|| stamper.write());
                    script.insert_label(&name, at);
                }),
                None => producer::log(Severity::Verbose, "recorded label", || name.into()),
            }
        });
    }
}

fn mark(recorder: &mut Recorder) -> Mark {
    let at = recorder.mark();
    recorder.metered(|meter, site| meter.at_label(site, at));
    at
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
