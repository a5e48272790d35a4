//! The presentation extensions that are newer than `ash`: `VK_EXT_present_timing`,
//! `VK_KHR_present_id2` and `VK_KHR_present_wait2`. Names are those of `vk.xml`, less the affixes.

use std::ffi::{CStr, c_void};

use ash::vk::{self, Bool32, SwapchainCreateFlagsKHR as CreateFlags};

pub const PRESENT_TIMING: &CStr = c"VK_EXT_present_timing";
pub const PRESENT_ID_2: &CStr = c"VK_KHR_present_id2";
pub const PRESENT_WAIT_2: &CStr = c"VK_KHR_present_wait2";

pub const CREATE_PRESENT_ID_2: CreateFlags = CreateFlags::from_raw(1 << 6);
pub const CREATE_PRESENT_WAIT_2: CreateFlags = CreateFlags::from_raw(1 << 7);
pub const CREATE_PRESENT_TIMING: CreateFlags = CreateFlags::from_raw(1 << 9);

pub const ERROR_QUEUE_FULL: vk::Result = vk::Result::from_raw(-1_000_208_000);
pub const STAGE_LOCAL: vk::TimeDomainKHR = vk::TimeDomainKHR::from_raw(1_000_208_000);

pub const QUEUE_OPERATIONS_END: u32 = 1;
pub const FIRST_PIXEL_OUT: u32 = 4;

macro_rules! structures {
    ($($name:ident = $tag:literal { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name {
            pub s_type: vk::StructureType,
            pub p_next: *mut c_void,
            $(pub $field: $type,)*
        }

        // SAFETY: it starts with the header of every Vulkan structure.
        unsafe impl vk::TaggedStructure for $name {
            const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw($tag);
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    s_type: vk::StructureType::from_raw($tag),
                    // SAFETY: the fields are numbers and raw pointers.
                    ..unsafe { std::mem::zeroed() }
                }
            }
        }
    )*};
}

structures! {
    PhysicalDevicePresentTimingFeatures = 1_000_208_000 {
        present_timing: Bool32,
        present_at_absolute_time: Bool32,
        present_at_relative_time: Bool32,
    }
    SwapchainTimingProperties = 1_000_208_001 { refresh_duration: u64, refresh_interval: u64 }
    SwapchainTimeDomainProperties = 1_000_208_002 {
        time_domain_count: u32,
        p_time_domains: *mut vk::TimeDomainKHR,
        p_time_domain_ids: *mut u64,
    }
    PresentTimingsInfo = 1_000_208_003 {
        swapchain_count: u32,
        p_timing_infos: *const PresentTimingInfo,
    }
    PresentTimingInfo = 1_000_208_004 {
        flags: u32,
        target_time: u64,
        time_domain_id: u64,
        present_stage_queries: u32,
        target_time_domain_present_stage: u32,
    }
    PastPresentationTimingInfo = 1_000_208_005 { flags: u32, swapchain: vk::SwapchainKHR }
    PastPresentationTimingProperties = 1_000_208_006 {
        timing_properties_counter: u64,
        time_domains_counter: u64,
        presentation_timing_count: u32,
        p_presentation_timings: *mut PastPresentationTiming,
    }
    PastPresentationTiming = 1_000_208_007 {
        present_id: u64,
        target_time: u64,
        present_stage_count: u32,
        p_present_stages: *mut PresentStageTime,
        time_domain: vk::TimeDomainKHR,
        time_domain_id: u64,
        report_complete: Bool32,
    }
    PresentTimingSurfaceCapabilities = 1_000_208_008 {
        present_timing_supported: Bool32,
        present_at_absolute_time_supported: Bool32,
        present_at_relative_time_supported: Bool32,
        present_stage_queries: u32,
    }
    SwapchainCalibratedTimestampInfo = 1_000_208_009 {
        swapchain: vk::SwapchainKHR,
        present_stage: u32,
        time_domain_id: u64,
    }
    SurfaceCapabilitiesPresentId2 = 1_000_479_000 { present_id2_supported: Bool32 }
    PresentId2 = 1_000_479_001 { swapchain_count: u32, p_present_ids: *const u64 }
    PhysicalDevicePresentId2Features = 1_000_479_002 { present_id2: Bool32 }
    SurfaceCapabilitiesPresentWait2 = 1_000_480_000 { present_wait2_supported: Bool32 }
    PhysicalDevicePresentWait2Features = 1_000_480_001 { present_wait2: Bool32 }
    PresentWait2Info = 1_000_480_002 { present_id: u64, timeout: u64 }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PresentStageTime {
    pub stage: u32,
    pub time: u64,
}
