//! Carries out a plan: records our buffers, and builds the batches that the driver gets.

use std::ops::Range;

use ash::vk::{self, Handle};
use stagelight_driver::Reset;
use stagelight_driver::chain::ChainCopy;
use stagelight_format::timeline::MissingCause;

use super::batch::SubmitBatch;
use super::plan::Step;
use super::supplies::Supplies;
use crate::flight::{Completion, Submission};
use crate::queue::Queue;
use crate::storage::{Run, Source};

/// How much we add to a call. Each is the fallback for the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Timing,
    /// Only what keeps the timestamps in the program's buffers valid.
    Resets,
    /// The same, without a new buffer or fence.
    Standby,
}

/// The memory of the rewritten batches, which is valid for one call and reused by the next.
#[derive(Default)]
pub struct Rewritten {
    pub batches: Vec<vk::SubmitInfo<'static>>,
    pub entries: Vec<vk::CommandBuffer>,
    pub batches2: Vec<vk::SubmitInfo2<'static>>,
    pub entries2: Vec<vk::CommandBufferSubmitInfo<'static>>,
    /// For each new batch: the program's that it stands for, and its entries.
    layout: Vec<(Option<usize>, Range<usize>)>,
    chains: Vec<ChainCopy>,
    /// All 1: only devices of one card are rewritten.
    masks: Vec<u32>,
}

/// Fails without having changed anything that the program could notice.
///
/// # Safety
/// `steps` is the plan for these valid batches and this submission.
pub unsafe fn rewrite<B: SubmitBatch>(
    queue: &Queue,
    supplies: &mut Supplies,
    submission: &mut Submission,
    effort: Effort,
    steps: &[Step],
    batches: &[B],
    out: &mut Rewritten,
) -> Result<(), MissingCause> {
    let (device, family) = (&queue.device, &queue.family);
    let mut recordings = submission
        .executions
        .iter()
        .filter_map(|it| it.recording.as_ref());
    if submission.queries.resets.is_empty() && !recordings.any(|(it, _)| it.holds_slots()) {
        submission.completion = Completion::Immediate;
        return Ok(());
    }
    submission.completion = match effort {
        Effort::Timing | Effort::Resets => Completion::Fence,
        Effort::Standby => Completion::Unwatched,
    };
    let values = submission.queries.values;
    let reads_on_host = !family.copies_results || submission.queries.has_hardware;
    if family.copies_results && values > 0 {
        submission.results = Some(device.storage.take_region(values)?);
    }

    // SAFETY: the caller's promise. The program submits a buffer again only once it has finished,
    // and buffers that may overlap hold no queries that the host reads.
    unsafe {
        if reads_on_host {
            device
                .host_reads
                .rescue(&device.vk, &submission.queries.resets);
        }
        if let (Reset::OnHost, Some(reset)) = (family.reset, device.reset_on_host) {
            for run in &submission.queries.resets {
                reset(device.vk.handle(), run.pool, run.first, run.count);
            }
        }
        device.storage.clear_markers(&submission.queries.resets);
        let mut bridges = Bridges {
            queue,
            supplies,
            submission,
            used: 0,
            open: None,
        };
        let recorded = bridges.record(steps, batches, out);
        if let Some(abandoned) = bridges.open {
            _ = device.vk.end_command_buffer(abandoned);
        }
        recorded.map_err(|_| MissingCause::OutOfMemory)?;
        assemble_batches(batches, out);
    }
    if reads_on_host && values > 0 {
        let sources = &submission.queries.sources;
        submission.ticket = Some(device.host_reads.expect(sources, family.copies_results));
    }
    Ok(())
}

/// Records our buffers: one for all the steps between two of the program's.
struct Bridges<'a> {
    queue: &'a Queue,
    supplies: &'a mut Supplies,
    submission: &'a mut Submission,
    used: usize,
    open: Option<vk::CommandBuffer>,
}

impl Bridges<'_> {
    /// # Safety
    /// As for [`rewrite`].
    unsafe fn record<B: SubmitBatch>(
        &mut self,
        steps: &[Step],
        batches: &[B],
        out: &mut Rewritten,
    ) -> Result<(), vk::Result> {
        let queue = self.queue;
        let vk = &queue.device.vk;
        let mut layout = std::mem::take(&mut out.layout);
        layout.clear();
        let entries = B::rewritten(out).1;
        entries.clear();
        let watched = self.submission.completion == Completion::Fence;
        let (mut theirs, mut copied): (&[B::Entry], u32) = (&[], 0);

        // SAFETY: the caller's promise. The plan puts nothing of ours within a pass, and copies
        // only what has been written by then.
        unsafe {
            self.supplies.stock_up(queue);
            if watched && self.submission.fence.is_null() {
                self.submission.fence = self.supplies.new_fence(&queue.device)?;
            }
            for step in steps {
                match step.clone() {
                    Step::Batch(index) => {
                        self.close()?;
                        theirs = index.map_or(&[], |index| batches[index].entries());
                        layout.push((index, entries.len()..entries.len()));
                    }
                    Step::Program(index) => {
                        self.close()?;
                        entries.push(theirs[index]);
                    }
                    Step::Reset(range) if range.is_empty() || !queue.family.resets_on_queue() => {}
                    Step::Reset(range) if !watched => {
                        let resets = &self.submission.queries.resets[range];
                        entries.push(B::entry(self.supplies.standby_buffer(queue, resets)?));
                    }
                    Step::Reset(range) => {
                        let buffer = self.buffer::<B>(entries)?;
                        Run::record_resets(vk, buffer, &self.submission.queries.resets[range]);
                    }
                    Step::Timestamp(slot) => {
                        let buffer = self.buffer::<B>(entries)?;
                        slot.record_timestamp(vk, buffer);
                        if queue.family.copies_results {
                            queue.device.trail.follow_timestamp(buffer, slot);
                        }
                    }
                    Step::Copy(range) if !range.is_empty() && self.submission.results.is_some() => {
                        let buffer = self.buffer::<B>(entries)?;
                        let sources = &self.submission.queries.sources[range];
                        if let Some(region) = &self.submission.results {
                            Source::record_copies(vk, buffer, sources, region, copied);
                        }
                        let (stage, access) =
                            (vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ);
                        Source::record_barrier(vk, buffer, stage, access);
                        copied += sources.iter().map(|source| source.count()).sum::<u32>();
                    }
                    Step::Copy(_) => {}
                }
                if let Some((_, range)) = layout.last_mut() {
                    range.end = entries.len();
                }
            }
            self.close()?;
        }
        out.layout = layout;
        Ok(())
    }

    /// The buffer that is being recorded, or else a new one at the end of `entries`.
    ///
    /// # Safety
    /// The submission is not in flight.
    unsafe fn buffer<B: SubmitBatch>(
        &mut self,
        entries: &mut Vec<B::Entry>,
    ) -> Result<vk::CommandBuffer, vk::Result> {
        if let Some(buffer) = self.open {
            return Ok(buffer);
        }
        let buffers = &mut self.submission.buffers;
        let once = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the caller's promise, and `supplies` gives us the pool.
        unsafe {
            if self.used == buffers.len() {
                buffers.push(self.supplies.new_buffer(self.queue)?);
            }
            self.queue
                .device
                .vk
                .begin_command_buffer(buffers[self.used], &once)?;
        }
        let buffer = *self.open.insert(buffers[self.used]);
        self.used += 1;
        entries.push(B::entry(buffer));
        Ok(buffer)
    }

    fn close(&mut self) -> Result<(), vk::Result> {
        // SAFETY: an open buffer is recording, and ours.
        self.open.take().map_or(Ok(()), |it| unsafe {
            self.queue.device.vk.end_command_buffer(it)
        })
    }
}

/// # Safety
/// `out` holds the entries and the layout for these valid batches.
unsafe fn assemble_batches<B: SubmitBatch>(theirs: &[B], out: &mut Rewritten) {
    let (layout, mut chains, mut masks) = (
        std::mem::take(&mut out.layout),
        std::mem::take(&mut out.chains),
        std::mem::take(&mut out.masks),
    );
    let (batches, entries) = B::rewritten(out);
    batches.clear();
    chains.clear();
    masks.resize(entries.len(), 1);
    for (original, range) in &layout {
        let mut batch = original.map_or_else(B::default, |index| theirs[index]);
        // SAFETY: the caller's promise. What the batch points to stays put until the next call.
        unsafe {
            if range.len() != batch.entries().len() {
                chains.extend(batch.set_entries(&entries[range.clone()], &masks));
            }
        }
        if original.is_some() || !range.is_empty() {
            batches.push(batch);
        }
    }
    (out.layout, out.chains, out.masks) = (layout, chains, masks);
}
