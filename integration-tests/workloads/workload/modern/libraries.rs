//! A graphics pipeline that is linked from libraries.

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, ShaderStageFlags as Stage};
use integration_tests::{shader, vulkan, workloads};

use super::device::{modern_gpu, paint};

workloads![linked_pipeline];

/// Draws one triangle with the linked pipeline. With the argument `whole`, it is built in one piece.
fn linked_pipeline() {
    let gpu = modern_gpu();
    let target = gpu.target(32, 0);
    let library = |parts, stage, code: &[u8]| {
        let mut flags = vk::PipelineCreateFlags2CreateInfoKHR::default()
            .flags(vk::PipelineCreateFlags2KHR::LIBRARY);
        let mut info = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(parts);
        info.p_next = (&raw mut flags).cast();
        gpu.chained_graphics_pipeline(&target, false, &[(stage, code)], (&raw const info).cast())
    };
    let link = || {
        let before = Parts::VERTEX_INPUT_INTERFACE | Parts::PRE_RASTERIZATION_SHADERS;
        let after = Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE;
        let libraries = [
            library(before, Stage::VERTEX, shader!("triangle.vert")),
            library(after, Stage::FRAGMENT, shader!("ripple.frag")),
        ];
        let mut linked = vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .layout(gpu.pipeline_layout(&Default::default()))
            .push_next(&mut linked);
        let created = vulkan!(gpu.device.create_graphics_pipelines(
            Default::default(),
            &[info],
            None
        ));
        gpu.own(Ok(created.unwrap()[0]), ash::Device::destroy_pipeline)
    };
    let pipeline = match integration_tests::workload::argument::<String>(0) {
        Some(_) => gpu.triangles(&target, false),
        None => link(),
    };
    paint(&gpu, &target, |commands| {
        commands.render_pass(&target, vk::SubpassContents::INLINE, || {
            commands.draw(pipeline, 1)
        });
    });
}
