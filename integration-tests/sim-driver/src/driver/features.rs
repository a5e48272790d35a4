//! Which features a card has, and which features and extensions a device enables.

use std::collections::BTreeSet;
use std::mem::offset_of;

use ash::vk::{self, StructureType, TaggedStructure};

use super::ffi::{self, Chain, Out};
use super::instance::PhysicalDevice;
use crate::{Card, Extension};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    DrawIndirectFirstInstance,
    DynamicRendering,
    FrameBoundary,
    HostQueryReset,
    InheritedQueries,
    MultiDrawIndirect,
    Multiview,
    NestedCommandBuffer,
    NestedCommandBufferRendering,
    NestedCommandBufferSimultaneousUse,
    OcclusionQueryPrecise,
    PerformanceCounterMultipleQueryPools,
    PerformanceCounterQueryPools,
    PipelineExecutableInfo,
    PipelineStatisticsQuery,
    PresentId,
    PresentId2,
    PresentTiming,
    PresentWait,
    PresentWait2,
    ProtectedMemory,
    RobustBufferAccess,
    SparseBinding,
    Synchronization2,
    TimelineSemaphore,
}

impl Feature {
    /// As the specification spells it.
    pub fn name(self) -> String {
        let mut name = format!("{self:?}");
        name[..1].make_ascii_lowercase();
        name
    }

    /// The extension that brought it, and the version, if any, that took it in.
    fn origin(self) -> Option<(Extension, u32)> {
        const NEVER: u32 = u32::MAX;
        Some(match self {
            Self::Multiview => (Extension::Multiview, vk::API_VERSION_1_1),
            Self::HostQueryReset => (Extension::HostQueryReset, vk::API_VERSION_1_2),
            Self::TimelineSemaphore => (Extension::TimelineSemaphore, vk::API_VERSION_1_2),
            Self::DynamicRendering => (Extension::DynamicRendering, vk::API_VERSION_1_3),
            Self::Synchronization2 => (Extension::Synchronization2, vk::API_VERSION_1_3),
            Self::PerformanceCounterMultipleQueryPools | Self::PerformanceCounterQueryPools => {
                (Extension::PerformanceQuery, NEVER)
            }
            Self::FrameBoundary => (Extension::FrameBoundary, NEVER),
            Self::PipelineExecutableInfo => (Extension::PipelineExecutables, NEVER),
            Self::PresentId => (Extension::PresentId, NEVER),
            Self::PresentId2 => (Extension::PresentId2, NEVER),
            Self::PresentTiming => (Extension::PresentTiming, NEVER),
            Self::PresentWait => (Extension::PresentWait, NEVER),
            Self::PresentWait2 => (Extension::PresentWait2, NEVER),
            Self::NestedCommandBuffer
            | Self::NestedCommandBufferRendering
            | Self::NestedCommandBufferSimultaneousUse => (Extension::NestedCommandBuffer, NEVER),
            _ => return None,
        })
    }

    fn is_on(self, card: &Card) -> bool {
        let some_family = |flag| card.families.iter().any(|it| it.flags.contains(flag));
        match self {
            Self::PerformanceCounterMultipleQueryPools if !card.mixes_counter_pools => false,
            Self::ProtectedMemory => some_family(vk::QueueFlags::PROTECTED),
            Self::SparseBinding => some_family(vk::QueueFlags::SPARSE_BINDING),
            _ => self.origin().is_none_or(|origin| card.has(origin.0)),
        }
    }
}

/// A structure of feature flags, seen as an array.
struct Layout {
    kind: StructureType,
    /// The version's structure that has the same flags, and must not share a chain with this one.
    merged_into: Option<StructureType>,
    flag_count: usize,
    features: &'static [(usize, Feature)],
}

const HEADER_SIZE: usize = size_of::<vk::BaseInStructure>();

mod structures {
    pub use ash::vk::*;

    pub use crate::presentation::*;
}

macro_rules! layouts {
    ($($structure:ident $(in $merged:ident)? to $($last:ident).+ {
        $($($field:ident).+ => $feature:ident),* $(,)?
    })*) => {
        &[$(Layout {
            kind: structures::$structure::STRUCTURE_TYPE,
            merged_into: layouts!(@kind $($merged)?),
            flag_count: layouts!(@index $structure $($last).+) + 1,
            features: &[$((layouts!(@index $structure $($field).+), Feature::$feature)),*],
        }),*]
    };
    (@index $structure:ident $($field:ident).+) => {
        (offset_of!(structures::$structure, $($field).+) - HEADER_SIZE) / size_of::<vk::Bool32>()
    };
    (@kind) => { None };
    (@kind $structure:ident) => { Some(vk::$structure::STRUCTURE_TYPE) };
}

/// Each structure with its last flag, and the flags that a card may have.
const LAYOUTS: &[Layout] = layouts! {
    PhysicalDeviceFeatures2 to features.inherited_queries {
        features.robust_buffer_access => RobustBufferAccess,
        features.multi_draw_indirect => MultiDrawIndirect,
        features.draw_indirect_first_instance => DrawIndirectFirstInstance,
        features.occlusion_query_precise => OcclusionQueryPrecise,
        features.pipeline_statistics_query => PipelineStatisticsQuery,
        features.sparse_binding => SparseBinding,
        features.inherited_queries => InheritedQueries,
    }
    PhysicalDeviceVulkan11Features to shader_draw_parameters {
        multiview => Multiview,
        protected_memory => ProtectedMemory,
    }
    PhysicalDeviceVulkan12Features to subgroup_broadcast_dynamic_id {
        host_query_reset => HostQueryReset,
        timeline_semaphore => TimelineSemaphore,
    }
    PhysicalDeviceVulkan13Features to maintenance4 {
        dynamic_rendering => DynamicRendering,
        synchronization2 => Synchronization2,
    }
    PhysicalDeviceMultiviewFeatures in PhysicalDeviceVulkan11Features
        to multiview_tessellation_shader { multiview => Multiview }
    PhysicalDeviceProtectedMemoryFeatures in PhysicalDeviceVulkan11Features
        to protected_memory { protected_memory => ProtectedMemory }
    PhysicalDeviceHostQueryResetFeatures in PhysicalDeviceVulkan12Features
        to host_query_reset { host_query_reset => HostQueryReset }
    PhysicalDeviceTimelineSemaphoreFeatures in PhysicalDeviceVulkan12Features
        to timeline_semaphore { timeline_semaphore => TimelineSemaphore }
    PhysicalDeviceDynamicRenderingFeatures in PhysicalDeviceVulkan13Features
        to dynamic_rendering { dynamic_rendering => DynamicRendering }
    PhysicalDeviceSynchronization2Features in PhysicalDeviceVulkan13Features
        to synchronization2 { synchronization2 => Synchronization2 }
    PhysicalDevicePerformanceQueryFeaturesKHR to performance_counter_multiple_query_pools {
        performance_counter_query_pools => PerformanceCounterQueryPools,
        performance_counter_multiple_query_pools => PerformanceCounterMultipleQueryPools,
    }
    PhysicalDeviceFrameBoundaryFeaturesEXT to frame_boundary { frame_boundary => FrameBoundary }
    PhysicalDevicePipelineExecutablePropertiesFeaturesKHR to pipeline_executable_info {
        pipeline_executable_info => PipelineExecutableInfo,
    }
    PhysicalDevicePresentIdFeaturesKHR to present_id { present_id => PresentId }
    PhysicalDevicePresentId2Features to present_id2 { present_id2 => PresentId2 }
    PhysicalDevicePresentWaitFeaturesKHR to present_wait { present_wait => PresentWait }
    PhysicalDevicePresentWait2Features to present_wait2 { present_wait2 => PresentWait2 }
    PhysicalDevicePresentTimingFeatures to present_at_relative_time {
        present_timing => PresentTiming,
    }
    PhysicalDeviceNestedCommandBufferFeaturesEXT to nested_command_buffer_simultaneous_use {
        nested_command_buffer => NestedCommandBuffer,
        nested_command_buffer_rendering => NestedCommandBufferRendering,
        nested_command_buffer_simultaneous_use => NestedCommandBufferSimultaneousUse,
    }
};

impl Layout {
    /// The feature at `index`, if the card has it.
    fn offered(&self, index: usize, card: &Card) -> Option<Feature> {
        let &(_, feature) = self.features.iter().find(|(at, _)| *at == index)?;
        feature.is_on(card).then_some(feature)
    }
}

/// The feature structures in `chain`, each with the address of its first flag.
fn structures(chain: Chain) -> impl Iterator<Item = (&'static Layout, *mut vk::Bool32)> {
    chain.filter_map(|(kind, address)| {
        let layout = LAYOUTS.iter().find(|layout| layout.kind == kind)?;
        Some((layout, address.wrapping_byte_add(HEADER_SIZE).cast()))
    })
}

pub extern "system" fn get(physical: &PhysicalDevice, out: Out<vk::PhysicalDeviceFeatures>) {
    let mut all = vk::PhysicalDeviceFeatures2::default();
    // SAFETY: the structure is valid and has no chain.
    unsafe { get2(physical, &mut all) };
    out.write(all.features);
}

pub unsafe extern "system" fn get2(
    physical: &PhysicalDevice,
    out: *mut vk::PhysicalDeviceFeatures2,
) {
    let card = physical.card("vkGetPhysicalDeviceFeatures");
    // SAFETY: Vulkan's contract.
    for (layout, flags) in structures(unsafe { Chain::new(out.cast()) }) {
        for index in 0..layout.flag_count {
            let offered = layout.offered(index, card).is_some();
            // SAFETY: a structure of this type has that many flags.
            unsafe { flags.add(index).write(offered.into()) };
        }
    }
}

/// What a device was created with.
pub struct Enabled {
    /// The lower of the program's version and the card's.
    pub api_version: u32,
    pub debug_utils: bool,
    pub extensions: BTreeSet<Extension>,
    pub features: BTreeSet<Feature>,
}

const CREATE: &str = "vkCreateDevice";

fn check_instance(physical: &PhysicalDevice, extension: Extension) {
    use Extension::*;
    let (has, needed) = match extension {
        BufferMarker | DebugMarker | DeviceGroup | DisplayTiming | FutureWork => return,
        FutureExecution | InheritedViewportScissor => return,
        PipelineCreationFeedback => return,
        Swapchain => (physical.surface, "VK_KHR_surface"),
        PresentId2 => (
            physical.surface_capabilities2,
            "VK_KHR_get_surface_capabilities2",
        ),
        _ => (
            physical.properties2,
            "Vulkan 1.1 or VK_KHR_get_physical_device_properties2",
        ),
    };
    require!(has, "{CREATE}: {:?} needs {needed}", extension.name());
}

impl Enabled {
    /// # Safety
    /// `info` must meet Vulkan's contract.
    pub unsafe fn read(
        physical: &PhysicalDevice,
        info: &vk::DeviceCreateInfo,
    ) -> Result<Self, vk::Result> {
        let card = &physical.gpu.card;
        // SAFETY: the caller's promise.
        let (names, chain, base) = unsafe {
            (
                ffi::strings(
                    info.pp_enabled_extension_names,
                    info.enabled_extension_count,
                ),
                Chain::new(info.p_next),
                info.p_enabled_features.as_ref(),
            )
        };
        let mut enabled = Self {
            api_version: physical.instance_version.min(card.api_version),
            debug_utils: physical.debug_utils,
            extensions: BTreeSet::new(),
            features: BTreeSet::new(),
        };
        for name in names {
            let Some(&extension) = card.extensions.iter().find(|it| it.name() == name) else {
                violation!("{CREATE}: the card lacks {name:?}");
                return Err(vk::Result::ERROR_EXTENSION_NOT_PRESENT);
            };
            check_instance(physical, extension);
            enabled.extensions.insert(extension);
        }
        for &needed in enabled.extensions.iter().flat_map(|it| it.dependencies()) {
            enabled.require_extension(needed, CREATE);
        }

        enabled.check_chain(chain);
        require!(
            base.is_none() || chain.get::<vk::PhysicalDeviceFeatures2>().is_none(),
            "{CREATE}: pEnabledFeatures is set beside VkPhysicalDeviceFeatures2"
        );
        let base = base.map(|base| (&LAYOUTS[0], std::ptr::from_ref(base).cast_mut().cast()));
        for (layout, flags) in structures(chain).chain(base) {
            // SAFETY: a structure of this type has that many flags.
            let flags = unsafe { ffi::slice(flags, layout.flag_count as u32) };
            enabled.enable(layout, flags, card)?;
        }
        Ok(enabled)
    }

    fn check_chain(&self, chain: Chain) {
        let count = |wanted| chain.filter(|(kind, _)| *kind == wanted).count();
        for layout in LAYOUTS.iter().filter(|layout| count(layout.kind) > 0) {
            let kind = layout.kind;
            require!(count(kind) == 1, "{CREATE}: {kind:?} is in the chain twice");
            if let Some(merged) = layout.merged_into {
                require!(
                    count(merged) == 0,
                    "{CREATE}: {kind:?} is beside {merged:?}"
                );
            }
            let since = match kind {
                StructureType::PHYSICAL_DEVICE_VULKAN_1_1_FEATURES
                | StructureType::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES => vk::API_VERSION_1_2,
                StructureType::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES => vk::API_VERSION_1_3,
                _ => vk::API_VERSION_1_0,
            };
            require!(
                self.api_version >= since,
                "{CREATE}: {kind:?} is newer than the version in use"
            );
        }
    }

    fn enable(&mut self, layout: &Layout, flags: &[u32], card: &Card) -> Result<(), vk::Result> {
        for index in (0..flags.len()).filter(|&index| flags[index] != vk::FALSE) {
            let Some(feature) = layout.offered(index, card) else {
                violation!("{CREATE}: the card lacks flag {index} of {:?}", layout.kind);
                return Err(vk::Result::ERROR_FEATURE_NOT_PRESENT);
            };
            if let Some((extension, core)) = feature.origin() {
                require!(
                    self.api_version >= core || self.extensions.contains(&extension),
                    "{CREATE}: {} needs {:?}",
                    feature.name(),
                    extension.name()
                );
            }
            self.features.insert(feature);
        }
        Ok(())
    }

    pub fn require_extension(&self, extension: Extension, call: &str) {
        require!(
            self.extensions.contains(&extension),
            "{call}: {:?} is not enabled",
            extension.name()
        );
    }

    pub fn require(&self, feature: Feature, call: &str) {
        require!(
            self.features.contains(&feature),
            "{call}: the {} feature is not enabled",
            feature.name()
        );
    }
}
