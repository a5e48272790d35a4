//! Queues that are fetched in many ways, fed by many threads, and made to wait.

use ash::vk;
use integration_tests::gpu::Gpu;
use integration_tests::workload::{argument, pause};
use integration_tests::{vulkan, workloads};

use super::{one_step, record_for, step};

workloads![fetched_repeatedly, sixteen_threads, wait_before_signal];

/// Every queue that can dispatch, as its family and index.
fn compute_queues(gpu: &Gpu) -> Vec<(u32, u32)> {
    let families = vulkan!(
        gpu.instance
            .get_physical_device_queue_family_properties(gpu.physical)
    );
    let able = (0..)
        .zip(families)
        .filter(|(_, it)| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
    able.flat_map(|(family, it)| (0..it.queue_count).map(move |index| (family, index)))
        .collect()
}

/// Fetches each queue anew for each submit: by `vkGetDeviceQueue2` first, then thrice the old way.
fn fetched_repeatedly() {
    let gpu = Gpu::default();
    let (kernel, fence) = (gpu.kernel("step"), gpu.fence());
    for (family, index) in compute_queues(&gpu) {
        let name = format!("{family}.{index}");
        let buffer = record_for(&gpu, family, &name, |commands| step(commands, &kernel));
        let info = vk::DeviceQueueInfo2::default()
            .queue_family_index(family)
            .queue_index(index);
        for round in 0..4 {
            let queue = match round {
                0 => vulkan!(gpu.device.get_device_queue2(&info)),
                _ => vulkan!(gpu.device.get_device_queue(family, index)),
            };
            gpu.submit_to(queue, &[buffer], fence);
            gpu.wait(fence);
        }
    }
}

/// Each thread fetches a queue, and names, records and submits twenty buffers.
fn sixteen_threads() {
    let gpu = &Gpu::default();
    let queues: Vec<_> = compute_queues(gpu)
        .into_iter()
        .map(std::sync::Mutex::new)
        .collect();
    let start = &std::sync::Barrier::new(16);
    std::thread::scope(|scope| {
        for (thread, shared) in (0..16).zip(queues.iter().cycle()) {
            scope.spawn(move || {
                let (kernel, fence) = (gpu.kernel(&format!("k{thread}")), gpu.fence());
                let (family, index) = *shared.lock().unwrap();
                start.wait();
                let queue = vulkan!(gpu.device.get_device_queue(family, index));
                for _ in 0..20 {
                    let buffer = record_for(gpu, family, &format!("b{thread}"), |it| {
                        it.label(&format!("l{thread}"), || step(it, &kernel));
                    });
                    let turn = shared.lock().unwrap();
                    gpu.submit_to(queue, &[buffer], fence);
                    drop(turn);
                    gpu.wait(fence);
                }
            });
        }
    });
}

/// Twice, submits work that waits for a timeline value, and has a thread wait for its fence. Only
/// after a pause comes the signal: from the `host`, or from a second `queue`.
fn wait_before_signal() {
    let gpu = Gpu::default();
    let by_queue = argument::<String>(0).unwrap() == "queue";
    let mut kind =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
    let semaphore = vulkan!(gpu.device.create_semaphore(&info, None));
    let (semaphore, fence) = (
        gpu.own(semaphore, ash::Device::destroy_semaphore),
        gpu.fence(),
    );
    pause("ready");
    for value in 1..=2 {
        let [waits, behind, signals] =
            ["waits", "behind", "signals"].map(|name| one_step(&gpu, name));
        let point = [vk::SemaphoreSubmitInfo::default()
            .semaphore(semaphore)
            .value(value)
            .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)];
        let submit = |queue, buffer, batch: vk::SubmitInfo2| {
            let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(buffer)];
            let batch = batch.command_buffer_infos(&buffers);
            vulkan!(gpu.device.queue_submit2(queue, &[batch], vk::Fence::null())).unwrap();
        };
        let batch = vk::SubmitInfo2::default();
        submit(gpu.queue, waits, batch.wait_semaphore_infos(&point));
        gpu.submit_to(gpu.queue, &[behind], fence);
        std::thread::scope(|scope| {
            scope.spawn(|| gpu.wait(fence));
            pause(&format!("blocked {value}"));
            if by_queue {
                let other = vulkan!(gpu.device.get_device_queue(0, 1));
                submit(other, signals, batch.signal_semaphore_infos(&point));
            } else {
                let info = vk::SemaphoreSignalInfo::default()
                    .semaphore(semaphore)
                    .value(value);
                vulkan!(gpu.device.signal_semaphore(&info)).unwrap();
            }
        });
    }
}
