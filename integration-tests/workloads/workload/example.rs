//! A small renderer with everything labelled. It draws off screen, so it needs no display.

use ash::vk;
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::workload::{argument, fact};
use integration_tests::workloads;

workloads![example];

/// Takes the number of frames, and the percentage of its usual work that the blur does.
/// Both are 100 by default.
fn example() {
    let gpu = Gpu::new(Setup {
        api_version: vk::API_VERSION_1_0,
        ..Default::default()
    });
    let [integrate, collide, blur] = ["integrate", "collide", "blur"].map(|name| gpu.kernel(name));
    let (shadows, scene) = (gpu.target(192, 0), gpu.target(256, 0));
    gpu.name(shadows.pass, "sun depth");
    gpu.name(scene.pass, "forward");
    let casters = gpu.name(gpu.triangles(&shadows, false), "casters");
    let [terrain, water] =
        ["terrain", "water"].map(|name| gpu.name(gpu.triangles(&scene, false), name));
    let uniforms = gpu.buffer(4096);
    let inline = vk::SubpassContents::INLINE;

    let buffer = gpu.record("set-up", |commands| {
        commands.prepare(&shadows);
        commands.prepare(&scene);
    });
    gpu.run(&[buffer]);
    gpu.name(buffer, "frame");

    for frame in 0..argument(0).unwrap_or(100) {
        uniforms.write(&[frame]);
        let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
        gpu.record_into(buffer, once, &Default::default(), |commands| {
            commands.label("particles", || {
                commands.copy(&uniforms, &integrate.data, uniforms.size);
                commands.barrier();
                commands.dispatch(&integrate, 1024, 150);
                commands.dispatch(&collide, 1024, 300);
            });
            commands.label("shadow map", || {
                commands.render_pass(&shadows, inline, || commands.draw(casters, 10));
                commands.barrier();
            });
            commands.label("scene", || {
                commands.render_pass(&scene, inline, || {
                    commands.draw(terrain, 8);
                    commands.draw(water, 4);
                });
                commands.barrier();
            });
            commands.label("post-processing", || {
                commands.read_back(&scene, &blur.data);
                commands.barrier();
                commands.dispatch(&blur, 80 * argument(1).unwrap_or(100), 40);
                commands.barrier();
            });
        });
        gpu.run(&[buffer]);
    }
    fact(
        "output",
        [integrate, collide, blur].map(|kernel| kernel.data.hash()),
    );
}
