//! Colour targets, render passes and graphics pipelines.

use ash::Device;
use ash::vk::{self, ImageLayout, ImageUsageFlags as Usage};

use super::{Commands, Gpu};
use crate::{shader, vulkan};

/// A square image, always in the general layout, with a render pass object that draws to it.
#[derive(Clone, Copy)]
pub struct Target {
    pub image: vk::Image,
    pub view: vk::ImageView,
    pub size: u32,
    pub view_mask: u32,
    pub pass: vk::RenderPass,
    pub framebuffer: vk::Framebuffer,
}

impl Target {
    pub const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;

    pub fn area(&self) -> vk::Rect2D {
        vk::Extent2D::default()
            .width(self.size)
            .height(self.size)
            .into()
    }

    pub fn layers(&self) -> vk::ImageSubresourceLayers {
        vk::ImageSubresourceLayers::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .layer_count(layer_count(self.view_mask))
    }

    pub fn range(&self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(layer_count(self.view_mask))
    }

    pub fn extent(&self) -> vk::Extent3D {
        self.area().extent.into()
    }

    pub fn begin_info(&self) -> vk::RenderPassBeginInfo<'static> {
        const BLACK: [vk::ClearValue; 1] = [vk::ClearValue {
            color: vk::ClearColorValue { uint32: [0; 4] },
        }];
        vk::RenderPassBeginInfo::default()
            .render_pass(self.pass)
            .framebuffer(self.framebuffer)
            .render_area(self.area())
            .clear_values(&BLACK)
    }
}

fn layer_count(view_mask: u32) -> u32 {
    (32 - view_mask.leading_zeros()).max(1)
}

impl Gpu {
    /// Submits nothing: record [`Commands::prepare`] before the first use.
    pub fn target(&self, size: u32, view_mask: u32) -> Target {
        let device = &self.device;
        let mut target = Target {
            image: Default::default(),
            view: Default::default(),
            size,
            view_mask,
            pass: self.render_pass(view_mask),
            framebuffer: Default::default(),
        };
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(Target::FORMAT)
            .extent(target.extent())
            .mip_levels(1)
            .array_layers(layer_count(view_mask))
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::COLOR_ATTACHMENT | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        target.image = self.own(
            vulkan!(device.create_image(&info, None)),
            Device::destroy_image,
        );
        let needs = vulkan!(device.get_image_memory_requirements(target.image));
        let memory = self.memory(needs, Default::default());
        vulkan!(device.bind_image_memory(target.image, memory, 0)).unwrap();

        let info = vk::ImageViewCreateInfo::default()
            .image(target.image)
            .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
            .format(Target::FORMAT)
            .subresource_range(target.range());
        target.view = self.own(
            vulkan!(device.create_image_view(&info, None)),
            Device::destroy_image_view,
        );
        let views = [target.view];
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(target.pass)
            .attachments(&views)
            .width(size)
            .height(size)
            .layers(1);
        target.framebuffer = self.own(
            vulkan!(device.create_framebuffer(&info, None)),
            Device::destroy_framebuffer,
        );
        target
    }

    fn render_pass(&self, view_mask: u32) -> vk::RenderPass {
        let attachments = [vk::AttachmentDescription::default()
            .format(Target::FORMAT)
            .samples(vk::SampleCountFlags::TYPE_1)
            .load_op(vk::AttachmentLoadOp::CLEAR)
            .initial_layout(ImageLayout::GENERAL)
            .final_layout(ImageLayout::GENERAL)];
        let colour = [vk::AttachmentReference::default().layout(ImageLayout::GENERAL)];
        let subpasses = [vk::SubpassDescription::default().color_attachments(&colour)];
        let masks = [view_mask];
        let mut multiview = vk::RenderPassMultiviewCreateInfo::default().view_masks(&masks);
        let mut info = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses);
        if view_mask != 0 {
            info = info.push_next(&mut multiview);
        }
        self.own(
            vulkan!(self.device.create_render_pass(&info, None)),
            Device::destroy_render_pass,
        )
    }

    /// Draws a rippled triangle per instance, in the target's pass or else in dynamic rendering.
    pub fn triangles(&self, target: &Target, dynamic: bool) -> vk::Pipeline {
        let stages = [
            (vk::ShaderStageFlags::VERTEX, &shader!("triangle.vert")[..]),
            (vk::ShaderStageFlags::FRAGMENT, &shader!("ripple.frag")[..]),
        ];
        self.graphics_pipeline(target, dynamic, &stages)
    }

    pub fn graphics_pipeline(
        &self,
        target: &Target,
        dynamic: bool,
        stages: &[(vk::ShaderStageFlags, &[u8])],
    ) -> vk::Pipeline {
        self.chained_graphics_pipeline(target, dynamic, stages, std::ptr::null())
    }

    /// `chain` is null, or leads to further structures for the pipeline's info.
    pub fn chained_graphics_pipeline(
        &self,
        target: &Target,
        dynamic: bool,
        stages: &[(vk::ShaderStageFlags, &[u8])],
        chain: *const std::ffi::c_void,
    ) -> vk::Pipeline {
        let stage = |&(stage, code): &(_, &[u8])| {
            vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(self.module(code))
                .name(c"main")
        };
        let stages: Vec<_> = stages.iter().map(stage).collect();
        let input = vk::PipelineVertexInputStateCreateInfo::default();
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let side = target.size as f32;
        let (viewports, scissors) = (
            [vk::Viewport::default()
                .width(side)
                .height(side)
                .max_depth(1.0)],
            [target.area()],
        );
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
            .scissors(&scissors);
        let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let writes = [vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA)];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&writes);
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .view_mask(target.view_mask)
            .color_attachment_formats(&[Target::FORMAT]);
        let mut info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .color_blend_state(&blend)
            .layout(self.pipeline_layout(&Default::default()));
        info.p_next = chain;
        let info = match dynamic {
            true => info.push_next(&mut rendering),
            false => info.render_pass(target.pass),
        };
        let pipelines = vulkan!(self.device.create_graphics_pipelines(
            Default::default(),
            &[info],
            None
        ));
        self.own(Ok(pipelines.unwrap()[0]), Device::destroy_pipeline)
    }
}

impl Commands<'_> {
    /// Takes a target to the general layout, with a barrier.
    pub fn prepare(&self, target: &Target) {
        let barrier = vk::ImageMemoryBarrier::default()
            .image(target.image)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
            .new_layout(ImageLayout::GENERAL)
            .subresource_range(target.range());
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        vulkan!(self.device.cmd_pipeline_barrier(
            self.handle,
            all,
            all,
            Default::default(),
            &[],
            &[],
            &[barrier]
        ));
    }

    pub fn render_pass(&self, target: &Target, contents: vk::SubpassContents, body: impl FnOnce()) {
        vulkan!(
            self.device
                .cmd_begin_render_pass(self.handle, &target.begin_info(), contents)
        );
        body();
        vulkan!(self.device.cmd_end_render_pass(self.handle));
    }

    pub fn rendering(&self, target: &Target, flags: vk::RenderingFlags, body: impl FnOnce()) {
        let colour = [vk::RenderingAttachmentInfo::default()
            .image_view(target.view)
            .image_layout(ImageLayout::GENERAL)
            .load_op(vk::AttachmentLoadOp::CLEAR)];
        let info = vk::RenderingInfo::default()
            .flags(flags)
            .render_area(target.area())
            .layer_count(1)
            .view_mask(target.view_mask)
            .color_attachments(&colour);
        vulkan!(self.device.cmd_begin_rendering(self.handle, &info));
        body();
        vulkan!(self.device.cmd_end_rendering(self.handle));
    }

    pub fn draw(&self, pipeline: vk::Pipeline, triangles: u32) {
        vulkan!(self.device.cmd_bind_pipeline(
            self.handle,
            vk::PipelineBindPoint::GRAPHICS,
            pipeline
        ));
        vulkan!(self.device.cmd_draw(self.handle, 3, triangles, 0, 0));
    }

    pub fn read_back(&self, target: &Target, into: &super::Buffer) {
        let region = vk::BufferImageCopy::default()
            .image_subresource(target.layers())
            .image_extent(target.extent());
        vulkan!(self.device.cmd_copy_image_to_buffer(
            self.handle,
            target.image,
            ImageLayout::GENERAL,
            into.handle,
            &[region]
        ));
    }
}
