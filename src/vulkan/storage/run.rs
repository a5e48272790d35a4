//! Stretches of query slots, and the commands that reset and write them.

use ash::vk::{self, PipelineStageFlags};

/// Consecutive slots of one pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub pool: vk::QueryPool,
    pub first: u32,
    pub count: u32,
    /// Has a word for each of the pool's slots, unless it is null.
    pub markers: vk::Buffer,
}

impl Run {
    pub fn slots(self) -> std::ops::Range<u32> {
        self.first..self.first + self.count
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.pool == other.pool
            && self.first < other.first + other.count
            && other.first < self.first + self.count
    }

    pub(super) fn absorb(&mut self, next: Self) -> bool {
        let adjacent = self.pool == next.pool && self.first + self.count == next.first;
        self.count += if adjacent { next.count } else { 0 };
        adjacent
    }

    /// # Safety
    /// `buffer` is recording outside any pass, for a family that can reset queries.
    pub unsafe fn record_resets(vk: &ash::Device, buffer: vk::CommandBuffer, runs: &[Self]) {
        for run in runs {
            // SAFETY: the caller's promise.
            unsafe { vk.cmd_reset_query_pool(buffer, run.pool, run.first, run.count) };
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
}
