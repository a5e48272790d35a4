//! A scene whose shaders can be changed, for the tests of pipelines.

use ash::vk::{ShaderStageFlags as Stage, SubpassContents};
use integration_tests::gpu::{Gpu, Kernel};
use integration_tests::workload::{argument, pause};
use integration_tests::{shader, workloads};

workloads![materials];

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
