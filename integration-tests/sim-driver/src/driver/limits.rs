//! Limits and format support, generous enough that the validation layer lets ordinary programs by.

use ash::vk;

use super::memory::HEAP_SIZE;
use crate::Card;

const MAX_EXTENT: u32 = 16384;
/// 1, 2 or 4 samples.
const SAMPLES: vk::SampleCountFlags = vk::SampleCountFlags::from_raw(0b111);

pub fn limits(card: &Card) -> vk::PhysicalDeviceLimits {
    let shading = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
    let mut families = card.families.iter();
    let all_timed = families.all(|it| it.timestamp_valid_bits > 0 || !it.flags.intersects(shading));
    vk::PhysicalDeviceLimits {
        max_image_dimension1_d: MAX_EXTENT,
        max_image_dimension2_d: MAX_EXTENT,
        max_image_dimension3_d: MAX_EXTENT,
        max_image_dimension_cube: MAX_EXTENT,
        max_image_array_layers: 2048,
        max_texel_buffer_elements: 1 << 27,
        max_uniform_buffer_range: 1 << 16,
        max_storage_buffer_range: 1 << 30,
        max_push_constants_size: 256,
        max_memory_allocation_count: 4096,
        max_sampler_allocation_count: 4000,
        buffer_image_granularity: 1,
        sparse_address_space_size: 1 << 40,
        max_bound_descriptor_sets: 8,
        max_per_stage_descriptor_samplers: 1024,
        max_per_stage_descriptor_uniform_buffers: 1024,
        max_per_stage_descriptor_storage_buffers: 1024,
        max_per_stage_descriptor_sampled_images: 1024,
        max_per_stage_descriptor_storage_images: 1024,
        max_per_stage_descriptor_input_attachments: 1024,
        max_per_stage_resources: 1024,
        max_descriptor_set_samplers: 1024,
        max_descriptor_set_uniform_buffers: 1024,
        max_descriptor_set_uniform_buffers_dynamic: 1024,
        max_descriptor_set_storage_buffers: 1024,
        max_descriptor_set_storage_buffers_dynamic: 1024,
        max_descriptor_set_sampled_images: 1024,
        max_descriptor_set_storage_images: 1024,
        max_descriptor_set_input_attachments: 1024,
        max_vertex_input_attributes: 32,
        max_vertex_input_bindings: 32,
        max_vertex_input_attribute_offset: 2047,
        max_vertex_input_binding_stride: 2048,
        max_vertex_output_components: 128,
        max_fragment_input_components: 128,
        max_fragment_output_attachments: 8,
        max_fragment_combined_output_resources: 1024,
        max_compute_shared_memory_size: 1 << 15,
        max_compute_work_group_count: [65535; 3],
        max_compute_work_group_invocations: 1024,
        max_compute_work_group_size: [1024, 1024, 64],
        sub_pixel_precision_bits: 8,
        sub_texel_precision_bits: 8,
        mipmap_precision_bits: 8,
        max_draw_indexed_index_value: u32::MAX,
        max_draw_indirect_count: u32::MAX,
        max_sampler_lod_bias: 16.0,
        max_sampler_anisotropy: 1.0,
        max_viewports: 1,
        max_viewport_dimensions: [MAX_EXTENT; 2],
        viewport_bounds_range: [-32768.0, 32767.0],
        min_memory_map_alignment: 64,
        min_texel_buffer_offset_alignment: 16,
        min_uniform_buffer_offset_alignment: 16,
        min_storage_buffer_offset_alignment: 16,
        min_texel_offset: -8,
        max_texel_offset: 7,
        max_framebuffer_width: MAX_EXTENT,
        max_framebuffer_height: MAX_EXTENT,
        max_framebuffer_layers: 2048,
        framebuffer_color_sample_counts: SAMPLES,
        framebuffer_depth_sample_counts: SAMPLES,
        framebuffer_stencil_sample_counts: SAMPLES,
        framebuffer_no_attachments_sample_counts: SAMPLES,
        max_color_attachments: 8,
        sampled_image_color_sample_counts: SAMPLES,
        sampled_image_integer_sample_counts: SAMPLES,
        sampled_image_depth_sample_counts: SAMPLES,
        sampled_image_stencil_sample_counts: SAMPLES,
        storage_image_sample_counts: SAMPLES,
        max_sample_mask_words: 1,
        timestamp_compute_and_graphics: all_timed.into(),
        timestamp_period: card.timestamp_period,
        discrete_queue_priorities: 2,
        point_size_range: [1.0; 2],
        line_width_range: [1.0; 2],
        optimal_buffer_copy_offset_alignment: 16,
        optimal_buffer_copy_row_pitch_alignment: 16,
        non_coherent_atom_size: 64,
        ..Default::default()
    }
}

pub fn format(format: vk::Format) -> vk::FormatProperties {
    use vk::FormatFeatureFlags as Can;
    let common = Can::SAMPLED_IMAGE | Can::BLIT_SRC | Can::TRANSFER_SRC | Can::TRANSFER_DST;
    let (image, buffer) = if format == vk::Format::UNDEFINED {
        Default::default()
    } else if format < vk::Format::D16_UNORM {
        let target = Can::COLOR_ATTACHMENT | Can::COLOR_ATTACHMENT_BLEND | Can::BLIT_DST;
        (
            common | target | Can::STORAGE_IMAGE | Can::SAMPLED_IMAGE_FILTER_LINEAR,
            Can::VERTEX_BUFFER | Can::UNIFORM_TEXEL_BUFFER | Can::STORAGE_TEXEL_BUFFER,
        )
    } else if format <= vk::Format::D32_SFLOAT_S8_UINT {
        (common | Can::DEPTH_STENCIL_ATTACHMENT, Can::empty())
    } else {
        Default::default()
    };
    vk::FormatProperties {
        linear_tiling_features: image,
        optimal_tiling_features: image,
        buffer_features: buffer,
    }
}

pub fn image_format() -> vk::ImageFormatProperties {
    vk::ImageFormatProperties {
        max_extent: vk::Extent3D {
            width: MAX_EXTENT,
            height: MAX_EXTENT,
            depth: MAX_EXTENT,
        },
        max_mip_levels: MAX_EXTENT.ilog2() + 1,
        max_array_layers: 2048,
        sample_counts: SAMPLES,
        max_resource_size: HEAP_SIZE,
    }
}
