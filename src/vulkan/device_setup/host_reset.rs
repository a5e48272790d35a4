//! Enables the `hostQueryReset` feature, wherever the program's chain has its flag.

use std::ffi::{CStr, c_void};

use ash::vk;
use stagelight_driver::chain::{self, ChainCopy};
use stagelight_driver::{ExtensionList, PhysicalDevice};

type Core<'a> = vk::PhysicalDeviceVulkan12Features<'a>;
type Single<'a> = vk::PhysicalDeviceHostQueryResetFeatures<'a>;

pub struct HostReset {
    /// The name under which the device will have the command.
    pub command: &'static CStr,
    enabling: Enabling,
}

/// How the feature gets into the chain.
enum Enabling {
    Already,
    Prepended(Box<Single<'static>>),
    Changed(ChainCopy),
}

impl HostReset {
    /// # Safety
    /// `head` is the chain of a valid `vkCreateDevice`.
    pub unsafe fn plan(
        physical: &PhysicalDevice,
        head: *const c_void,
        extensions: &mut ExtensionList,
    ) -> Result<Self, &'static str> {
        if !physical.host_query_reset {
            return Err("the driver lacks it");
        }
        // SAFETY: the caller guarantees a valid chain.
        let (core, single) = unsafe { (chain::find::<Core>(head), chain::find::<Single>(head)) };
        let in_core = core.map(|features| features.host_query_reset);
        let in_single = single.map(|features| features.host_query_reset);
        let changed = |copy: Option<ChainCopy>| {
            copy.map(Enabling::Changed)
                .ok_or("an unknown structure hides the device's features")
        };
        let enabling = match (in_core, in_single) {
            (None, None) => Enabling::Prepended(Single::default().host_query_reset(true).into()),
            (Some(vk::FALSE), _) => {
                let enable = |features: &mut Core| features.host_query_reset = vk::TRUE;
                // SAFETY: the caller guarantees a valid chain.
                changed(unsafe { ChainCopy::changing(head, enable) })?
            }
            (None, Some(vk::FALSE)) => {
                let enable = |features: &mut Single| features.host_query_reset = vk::TRUE;
                // SAFETY: the caller guarantees a valid chain.
                changed(unsafe { ChainCopy::changing(head, enable) })?
            }
            _ => Enabling::Already,
        };
        let mut command = c"vkResetQueryPool";
        if physical.api_version < vk::API_VERSION_1_2 {
            command = c"vkResetQueryPoolEXT";
            extensions.add(ash::ext::host_query_reset::NAME, &[command]);
        }
        Ok(Self { command, enabling })
    }

    /// Changes the chain that was planned for, which is then valid while `self` lives.
    pub fn enable(&mut self, head: &mut *const c_void) {
        match &mut self.enabling {
            Enabling::Already => {}
            Enabling::Prepended(link) => {
                link.p_next = head.cast_mut();
                *head = (&raw const **link).cast();
            }
            Enabling::Changed(copy) => *head = copy.head(),
        }
    }
}
