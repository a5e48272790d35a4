//! Stretches of query slots, and the commands that reset and write them.

use ash::vk::{self, PipelineStageFlags};
use stagelight_driver::Quirks;

/// Consecutive slots of one pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueryRange {
    pub pool: vk::QueryPool,
    pub first: u32,
    pub count: u32,
    /// Has a word for each of the pool's slots, unless it is null.
    pub markers: vk::Buffer,
}

impl QueryRange {
    /// Returns the last query of a range that is not empty.
    pub fn last(self) -> Self {
        Self {
            first: self.first + self.count - 1,
            count: 1,
            ..self
        }
    }

    pub fn slots(self) -> std::ops::Range<u32> {
        self.first..self.first + self.count
    }

    pub(super) fn absorb(&mut self, next: Self) -> bool {
        let adjacent = self.pool == next.pool && self.first + self.count == next.first;
        self.count += if adjacent { next.count } else { 0 };
        adjacent
    }

    /// # Safety
    /// `buffer` is recording outside any pass, for a family that can reset queries.
    pub unsafe fn record_resets(vk: &ash::Device, buffer: vk::CommandBuffer, ranges: &[Self]) {
        for range in ranges {
            // SAFETY: the caller's promise.
            unsafe { vk.cmd_reset_query_pool(buffer, range.pool, range.first, range.count) };
        }
    }

    /// Bottom of pipe: the timestamp is taken once all earlier work is done, which is what lets
    /// the end of one stage serve as the start of the next.
    ///
    /// # Safety
    /// `buffer` is recording where a timestamp is allowed, and the slot will have been reset.
    #[inline]
    pub unsafe fn record_timestamp(self, vk: &ash::Device, buffer: vk::CommandBuffer) {
        let stage = PipelineStageFlags::BOTTOM_OF_PIPE;
        // SAFETY: the caller's promise.
        unsafe { vk.cmd_write_timestamp(buffer, stage, self.pool, self.first) };
    }

    /// Makes a driver with [`Quirks::late_timestamps`] take the timestamp that was just recorded.
    /// `views` is `None` outside a render pass.
    ///
    /// # Safety
    /// `buffer` has just recorded a timestamp into this slot, which is the first of
    /// [`Quirks::slots`].
    #[inline]
    pub unsafe fn flush_timestamp(
        self,
        quirks: Quirks,
        vk: &ash::Device,
        buffer: vk::CommandBuffer,
        views: Option<u32>,
    ) {
        if !quirks.late_timestamps {
            return;
        }
        if let Some(views) = views {
            // A render pass may hold no barrier. There a second timestamp flushes, and the
            // rasteriser keeps the order.
            let second = Self {
                first: self.first + views,
                ..self
            };
            // SAFETY: a timestamp is allowed here, and the quirk has doubled the slots.
            unsafe { second.record_timestamp(vk, buffer) };
        } else {
            let from = PipelineStageFlags::BOTTOM_OF_PIPE;
            let to = PipelineStageFlags::TOP_OF_PIPE;
            // SAFETY: the buffer is recording outside any render pass, where a barrier is allowed.
            unsafe { vk.cmd_pipeline_barrier(buffer, from, to, Default::default(), &[], &[], &[]) };
        }
    }
}
