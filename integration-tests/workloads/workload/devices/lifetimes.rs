//! Instances and devices that come and go.

use ash::vk;
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::workload::{argument, fact};
use integration_tests::{vulkan, workloads};
use sim_driver::Fault;

use super::one_step;

workloads![two_instances, two_devices, five_in_turn, device_lost];

/// The second uses the card that the argument names, and outlives the first.
fn two_instances() {
    let first = Gpu::default();
    let second = Gpu::new(Setup {
        card: argument(0).unwrap(),
        ..Setup::default()
    });
    let buffer = one_step(&second, "second");
    first.run(&[one_step(&first, "first")]);
    second.run(&[buffer]);
    drop(first);
    second.run(&[buffer]);
}

/// A second device of the same instance runs an empty buffer and is destroyed.
fn two_devices() {
    let gpu = Gpu::default();
    let buffer = one_step(&gpu, "first");
    gpu.run(&[buffer]);

    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
    let device = vulkan!(gpu.instance.create_device(gpu.physical, &info, None)).unwrap();
    let pool = vulkan!(device.create_command_pool(&Default::default(), None)).unwrap();
    let info = vk::CommandBufferAllocateInfo::default()
        .command_pool(pool)
        .command_buffer_count(1);
    let buffers = vulkan!(device.allocate_command_buffers(&info)).unwrap();
    vulkan!(device.begin_command_buffer(buffers[0], &Default::default())).unwrap();
    vulkan!(device.end_command_buffer(buffers[0])).unwrap();
    let batch = vk::SubmitInfo::default().command_buffers(&buffers);
    let queue = vulkan!(device.get_device_queue(0, 0));
    vulkan!(device.queue_submit(queue, &[batch], vk::Fence::null())).unwrap();
    vulkan!(device.device_wait_idle()).unwrap();
    vulkan!(device.destroy_command_pool(pool, None));
    vulkan!(device.destroy_device(None));

    gpu.run(&[buffer]);
}

fn five_in_turn() {
    for turn in 1..=5 {
        let gpu = Gpu::default();
        gpu.run(&[one_step(&gpu, &turn.to_string())]);
    }
}

/// Loses a device with work pending, and carries on with a new one.
fn device_lost() {
    let gpu = Gpu::default();
    let (buffer, fence) = (one_step(&gpu, "before"), gpu.fence());
    gpu.run(&[buffer]);
    Fault::Hold.inject();
    gpu.submit_to(gpu.queue, &[one_step(&gpu, "pending")], fence);
    Fault::LoseDevice.inject();
    let buffers = [buffer];
    let batch = vk::SubmitInfo::default().command_buffers(&buffers);
    for result in [
        vulkan!(gpu.device.wait_for_fences(&[fence], true, u64::MAX)),
        vulkan!(
            gpu.device
                .queue_submit(gpu.queue, &[batch], vk::Fence::null())
        ),
    ] {
        fact("error", result.err().map(vk::Result::as_raw));
    }
    drop(gpu);

    Fault::Release.inject();
    let gpu = Gpu::default();
    gpu.run(&[one_step(&gpu, "after")]);
}
