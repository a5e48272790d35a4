//! Programs for any driver. They present nothing, and each label `step` is a frame.

use std::time::Instant;

use ash::vk;
use integration_tests::gpu::Gpu;
use integration_tests::workload::{argument, fact};
use integration_tests::{vulkan, workloads};

use super::{PLANT, USUAL_FRAMES};

workloads![slow_steps, counted_steps];

/// Tells the number of each planted frame, as a fact of the plant's name.
fn slow_steps() {
    let gpu = Gpu::default();
    let [load, solve] = ["load", "solve"].map(|name| gpu.kernel(name));
    let dispatch = |kernel, groups, rounds| {
        gpu.record("buffer", |commands| {
            commands.dispatch(kernel, groups, rounds);
            commands.barrier();
        })
    };
    let (first, second) = (dispatch(&load, 4, 10), dispatch(&solve, 4, 10));
    let mut frames = 0;
    let mut step = |between: &dyn Fn()| {
        gpu.queue_label(gpu.queue, c"step", || {
            gpu.run(&[first]);
            between();
            gpu.run(&[second]);
        });
        frames += 1;
        frames
    };
    let mut plant = |name: &str, between: &dyn Fn()| {
        (0..USUAL_FRAMES).for_each(|_| _ = step(&|| {}));
        fact(name, step(between));
    };

    // However fast the driver is, this lasts long enough.
    let long = dispatch(&solve, 2048, 20_000);
    plant("long_dispatch", &|| {
        let start = Instant::now();
        while start.elapsed() < PLANT {
            gpu.run(&[long]);
        }
    });
    plant("sleep", &|| std::thread::sleep(PLANT));

    let info = vk::MemoryAllocateInfo::default().allocation_size(64 << 20);
    let memory = vulkan!(gpu.device.allocate_memory(&info, None)).unwrap();
    vulkan!(gpu.device.free_memory(memory, None));
    gpu.run(&[first]);
}

/// Five steps, each with a dispatch of so many groups of 8, and a pass with two draws of a
/// triangle.
fn counted_steps() {
    let gpu = Gpu::default();
    let (cull, target) = (gpu.kernel("cull"), gpu.target(32, 0));
    gpu.name(target.pass, "forward");
    let water = gpu.name(gpu.triangles(&target, false), "water");
    gpu.run(&[gpu.record("set-up", |commands| commands.prepare(&target))]);
    for _ in 0..5 {
        gpu.run(&[gpu.record("buffer", |commands| {
            commands.label("step", || {
                commands.dispatch(&cull, argument(0).unwrap(), 1);
                commands.render_pass(&target, vk::SubpassContents::INLINE, || {
                    (0..2).for_each(|_| commands.draw(water, 1));
                });
                commands.barrier();
            });
        })]);
    }
}
