//! What we use of `VK_EXT_present_timing`, `VK_KHR_present_id2` and `VK_KHR_present_wait2`, which
//! are newer than `ash`.

use std::ffi::{CStr, c_void};

use ash::vk::{self, Bool32, Device, SwapchainCreateFlagsKHR, SwapchainKHR, TimeDomainKHR};

pub const TIMING_EXTENSION: &CStr = c"VK_EXT_present_timing";
pub const ID_2_EXTENSION: &CStr = c"VK_KHR_present_id2";
pub const WAIT_2_EXTENSION: &CStr = c"VK_KHR_present_wait2";

pub const WITH_ID_2: SwapchainCreateFlagsKHR = SwapchainCreateFlagsKHR::from_raw(0x40);
pub const WITH_WAIT_2: SwapchainCreateFlagsKHR = SwapchainCreateFlagsKHR::from_raw(0x80);
pub const WITH_TIMING: SwapchainCreateFlagsKHR = SwapchainCreateFlagsKHR::from_raw(0x200);

pub const STAGE_LOCAL: TimeDomainKHR = TimeDomainKHR::from_raw(1_000_208_000);
pub const SWAPCHAIN_LOCAL: TimeDomainKHR = TimeDomainKHR::from_raw(1_000_208_001);

pub const QUEUE_OPERATIONS_END: u32 = 0x1;
/// The stages that mean the screen, the nearest to the eye first: first pixel visible, and out.
pub const SCREEN_STAGES: [u32; 2] = [0x8, 0x4];

pub type SetQueueSize = unsafe extern "system" fn(Device, SwapchainKHR, u32) -> vk::Result;
pub type GetDomains =
    unsafe extern "system" fn(Device, SwapchainKHR, *mut Domains, *mut u64) -> vk::Result;
pub type GetPastTimings =
    unsafe extern "system" fn(Device, *const PastQuery, *mut PastTimings) -> vk::Result;
pub type Wait2 = unsafe extern "system" fn(Device, SwapchainKHR, *const Wait2Info) -> vk::Result;

/// The body of a Vulkan structure, which [`Tagged`] gives its header.
pub trait Body: Copy {
    const TAG: i32;
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tagged<T> {
    tag: vk::StructureType,
    pub next: *const c_void,
    pub body: T,
}

impl<T: Body> Tagged<T> {
    pub fn new(body: T) -> Self {
        Self {
            tag: vk::StructureType::from_raw(T::TAG),
            next: std::ptr::null(),
            body,
        }
    }

    /// Puts it at the front of a chain. It must not move while that is in use.
    pub fn prepend_to(&mut self, head: &mut *const c_void) {
        self.next = *head;
        *head = std::ptr::from_mut(self).cast();
    }
}

// SAFETY: it starts with the header of every Vulkan structure.
unsafe impl<T: Body> vk::TaggedStructure for Tagged<T> {
    const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw(T::TAG);
}

macro_rules! bodies {
    ($($(#[$note:meta])* $name:ident = $tag:literal { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$note])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name { $(pub $field: $type,)* }

        impl Body for $name {
            const TAG: i32 = $tag;
        }
    )*};
}

bodies! {
    /// `VkSwapchainTimeDomainPropertiesEXT`.
    DomainList = 1_000_208_002 { count: u32, kinds: *mut TimeDomainKHR, ids: *mut u64 }
    /// `VkPresentTimingsInfoEXT`.
    TimingRequests = 1_000_208_003 { count: u32, each: *const Tagged<TimingRequest> }
    /// `VkPresentTimingInfoEXT`.
    TimingRequest = 1_000_208_004 {
        flags: u32,
        target_time: u64,
        domain_id: u64,
        stages: u32,
        target_stage: u32,
    }
    /// `VkPastPresentationTimingInfoEXT`.
    PastOf = 1_000_208_005 { flags: u32, swapchain: SwapchainKHR }
    /// `VkPastPresentationTimingPropertiesEXT`.
    PastList = 1_000_208_006 {
        properties_counter: u64,
        domains_counter: u64,
        count: u32,
        each: *mut Tagged<PastTiming>,
    }
    /// `VkPastPresentationTimingEXT`.
    PastTiming = 1_000_208_007 {
        present_id: u64,
        target_time: u64,
        stage_count: u32,
        stages: *mut StageTime,
        domain: TimeDomainKHR,
        domain_id: u64,
        complete: Bool32,
    }
    /// `VkPresentTimingSurfaceCapabilitiesEXT`.
    SurfaceTiming = 1_000_208_008 { supported: Bool32, targets: [Bool32; 2], stages: u32 }
    /// `VkSwapchainCalibratedTimestampInfoEXT`.
    SwapchainClock = 1_000_208_009 { swapchain: SwapchainKHR, stage: u32, domain_id: u64 }
    /// `VkSurfaceCapabilitiesPresentId2KHR`.
    SurfaceId2 = 1_000_479_000 { supported: Bool32 }
    /// `VkPresentId2KHR`.
    Ids2 = 1_000_479_001 { count: u32, each: *const u64 }
    /// `VkSurfaceCapabilitiesPresentWait2KHR`.
    SurfaceWait2 = 1_000_480_000 { supported: Bool32 }
    /// `VkPresentWait2InfoKHR`.
    Wait2For = 1_000_480_002 { present_id: u64, timeout: u64 }
}

pub type Domains = Tagged<DomainList>;
pub type PastQuery = Tagged<PastOf>;
pub type PastTimings = Tagged<PastList>;
pub type Wait2Info = Tagged<Wait2For>;

/// `VkPresentStageTimeEXT`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct StageTime {
    pub stage: u32,
    pub time: u64,
}

/// Room for any of the feature structures that we enable. Each has the flag that we want first.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Feature {
    pub tag: vk::StructureType,
    pub next: *const c_void,
    pub flags: [Bool32; 3],
}

pub const TIMING_FEATURE: vk::StructureType = vk::StructureType::from_raw(1_000_208_000);
pub const ID_2_FEATURE: vk::StructureType = vk::StructureType::from_raw(1_000_479_002);
pub const WAIT_2_FEATURE: vk::StructureType = vk::StructureType::from_raw(1_000_480_001);
