//! Descriptions of simulated hardware.

use std::collections::BTreeSet;
use std::ffi::CStr;

use ash::{ext, khr, vk};
use serde::{Deserialize, Serialize};

use crate::{Display, presentation};

use crate::{Counter, CounterScope};

/// One physical device. Start from a profile and alter its fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default = "Card::discrete", deny_unknown_fields)]
pub struct Card {
    pub name: String,
    pub vendor_id: u32,
    pub device_id: u32,
    pub integrated: bool,
    /// The raw `VkDriverId`.
    pub driver_id: i32,
    pub driver_version: u32,
    /// From `vk::API_VERSION_1_0` to `vk::API_VERSION_1_3`.
    pub api_version: u32,
    pub pci: PciAddress,
    /// Reported only by cards of Vulkan 1.1 or later.
    pub uuid: [u8; 16],
    /// Nanoseconds per tick. Without drift, the counter runs at exactly this rate.
    pub timestamp_period: f32,
    /// The counter's value when the driver is first used.
    pub start_ticks: u64,
    pub families: Vec<Family>,
    /// Leaving one out also takes away its feature, even where `api_version` would require it.
    pub extensions: BTreeSet<Extension>,
    /// What the counter can be calibrated against.
    pub host_clocks: Vec<HostClock>,
    /// Offered by graphics and compute families through [`Extension::PerformanceQuery`].
    pub counters: Vec<Counter>,
    /// Reached through [`Extension::Swapchain`].
    pub display: Display,
    /// Whether it has `performanceCounterMultipleQueryPools`.
    pub mixes_counter_pools: bool,
    /// Whether it has `allowCommandBufferQueryCopies`.
    pub copies_counters: bool,
    /// Whether someone else holds the profiling lock for good.
    pub profiling_lock_is_taken: bool,
    /// Whether a device with `VK_KHR_performance_query` cannot be created.
    pub fails_with_counters: bool,
    /// A device with any of these extensions cannot be created, although the card offers them.
    pub broken_extensions: Vec<Extension>,
    /// [`Extension::MemoryBudget`] gives each heap this budget.
    pub heap_budget: u64,
}

impl Card {
    /// Vulkan 1.3 with [`Extension::USUAL`] and a 10 ns tick. Its families are graphics (2 queues),
    /// compute (2), transfer-only (2) and video decode (1).
    pub fn discrete() -> Self {
        use vk::QueueFlags as Can;
        let compute = Can::COMPUTE | Can::TRANSFER;
        let graphics = Can::GRAPHICS | compute | Can::SPARSE_BINDING | Can::PROTECTED;
        Self {
            name: "Sim Discrete".into(),
            vendor_id: 0x1002,
            device_id: 29631,
            integrated: false,
            driver_id: vk::DriverId::MESA_RADV.as_raw(),
            driver_version: 1,
            api_version: vk::API_VERSION_1_3,
            pci: PciAddress::on_bus(3),
            uuid: *b"sim-discrete-000",
            timestamp_period: 10.0,
            start_ticks: 1_000_000_000,
            families: vec![
                Family::new(graphics, 2, 64),
                Family::new(compute, 2, 64),
                Family::new(Can::TRANSFER, 2, 64),
                Family::new(Can::VIDEO_DECODE_KHR, 1, 64),
            ],
            extensions: Extension::USUAL.iter().copied().collect(),
            display: Display::default(),
            host_clocks: vec![HostClock::Monotonic, HostClock::MonotonicRaw],
            counters: vec![
                Counter::new("Busy cycles", CounterScope::Command, 0),
                Counter::new("Shader cycles", CounterScope::Command, 0),
                Counter::new("Cache cycles", CounterScope::Command, 1),
                Counter::new("Tile cycles", CounterScope::RenderPass, 0),
                Counter::new("Front end cycles", CounterScope::CommandBuffer, 0),
            ],
            mixes_counter_pools: true,
            copies_counters: false,
            profiling_lock_is_taken: false,
            fails_with_counters: false,
            broken_extensions: Vec::new(),
            heap_budget: 1 << 32,
        }
    }

    /// Vulkan 1.3 with one queue, and a 36-bit counter of 52.0833 ns that wraps about hourly.
    pub fn integrated() -> Self {
        Self {
            name: "Sim Integrated".into(),
            vendor_id: 0x8086,
            device_id: 0x9a49,
            integrated: true,
            driver_id: vk::DriverId::INTEL_OPEN_SOURCE_MESA.as_raw(),
            pci: PciAddress {
                device: 2,
                ..PciAddress::on_bus(0)
            },
            uuid: *b"sim-integrated-0",
            timestamp_period: 52.0833,
            families: vec![Family::universal(36)],
            ..Self::discrete()
        }
        .without(&[Extension::VideoQueue, Extension::VideoDecodeQueue])
    }

    /// Two [`Card::discrete`], on PCI buses 3 and 10, whose counters are unrelated.
    pub fn twins() -> [Self; 2] {
        let second = Self {
            pci: PciAddress::on_bus(10),
            uuid: *b"sim-discrete-001",
            start_ticks: 77_000_000_000,
            ..Self::discrete()
        };
        [Self::discrete(), second]
    }

    /// Vulkan 1.0 with no extensions, one graphics queue and one transfer-only queue.
    pub fn minimal() -> Self {
        Self {
            name: "Sim Minimal".into(),
            device_id: 1,
            api_version: vk::API_VERSION_1_0,
            pci: PciAddress::on_bus(1),
            families: vec![
                Family::universal(64),
                Family::new(vk::QueueFlags::TRANSFER, 1, 64),
            ],
            extensions: BTreeSet::new(),
            ..Self::discrete()
        }
    }

    pub fn driven_by(mut self, driver: vk::DriverId, version: u32) -> Self {
        (self.driver_id, self.driver_version) = (driver.as_raw(), version);
        self
    }

    pub fn with(mut self, extensions: &[Extension]) -> Self {
        self.extensions.extend(extensions);
        self
    }

    /// Adds swapchains, on a screen that tells nobody when it showed a frame.
    pub fn with_display(mut self, refresh_ns: u64) -> Self {
        self.display.refresh_ns = refresh_ns;
        self.with(&[Extension::Swapchain])
    }

    pub fn without(mut self, extensions: &[Extension]) -> Self {
        self.extensions.retain(|kept| !extensions.contains(kept));
        self
    }

    pub fn has(&self, extension: Extension) -> bool {
        self.extensions.contains(&extension)
    }

    /// How long `ticks` last when the counter does not drift.
    pub fn ticks_to_ns(&self, ticks: u64) -> f64 {
        ticks as f64 * f64::from(self.timestamp_period)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

impl PciAddress {
    fn on_bus(bus: u32) -> Self {
        Self {
            domain: 0,
            bus,
            device: 0,
            function: 0,
        }
    }
}

/// A queue family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Family {
    #[serde(with = "raw_flags")]
    pub flags: vk::QueueFlags,
    pub queues: u32,
    /// 0 if it has no timestamps, else 36 to 64.
    pub timestamp_valid_bits: u32,
}

impl Family {
    pub fn new(flags: vk::QueueFlags, queues: u32, timestamp_valid_bits: u32) -> Self {
        Self {
            flags,
            queues,
            timestamp_valid_bits,
        }
    }

    fn universal(timestamp_valid_bits: u32) -> Self {
        let flags = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE | vk::QueueFlags::TRANSFER;
        Self::new(flags, 1, timestamp_valid_bits)
    }

    /// The bits of the counter that its timestamps keep.
    pub fn timestamp_mask(&self) -> u64 {
        !u64::MAX.unbounded_shl(self.timestamp_valid_bits)
    }
}

mod raw_flags {
    use ash::vk::QueueFlags;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(flags: &QueueFlags, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u32(flags.as_raw())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<QueueFlags, D::Error> {
        u32::deserialize(from).map(QueueFlags::from_raw)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostClock {
    Monotonic,
    MonotonicRaw,
}

impl HostClock {
    pub fn domain(self) -> vk::TimeDomainKHR {
        match self {
            Self::Monotonic => vk::TimeDomainKHR::CLOCK_MONOTONIC,
            Self::MonotonicRaw => vk::TimeDomainKHR::CLOCK_MONOTONIC_RAW,
        }
    }
}

macro_rules! extensions {
    ($($variant:ident = $name:expr,)* ; $($extra:ident = $extra_name:expr,)*) => {
        /// A device extension that a card may offer.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Extension {
            $($variant,)*
            $($extra,)*
        }

        impl Extension {
            /// The others come by [`Card::with`].
            pub const USUAL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static CStr {
                match self {
                    $(Self::$variant => $name,)*
                    $(Self::$extra => $extra_name,)*
                }
            }
        }
    };
}

extensions! {
    CalibratedTimestampsExt = ext::calibrated_timestamps::NAME,
    CalibratedTimestampsKhr = khr::calibrated_timestamps::NAME,
    CopyCommands2 = khr::copy_commands2::NAME,
    CreateRenderpass2 = khr::create_renderpass2::NAME,
    DebugMarker = ext::debug_marker::NAME,
    DeviceGroup = khr::device_group::NAME,
    DynamicRendering = khr::dynamic_rendering::NAME,
    FutureWork = crate::future_work::NAME,
    HostQueryReset = ext::host_query_reset::NAME,
    Multiview = khr::multiview::NAME,
    NestedCommandBuffer = ext::nested_command_buffer::NAME,
    PciBusInfo = ext::pci_bus_info::NAME,
    PerformanceQuery = khr::performance_query::NAME,
    Synchronization2 = khr::synchronization2::NAME,
    TimelineSemaphore = khr::timeline_semaphore::NAME,
    VideoDecodeQueue = khr::video_decode_queue::NAME,
    VideoQueue = khr::video_queue::NAME,
    ;
    BufferMarker = ash::amd::buffer_marker::NAME,
    Checkpoints = ash::nv::device_diagnostic_checkpoints::NAME,
    DisplayTiming = ash::google::display_timing::NAME,
    FutureExecution = crate::future_work::EXECUTION_NAME,
    InheritedViewportScissor = ash::nv::inherited_viewport_scissor::NAME,
    FrameBoundary = ext::frame_boundary::NAME,
    MemoryBudget = ext::memory_budget::NAME,
    PipelineCreationFeedback = ext::pipeline_creation_feedback::NAME,
    PipelineExecutables = khr::pipeline_executable_properties::NAME,
    PresentId = khr::present_id::NAME,
    PresentId2 = presentation::PRESENT_ID_2,
    PresentTiming = presentation::PRESENT_TIMING,
    PresentWait = khr::present_wait::NAME,
    PresentWait2 = presentation::PRESENT_WAIT_2,
    Swapchain = khr::swapchain::NAME,
}

impl Extension {
    /// Both spellings of calibrated timestamps.
    pub const CALIBRATION: &[Self] =
        &[Self::CalibratedTimestampsExt, Self::CalibratedTimestampsKhr];

    /// The device extensions that must be enabled with it.
    pub fn dependencies(self) -> &'static [Self] {
        match self {
            Self::DisplayTiming | Self::PresentId | Self::PresentId2 => &[Self::Swapchain],
            Self::PresentWait => &[Self::PresentId],
            Self::PresentWait2 => &[Self::PresentId2],
            Self::PresentTiming => &[Self::PresentId2, Self::CalibratedTimestampsKhr],
            _ => &[],
        }
    }
}
