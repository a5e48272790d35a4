//! Secondaries, and what goes on inside render passes.

use ash::vk::{self, SubpassContents as Contents};
use integration_tests::gpu::{Commands, Gpu, Setup};
use integration_tests::{vulkan, workloads};
use sim_driver::future_work;

use crate::kit::{
    AGAIN, Lane, NO_FENCE, SIMULTANEOUS, gpu_extended_by, gpu_with, held_back, prepared_target,
    step,
};

workloads![
    shared_secondary,
    nested,
    pass_of_secondaries,
    moving_secondary,
    inherited_viewports,
    executed_by_unknown_command,
    multiview,
    long_pass
];

fn shared_secondary() {
    let gpu = Gpu::default();
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let shared = lane.secondary("shared", SIMULTANEOUS, |commands| {
        step(commands, &kernel, 3)
    });
    let own = lane.secondary("own", AGAIN, |commands| step(commands, &kernel, 5));
    let first = lane.primary("first", AGAIN, |commands| {
        commands.execute(&[shared, own, shared])
    });
    let second = lane.primary("second", SIMULTANEOUS, |commands| {
        commands.execute(&[shared])
    });
    lane.run(&[first, second]);
    held_back(&gpu, || {
        lane.submit(&[second, second], NO_FENCE);
        lane.submit(&[first], NO_FENCE);
    });
}

fn nested() {
    let features = vk::PhysicalDeviceNestedCommandBufferFeaturesEXT::default()
        .nested_command_buffer(true)
        .nested_command_buffer_simultaneous_use(true);
    let gpu = gpu_with(ash::ext::nested_command_buffer::NAME, &features);
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let leaf = lane.secondary("leaf", SIMULTANEOUS, |commands| step(commands, &kernel, 3));
    let twice = lane.secondary("twice", SIMULTANEOUS, |commands| {
        commands.execute(&[leaf, leaf])
    });
    let own = lane.secondary("own", AGAIN, |commands| step(commands, &kernel, 5));
    let once = lane.secondary("once", AGAIN, |commands| commands.execute(&[own, leaf]));
    let top = lane.primary("top", AGAIN, |commands| {
        commands.execute(&[twice, once, twice])
    });
    lane.run(&[top]);
    lane.run(&[top]);
}

fn pass_of_secondaries() {
    let gpu = Gpu::default();
    let (lane, target) = (Lane::new(&gpu, 0), prepared_target(&gpu, 0));
    let pipeline = gpu.triangles(&target, false);
    let draw = |commands: &Commands| commands.label("inside", || commands.draw(pipeline, 2));
    let [left, right] = ["left", "right"].map(|name| lane.continuation(name, AGAIN, &target, draw));
    let shared = lane.continuation("shared", SIMULTANEOUS, &target, draw);
    let frame = lane.primary("frame", AGAIN, |commands| {
        commands.render_pass(&target, Contents::SECONDARY_COMMAND_BUFFERS, || {
            commands.execute(&[left, shared]);
            commands.execute(&[shared, right]);
        });
        commands.barrier();
    });
    lane.run(&[frame]);
    lane.run(&[frame]);
}

/// As soon as one primary has finished with a secondary, another runs it.
fn moving_secondary() {
    let gpu = Gpu::default();
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let moving = lane.secondary("moving", AGAIN, |commands| step(commands, &kernel, 3));
    for _ in 0..50 {
        let host = lane.primary("host", AGAIN, |commands| commands.execute(&[moving]));
        lane.run(&[host]);
        vulkan!(gpu.device.free_command_buffers(lane.pool, &[host]));
    }
}

/// The pass allows timestamps between its secondaries, which cannot time themselves.
fn inherited_viewports() {
    let mut rendering =
        vk::PhysicalDeviceDynamicRenderingFeatures::default().dynamic_rendering(true);
    let mut features =
        vk::PhysicalDeviceNestedCommandBufferFeaturesEXT::default().nested_command_buffer(true);
    features.p_next = (&raw mut rendering).cast();
    let gpu = Gpu::new(Setup {
        extensions: &[
            ash::ext::nested_command_buffer::NAME,
            ash::nv::inherited_viewport_scissor::NAME,
        ],
        features: Some((&raw const features).cast()),
        ..Setup::default()
    });
    let (lane, target) = (Lane::new(&gpu, 0), prepared_target(&gpu, 0));
    let pipeline = gpu.triangles(&target, false);
    let draw = |commands: &Commands| commands.draw(pipeline, 2);
    let setter = lane.continuation("setter", SIMULTANEOUS, &target, draw);
    let mut viewports =
        vk::CommandBufferInheritanceViewportScissorInfoNV::default().viewport_scissor2_d(true);
    let inherited = vk::CommandBufferInheritanceInfo::default()
        .render_pass(target.pass)
        .push_next(&mut viewports);
    let usage = SIMULTANEOUS | vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE;
    let heir = lane.buffer(
        vk::CommandBufferLevel::SECONDARY,
        "heir",
        usage,
        &inherited,
        draw,
    );
    lane.run(&[lane.primary("frame", AGAIN, |commands| {
        let contents = Contents::INLINE_AND_SECONDARY_COMMAND_BUFFERS_EXT;
        commands.render_pass(&target, contents, || commands.execute(&[setter, heir]));
    })]);
}

fn executed_by_unknown_command() {
    let gpu = gpu_extended_by(&[future_work::EXECUTION_NAME]);
    let name = future_work::EXECUTE_COMMAND.as_ptr();
    let execute = vulkan!(gpu.instance.get_device_proc_addr(gpu.device.handle(), name));
    // SAFETY: the simulated driver's command has this type.
    let execute: vk::PFN_vkCmdExecuteCommands = unsafe { std::mem::transmute(execute.unwrap()) };
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let hidden = lane.secondary("hidden", AGAIN, |commands| step(commands, &kernel, 3));
    let frame = lane.primary("frame", AGAIN, |commands| {
        vulkan!(execute(commands.handle, 1, &hidden));
    });
    lane.run(&[frame]);
    lane.run(&[frame]);
}

/// Three views do not divide a block of queries, and the draws take several blocks.
fn multiview() {
    let gpu = Gpu::default();
    let (lane, target) = (Lane::new(&gpu, 0), prepared_target(&gpu, 0b1011));
    let [pipeline, dynamic] = [false, true].map(|dynamic| gpu.triangles(&target, dynamic));
    let draws = |commands: &Commands, pipeline| (1..=30).for_each(|it| commands.draw(pipeline, it));
    let inner = lane.continuation("inner", AGAIN, &target, |it| draws(it, pipeline));
    let frame = lane.primary("frame", AGAIN, |commands| {
        commands.render_pass(&target, Contents::INLINE, || draws(commands, pipeline));
        commands.barrier();
        commands.rendering(&target, Default::default(), || draws(commands, dynamic));
        commands.barrier();
        let contents = Contents::SECONDARY_COMMAND_BUFFERS;
        commands.render_pass(&target, contents, || commands.execute(&[inner]));
        commands.barrier();
    });
    lane.run(&[frame]);
    lane.run(&[frame]);
}

/// It needs more queries than a pool of ours has.
fn long_pass() {
    let gpu = Gpu::default();
    let target = prepared_target(&gpu, 0);
    let pipeline = gpu.triangles(&target, false);
    gpu.run(&[gpu.record("frame", |commands| {
        commands.render_pass(&target, Contents::INLINE, || {
            (0..4200).for_each(|index| commands.draw(pipeline, 1 + index % 2));
        });
    })]);
}
