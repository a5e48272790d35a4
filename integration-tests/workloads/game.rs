//! The program that the manual calls `./game`, for the simulated driver. It ignores its arguments.

use ash::vk::{self, CommandBufferLevel as Level, SubpassContents};
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::vulkan;

const FRAMES: u32 = 8;
const COMPUTE_FAMILY: u32 = 1;

fn main() {
    let gpu = Gpu::new(Setup::presenting());
    let mut window = gpu.window(vk::PresentModeKHR::FIFO);
    let [cull, particles] = ["cull", "particles"].map(|name| gpu.kernel(name));
    let (shadows, scene) = (gpu.target(32, 0), gpu.target(64, 0));
    gpu.name(shadows.pass, "sun depth");
    gpu.name(scene.pass, "forward");
    let casters = gpu.name(gpu.triangles(&shadows, false), "casters");
    let terrain = gpu.name(gpu.triangles(&scene, false), "terrain");

    let compute = vulkan!(gpu.device.get_device_queue(COMPUTE_FAMILY, 0));
    let pool = gpu.command_pool(COMPUTE_FAMILY);
    let buffer = |level, name| gpu.name(gpu.allocate(pool, level), name);
    let (usage, inheritance) = Default::default();

    for frame in 1..=FRAMES {
        let step = buffer(Level::SECONDARY, "step");
        gpu.record_into(step, usage, &inheritance, |it| {
            it.dispatch(&particles, 10 * frame, 1);
        });
        let physics = buffer(Level::PRIMARY, "physics");
        gpu.record_into(physics, usage, &inheritance, |it| it.execute(&[step]));
        gpu.queue_label(compute, c"simulation", || {
            gpu.submit_to(compute, &[physics], vk::Fence::null());
        });

        window.frame(&[gpu.record("frame", |it| {
            it.label("shadow map", || {
                it.render_pass(&shadows, SubpassContents::INLINE, || it.draw(casters, 10));
            });
            it.barrier();
            it.label("scene", || {
                it.dispatch(&cull, 4, 1);
                it.barrier();
                it.barrier();
                it.render_pass(&scene, SubpassContents::INLINE, || it.draw(terrain, 20));
            });
        })]);
    }
    vulkan!(gpu.device.device_wait_idle()).unwrap();
}
