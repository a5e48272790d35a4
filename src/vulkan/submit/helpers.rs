//! Carries out a plan: records our helper command buffers, and gets the fence and the memory that
//! the submission needs.

use ash::vk::{self, Handle};
use stagelight_driver::Reset;
use stagelight_format::timeline::MissingCause;

use super::context::SubmitContext;
use super::helper_pool::HelperPool;
use super::plan::Step;
use super::rewrite::Placement;
use crate::in_flight::{Completion, Submission};
use crate::log::debug_once;
use crate::storage::{QueryRange, Readout, ValueSource};

/// Records our buffers: one for all the steps between two placements.
pub struct Helpers<'a> {
    queue: &'a SubmitContext<'a>,
    helper_pool: &'a mut HelperPool,
    submission: &'a mut Submission,
    placements: &'a mut Vec<Placement>,
    used: usize,
    open: Option<vk::CommandBuffer>,
    copied_values: u32,
}

impl<'a> Helpers<'a> {
    pub fn new(
        queue: &'a SubmitContext<'a>,
        helper_pool: &'a mut HelperPool,
        submission: &'a mut Submission,
        placements: &'a mut Vec<Placement>,
    ) -> Self {
        placements.clear();
        Self {
            queue,
            helper_pool,
            submission,
            placements,
            used: 0,
            open: None,
            copied_values: 0,
        }
    }

    /// Fails without having changed anything that the program could notice. A plan that only
    /// places buffers cannot fail.
    ///
    /// # Safety
    /// `steps` is the plan for the submission, whose submit call is under way.
    pub unsafe fn carry_out(
        mut self,
        steps: &[Step],
        is_fence_due: bool,
    ) -> Result<(), MissingCause> {
        let storage = self.queue.storage;
        let submission = &mut *self.submission;
        let values = submission.queries.values;
        let adds_nothing = || {
            steps.iter().all(|step| {
                matches!(
                    step,
                    Step::Place(Placement::Batch(_) | Placement::Program(_))
                )
            })
        };
        let host_does_all = self.queue.family.reset == Reset::OnHost
            && submission.readout == Readout::Host
            && submission.queries.counts.is_empty();
        submission.completion = if values == 0 && submission.blocks_to_reset.is_empty() {
            Completion::Immediate
        } else if host_does_all && !is_fence_due && adds_nothing() {
            Completion::Timestamps
        } else {
            Completion::Fence
        };
        if submission.readout == Readout::GpuCopy && values > 0 {
            submission.results = Some(storage.take_region(values)?);
        }
        // SAFETY: the caller's promise.
        if let Err(error) = unsafe { self.record(steps) } {
            debug_once!(
                ?error,
                "a helper command buffer or a fence could not be had"
            );
            // A buffer that is left recording could not be begun again.
            _ = self.close();
            self.placements.clear();
            return Err(MissingCause::OutOfMemory);
        }
        let Submission {
            queries,
            host_read,
            readout,
            ..
        } = &*self.submission;
        // SAFETY: these slots are the submission's own, and its last use has been read back.
        unsafe { storage.reset_on_host(&queries.resets) };
        // SAFETY: the device is live during a submit call.
        unsafe { storage.clear_markers(&queries.resets) };
        if *readout == Readout::Host || queries.has_hardware {
            host_read.expect(&queries.sources, *readout);
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::carry_out`].
    unsafe fn record(&mut self, steps: &[Step]) -> Result<(), vk::Result> {
        let vk = &self.queue.dispatch.vk;
        if self.submission.completion == Completion::Fence && self.submission.fence.is_null() {
            // SAFETY: the device is live during a submit call.
            self.submission.fence = unsafe { self.helper_pool.new_fence(vk) }?;
        }
        for step in steps {
            match step.clone() {
                Step::Place(placement) => {
                    self.close()?;
                    self.placements.push(placement);
                }
                Step::ResetForOtherFamilies => {
                    let buffer = self.buffer()?;
                    for block in &self.submission.blocks_to_reset {
                        // SAFETY: the plan has this step only for a family that can reset queries,
                        // and puts no helper within a render pass.
                        unsafe { QueryRange::record_resets(vk, buffer, &[block.range()]) };
                    }
                }
                // SAFETY: the plan has this step only where a timestamp is allowed.
                Step::Timestamp(slot) => unsafe { self.timestamp(slot) }?,
                // SAFETY: the plan copies only what has been written by then.
                Step::Copy(sources) => unsafe { self.copy(sources) }?,
            }
        }
        self.close()
    }

    /// # Safety
    /// The family has timestamps, and no render pass is suspended here.
    unsafe fn timestamp(&mut self, slot: QueryRange) -> Result<(), vk::Result> {
        let (buffer, queue) = (self.buffer()?, self.queue);
        let vk = &queue.dispatch.vk;
        if queue.family.reset == Reset::OnQueue {
            // SAFETY: the buffer is recording outside any pass, and this family can reset queries.
            unsafe { QueryRange::record_resets(vk, buffer, &[slot]) };
        }
        // SAFETY: the caller's promise, and the slot is reset in one way or another by then.
        unsafe { slot.record_timestamp(vk, buffer) };
        if queue.family.copies_results {
            // SAFETY: a family that copies results is a graphics or a compute family.
            unsafe { queue.storage.breadcrumbs.follow_timestamp(buffer, slot) };
        }
        Ok(())
    }

    /// # Safety
    /// These sources have been written by now, and no render pass is suspended here.
    unsafe fn copy(&mut self, sources: std::ops::Range<usize>) -> Result<(), vk::Result> {
        let (buffer, vk) = (self.buffer()?, &self.queue.dispatch.vk);
        let sources = &self.submission.queries.sources[sources];
        if let Some(region) = &self.submission.results {
            // SAFETY: the caller's promise, and only a family that can copy has a region.
            unsafe { ValueSource::record_copies(vk, buffer, sources, region, self.copied_values) };
        }
        let (stage, access) = (vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ);
        // SAFETY: the buffer is recording outside any pass.
        unsafe { ValueSource::record_barrier(vk, buffer, stage, access) };
        self.copied_values += sources.iter().map(|source| source.count()).sum::<u32>();
        Ok(())
    }

    /// Returns the buffer that is being recorded, or else places a new one.
    fn buffer(&mut self) -> Result<vk::CommandBuffer, vk::Result> {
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
        self.placements.push(Placement::Ours(buffer));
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
