//! Chooses the extension that reads the GPU's clock and the host's together.

use std::ffi::CStr;

use ash::vk::{self, TimeDomainKHR};

use crate::extensions::ExtensionList;
use crate::ffi::cast;
use crate::instance::{TIME_DOMAINS_EXT, TIME_DOMAINS_KHR};
use crate::physical_device::PhysicalDevice;

/// One of the two extensions for calibrated timestamps, which differ only in their names.
struct Variant {
    extension: &'static CStr,
    get_time_domains: &'static CStr,
    get_timestamps: &'static CStr,
}

const VARIANTS: [Variant; 2] = [
    Variant {
        extension: ash::khr::calibrated_timestamps::NAME,
        get_time_domains: TIME_DOMAINS_KHR,
        get_timestamps: c"vkGetCalibratedTimestampsKHR",
    },
    Variant {
        extension: ash::ext::calibrated_timestamps::NAME,
        get_time_domains: TIME_DOMAINS_EXT,
        get_timestamps: c"vkGetCalibratedTimestampsEXT",
    },
];

/// How a device will give calibrated timestamps.
#[derive(Clone, Copy, Debug)]
pub struct CalibrationSource {
    /// The device will have `vkGetCalibratedTimestamps` under this name.
    pub command: &'static CStr,
    /// Whether the driver can read `CLOCK_MONOTONIC` in the same call as its own clock.
    pub has_monotonic: bool,
}

impl CalibrationSource {
    /// Adds an extension to the list, unless the program has chosen one.
    pub fn enable(physical: &PhysicalDevice, extensions: &mut ExtensionList) -> Option<Self> {
        let supported = VARIANTS
            .iter()
            .filter(|variant| physical.supports(variant.extension));
        // A loader that is older than the KHR extension cannot reach its command.
        let reachable = supported.filter_map(|variant| {
            Some((
                variant,
                physical.instance.command(variant.get_time_domains)?,
            ))
        });
        let (variant, get_time_domains) =
            reachable.max_by_key(|(variant, _)| extensions.contains(variant.extension))?;

        // SAFETY: the command has this type in both extensions.
        let get_time_domains: vk::PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR =
            unsafe { cast(get_time_domains) };
        let mut domains = [TimeDomainKHR::DEVICE; 16];
        let mut count = domains.len() as u32;
        // SAFETY: the device has the extension, and there is room for `count` domains.
        let result = unsafe { get_time_domains(physical.handle, &mut count, domains.as_mut_ptr()) };
        let domains = domains.get(..count as usize)?;
        if result.as_raw() < 0 || !domains.contains(&TimeDomainKHR::DEVICE) {
            return None;
        }
        extensions.add(variant.extension, &[variant.get_timestamps]);
        Some(Self {
            command: variant.get_timestamps,
            has_monotonic: domains.contains(&TimeDomainKHR::CLOCK_MONOTONIC),
        })
    }
}
