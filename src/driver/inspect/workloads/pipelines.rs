//! The workloads' two pipelines, each with all that it needs to run.

use ash::prelude::VkResult;
use ash::vk;

use super::gpu::Gpu;

const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;
pub const TARGET_SIZE: vk::Extent2D = vk::Extent2D {
    width: 256,
    height: 256,
};

pub struct Kernel {
    pub pipeline: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub set: vk::DescriptorSet,
}

pub struct Scene {
    pub pipeline: vk::Pipeline,
    pub pass: vk::RenderPass,
    pub framebuffer: vk::Framebuffer,
}

impl Kernel {
    pub fn new(gpu: &Gpu) -> VkResult<Self> {
        let (set_layout, set) = bind_a_buffer(gpu)?;
        let layout = pipeline_layout(gpu, &[set_layout])?;
        let code = include_bytes!("shaders/stir.comp.spv");
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(shader(gpu, vk::ShaderStageFlags::COMPUTE, code)?)
            .layout(layout);
        // SAFETY: the layout has the one storage buffer that the shader uses.
        let pipeline = unsafe {
            let created = (gpu.vk).create_compute_pipelines(Default::default(), &[info], None);
            let pipelines = created.map_err(|(_, error)| error)?;
            gpu.own(pipelines[0], ash::Device::destroy_pipeline)
        };
        Ok(Self {
            pipeline,
            layout,
            set,
        })
    }
}

impl Scene {
    pub fn new(gpu: &Gpu) -> VkResult<Self> {
        let pass = render_pass(gpu)?;
        let views = [target(gpu)?];
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(pass)
            .attachments(&views)
            .width(TARGET_SIZE.width)
            .height(TARGET_SIZE.height)
            .layers(1);
        // SAFETY: the view has this size, and the format of the pass's one attachment.
        let framebuffer = unsafe {
            let framebuffer = gpu.vk.create_framebuffer(&info, None)?;
            gpu.own(framebuffer, ash::Device::destroy_framebuffer)
        };
        Ok(Self {
            pipeline: triangles(gpu, pass)?,
            pass,
            framebuffer,
        })
    }
}

fn shader(
    gpu: &Gpu,
    stage: vk::ShaderStageFlags,
    code: &[u8],
) -> VkResult<vk::PipelineShaderStageCreateInfo<'static>> {
    let words = ash::util::read_spv(&mut std::io::Cursor::new(code));
    let words = words.map_err(|_| vk::Result::ERROR_INITIALIZATION_FAILED)?;
    let info = vk::ShaderModuleCreateInfo::default().code(&words);
    // SAFETY: the code is one of our own shaders, which need only Vulkan 1.0.
    let module = unsafe {
        let module = gpu.vk.create_shader_module(&info, None)?;
        gpu.own(module, ash::Device::destroy_shader_module)
    };
    Ok(vk::PipelineShaderStageCreateInfo::default()
        .stage(stage)
        .module(module)
        .name(c"main"))
}

fn pipeline_layout(gpu: &Gpu, sets: &[vk::DescriptorSetLayout]) -> VkResult<vk::PipelineLayout> {
    let info = vk::PipelineLayoutCreateInfo::default().set_layouts(sets);
    // SAFETY: the set layouts are this device's.
    unsafe {
        let layout = gpu.vk.create_pipeline_layout(&info, None)?;
        Ok(gpu.own(layout, ash::Device::destroy_pipeline_layout))
    }
}

fn bind_a_buffer(gpu: &Gpu) -> VkResult<(vk::DescriptorSetLayout, vk::DescriptorSet)> {
    let (vk, storage) = (&gpu.vk, vk::DescriptorType::STORAGE_BUFFER);
    let bindings = [vk::DescriptorSetLayoutBinding::default()
        .descriptor_type(storage)
        .descriptor_count(1)
        .stage_flags(vk::ShaderStageFlags::COMPUTE)];
    let layout_info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    let sizes = [vk::DescriptorPoolSize::default()
        .ty(storage)
        .descriptor_count(1)];
    let pool_info = vk::DescriptorPoolCreateInfo::default()
        .max_sets(1)
        .pool_sizes(&sizes);
    let buffers = [vk::DescriptorBufferInfo::default()
        .buffer(gpu.buffer(256)?)
        .range(vk::WHOLE_SIZE)];
    // SAFETY: the pool has room for one set of this layout, whose binding takes a storage buffer.
    unsafe {
        let layouts = [vk.create_descriptor_set_layout(&layout_info, None)?];
        gpu.own(layouts[0], ash::Device::destroy_descriptor_set_layout);
        let pool = vk.create_descriptor_pool(&pool_info, None)?;
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(gpu.own(pool, ash::Device::destroy_descriptor_pool))
            .set_layouts(&layouts);
        let set = vk.allocate_descriptor_sets(&info)?[0];
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .descriptor_type(storage)
            .buffer_info(&buffers);
        vk.update_descriptor_sets(&[write], &[]);
        Ok((layouts[0], set))
    }
}

fn target(gpu: &Gpu) -> VkResult<vk::ImageView> {
    let image_info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(FORMAT)
        .extent(TARGET_SIZE.into())
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(vk::ImageUsageFlags::COLOR_ATTACHMENT);
    let whole = vk::ImageSubresourceRange::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .level_count(1)
        .layer_count(1);
    // SAFETY: every device can render to this format, and the image has memory before its view.
    unsafe {
        let image = gpu.vk.create_image(&image_info, None)?;
        gpu.own(image, ash::Device::destroy_image);
        let memory = gpu.allocate(gpu.vk.get_image_memory_requirements(image))?;
        gpu.vk.bind_image_memory(image, memory, 0)?;
        let info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(FORMAT)
            .subresource_range(whole);
        let view = gpu.vk.create_image_view(&info, None)?;
        Ok(gpu.own(view, ash::Device::destroy_image_view))
    }
}

fn render_pass(gpu: &Gpu) -> VkResult<vk::RenderPass> {
    let layout = vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL;
    let attachments = [vk::AttachmentDescription::default()
        .format(FORMAT)
        .samples(vk::SampleCountFlags::TYPE_1)
        .load_op(vk::AttachmentLoadOp::CLEAR)
        .stencil_load_op(vk::AttachmentLoadOp::DONT_CARE)
        .final_layout(layout)];
    let colors = [vk::AttachmentReference::default().layout(layout)];
    let subpasses = [vk::SubpassDescription::default().color_attachments(&colors)];
    let info = vk::RenderPassCreateInfo::default()
        .attachments(&attachments)
        .subpasses(&subpasses);
    // SAFETY: the one subpass refers to the one attachment.
    unsafe {
        let pass = gpu.vk.create_render_pass(&info, None)?;
        Ok(gpu.own(pass, ash::Device::destroy_render_pass))
    }
}

fn triangles(gpu: &Gpu, pass: vk::RenderPass) -> VkResult<vk::Pipeline> {
    let vertex = include_bytes!("shaders/triangle.vert.spv");
    let fragment = include_bytes!("shaders/shade.frag.spv");
    let stages = [
        shader(gpu, vk::ShaderStageFlags::VERTEX, vertex)?,
        shader(gpu, vk::ShaderStageFlags::FRAGMENT, fragment)?,
    ];
    let no_vertices = vk::PipelineVertexInputStateCreateInfo::default();
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let viewports = [vk::Viewport::default()
        .width(TARGET_SIZE.width as f32)
        .height(TARGET_SIZE.height as f32)];
    let scissors = [TARGET_SIZE.into()];
    let viewport = vk::PipelineViewportStateCreateInfo::default()
        .viewports(&viewports)
        .scissors(&scissors);
    let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let multisample = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let attachments = [vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::RGBA)];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&attachments);
    let info = vk::GraphicsPipelineCreateInfo::default()
        .stages(&stages)
        .vertex_input_state(&no_vertices)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&rasterization)
        .multisample_state(&multisample)
        .color_blend_state(&blend)
        .layout(pipeline_layout(gpu, &[])?)
        .render_pass(pass);
    // SAFETY: the shaders use no input and no resource, and write the pass's one attachment.
    unsafe {
        let created = (gpu.vk).create_graphics_pipelines(Default::default(), &[info], None);
        let pipelines = created.map_err(|(_, error)| error)?;
        Ok(gpu.own(pipelines[0], ash::Device::destroy_pipeline))
    }
}
