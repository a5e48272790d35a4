//! Secondary buffers that execute secondary buffers.

use ash::vk::{self, CommandBufferUsageFlags as Usage, RenderingFlags};
use integration_tests::gpu::{Commands, Gpu, Target};
use integration_tests::workload::fact;
use integration_tests::workloads;

use super::device::{modern_gpu, paint};

workloads![nested_dispatches, repeated_nesting, nested_draws];

/// If it continues a pass, that is dynamic rendering to a [`Target`].
fn secondary(
    gpu: &Gpu,
    name: &str,
    usage: Usage,
    body: impl FnOnce(&Commands),
) -> vk::CommandBuffer {
    let mut rendering = vk::CommandBufferInheritanceRenderingInfo::default()
        .flags(RenderingFlags::CONTENTS_INLINE_EXT)
        .color_attachment_formats(&[Target::FORMAT])
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let inheritance = vk::CommandBufferInheritanceInfo::default().push_next(&mut rendering);
    let handle = gpu.allocate(gpu.pool, vk::CommandBufferLevel::SECONDARY);
    gpu.record_into(gpu.name(handle, name), usage, &inheritance, body)
}

/// Three levels of secondaries, in a primary that is submitted twice.
fn nested_dispatches() {
    let gpu = modern_gpu();
    let [a, b, c] = ["a", "b", "c"].map(|name| gpu.kernel(name));
    let inner = secondary(&gpu, "inner", Usage::empty(), |commands| {
        commands.dispatch(&b, 16, 10);
    });
    let middle = secondary(&gpu, "middle", Usage::empty(), |commands| {
        commands.execute(&[inner]);
    });
    let outer = secondary(&gpu, "outer", Usage::empty(), |commands| {
        commands.dispatch(&a, 16, 10);
        commands.label("label", || commands.execute(&[middle]));
        commands.dispatch(&c, 16, 10);
    });
    let frame = gpu.record("frame", |commands| commands.execute(&[outer]));
    gpu.run(&[frame]);
    gpu.run(&[frame]);
    fact("output", [a, b, c].map(|kernel| kernel.data.hash()));
}

/// One dispatch that runs four times: twice in a secondary that runs twice.
fn repeated_nesting() {
    let gpu = modern_gpu();
    let kernel = gpu.kernel("step");
    let inner = secondary(&gpu, "inner", Usage::SIMULTANEOUS_USE, |commands| {
        commands.barrier();
        commands.dispatch(&kernel, 16, 10);
    });
    let outer = secondary(&gpu, "outer", Usage::SIMULTANEOUS_USE, |commands| {
        commands.execute(&[inner, inner]);
    });
    gpu.run(&[gpu.record("frame", |commands| commands.execute(&[outer, outer]))]);
    fact("output", [kernel.data.hash()]);
}

/// A pass that mixes draws of its own with two levels of secondaries.
fn nested_draws() {
    let gpu = modern_gpu();
    let target = gpu.target(32, 0);
    let [sky, walls, doors, text] =
        ["sky", "walls", "doors", "text"].map(|name| gpu.name(gpu.triangles(&target, true), name));
    let inner = secondary(&gpu, "inner", Usage::RENDER_PASS_CONTINUE, |commands| {
        commands.draw(doors, 3);
    });
    let outer = secondary(&gpu, "outer", Usage::RENDER_PASS_CONTINUE, |commands| {
        commands.draw(walls, 2);
        commands.execute(&[inner]);
    });
    let mixed =
        RenderingFlags::CONTENTS_INLINE_EXT | RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS;
    paint(&gpu, &target, |commands| {
        commands.rendering(&target, mixed, || {
            commands.draw(sky, 1);
            commands.execute(&[outer]);
            commands.draw(text, 4);
        });
    });
}
