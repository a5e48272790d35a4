//! Enables the feature by which a driver tells what it has compiled a pipeline to.

use std::ffi::c_void;

use ash::vk;
use stagelight_driver::chain::{self, ChainCopy};
use stagelight_driver::{ExtensionList, PhysicalDevice};

type Features = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static>;

/// The memory that the changed chain points to.
#[expect(dead_code, reason = "the driver reads it")]
pub enum ExecutableInfo {
    Programs,
    Prepended(Box<Features>),
    Changed(ChainCopy),
}

impl ExecutableInfo {
    /// Every driver that has the extension must have its feature.
    ///
    /// # Safety
    /// `head` is the chain of a valid `vkCreateDevice`, and is then valid while the result lives.
    pub unsafe fn enable(
        physical: &PhysicalDevice,
        head: &mut *const c_void,
        extensions: &mut ExtensionList,
    ) -> Result<Self, &'static str> {
        let extension = ash::khr::pipeline_executable_properties::NAME;
        if !physical.supports(extension) || physical.api_version < vk::API_VERSION_1_1 {
            return Err("the driver lacks VK_KHR_pipeline_executable_properties");
        }
        if extensions.contains(c"VK_KHR_pipeline_binary") {
            return Err(
                "the program uses VK_KHR_pipeline_binary, and asking would change its binaries",
            );
        }
        // SAFETY: the caller guarantees a valid chain.
        let enabled = match unsafe { chain::find::<Features>(*head) } {
            Some(programs) if programs.pipeline_executable_info == vk::TRUE => Self::Programs,
            Some(_) => {
                let enable = |features: &mut Features| features.pipeline_executable_info = vk::TRUE;
                // SAFETY: the caller guarantees a valid chain.
                let mut copy = unsafe { ChainCopy::changing(*head, enable) }
                    .ok_or("an unknown structure hides the device's features")?;
                *head = copy.head();
                Self::Changed(copy)
            }
            None => {
                let mut features = Box::new(Features::default().pipeline_executable_info(true));
                features.p_next = head.cast_mut();
                *head = (&raw const *features).cast();
                Self::Prepended(features)
            }
        };
        let commands = [
            c"vkGetPipelineExecutableInternalRepresentationsKHR",
            c"vkGetPipelineExecutablePropertiesKHR",
            c"vkGetPipelineExecutableStatisticsKHR",
        ];
        extensions.add(extension, &commands);
        Ok(enabled)
    }
}
