//! Which extensions a device gets, so that we may learn when its frames are shown.

use std::ffi::{CStr, c_void};
use std::mem::offset_of;

use ash::vk::{self, StructureType as Tag};
use ash::{google, khr};

use super::abi::{self, Feature};
use super::safety::SafeSources;
use crate::chain;
use crate::extensions::ExtensionList;
use crate::ffi::cast;
use crate::instance::SURFACE_CAPABILITIES;
use crate::physical_device::PhysicalDevice;

const CALIBRATE: &CStr = c"vkGetCalibratedTimestampsKHR";
const GET_PAST_GOOGLE: &CStr = c"vkGetPastPresentationTimingGOOGLE";
const GET_PAST: &CStr = c"vkGetPastPresentationTimingEXT";
const GET_DOMAINS: &CStr = c"vkGetSwapchainTimeDomainPropertiesEXT";
const SET_QUEUE_SIZE: &CStr = c"vkSetSwapchainPresentTimingQueueSizeEXT";
const WAIT: &CStr = c"vkWaitForPresentKHR";
const WAIT_2: &CStr = c"vkWaitForPresent2KHR";

/// An extension that a source needs.
struct Requirement {
    extension: &'static CStr,
    /// This is the tag of the structure whose first flag must be enabled, if there is one.
    feature: Option<Tag>,
    /// These are all of the extension's commands, which are hidden if the program did not enable
    /// it.
    commands: &'static [&'static CStr],
}

const PRESENT_TIMING: &[Requirement] = &[
    Requirement {
        extension: khr::calibrated_timestamps::NAME,
        feature: None,
        commands: &[CALIBRATE],
    },
    Requirement {
        extension: abi::ID_2_EXTENSION,
        feature: None,
        commands: &[],
    },
    Requirement {
        extension: abi::TIMING_EXTENSION,
        feature: Some(abi::TIMING_FEATURE),
        commands: &[
            GET_PAST,
            GET_DOMAINS,
            SET_QUEUE_SIZE,
            c"vkGetSwapchainTimingPropertiesEXT",
        ],
    },
];
const DISPLAY_TIMING: &[Requirement] = &[Requirement {
    extension: google::display_timing::NAME,
    feature: None,
    commands: &[GET_PAST_GOOGLE, c"vkGetRefreshCycleDurationGOOGLE"],
}];
const PRESENT_WAIT: &[Requirement] = &[
    Requirement {
        extension: khr::present_id::NAME,
        feature: Some(Tag::PHYSICAL_DEVICE_PRESENT_ID_FEATURES_KHR),
        commands: &[],
    },
    Requirement {
        extension: khr::present_wait::NAME,
        feature: Some(Tag::PHYSICAL_DEVICE_PRESENT_WAIT_FEATURES_KHR),
        commands: &[WAIT],
    },
];
const PRESENT_WAIT_2: &[Requirement] = &[
    Requirement {
        extension: abi::ID_2_EXTENSION,
        feature: Some(abi::ID_2_FEATURE),
        commands: &[],
    },
    Requirement {
        extension: abi::WAIT_2_EXTENSION,
        feature: Some(abi::WAIT_2_FEATURE),
        commands: &[WAIT_2],
    },
];

/// A device's commands for display timing. A source that it lacks is `None`.
pub struct DisplayFunctions {
    pub physical: vk::PhysicalDevice,
    pub device: vk::Device,
    pub get_surface_capabilities: Option<vk::PFN_vkGetPhysicalDeviceSurfaceCapabilities2KHR>,
    pub present_timing: Option<PresentTimingFunctions>,
    /// Whether we may ask for present timing where the program has not.
    pub may_add_present_timing: bool,
    pub display_timing: Option<vk::PFN_vkGetPastPresentationTimingGOOGLE>,
    pub wait: Option<vk::PFN_vkWaitForPresentKHR>,
    pub wait2: Option<abi::Wait2>,
    pub program_has_display_timing: bool,
    /// Present ids must rise, so we give none if the program might.
    pub program_has_ids: bool,
}

/// The commands that `VK_EXT_present_timing` needs.
#[derive(Clone, Copy)]
pub struct PresentTimingFunctions {
    pub set_queue_size: abi::SetQueueSize,
    pub get_domains: abi::GetDomains,
    pub get_past: abi::GetPastTimings,
    pub calibrate: vk::PFN_vkGetCalibratedTimestampsKHR,
}

/// The sources that a device is being created with. The default has none.
#[derive(Default)]
pub struct DisplaySources {
    /// The program's chain lacks these features.
    features: Vec<Feature>,
    present_timing: bool,
    may_add_present_timing: bool,
    display_timing: bool,
    wait: bool,
    wait2: bool,
    program_has_display_timing: bool,
    program_has_ids: bool,
}

impl DisplaySources {
    /// Adds the extensions of the best safe sources that the device has, if the program can present.
    ///
    /// # Safety
    /// `head` is null or the valid chain of a `VkDeviceCreateInfo`.
    pub unsafe fn enable(
        physical: &PhysicalDevice,
        safe: SafeSources,
        head: *const c_void,
        extensions: &mut ExtensionList,
    ) -> Self {
        if !extensions.contains(khr::swapchain::NAME) {
            return Self::default();
        }
        let program_has_display_timing = extensions.contains(google::display_timing::NAME);
        let program_has_present_timing = extensions.contains(abi::TIMING_EXTENSION);
        let program_has_ids =
            extensions.contains(khr::present_id::NAME) || extensions.contains(abi::ID_2_EXTENSION);

        let mut features = Vec::new();
        let mut enable = |requirements: &[Requirement]| {
            let tags = || requirements.iter().filter_map(|required| required.feature);
            // SAFETY: the caller guarantees a valid chain.
            let asked = |tag| unsafe { asked_for(head, tag) };
            // SAFETY: this runs only once the device is known to have the feature's extension.
            let offered = |tag| unsafe { offers(physical, tag) };
            let possible = requirements
                .iter()
                .all(|required| physical.supports(required.extension))
                && tags().all(|tag| asked(tag).unwrap_or_else(|| offered(tag)));
            if possible {
                for required in requirements {
                    extensions.add(required.extension, required.commands);
                }
                let missing = tags().filter(|&tag| asked(tag).is_none());
                features.extend(missing.map(|tag| feature(tag, vk::TRUE)));
            }
            possible
        };
        // A driver may keep one queue of results for both kinds of timing, so we never add one to
        // the other.
        let may_add_present_timing = safe.present_timing && !program_has_display_timing;
        let present_timing =
            (program_has_present_timing || may_add_present_timing) && enable(PRESENT_TIMING);
        let has_either = present_timing || program_has_present_timing;
        let display_timing = program_has_display_timing
            || (safe.display_timing && !has_either && enable(DISPLAY_TIMING));
        // Not every surface has present timing.
        let wait = safe.wait && !display_timing && enable(PRESENT_WAIT);
        let wait2 = safe.wait2 && !display_timing && !wait && enable(PRESENT_WAIT_2);
        Self {
            features,
            present_timing,
            may_add_present_timing,
            display_timing,
            wait,
            wait2,
            program_has_display_timing,
            program_has_ids,
        }
    }

    /// Returns the extension that a swapchain would try first.
    pub fn best_source(&self) -> Option<&'static str> {
        let sources = [
            (self.present_timing, "VK_EXT_present_timing"),
            (self.display_timing, "VK_GOOGLE_display_timing"),
            (self.wait, "VK_KHR_present_wait"),
            (self.wait2, "VK_KHR_present_wait2"),
        ];
        sources
            .into_iter()
            .find_map(|(has, name)| has.then_some(name))
    }

    /// Puts our features at the front of the chain, which is valid while the plan lives.
    pub fn prepend_features(&mut self, head: &mut *const c_void) {
        for feature in &mut self.features {
            feature.next = *head;
            *head = std::ptr::from_mut(feature).cast();
        }
    }

    /// Looks the sources' commands up. A recent one is used only if it `takes_our_handles`.
    ///
    /// # Safety
    /// `device` was created on `physical` with these sources, and `function` looks up its commands.
    pub unsafe fn load(
        &self,
        physical: &PhysicalDevice,
        device: vk::Device,
        function: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
        takes_our_handles: impl Fn(unsafe extern "system" fn()) -> bool,
    ) -> DisplayFunctions {
        let get_surface_capabilities = physical.instance.command(SURFACE_CAPABILITIES);
        let established = |enabled: bool, name| enabled.then(|| function(name)).flatten();
        // A recent extension needs the surface's consent, and the layers below may not know it.
        let recent = |enabled: bool, name| {
            let command = established(enabled && get_surface_capabilities.is_some(), name)?;
            takes_our_handles(command).then_some(command)
        };
        // SAFETY: each function is cast to the type of the name that it was found by.
        unsafe {
            let present_timing = |enabled| {
                Some(PresentTimingFunctions {
                    set_queue_size: cast(recent(enabled, SET_QUEUE_SIZE)?),
                    get_domains: cast(recent(enabled, GET_DOMAINS)?),
                    get_past: cast(recent(enabled, GET_PAST)?),
                    calibrate: cast(function(CALIBRATE)?),
                })
            };
            DisplayFunctions {
                physical: physical.handle,
                device,
                get_surface_capabilities: get_surface_capabilities.map(|found| cast(found)),
                present_timing: present_timing(self.present_timing),
                may_add_present_timing: self.may_add_present_timing,
                display_timing: established(self.display_timing, GET_PAST_GOOGLE)
                    .map(|found| cast(found)),
                wait: established(self.wait, WAIT).map(|found| cast(found)),
                wait2: recent(self.wait2, WAIT_2).map(|found| cast(found)),
                program_has_display_timing: self.program_has_display_timing,
                program_has_ids: self.program_has_ids,
            }
        }
    }
}

fn feature(tag: Tag, value: vk::Bool32) -> Feature {
    Feature {
        tag,
        next: std::ptr::null(),
        flags: [value, vk::FALSE, vk::FALSE],
    }
}

/// What the program's own structure says of a feature, if it has one.
///
/// # Safety
/// `head` is a valid chain.
unsafe fn asked_for(head: *const c_void, tag: Tag) -> Option<bool> {
    // SAFETY: the caller's promise, and a structure with this tag has at least one flag.
    unsafe {
        let link = chain::links(head).find(|&link| (*link).s_type == tag)?;
        let flag = link.byte_add(offset_of!(Feature, flags));
        Some(*flag.cast::<vk::Bool32>() != vk::FALSE)
    }
}

/// # Safety
/// The device has the extension that defines the structure with this tag.
unsafe fn offers(physical: &PhysicalDevice, tag: Tag) -> bool {
    let mut answer = feature(tag, vk::FALSE);
    // SAFETY: the device knows the tag, and a `Feature` has room for each structure that we ask
    // for.
    unsafe { physical.read_features((&raw mut answer).cast()) };
    answer.flags[0] != vk::FALSE
}
