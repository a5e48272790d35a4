//! `vkCmdExecuteCommands`: a parent takes over the timestamps of its secondaries.
//!
//! Mostly the parent's resets and copies simply grow to cover the secondary's slots. But a
//! simultaneous-use secondary may run again before those happen, so the parent resets its slots
//! just before each execution and sets the values aside just after.

use std::cell::Cell;

use ash::vk::{self, Handle};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host::lock;
use stagelight_runtime::host::panic::contain;

use super::{CommandBuffer, Outline, Recorder, Recording};
use crate::counters::Meter;
use crate::replay::Mark;
use crate::storage::Run;

pub unsafe extern "system" fn execute<const NEXT: usize>(
    handle: vk::CommandBuffer,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    // SAFETY: valid usage.
    let ((recorder, next), buffers) = unsafe {
        let hooked = super::hooked::<vk::PFN_vkCmdExecuteCommands>(handle, NEXT);
        (hooked, array(buffers, count))
    };
    // The call is split only where a command of ours has to go between two secondaries.
    let forwarded = Cell::new(0);
    let forward_until = |end: usize| {
        let part = &buffers[forwarded.replace(end)..end];
        if !part.is_empty() {
            // SAFETY: a part of the program's own call.
            unsafe { next(handle, part.len() as u32, part.as_ptr()) };
        }
    };
    if let Some(recorder) = recorder {
        contain(|| {
            recorder.metered(Meter::before_secondaries);
            for (index, &secondary) in buffers.iter().enumerate() {
                let forward = |inclusive| forward_until(index + usize::from(inclusive));
                // SAFETY: valid usage: the secondary is live and executable.
                unsafe { add_secondary(recorder, secondary, forward) };
            }
        });
    }
    forward_until(buffers.len());
}

/// `forward` sends the secondaries before this one on their way, or with `true` this one too.
///
/// # Safety
/// `handle` is live and executable.
unsafe fn add_secondary(
    recorder: &mut Recorder,
    handle: vk::CommandBuffer,
    forward: impl Fn(bool),
) {
    // SAFETY: the caller's promise.
    let Some(buffer) = (unsafe { CommandBuffer::of(handle) }) else {
        return recorder.stop_timing(MissingCause::InternalError);
    };
    // SAFETY: as above.
    let outline = unsafe { buffer.outline() };
    let recording = outline.recording.as_deref();
    if outline.resumes {
        recorder.resume();
        recorder.scope.barred = Some(MissingCause::SuspendedPass);
    }
    recorder.outline.labels.then(outline.labels);
    if recording.is_none() {
        recorder.script().pass_over(outline.labels, outline.resumes);
    }
    let instrumented = recorder.level.is_some();
    if !instrumented && recording.is_none() {
        return follow_suspension(recorder, outline);
    }

    let script = recording
        .filter(|_| outline.instrumented)
        .map(|it| &it.script);
    let is_empty = script.is_some_and(|script| script.is_at_start());
    let from_outside = instrumented && !script.is_some_and(|script| script.times_itself());
    // Where results cannot be copied, any timestamps are those of a secondary within it that is
    // not for simultaneous use, and so keeps it from running twice. So are any hardware counters.
    let repeats = outline.repeats && recorder.pool.family.copies_results;
    let sets_aside =
        recording.filter(|it| repeats && it.queries.values > 0 && !it.queries.has_hardware);
    if sets_aside.is_some() || (from_outside && recorder.scope.barred.is_none()) {
        forward(false);
    }
    let start = from_outside.then(|| recorder.mark());
    if instrumented && !is_empty {
        recorder.advance();
    }
    if let Some(child) = sets_aside {
        // SAFETY: a secondary that repeats is outside any pass, on a family that can reset.
        unsafe { Run::record_resets(&recorder.device.vk, recorder.handle, &child.queries.resets) };
    }
    follow_suspension(recorder, outline);
    if sets_aside.is_some() || (from_outside && recorder.scope.barred.is_none()) {
        forward(true);
    }

    let queries = &mut recorder.draft.queries;
    let first = match (sets_aside, recording) {
        (Some(_), _) if outline.suspends => Mark::Missing(MissingCause::SuspendedPass),
        (Some(_), _) if recorder.overlaps => Mark::Missing(MissingCause::SimultaneousUse),
        (Some(child), _) => {
            // SAFETY: the secondary has just been forwarded, and has left no pass open.
            unsafe { queries.save(recorder.handle, &child.queries) }.unwrap_or_else(Mark::Missing)
        }
        (None, Some(child)) => queries.adopt(&child.queries),
        (None, None) => Mark::Start,
    };
    // After our copy, which must not count towards the stage that shares this timestamp.
    let outside = start.map(|start| [start, recorder.mark()]);

    let Recording {
        script, children, ..
    } = &mut recorder.draft;
    let child = recording.map(|child| (children.len() as u32, &child.script, first));
    children.extend(outline.recording.clone());
    let name = lock(&buffer.name);
    script.secondary(
        name.as_deref().unwrap_or("SecondaryBuffer"),
        handle.as_raw(),
        child,
        outside,
    );
}

fn follow_suspension(recorder: &mut Recorder, secondary: &Outline) {
    if secondary.resumes || secondary.suspends {
        recorder.outline.suspends = secondary.suspends;
        recorder.scope.view_mask = None;
        recorder.scope.barred = secondary.suspends.then_some(MissingCause::SuspendedPass);
    }
}
