//! What a submit call's buffers amount to, which decides how much work we have with the call.

use stagelight_format::timeline::{Level, StageCounts};

use super::batch::SubmitBatch;
use crate::record::{BufferSummary, CommandBuffer};
use crate::replay::LabelBalance;

#[derive(Clone, Copy, Default)]
pub struct CallSummary {
    pub(super) stage_counts: StageCounts,
    pub(super) labels: LabelBalance,
    pub(super) holds_slots: bool,
    pub(super) has_reset_buffers: bool,
    pub(super) needs_gpu_copy: bool,
}

impl CallSummary {
    /// # Safety
    /// The batches are valid.
    #[inline]
    pub unsafe fn of<B: SubmitBatch>(batches: &[B]) -> Self {
        let mut summary = Self::default();
        // SAFETY: the caller guarantees that the batches are valid.
        for buffer in unsafe { buffers_of(batches) } {
            summary.stage_counts.count(Level::Submit);
            let Some(buffer) = buffer else {
                continue;
            };
            summary.labels.then(buffer.labels);
            if let Some(recording) = &buffer.recording {
                summary.stage_counts += recording.script.stage_counts();
                summary.holds_slots |= recording.holds_slots();
                summary.has_reset_buffers |= buffer.reset_buffer.is_some();
                summary.needs_gpu_copy |= recording.needs_gpu_copy;
            }
        }
        summary
    }

    /// Whether the call needs nothing from us while no session wants stages.
    #[inline]
    pub fn is_plain(&self) -> bool {
        !self.holds_slots && self.labels.is_even()
    }
}

/// Lists what we know of each buffer of a call.
///
/// # Safety
/// The batches are those of a valid submit call, which outlasts the result.
#[inline]
pub unsafe fn buffers_of<B: SubmitBatch>(
    batches: &[B],
) -> impl Iterator<Item = Option<&BufferSummary>> {
    // SAFETY: the caller guarantees that the batches are valid.
    let entries = batches.iter().flat_map(|batch| unsafe { batch.entries() });
    // SAFETY: a buffer that is being submitted is live, and nobody is recording it.
    entries.map(|entry| unsafe { Some(CommandBuffer::of(B::buffer(entry))?.summary()) })
}
