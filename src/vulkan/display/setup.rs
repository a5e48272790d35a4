//! Which extensions a device gets, so that we may learn when its frames are shown.

use std::ffi::{CStr, c_void};
use std::mem::{MaybeUninit, offset_of};

use ash::vk::{self, StructureType as Tag};
use ash::{google, khr};
use stagelight_runtime::producer;

use super::abi::{self, Feature};
use super::{Display, Driver, Sources, Timing};
use crate::chain;
use crate::extensions::ExtensionList;
use crate::instance::{Card, Instance, cast};

pub const SURFACE_QUERY: &CStr = c"vkGetPhysicalDeviceSurfaceCapabilities2KHR";

const CALIBRATE: &CStr = c"vkGetCalibratedTimestampsKHR";
const GET_PAST_GOOGLE: &CStr = c"vkGetPastPresentationTimingGOOGLE";
const GET_PAST: &CStr = c"vkGetPastPresentationTimingEXT";
const GET_DOMAINS: &CStr = c"vkGetSwapchainTimeDomainPropertiesEXT";
const SET_QUEUE_SIZE: &CStr = c"vkSetSwapchainPresentTimingQueueSizeEXT";
const WAIT: &CStr = c"vkWaitForPresentKHR";
const WAIT_2: &CStr = c"vkWaitForPresent2KHR";

/// An extension, the feature that we need of it, and all its commands.
struct Part(&'static CStr, Option<Tag>, &'static [&'static CStr]);

const PRESENT_TIMING: &[Part] = &[
    Part(khr::calibrated_timestamps::NAME, None, &[CALIBRATE]),
    Part(abi::ID_2_EXTENSION, None, &[]),
    Part(
        abi::TIMING_EXTENSION,
        Some(abi::TIMING_FEATURE),
        &[
            GET_PAST,
            GET_DOMAINS,
            SET_QUEUE_SIZE,
            c"vkGetSwapchainTimingPropertiesEXT",
        ],
    ),
];
const DISPLAY_TIMING: &[Part] = &[Part(
    google::display_timing::NAME,
    None,
    &[GET_PAST_GOOGLE, c"vkGetRefreshCycleDurationGOOGLE"],
)];
const PRESENT_WAIT: &[Part] = &[
    Part(
        khr::present_id::NAME,
        Some(Tag::PHYSICAL_DEVICE_PRESENT_ID_FEATURES_KHR),
        &[],
    ),
    Part(
        khr::present_wait::NAME,
        Some(Tag::PHYSICAL_DEVICE_PRESENT_WAIT_FEATURES_KHR),
        &[WAIT],
    ),
];
const PRESENT_WAIT_2: &[Part] = &[
    Part(abi::ID_2_EXTENSION, Some(abi::ID_2_FEATURE), &[]),
    Part(abi::WAIT_2_EXTENSION, Some(abi::WAIT_2_FEATURE), &[WAIT_2]),
];

/// Adds what the newer sources need of an instance, and returns whether it has that.
///
/// An added instance extension usually shows, but loaders hand out this one's commands to every
/// program that has surfaces. They also keep it from drivers that lack it.
pub fn extend_instance(extensions: &mut ExtensionList) -> bool {
    let wanted = producer::settings().vsync && extensions.contains(khr::surface::NAME);
    if wanted {
        extensions.add(khr::get_surface_capabilities2::NAME, &[]);
    }
    wanted
}

#[derive(Default)]
pub struct Plan {
    physical: vk::PhysicalDevice,
    /// Those that the program's chain lacks.
    features: Vec<Feature>,
    present_timing: bool,
    display_timing: bool,
    wait: bool,
    wait2: bool,
    program_has_display_timing: bool,
    program_has_ids: bool,
}

impl Plan {
    /// # Safety
    /// The arguments are those of a valid `vkCreateDevice`, whose chain starts at `head`.
    pub unsafe fn new(
        instance: &Instance,
        physical: vk::PhysicalDevice,
        card: &Card,
        head: *const c_void,
        extensions: &mut ExtensionList,
    ) -> Self {
        if !instance.watches_surfaces || !extensions.contains(khr::swapchain::NAME) {
            return Self::default();
        }
        let program_has_display_timing = extensions.contains(google::display_timing::NAME);
        let program_has_present_timing = extensions.contains(abi::TIMING_EXTENSION);
        let program_has_ids =
            extensions.contains(khr::present_id::NAME) || extensions.contains(abi::ID_2_EXTENSION);

        let mut features = Vec::new();
        let mut enable = |parts: &[Part]| {
            let tags = || parts.iter().filter_map(|part| part.1);
            // SAFETY: the caller's promise.
            let asked = |tag| unsafe { asked_for(head, tag) };
            // SAFETY: the caller's promise, and the card has the extension of the feature.
            let offered = |tag| unsafe { offers(instance, physical, card, tag) };
            let possible = parts.iter().all(|part| card.supports(part.0))
                && tags().all(|tag| asked(tag).unwrap_or_else(|| offered(tag)));
            if possible {
                for &Part(extension, _, commands) in parts {
                    extensions.add(extension, commands);
                }
                let missing = tags().filter(|&tag| asked(tag).is_none());
                features.extend(missing.map(|tag| feature(tag, vk::TRUE)));
            }
            possible
        };
        // A driver may keep one queue of results for both kinds of timing, so we never add one to
        // the other.
        let present_timing =
            (program_has_present_timing || !program_has_display_timing) && enable(PRESENT_TIMING);
        let display_timing = program_has_display_timing
            || (!present_timing && !program_has_present_timing && enable(DISPLAY_TIMING));
        // Not every surface has present timing.
        let wait = !display_timing && enable(PRESENT_WAIT);
        let wait2 = !display_timing && !wait && enable(PRESENT_WAIT_2);
        Self {
            physical,
            features,
            present_timing,
            display_timing,
            wait,
            wait2,
            program_has_display_timing,
            program_has_ids,
        }
    }

    /// The extension that a swapchain would try first.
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

    /// # Safety
    /// `device` was created from this plan, and `function` looks up its commands.
    pub unsafe fn finish(
        &self,
        instance: &Instance,
        device: vk::Device,
        function: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
    ) -> Display {
        let surface_query = instance.query(SURFACE_QUERY);
        let old = |on: bool, name| on.then(|| function(name)).flatten();
        let new = |on: bool, name| {
            old(on && surface_query.is_some(), name).filter(|&it| takes_our_handles(it, &function))
        };
        // SAFETY: each function is cast to the type of its name.
        let sources = unsafe {
            let timing = |on| {
                Some(Timing {
                    set_queue_size: cast(new(on, SET_QUEUE_SIZE)?),
                    get_domains: cast(new(on, GET_DOMAINS)?),
                    get_past: cast(new(on, GET_PAST)?),
                    calibrate: cast(function(CALIBRATE)?),
                })
            };
            Sources {
                present_timing: timing(self.present_timing),
                display_timing: old(self.display_timing, GET_PAST_GOOGLE).map(|it| cast(it)),
                wait: old(self.wait, WAIT).map(|it| cast(it)),
                wait2: new(self.wait2, WAIT_2).map(|it| cast(it)),
            }
        };
        Display::new(Driver {
            physical: self.physical,
            device,
            // SAFETY: that is the query's type.
            surface_query: surface_query.map(|it| unsafe { cast(it) }),
            sources,
            program_has_display_timing: self.program_has_display_timing,
            program_has_ids: self.program_has_ids,
        })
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
/// `physical` belongs to `instance`, and knows the structure.
unsafe fn offers(instance: &Instance, physical: vk::PhysicalDevice, card: &Card, tag: Tag) -> bool {
    let mut answer = feature(tag, vk::FALSE);
    let mut all = vk::PhysicalDeviceFeatures2 {
        p_next: (&raw mut answer).cast(),
        ..Default::default()
    };
    if let Some(query) = instance.features_query(card) {
        // SAFETY: the caller's promise.
        unsafe { query(physical, &mut all) };
    }
    answer.flags[0] != vk::FALSE
}

/// A layer below us may wrap handles, as validation does, and be older than a command. The driver
/// would then get a wrapped swapchain. Such a layer gives itself away by hooking even a command
/// that nobody else cares for, while the new one leads past it into another library.
fn takes_our_handles(
    command: unsafe extern "system" fn(),
    function: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
) -> bool {
    let library = |function: unsafe extern "system" fn()| {
        let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
        // SAFETY: `found` is writable, and valid even if the address is in no library.
        unsafe {
            libc::dladdr(function as *const c_void, found.as_mut_ptr());
            found.assume_init().dli_fbase
        }
    };
    function(c"vkGetRenderAreaGranularity").map(library) == Some(library(command))
}
