//! Work that waits for other work, and threads that wait for it.

use ash::vk::{self, PipelineStageFlags2 as Stages};
use integration_tests::gpu::Gpu;
use integration_tests::{vulkan, workloads};

use super::work;

workloads![relay];

type Point = (vk::Semaphore, u64);

/// Through `vkQueueSubmit2`, with a new buffer for each name.
fn submit(gpu: &Gpu, queue: vk::Queue, names: &[&str], [waits, signals]: [&[Point]; 2]) {
    let infos = |points: &[Point]| -> Vec<_> {
        let info = vk::SemaphoreSubmitInfo::default().stage_mask(Stages::ALL_COMMANDS);
        (points.iter().map(|it| info.semaphore(it.0).value(it.1))).collect()
    };
    let info = vk::CommandBufferSubmitInfo::default();
    let buffers: Vec<_> = (names.iter().map(|it| info.command_buffer(work(gpu, it)))).collect();
    let (waits, signals) = (infos(waits), infos(signals));
    let batch = vk::SubmitInfo2::default()
        .wait_semaphore_infos(&waits)
        .command_buffer_infos(&buffers)
        .signal_semaphore_infos(&signals);
    vulkan!(gpu.device.queue_submit2(queue, &[batch], vk::Fence::null())).unwrap();
}

/// Needs two queues of the first family.
fn relay() {
    let gpu = &Gpu::default();
    let (left, right) = (gpu.queue, vulkan!(gpu.device.get_device_queue(0, 1)));
    let (binary, line) = (gpu.semaphore(), gpu.timeline());

    // A binary semaphore's value means nothing.
    submit(gpu, left, &["a1", "a2"], [&[], &[(binary, 77)]]);
    submit(gpu, right, &["b1", "b2"], [&[(binary, 5)], &[]]);
    vulkan!(gpu.device.queue_wait_idle(right)).unwrap();

    // The wait comes before the signal, which goes past the value.
    submit(gpu, right, &["d"], [&[(line, 3)], &[(line, 6)]]);
    submit(gpu, left, &["too low"], [&[], &[(line, 2)]]);
    submit(gpu, left, &["c"], [&[], &[(line, 5)]]);
    let (semaphores, values) = ([line], [6]);
    let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores);
    vulkan!(gpu.device.wait_semaphores(&info.values(&values), u64::MAX)).unwrap();

    // Batches with no buffer pass signals and waits on.
    submit(gpu, left, &["e"], [&[], &[]]);
    submit(gpu, left, &[], [&[], &[(binary, 0)]]);
    submit(gpu, right, &[], [&[(binary, 0)], &[]]);
    submit(gpu, right, &["f"], [&[], &[]]);

    // The first fence cannot signal until the host does, through the older submit.
    let (fences, buffers) = ([gpu.fence(), gpu.fence()], [work(gpu, "after host")]);
    let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&[9]);
    let batch = vk::SubmitInfo::default()
        .wait_semaphores(&semaphores)
        .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
        .command_buffers(&buffers)
        .push_next(&mut values);
    vulkan!(gpu.device.queue_submit(right, &[batch], fences[0])).unwrap();
    gpu.submit_to(left, &[work(gpu, "g")], fences[1]);
    vulkan!(gpu.device.wait_for_fences(&fences, false, u64::MAX)).unwrap();
    for timeout in [0, 1000] {
        let result = vulkan!(gpu.device.wait_for_fences(&fences, true, timeout));
        assert_eq!(result, Err(vk::Result::TIMEOUT));
    }
    let info = vk::SemaphoreSignalInfo::default().semaphore(line).value(9);
    vulkan!(gpu.device.signal_semaphore(&info)).unwrap();
}
