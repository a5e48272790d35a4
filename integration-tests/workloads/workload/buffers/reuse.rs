//! Primaries that run many times, or vanish the moment that they have run.

use ash::vk::{self, CommandBufferLevel as Level};
use integration_tests::gpu::{Commands, Gpu};
use integration_tests::{vulkan, workloads};

use crate::kit::{AGAIN, Lane, NO_FENCE, ONCE, SIMULTANEOUS, held_back, step};

workloads![
    resubmitted,
    simultaneous,
    on_two_queues,
    short_lived,
    dangling_inheritance
];

fn resubmitted() {
    let gpu = Gpu::default();
    let (kernel, fence) = (gpu.kernel("k"), gpu.fence());
    let buffer = gpu.record("again", |commands| step(commands, &kernel, 3));
    for _ in 0..100 {
        gpu.submit_to(gpu.queue, &[buffer], fence);
        gpu.wait(fence);
    }
}

/// Twice in a batch, in two batches of a call, and in another call, all pending at once.
fn simultaneous() {
    let gpu = Gpu::default();
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let many = lane.primary("many", SIMULTANEOUS, |commands| step(commands, &kernel, 3));
    let other = lane.primary("other", ONCE, |commands| step(commands, &kernel, 5));
    held_back(&gpu, || {
        lane.submit(&[many, many, other, many], NO_FENCE);
        let buffers = [many];
        let batch = vk::SubmitInfo::default().command_buffers(&buffers);
        vulkan!(gpu.device.queue_submit(gpu.queue, &[batch; 2], NO_FENCE)).unwrap();
        lane.submit(&[many], NO_FENCE);
    });
}

fn on_two_queues() {
    let gpu = Gpu::default();
    let (first, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let queue = vulkan!(gpu.device.get_device_queue(0, 1));
    let second = Lane { queue, ..first };
    let many = first.primary("many", SIMULTANEOUS, |commands| {
        step(commands, &kernel, 4000)
    });
    let again = first.primary("again", AGAIN, |commands| step(commands, &kernel, 3));
    first.submit(&[many, many], NO_FENCE);
    second.submit(&[many], NO_FENCE);
    first.run(&[again]);
    second.run(&[again]);
}

/// Each round has a cost of its own, and ends its buffer in one of five ways.
fn short_lived() {
    let gpu = Gpu::default();
    let (device, kernel, fence) = (&gpu.device, gpu.kernel("k"), gpu.fence());
    let info = vk::CommandPoolCreateInfo::default()
        .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
    for round in 0..50 {
        let pool = vulkan!(device.create_command_pool(&info, None)).unwrap();
        let lane = Lane {
            gpu: &gpu,
            queue: gpu.queue,
            pool,
        };
        let inner = lane.secondary("inner", ONCE, |commands| step(commands, &kernel, 1 + round));
        let outer = lane.primary("outer", ONCE, |commands| {
            commands.label("label", || commands.execute(&[inner]));
        });
        lane.submit(&[outer], fence);
        gpu.wait(fence);
        match round % 5 {
            0 => vulkan!(device.reset_command_buffer(outer, Default::default())).unwrap(),
            1 => vulkan!(device.reset_command_pool(pool, Default::default())).unwrap(),
            2 => vulkan!(device.free_command_buffers(pool, &[inner, outer])),
            3 => {
                for buffer in [outer, inner] {
                    let body = |commands: &Commands| step(commands, &kernel, 99);
                    gpu.record_into(buffer, ONCE, &Default::default(), body);
                }
            }
            _ => {}
        }
        vulkan!(device.destroy_command_pool(pool, None));
    }
}

fn dangling_inheritance() {
    let gpu = Gpu::default();
    let (device, kernel) = (&gpu.device, gpu.kernel("k"));
    let handle = gpu.name(gpu.allocate(gpu.pool, Level::PRIMARY), "dangling");
    let info = vk::CommandBufferBeginInfo {
        // A primary ignores this flag too.
        flags: vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE,
        p_inheritance_info: std::ptr::dangling(),
        ..Default::default()
    };
    vulkan!(device.begin_command_buffer(handle, &info)).unwrap();
    step(
        &Commands {
            gpu: &gpu,
            device,
            handle,
        },
        &kernel,
        3,
    );
    vulkan!(device.end_command_buffer(handle)).unwrap();
    gpu.run(&[handle]);
}
