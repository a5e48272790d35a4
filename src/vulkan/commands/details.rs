//! Describes a command from its arguments. The generated table says which function serves which.
//!
//! Those that take pointers are `unsafe`, and need the arguments of a valid call.
#![allow(clippy::missing_safety_doc)]

use ash::vk::{self, Handle, ImageAspectFlags as Aspect};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::Detail;

use super::Ptr;
use crate::objects::Properties;
use crate::record::CommandBufferState;

include!("../generated/formats.rs");

pub fn none(_: &mut CommandBufferState) -> Detail {
    Detail::None
}

pub fn launch(_: &mut CommandBufferState, x: u32, y: u32, z: u32) -> Detail {
    Detail::Launch {
        groups: Some([x, y, z]),
        workgroup: None,
        registers: None,
    }
}

pub fn indirect_launch(_: &mut CommandBufferState) -> Detail {
    Detail::Launch {
        groups: None,
        workgroup: None,
        registers: None,
    }
}

pub fn draw(_: &mut CommandBufferState, vertices: u32, instances: u32) -> Detail {
    Detail::Draw {
        vertices,
        instances,
    }
}

/// Counts the vertices or indices of all the draws together.
pub unsafe fn multi_draw(
    state: &mut CommandBufferState,
    count: u32,
    draws: Ptr,
    stride: u32,
    instances: u32,
) -> Detail {
    let vertices = (0..count as usize).map(|index| {
        // SAFETY: Vulkan requires `count` structures at this stride. The indexed structure starts
        // with the same two fields.
        let one = unsafe {
            &*draws
                .byte_add(index * stride as usize)
                .cast::<vk::MultiDrawInfoEXT>()
        };
        one.vertex_count
    });
    draw(state, vertices.fold(0, u32::saturating_add), instances)
}

pub fn rays(_: &mut CommandBufferState, width: u32, height: u32, depth: u32) -> Detail {
    Detail::Rays([width, height, depth])
}

pub fn bytes(_: &mut CommandBufferState, size: u64) -> Detail {
    match size {
        vk::WHOLE_SIZE => Detail::None,
        size => Detail::Bytes(size),
    }
}

pub unsafe fn copy_buffer(_: &mut CommandBufferState, count: u32, regions: Ptr) -> Detail {
    // SAFETY: Vulkan requires an array with this many regions.
    let regions = unsafe { array(regions.cast::<vk::BufferCopy>(), count) };
    total_bytes(regions.iter().map(|region| region.size))
}

pub unsafe fn copy_buffer2(_: &mut CommandBufferState, info: Ptr) -> Detail {
    // SAFETY: Vulkan requires a valid structure, which counts its regions.
    let regions = unsafe {
        let info = &*info.cast::<vk::CopyBufferInfo2>();
        array(info.p_regions, info.region_count)
    };
    total_bytes(regions.iter().map(|region| region.size))
}

fn total_bytes(sizes: impl Iterator<Item = u64>) -> Detail {
    Detail::Bytes(sizes.fold(0, u64::saturating_add))
}

/// Defines a describer of an image copy, whose regions are arguments or in an info structure.
macro_rules! image_copy {
    ($name:ident([$Region:ident]) $layers:ident $extent:ident) => {
        pub unsafe fn $name(
            state: &mut CommandBufferState,
            image: u64,
            count: u32,
            regions: Ptr,
        ) -> Detail {
            // SAFETY: Vulkan requires an array with this many regions.
            let regions = unsafe { array(regions.cast::<vk::$Region>(), count) };
            let regions = regions
                .iter()
                .map(|region| (region.$layers, region.$extent));
            image_size(state, vk::Image::from_raw(image), regions)
        }
    };
    ($name:ident($Info:ident.$image:ident) $layers:ident $extent:ident) => {
        pub unsafe fn $name(state: &mut CommandBufferState, info: Ptr) -> Detail {
            // SAFETY: Vulkan requires a valid structure of the command's own type.
            let info = unsafe { &*info.cast::<vk::$Info>() };
            // SAFETY: Vulkan requires an array with this many regions.
            let regions = unsafe { array(info.p_regions, info.region_count) };
            image_size(
                state,
                info.$image,
                regions
                    .iter()
                    .map(|region| (region.$layers, region.$extent)),
            )
        }
    };
}

image_copy!(copy_image([ImageCopy]) src_subresource extent);
image_copy!(copy_image2(CopyImageInfo2.src_image) src_subresource extent);
image_copy!(copy_buffer_image([BufferImageCopy]) image_subresource image_extent);
image_copy!(copy_buffer_to_image2(CopyBufferToImageInfo2.dst_image) image_subresource image_extent);
image_copy!(copy_image_to_buffer2(CopyImageToBufferInfo2.src_image) image_subresource image_extent);

type Region = (vk::ImageSubresourceLayers, vk::Extent3D);

fn image_size(
    state: &mut CommandBufferState,
    image: vk::Image,
    regions: impl Iterator<Item = Region> + Clone,
) -> Detail {
    let total = |block: &dyn Fn(Aspect) -> Option<(u8, [u8; 3])>| {
        let size = |(layers, extent): Region| {
            let (bytes, [width, height, depth]) = block(layers.aspect_mask)?;
            let layers =
                Some(layers.layer_count).filter(|&count| count != vk::REMAINING_ARRAY_LAYERS)?;
            let blocks = [
                extent.width.div_ceil(width.into()),
                extent.height.div_ceil(height.into()),
                // A copy between an array and a 3D image gives the same number as both.
                extent.depth.div_ceil(depth.into()).max(layers),
            ];
            blocks
                .into_iter()
                .try_fold(u64::from(bytes), |size, count| {
                    size.checked_mul(count.into())
                })
        };
        regions
            .clone()
            .try_fold(0u64, |sum, region| sum.checked_add(size(region)?))
    };
    let (image, _) = state.object(image);
    let bytes = match image.properties {
        Properties::Format(format) => total(&|aspect| block_of(format, aspect)),
        _ => None,
    };
    let texels = || total(&|_| Some((1, [1; 3]))).map(Detail::Texels);
    bytes
        .map(Detail::Bytes)
        .or_else(texels)
        .unwrap_or(Detail::None)
}

/// Returns the bytes and texels of one block of an aspect.
fn block_of(format: vk::Format, aspect: Aspect) -> Option<(u8, [u8; 3])> {
    let index = FORMAT_BLOCKS.binary_search_by_key(&format.as_raw(), |&(format, ..)| format);
    let (_, bytes, texels) = FORMAT_BLOCKS[index.ok()?];
    let bytes = match (aspect, format) {
        (Aspect::STENCIL, _) => 1,
        (Aspect::DEPTH, vk::Format::D16_UNORM_S8_UINT) => 2,
        (Aspect::DEPTH, vk::Format::D32_SFLOAT_S8_UINT) => 4,
        _ => bytes,
    };
    Some((bytes, texels))
}
