//! The device that all these workloads share, and how they hand in a picture.

use ash::{ext, khr, vk};
use integration_tests::gpu::{Commands, Gpu, Setup, Target};
use integration_tests::workload::fact;

pub fn modern_gpu() -> Gpu {
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default()
        .buffer_device_address(true)
        .draw_indirect_count(true);
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default()
        .dynamic_rendering(true)
        .maintenance4(true);
    let mut structures =
        vk::PhysicalDeviceAccelerationStructureFeaturesKHR::default().acceleration_structure(true);
    let mut rays = vk::PhysicalDeviceRayTracingPipelineFeaturesKHR::default()
        .ray_tracing_pipeline(true)
        .ray_tracing_pipeline_trace_rays_indirect(true);
    let mut more_rays = vk::PhysicalDeviceRayTracingMaintenance1FeaturesKHR::default()
        .ray_tracing_pipeline_trace_rays_indirect2(true);
    let mut inline_modules =
        vk::PhysicalDeviceMaintenance5FeaturesKHR::default().maintenance5(true);
    let mut mesh = vk::PhysicalDeviceMeshShaderFeaturesEXT::default().mesh_shader(true);
    let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default()
        .graphics_pipeline_library(true);
    let mut multi_draw = vk::PhysicalDeviceMultiDrawFeaturesEXT::default().multi_draw(true);
    let mut objects = vk::PhysicalDeviceShaderObjectFeaturesEXT::default().shader_object(true);
    let mut nested = vk::PhysicalDeviceNestedCommandBufferFeaturesEXT::default()
        .nested_command_buffer(true)
        .nested_command_buffer_rendering(true)
        .nested_command_buffer_simultaneous_use(true);
    let features = vk::PhysicalDeviceFeatures2::default()
        .features(vk::PhysicalDeviceFeatures::default().multi_draw_indirect(true))
        .push_next(&mut v12)
        .push_next(&mut v13)
        .push_next(&mut structures)
        .push_next(&mut rays)
        .push_next(&mut more_rays)
        .push_next(&mut inline_modules)
        .push_next(&mut libraries)
        .push_next(&mut mesh)
        .push_next(&mut multi_draw)
        .push_next(&mut objects)
        .push_next(&mut nested);
    Gpu::new(Setup {
        extensions: &[
            ext::graphics_pipeline_library::NAME,
            ext::mesh_shader::NAME,
            ext::multi_draw::NAME,
            ext::nested_command_buffer::NAME,
            ext::shader_object::NAME,
            khr::acceleration_structure::NAME,
            khr::deferred_host_operations::NAME,
            khr::maintenance5::NAME,
            khr::pipeline_library::NAME,
            khr::ray_tracing_maintenance1::NAME,
            khr::ray_tracing_pipeline::NAME,
        ],
        features: Some((&raw const features).cast()),
        ..Setup::default()
    })
}

/// Runs a buffer named `frame` in which `body` draws to `target`, and gives the picture as output.
pub fn paint(gpu: &Gpu, target: &Target, body: impl FnOnce(&Commands)) {
    let picture = gpu.buffer(u64::from(target.size * target.size * 4));
    gpu.run(&[gpu.record("frame", |commands| {
        commands.prepare(target);
        body(commands);
        commands.barrier();
        commands.read_back(target, &picture);
    })]);
    fact("output", [picture.hash()]);
}
