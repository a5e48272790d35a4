//! `vkCmdExecuteCommands`: a parent takes over the timestamps of its secondaries.
//!
//! Mostly the parent's resets and values simply grow to cover the secondary's slots. But a
//! simultaneous-use secondary may run again before they are read, so the parent resets its slots
//! just before each execution and sets the values aside just after.
//!
//! A secondary within a render pass is timed only at the `draw` level, because a timestamp makes
//! some GPUs drain and flush their caches at the end of the buffer that holds it.

use std::cell::Cell;

use ash::vk::{self, Handle};
use stagelight_format::timeline::{Kind, MissingCause};
use stagelight_runtime::host::panic::contain;

use super::buffers::CommandBuffer;
use super::recording::BufferSummary;
use super::state::CommandBufferState;
use crate::counters::CounterQueries;
use crate::replay::Mark;
use crate::storage::QueryRange;

/// Adds secondaries to a buffer. `forward` passes some of them on to the next layer, and gets each
/// exactly once.
///
/// # Safety
/// The secondaries are live and executable.
pub unsafe fn execute_secondaries(
    state: &mut CommandBufferState,
    buffers: &[vk::CommandBuffer],
    forward: impl Fn(&[vk::CommandBuffer]),
) {
    // The call is split only where a command of ours has to go between two secondaries.
    let forwarded = Cell::new(0);
    let forward_until = |end: usize| {
        let part = &buffers[forwarded.replace(end)..end];
        if !part.is_empty() {
            forward(part);
        }
    };
    contain(|| {
        state.list_pipeline_of_draws();
        state.with_counters(CounterQueries::before_secondaries);
        let scope = state.scope;
        let must_stay_whole =
            state.context.features.inherits_viewports && scope.view_mask.is_some();
        if must_stay_whole {
            state.scope.forbidden_by = scope.forbidden_by.or(Some(MissingCause::SecondaryContents));
        }
        for (index, &secondary) in buffers.iter().enumerate() {
            let forward = |through| match through {
                Forward::Earlier => forward_until(index),
                Forward::ThisToo => forward_until(index + 1),
            };
            // SAFETY: the caller guarantees that each secondary is live and executable.
            unsafe { add_secondary(state, secondary, forward) };
        }
        if must_stay_whole {
            state.scope = scope;
        }
    });
    forward_until(buffers.len());
}

/// Which secondaries must have reached the next layer before our next command.
enum Forward {
    Earlier,
    ThisToo,
}

/// # Safety
/// `handle` is live and executable.
unsafe fn add_secondary(
    state: &mut CommandBufferState,
    handle: vk::CommandBuffer,
    forward: impl Fn(Forward),
) {
    // SAFETY: the caller's promise.
    let Some(buffer) = (unsafe { CommandBuffer::of(handle) }) else {
        return state.stop_timing(MissingCause::InternalError);
    };
    // SAFETY: a secondary that is being executed has been ended, so nobody is recording it.
    let summary = unsafe { buffer.summary() };
    let recording = summary.recording.as_deref();
    if summary.resumes {
        state.resume();
        state.scope.forbidden_by = Some(MissingCause::SuspendedPass);
    }
    state.summary.labels.then(summary.labels);
    if recording.is_none() {
        state
            .script()
            .skip_uninstrumented(summary.labels, summary.resumes);
    }
    let instrumented = state.level.is_some();
    if !instrumented && recording.is_none() {
        return follow_suspension(state, summary);
    }

    let script = recording
        .filter(|_| summary.instrumented)
        .map(|recording| &recording.script);
    let is_empty = script.is_some_and(|script| script.is_at_start());
    let kind = if summary.continues_pass {
        Kind::SecondaryInPass
    } else {
        Kind::SecondaryBuffer
    };
    let from_outside = state.level.is_some_and(|level| level >= kind.level())
        && !script.is_some_and(|script| script.times_itself());
    // Where results cannot be copied, any timestamps are those of a secondary within it that is
    // not for simultaneous use, and so keeps it from running twice. So are any hardware counters.
    let repeats = summary.repeats && state.pool.family.copies_results;
    let sets_aside = recording.filter(|recording| {
        repeats && recording.queries.values > 0 && !recording.queries.has_hardware
    });
    if sets_aside.is_some() || (from_outside && state.scope.forbidden_by.is_none()) {
        forward(Forward::Earlier);
    }
    let start = from_outside.then(|| state.mark());
    if instrumented && !is_empty {
        state.advance();
    }
    if let Some(child) = sets_aside {
        state.draft.needs_gpu_copy = true;
        // SAFETY: a secondary that repeats is outside any pass, on a family that can reset.
        unsafe {
            QueryRange::record_resets(&state.dispatch.vk, state.handle, &child.queries.resets)
        };
    }
    follow_suspension(state, summary);
    if sets_aside.is_some() || (from_outside && state.scope.forbidden_by.is_none()) {
        forward(Forward::ThisToo);
    }

    let queries = &mut state.draft.queries;
    let first = match (sets_aside, recording) {
        (Some(_), _) if summary.suspends => Mark::Missing(MissingCause::SuspendedPass),
        (Some(_), _) if state.overlaps => Mark::Missing(MissingCause::SimultaneousUse),
        (Some(child), _) => {
            // SAFETY: the secondary has just been forwarded, and has left no pass open.
            unsafe { queries.save(state.handle, &child.queries) }.unwrap_or_else(Mark::Missing)
        }
        (None, Some(child)) => queries.adopt(&child.queries),
        (None, None) => Mark::Start,
    };
    // After our copy, which must not count towards the stage that shares this timestamp.
    let outside = start.map(|start| [start, state.mark()]);

    let draft = &mut state.draft;
    let child = recording.map(|child| (draft.children.len() as u32, &child.script, first));
    let name = buffer.name();
    draft
        .script
        .secondary(kind, name.as_deref(), handle.as_raw(), child, outside);
    if let Some(child) = &summary.recording {
        draft.add_child(child.clone());
    }
}

fn follow_suspension(state: &mut CommandBufferState, secondary: &BufferSummary) {
    if secondary.resumes || secondary.suspends {
        state.summary.suspends = secondary.suspends;
        state.scope.view_mask = None;
        state.scope.forbidden_by = secondary.suspends.then_some(MissingCause::SuspendedPass);
    }
}
