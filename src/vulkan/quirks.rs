//! Where a driver needs more from us than the specification asks.

use ash::vk;
use stagelight_format::timeline::GpuIdentity;

use super::storage::Run;

#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// Lavapipe queues a timestamp with the next batch of rasterisation, and takes it only when
    /// that is flushed. Without a flush, each stage gets the time of the one after it.
    late_timestamps: bool,
    /// Lavapipe waits for the whole device in `vkGetQueryPoolResults`, whatever the flags say.
    pub blocking_query_reads: bool,
}

impl Quirks {
    pub fn of(card: &GpuIdentity) -> Self {
        let is_lavapipe = card.name.starts_with("llvmpipe");
        Self {
            late_timestamps: is_lavapipe,
            blocking_query_reads: is_lavapipe,
        }
    }

    /// How many slots one timestamp takes. `views` is `None` outside a render pass.
    #[inline]
    pub fn slots(self, views: Option<u32>) -> u32 {
        views.map_or(1, |views| views << u32::from(self.late_timestamps))
    }

    /// To be recorded straight after a timestamp into `slot`.
    ///
    /// # Safety
    /// As for that timestamp, which was given [`Self::slots`] slots.
    #[inline]
    pub unsafe fn follow_timestamp(
        self,
        vk: &ash::Device,
        buffer: vk::CommandBuffer,
        slot: Run,
        views: Option<u32>,
    ) {
        if !self.late_timestamps {
            return;
        }
        // SAFETY: the caller's promise. A barrier flushes and waits. A pass may hold none, but
        // there a second timestamp flushes, and the rasteriser keeps the order.
        unsafe {
            let (from, to) = (
                vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                vk::PipelineStageFlags::TOP_OF_PIPE,
            );
            match views.map(|views| slot.first + views) {
                Some(first) => Run { first, ..slot }.record_timestamp(vk, buffer),
                None => {
                    vk.cmd_pipeline_barrier(buffer, from, to, Default::default(), &[], &[], &[])
                }
            }
        }
    }
}
