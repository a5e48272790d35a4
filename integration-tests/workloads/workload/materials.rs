//! A scene whose shaders can be changed, for the tests of pipelines.

use std::ffi::c_void;

use ash::vk::{self, ShaderStageFlags as Stage, SubpassContents};
use integration_tests::gpu::{Gpu, Kernel};
use integration_tests::workload::{argument, pause};
use integration_tests::{shader, vulkan, workloads};

workloads![materials, pipeline_from_binary];

/// Takes `lean` or `spilling`, and the size of the target. The spilling shaders also get three times
/// the work, because the simulated driver's times do not follow the code.
fn materials() {
    let gpu = Gpu::default();
    let spills = argument::<String>(0).is_some_and(|it| it == "spilling");
    let (fragment, compute, work) = if spills {
        (&shader!("spill.frag")[..], &shader!("spill.comp")[..], 30)
    } else {
        (&shader!("ripple.frag")[..], &shader!("churn.comp")[..], 10)
    };
    let size = argument(1).unwrap_or(32);
    let target = gpu.target(size, 0);
    let material = |fragment: &[u8]| {
        let stages = [
            (Stage::VERTEX, &shader!("triangle.vert")[..]),
            (Stage::FRAGMENT, fragment),
        ];
        gpu.graphics_pipeline(&target, false, &stages)
    };
    let (water, ground) = (material(fragment), material(shader!("flat.frag")));
    let cull = gpu.kernel("cull");
    let blur = Kernel {
        pipeline: gpu.own(
            Ok(gpu.compute_pipeline(compute, cull.layout, 16)),
            ash::Device::destroy_pipeline,
        ),
        ..cull
    };
    gpu.run(&[gpu.record("set-up", |commands| commands.prepare(&target))]);
    pause("built");

    for _ in 0..10 {
        gpu.run(&[gpu.record("frame", |commands| {
            commands.label("scene", || {
                commands.dispatch(&cull, 4, 1);
                commands.barrier();
                commands.render_pass(&target, SubpassContents::INLINE, || {
                    commands.draw(ground, size / 8);
                    commands.draw(water, work);
                    commands.draw(ground, size / 8);
                });
            });
            commands.barrier();
            commands.label("post", || {
                commands.dispatch(&blur, work, 1);
                commands.barrier();
                // The ground is still bound here, and does not draw.
                commands.render_pass(&target, SubpassContents::INLINE, || commands.draw(water, 1));
            });
            commands.barrier();
        })]);
    }
}

/// Vulkan ignores the code of such a pipeline, so here it dangles. Only the simulated driver takes it.
fn pipeline_from_binary() {
    /// This is `VkPipelineBinaryInfoKHR`.
    #[repr(C)]
    struct BinaryInfo(i32, *const c_void, u32, *const u64);

    let gpu = Gpu::default();
    let known = gpu.kernel("known");
    let mut code = vk::ShaderModuleCreateInfo {
        code_size: 4096,
        p_code: std::ptr::dangling(),
        ..Default::default()
    };
    let stage = vk::PipelineShaderStageCreateInfo::default().name(c"main");
    let mut info = vk::ComputePipelineCreateInfo::default()
        .stage(stage.stage(Stage::COMPUTE).push_next(&mut code))
        .layout(known.layout);
    let binaries = BinaryInfo(1_000_483_002, std::ptr::null(), 1, &1);
    info.p_next = (&raw const binaries).cast();
    let created = vulkan!(
        gpu.device
            .create_compute_pipelines(Default::default(), &[info], None)
    );
    let loaded = Kernel {
        pipeline: gpu.own(Ok(created.unwrap()[0]), ash::Device::destroy_pipeline),
        ..known
    };
    gpu.run(&[gpu.record("frame", |commands| commands.dispatch(&loaded, 1, 1))]);
}
