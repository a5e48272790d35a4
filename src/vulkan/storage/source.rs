//! Where values are once the GPU has run, and the commands that copy them out.

use ash::vk::{self, AccessFlags, PipelineStageFlags};

use super::range::QueryRange;
use super::results::Region;

/// Some consecutive values.
#[derive(Clone, Copy, Debug)]
pub enum ValueSource {
    Slots(QueryRange),
    /// These are pipeline statistics, with their number in each query.
    Statistics(QueryRange, u32),
    /// These are hardware counters, with their number in each query.
    Hardware(QueryRange, u32),
    /// These values were set aside within the buffer, because their slots may be used again before
    /// it ends.
    Saved {
        buffer: vk::Buffer,
        offset: u64,
        count: u32,
    },
}

impl ValueSource {
    pub fn count(self) -> u32 {
        match self {
            Self::Slots(QueryRange { count, .. }) | Self::Saved { count, .. } => count,
            Self::Statistics(range, width) | Self::Hardware(range, width) => range.count * width,
        }
    }

    /// Copies the values into `region`, from its `first` on.
    ///
    /// # Safety
    /// `buffer` is recording outside any pass, for a family that can copy results. Every source
    /// is written before this point: the GPU would wait for ever for one that is not.
    pub unsafe fn record_copies(
        vk: &ash::Device,
        buffer: vk::CommandBuffer,
        sources: &[Self],
        region: &Region,
        first: u32,
    ) {
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        let transfers = AccessFlags::TRANSFER_READ | AccessFlags::TRANSFER_WRITE;
        let mut to = region.offset + u64::from(first) * 8;
        // Saved values are read after they are written, and before the next execution rewrites
        // them.
        let any_saved = sources
            .iter()
            .any(|source| matches!(source, Self::Saved { .. }));
        // SAFETY: the caller's promise.
        unsafe {
            let order =
                || Self::record_barrier(vk, buffer, PipelineStageFlags::TRANSFER, transfers);
            any_saved.then(order);
            for &source in sources {
                let size = u64::from(source.count()) * 8;
                match source {
                    Self::Hardware(..) => {}
                    Self::Slots(range) | Self::Statistics(range, _) => {
                        let QueryRange {
                            pool, first, count, ..
                        } = range;
                        vk.cmd_copy_query_pool_results(
                            buffer,
                            pool,
                            first,
                            count,
                            region.buffer,
                            to,
                            size / u64::from(count),
                            flags,
                        );
                    }
                    Self::Saved {
                        buffer: from,
                        offset,
                        ..
                    } => {
                        let copy = vk::BufferCopy::default()
                            .src_offset(offset)
                            .dst_offset(to)
                            .size(size);
                        vk.cmd_copy_buffer(buffer, from, region.buffer, &[copy]);
                    }
                }
                to += size;
            }
            any_saved.then(order);
        }
    }

    /// Orders our copies before a later access.
    ///
    /// # Safety
    /// `buffer` is recording outside any pass.
    pub unsafe fn record_barrier(
        vk: &ash::Device,
        buffer: vk::CommandBuffer,
        stage: PipelineStageFlags,
        access: AccessFlags,
    ) {
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(access);
        let (from, flags) = (PipelineStageFlags::TRANSFER, vk::DependencyFlags::empty());
        // SAFETY: the caller's promise.
        unsafe { vk.cmd_pipeline_barrier(buffer, from, stage, flags, &[barrier], &[], &[]) };
    }
}
