//! What we enable beyond the program's wishes, and the commands that it must not find for that.

use std::ffi::{CStr, c_char};

use ash::vk;

use crate::ffi::array;

include!("generated/extensions.rs");

/// The device commands that Vulkan 1.1 adds.
const COMMANDS_OF_1_1: [&CStr; 16] = [
    c"vkBindBufferMemory2",
    c"vkBindImageMemory2",
    c"vkCmdDispatchBase",
    c"vkCmdSetDeviceMask",
    c"vkCreateDescriptorUpdateTemplate",
    c"vkCreateSamplerYcbcrConversion",
    c"vkDestroyDescriptorUpdateTemplate",
    c"vkDestroySamplerYcbcrConversion",
    c"vkGetBufferMemoryRequirements2",
    c"vkGetDescriptorSetLayoutSupport",
    c"vkGetDeviceGroupPeerMemoryFeatures",
    c"vkGetDeviceQueue2",
    c"vkGetImageMemoryRequirements2",
    c"vkGetImageSparseMemoryRequirements2",
    c"vkTrimCommandPool",
    c"vkUpdateDescriptorSetWithTemplate",
];

/// The program's list of extensions with ours added.
pub struct ExtensionList {
    names: Vec<*const c_char>,
    /// The program has listed this many of the names, and the rest are ours.
    programs_count: usize,
    /// The commands that only our additions bring.
    pub hidden: Vec<&'static CStr>,
}

impl ExtensionList {
    /// # Safety
    /// `names` holds `count` terminated strings, which outlive the list.
    pub unsafe fn new(names: *const *const c_char, count: u32) -> Self {
        // SAFETY: the caller guarantees that there are `count` names.
        let names = unsafe { array(names, count) }.to_vec();
        Self {
            programs_count: names.len(),
            names,
            hidden: Vec::new(),
        }
    }

    /// Returns the array for `ppEnabledExtensionNames`.
    pub fn as_raw(&self) -> &[*const c_char] {
        &self.names
    }

    fn iter(&self) -> impl Iterator<Item = &CStr> {
        // SAFETY: each name is a literal of ours, or a string that the caller of `new` keeps alive.
        self.names
            .iter()
            .map(|&name| unsafe { CStr::from_ptr(name) })
    }

    /// Returns the extensions that we have added to the program's.
    pub fn added(&self) -> Vec<&CStr> {
        self.iter().skip(self.programs_count).collect()
    }

    pub fn contains(&self, extension: &CStr) -> bool {
        self.iter().any(|name| name == extension)
    }

    /// Whether any of the extensions is newer than our tables.
    pub fn has_unknown(&self) -> bool {
        let is_known = |name: &str| DEVICE_EXTENSIONS.binary_search(&name).is_ok();
        self.iter().any(|name| !name.to_str().is_ok_and(is_known))
    }

    pub fn add(&mut self, extension: &'static CStr, commands: &[&'static CStr]) {
        if !self.contains(extension) {
            self.names.push(extension.as_ptr());
            self.hidden.extend(commands);
        }
    }

    /// Hides Vulkan 1.1 from a program whose version we raised from 1.0. Some drivers hand out
    /// commands of any version, and programs may lean on that, so ours are hidden only where 1.2's
    /// are.
    pub fn hide_version_1_1(&mut self, function: impl Fn(&CStr) -> vk::PFN_vkVoidFunction) {
        if function(c"vkResetQueryPool").is_none() {
            self.hidden.extend(COMMANDS_OF_1_1);
        }
    }
}
