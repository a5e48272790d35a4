//! Where a driver needs more from us than the specification asks.

use stagelight_format::timeline::GpuIdentity;

#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// Lavapipe queues a timestamp with the next batch of rasterisation, and takes it only when
    /// that is flushed. Without a flush, each stage gets the time of the one after it.
    pub late_timestamps: bool,
    /// Lavapipe waits for the whole device in `vkGetQueryPoolResults`, whatever the flags say.
    pub blocking_query_reads: bool,
}

impl Quirks {
    pub fn of(identity: &GpuIdentity) -> Self {
        let is_lavapipe = identity.name.starts_with("llvmpipe");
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
}
