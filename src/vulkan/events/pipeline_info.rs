//! What the creation infos of all kinds of pipeline have in common.

use std::ffi::c_void;

use ash::vk;
use stagelight_driver::chain;
use stagelight_driver::ffi::array;

/// This is `VkPipelineBinaryInfoKHR`, which is newer than `ash`, as far as we read it.
#[repr(C)]
struct BinaryInfo {
    s_type: vk::StructureType,
    p_next: *const c_void,
    binary_count: u32,
}

const PIPELINE_BINARY_INFO: vk::StructureType = vk::StructureType::from_raw(1_000_483_002);

pub trait PipelineInfo: Copy {
    fn chain(&mut self) -> &mut *const c_void;
    /// A `VkPipelineCreateFlags2CreateInfo` in the chain overrides these.
    fn flags(&mut self) -> &mut vk::PipelineCreateFlags;
    /// They may be ignored, and then dangle.
    fn stages(&self) -> (*const vk::PipelineShaderStageCreateInfo<'_>, u32);

    /// # Safety
    /// The info is valid.
    unsafe fn has_shaders(&self) -> bool {
        true
    }

    /// # Safety
    /// The info is valid.
    unsafe fn library_info(&self) -> Option<&vk::PipelineLibraryCreateInfoKHR<'_>> {
        None
    }

    /// The code of such a pipeline's stages is ignored, and may dangle.
    ///
    /// # Safety
    /// The info is valid.
    unsafe fn is_from_binaries(mut self) -> bool {
        // SAFETY: a valid info has a valid chain, whose structures are what their tags say.
        unsafe {
            chain::links(*self.chain()).any(|link| {
                (*link).s_type == PIPELINE_BINARY_INFO
                    && (*link.cast::<BinaryInfo>()).binary_count > 0
            })
        }
    }

    /// # Safety
    /// The info is valid.
    unsafe fn own_stages(&self) -> &[vk::PipelineShaderStageCreateInfo<'_>] {
        let (stages, count) = self.stages();
        // SAFETY: the stages of a valid info can be read if it has shaders, and no binaries.
        unsafe { (self.has_shaders() && !self.is_from_binaries()).then(|| array(stages, count)) }
            .unwrap_or_default()
    }

    /// # Safety
    /// The info is valid.
    unsafe fn libraries(&self) -> &[vk::Pipeline] {
        // SAFETY: a valid info lists as many libraries as it counts.
        unsafe {
            self.library_info()
                .map(|info| array(info.p_libraries, info.library_count))
        }
        .unwrap_or_default()
    }

    /// # Safety
    /// The info is valid.
    unsafe fn is_library(mut self) -> bool {
        // SAFETY: a valid info has a valid chain.
        match unsafe { chain::find::<vk::PipelineCreateFlags2CreateInfoKHR>(*self.chain()) } {
            Some(chained) => chained.flags.contains(vk::PipelineCreateFlags2KHR::LIBRARY),
            None => self.flags().contains(vk::PipelineCreateFlags::LIBRARY_KHR),
        }
    }
}

macro_rules! pipeline_infos {
    ($($Info:ident($info:ident) => $stages:expr, { $($more:tt)* })*) => {$(
        impl PipelineInfo for vk::$Info<'_> {
            fn chain(&mut self) -> &mut *const c_void {
                &mut self.p_next
            }

            fn flags(&mut self) -> &mut vk::PipelineCreateFlags {
                &mut self.flags
            }

            fn stages(&self) -> (*const vk::PipelineShaderStageCreateInfo<'_>, u32) {
                let $info = self;
                $stages
            }

            $($more)*
        }
    )*};
}

pipeline_infos! {
    ComputePipelineCreateInfo(info) => (&info.stage, 1), {}
    RayTracingPipelineCreateInfoKHR(info) => (info.p_stages, info.stage_count), {
        unsafe fn library_info(&self) -> Option<&vk::PipelineLibraryCreateInfoKHR<'_>> {
            // SAFETY: in a valid info this is null or valid.
            unsafe { self.p_library_info.as_ref() }
        }
    }
    RayTracingPipelineCreateInfoNV(info) => (info.p_stages, info.stage_count), {}
    GraphicsPipelineCreateInfo(info) => (info.p_stages, info.stage_count), {
        unsafe fn has_shaders(&self) -> bool {
            // SAFETY: the caller's promise.
            unsafe { graphics_has_shaders(self) }
        }

        unsafe fn library_info(&self) -> Option<&vk::PipelineLibraryCreateInfoKHR<'_>> {
            // SAFETY: a valid info has a valid chain.
            unsafe { chain::find(self.p_next) }
        }
    }
}

/// # Safety
/// `info` is valid.
unsafe fn graphics_has_shaders(info: &vk::GraphicsPipelineCreateInfo) -> bool {
    use vk::GraphicsPipelineLibraryFlagsEXT as Parts;
    // SAFETY: a valid info has a valid chain.
    match unsafe { chain::find::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.p_next) } {
        Some(library) => library
            .flags
            .intersects(Parts::PRE_RASTERIZATION_SHADERS | Parts::FRAGMENT_SHADER),
        // SAFETY: the caller's promise.
        None => unsafe { !info.is_library() && info.libraries().is_empty() },
    }
}
