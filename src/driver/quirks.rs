//! Where a driver needs more from us than the specification asks.

use ash::vk::{self, DriverId};
use stagelight_format::timeline::GpuIdentity;

use crate::physical_device::PhysicalDevice;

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

/// Says why a driver offers no hardware counters, and what would turn them on.
pub(crate) fn why_no_hardware_counters(physical: &PhysicalDevice) -> &'static str {
    match physical.driver_id {
        _ if physical.properties.device_type == vk::PhysicalDeviceType::CPU => {
            "a software driver has none"
        }
        Some(DriverId::MESA_RADV) => {
            "RADV has them only on RDNA2 cards, and not while MESA_VK_TRACE=rgp is set"
        }
        Some(DriverId::INTEL_OPEN_SOURCE_MESA) => {
            "ANV shows them only to root, unless you run `sysctl dev.i915.perf_stream_paranoid=0`, \
             or with the xe kernel driver `sysctl dev.xe.observation_paranoid=0`"
        }
        Some(DriverId::MESA_TURNIP) => "Turnip shows them only with TU_DEBUG=perfc",
        Some(DriverId::MESA_NVK) => "NVK has none",
        _ => "the driver offers none through VK_KHR_performance_query",
    }
}
