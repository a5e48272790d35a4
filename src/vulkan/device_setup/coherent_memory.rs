//! Enables device-coherent memory. Without it, a buffer marker may still be in the GPU's cache when
//! the device is lost.

use std::ffi::c_void;

use ash::vk;
use stagelight_driver::{ExtensionList, PhysicalDevice, chain};

type Features = vk::PhysicalDeviceCoherentMemoryFeaturesAMD<'static>;

/// The memory that the changed chain points to.
pub struct CoherentMemory(#[expect(dead_code, reason = "the driver reads it")] Box<Features>);

impl CoherentMemory {
    /// Returns `None` if the device lacks the feature, or the program has switched it off.
    ///
    /// # Safety
    /// `head` is the chain of a valid `vkCreateDevice`, and is then valid while the result lives.
    pub unsafe fn enable(
        physical: &PhysicalDevice,
        head: &mut *const c_void,
        extensions: &mut ExtensionList,
    ) -> Option<Self> {
        let mut features = Box::new(Features::default().device_coherent_memory(true));
        // SAFETY: the caller guarantees a valid chain.
        if let Some(programs) = unsafe { chain::find::<Features>(*head) } {
            return (programs.device_coherent_memory == vk::TRUE).then_some(Self(features));
        }
        let extension = ash::amd::device_coherent_memory::NAME;
        let mut types = physical.memory.memory_types_as_slice().iter();
        let coherent = vk::MemoryPropertyFlags::DEVICE_COHERENT_AMD;
        if !physical.supports(extension)
            || !types.any(|kind| kind.property_flags.contains(coherent))
        {
            return None;
        }
        extensions.add(extension, &[]);
        features.p_next = std::mem::replace(head, (&raw const *features).cast()).cast_mut();
        Some(Self(features))
    }
}
