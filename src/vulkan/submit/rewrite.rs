//! Carries out a plan: records our buffers, and builds the batches that the driver gets.

use ash::vk::{self, Handle};
use stagelight_driver::Reset;
use stagelight_format::timeline::MissingCause;

use super::batch::{Rewritten, SubmitBatch};
use super::context::SubmitContext;
use super::helper_pool::HelperPool;
use super::plan::{Effort, Step};
use crate::in_flight::{Completion, Submission};
use crate::log::debug_once;
use crate::storage::{QueryRange, ValueSource};

/// Fails without having changed anything that the program could notice.
///
/// # Safety
/// `steps` is the plan for these valid batches and this submission.
pub unsafe fn rewrite<B: SubmitBatch>(
    queue: &SubmitContext,
    helper_pool: &mut HelperPool,
    submission: &mut Submission,
    effort: Effort,
    steps: &[Step],
    batches: &[B],
    out: &mut Rewritten,
) -> Result<(), MissingCause> {
    let SubmitContext {
        dispatch,
        storage,
        family,
        ..
    } = *queue;
    let mut recordings = submission
        .executions
        .iter()
        .filter_map(|execution| execution.recording.as_ref());
    if submission.queries.resets.is_empty()
        && !recordings.any(|(recording, _)| recording.holds_slots())
    {
        submission.completion = Completion::Immediate;
        return Ok(());
    }
    submission.completion = match effort {
        Effort::Timing | Effort::Resets => Completion::Fence,
        Effort::Fallback => Completion::Unwatched,
    };
    let values = submission.queries.values;
    let reads_on_host = !family.copies_results || submission.queries.has_hardware;
    if family.copies_results && values > 0 {
        submission.results = Some(storage.take_region(values)?);
    }

    let resets = &submission.queries.resets;
    if reads_on_host {
        // SAFETY: the program submits a buffer again only once it has finished, and buffers that
        // may overlap hold no queries that the host reads.
        unsafe { storage.host_reads.save_before_reset(resets) };
    }
    if let (Reset::OnHost, Some(reset)) = (family.reset, dispatch.reset_on_host) {
        for range in resets {
            // SAFETY: the feature is enabled, and on such a family no pending buffer uses these
            // queries, because simultaneous use gets no timestamps there.
            unsafe { reset(dispatch.vk.handle(), range.pool, range.first, range.count) };
        }
    }
    // SAFETY: the device is live during a submit call.
    unsafe { storage.clear_markers(resets) };

    let mut helpers = HelperBuffers {
        queue,
        helper_pool,
        submission,
        used: 0,
        open: None,
    };
    // SAFETY: `steps` is the plan for these batches, and the submission is not in flight yet.
    let recorded = unsafe { helpers.record(steps, batches, out) };
    if let Err(error) = recorded {
        debug_once!(?error, "our helper command buffers could not be recorded");
        // A buffer that is left recording could not be begun again.
        _ = helpers.close();
        return Err(MissingCause::OutOfMemory);
    }
    // SAFETY: `record` has just filled `out` with the entries and the layout for these batches.
    unsafe { out.assemble_batches(batches) };
    if reads_on_host && values > 0 {
        let sources = &submission.queries.sources;
        submission.host_read = Some(storage.host_reads.expect(sources, family));
    }
    Ok(())
}

/// Records our buffers: one for all the steps between two of the program's.
struct HelperBuffers<'a> {
    queue: &'a SubmitContext<'a>,
    helper_pool: &'a mut HelperPool,
    submission: &'a mut Submission,
    used: usize,
    open: Option<vk::CommandBuffer>,
}

impl HelperBuffers<'_> {
    /// # Safety
    /// As for [`rewrite`].
    unsafe fn record<B: SubmitBatch>(
        &mut self,
        steps: &[Step],
        batches: &[B],
        out: &mut Rewritten,
    ) -> Result<(), vk::Result> {
        let queue = self.queue;
        let vk = &queue.dispatch.vk;
        let mut layout = std::mem::take(&mut out.layout);
        layout.clear();
        let (_, entries) = B::rewritten(out);
        entries.clear();
        let watched = self.submission.completion == Completion::Fence;
        let mut programs_entries: &[B::Entry] = &[];
        let mut copied_values = 0;

        // SAFETY: the device is live during a submit call.
        unsafe {
            self.helper_pool
                .reserve_fallback_buffers(queue.dispatch, queue.family)
        };
        if watched && self.submission.fence.is_null() {
            // SAFETY: the device is live during a submit call.
            self.submission.fence = unsafe { self.helper_pool.new_fence(vk) }?;
        }
        for step in steps {
            match step.clone() {
                Step::Batch(index) => {
                    self.close()?;
                    // SAFETY: the caller guarantees that the program's batches are valid.
                    programs_entries =
                        index.map_or(&[], |index| unsafe { batches[index].entries() });
                    layout.push((index, entries.len()..entries.len()));
                }
                Step::Program(index) => {
                    self.close()?;
                    entries.push(programs_entries[index]);
                }
                Step::Reset(range) if range.is_empty() || !queue.family.resets_on_queue() => {}
                Step::Reset(range) if !watched => {
                    let resets = &self.submission.queries.resets[range];
                    // SAFETY: the device is live, and this family can reset queries.
                    let buffer = unsafe {
                        self.helper_pool
                            .fallback_buffer(queue.dispatch, queue.family, resets)
                    }?;
                    entries.push(B::entry(buffer));
                }
                Step::Reset(range) => {
                    let buffer = self.buffer::<B>(entries)?;
                    let resets = &self.submission.queries.resets[range];
                    // SAFETY: the plan puts no helper within a render pass, and this family can
                    // reset.
                    unsafe { QueryRange::record_resets(vk, buffer, resets) };
                }
                Step::Timestamp(slot) => {
                    let buffer = self.buffer::<B>(entries)?;
                    // SAFETY: the plan writes timestamps only on a timed family, and after their
                    // resets.
                    unsafe { slot.record_timestamp(vk, buffer) };
                    if queue.family.copies_results {
                        // SAFETY: a family that copies results is a graphics or a compute family.
                        unsafe { queue.storage.breadcrumbs.follow_timestamp(buffer, slot) };
                    }
                }
                Step::Copy(range) if !range.is_empty() && self.submission.results.is_some() => {
                    let buffer = self.buffer::<B>(entries)?;
                    let sources = &self.submission.queries.sources[range];
                    if let Some(region) = &self.submission.results {
                        // SAFETY: only a family that can copy has a region, and the plan copies
                        // only what has been written by then.
                        unsafe {
                            ValueSource::record_copies(vk, buffer, sources, region, copied_values)
                        };
                    }
                    let stage = vk::PipelineStageFlags::HOST;
                    // SAFETY: the plan puts no helper within a render pass.
                    unsafe {
                        ValueSource::record_barrier(vk, buffer, stage, vk::AccessFlags::HOST_READ)
                    };
                    copied_values += sources.iter().map(|source| source.count()).sum::<u32>();
                }
                Step::Copy(_) => {}
            }
            if let Some((_, range)) = layout.last_mut() {
                range.end = entries.len();
            }
        }
        self.close()?;
        out.layout = layout;
        Ok(())
    }

    /// Returns the buffer that is being recorded, or else a new one at the end of `entries`.
    fn buffer<B: SubmitBatch>(
        &mut self,
        entries: &mut Vec<B::Entry>,
    ) -> Result<vk::CommandBuffer, vk::Result> {
        if let Some(buffer) = self.open {
            return Ok(buffer);
        }
        let buffers = &mut self.submission.buffers;
        let once = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let SubmitContext {
            dispatch, family, ..
        } = *self.queue;
        if self.used == buffers.len() {
            // SAFETY: helpers are recorded only during a submit call, when the device is live.
            buffers.push(unsafe { self.helper_pool.new_buffer(dispatch, family) }?);
        }
        // SAFETY: the submission is not in flight, so none of its buffers is pending, and we have
        // their pool to ourselves.
        unsafe { dispatch.vk.begin_command_buffer(buffers[self.used], &once) }?;
        let buffer = *self.open.insert(buffers[self.used]);
        self.used += 1;
        entries.push(B::entry(buffer));
        Ok(buffer)
    }

    fn close(&mut self) -> Result<(), vk::Result> {
        let Some(buffer) = self.open.take() else {
            return Ok(());
        };
        // SAFETY: an open buffer is recording, and we have its pool to ourselves.
        unsafe { self.queue.dispatch.vk.end_command_buffer(buffer) }
    }
}
