//! Unusual batches.

use std::ffi::c_void;

use ash::vk::{self, PipelineStageFlags as Stage};
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::{vulkan, workloads};

use crate::kit::{
    AGAIN, Lane, NO_FENCE, SIMULTANEOUS, gpu_extended_by, gpu_from, semaphore, step, timeline,
};

workloads![
    without_buffers,
    group_masks,
    group_masks_behind_unknown,
    twice_behind_unknown,
    device_group,
    sparse
];

fn without_buffers() {
    let gpu = Gpu::default();
    let (device, kernel, fence) = (&gpu.device, gpu.kernel("k"), gpu.fence());
    vulkan!(device.queue_submit(gpu.queue, &[], fence)).unwrap();
    gpu.wait(fence);
    vulkan!(device.queue_submit2(gpu.queue, &[], fence)).unwrap();
    gpu.wait(fence);
    vulkan!(device.queue_submit(gpu.queue, &[], NO_FENCE)).unwrap();

    let buffers = [gpu.record("between", |commands| step(commands, &kernel, 3))];
    let [before, after] = [(); 2].map(|()| [semaphore(&gpu, &Default::default())]);
    let (done, stages) = ([timeline(&gpu)], [Stage::ALL_COMMANDS]);
    let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&[7]);
    let waiting = |on| {
        vk::SubmitInfo::default()
            .wait_semaphores(on)
            .wait_dst_stage_mask(&stages)
    };
    let batches = [
        vk::SubmitInfo::default().signal_semaphores(&before),
        waiting(&before)
            .command_buffers(&buffers)
            .signal_semaphores(&after),
        waiting(&after)
            .signal_semaphores(&done)
            .push_next(&mut values),
    ];
    vulkan!(device.queue_submit(gpu.queue, &batches, fence)).unwrap();
    gpu.wait(fence);
    let reached = vk::SemaphoreWaitInfo::default()
        .semaphores(&done)
        .values(&[7]);
    vulkan!(device.wait_semaphores(&reached, u64::MAX)).unwrap();
}

/// Submits twice, so that a missing reset shows. `wrap` gives the start of the batch's chain.
fn submit_with_masks(gpu: &Gpu, mask: u32, wrap: impl FnOnce(*const c_void) -> *const c_void) {
    let (lane, kernel) = (Lane::new(gpu, 0), gpu.kernel("k"));
    let buffers = [("a", AGAIN), ("b", SIMULTANEOUS)]
        .map(|(name, usage)| lane.primary(name, usage, |commands| step(commands, &kernel, 3)));
    let masks = [mask; 2];
    let group = vk::DeviceGroupSubmitInfo::default().command_buffer_device_masks(&masks);
    let mut batch = vk::SubmitInfo::default().command_buffers(&buffers);
    batch.p_next = wrap((&raw const group).cast());
    for _ in 0..2 {
        vulkan!(gpu.device.queue_submit(gpu.queue, &[batch], NO_FENCE)).unwrap();
        lane.finish();
    }
    assert_eq!(group.command_buffer_count, 2);
}

fn group_masks() {
    submit_with_masks(&Gpu::default(), 1, |group| group);
}

fn group_masks_behind_unknown() {
    let mut unknown = vk::BaseInStructure {
        s_type: vk::StructureType::from_raw(1_999_999_000),
        ..Default::default()
    };
    submit_with_masks(&Gpu::default(), 1, |group| {
        unknown.p_next = group.cast();
        (&raw const unknown).cast()
    });
}

/// The structure belongs to an extension that is newer than the layer.
fn twice_behind_unknown() {
    let gpu = gpu_extended_by(&[sim_driver::future_work::NAME]);
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let buffers = [lane.primary("many", SIMULTANEOUS, |commands| step(commands, &kernel, 3)); 2];
    let group = vk::DeviceGroupSubmitInfo::default().command_buffer_device_masks(&[1; 2]);
    let unknown = vk::BaseInStructure {
        s_type: vk::StructureType::from_raw(1_999_999_000),
        p_next: (&raw const group).cast(),
        ..Default::default()
    };
    let mut batch = vk::SubmitInfo::default().command_buffers(&buffers);
    batch.p_next = (&raw const unknown).cast();
    vulkan!(gpu.device.queue_submit(gpu.queue, &[batch], NO_FENCE)).unwrap();
    lane.run(&buffers);
}

fn device_group() {
    let gpu = gpu_from(|gpu| {
        let cards = vulkan!(gpu.instance.enumerate_physical_devices()).unwrap();
        let mut group = vk::DeviceGroupDeviceCreateInfo::default().physical_devices(&cards);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .push_next(&mut group);
        vulkan!(gpu.instance.create_device(gpu.physical, &info, None))
    });
    submit_with_masks(gpu, 0b11, |group| group);
}

/// The bind signals a semaphore that the work waits for.
fn sparse() {
    let enabled = vk::PhysicalDeviceFeatures::default().sparse_binding(true);
    let features = vk::PhysicalDeviceFeatures2::default().features(enabled);
    let gpu = Gpu::new(Setup {
        features: Some((&raw const features).cast()),
        ..Setup::default()
    });
    let (device, kernel) = (&gpu.device, gpu.kernel("k"));
    let info = vk::BufferCreateInfo::default()
        .flags(vk::BufferCreateFlags::SPARSE_BINDING)
        .size(1 << 16)
        .usage(vk::BufferUsageFlags::STORAGE_BUFFER);
    let buffer = gpu.own(
        vulkan!(device.create_buffer(&info, None)),
        ash::Device::destroy_buffer,
    );
    let needs = vulkan!(device.get_buffer_memory_requirements(buffer));
    let memory = gpu.memory(needs, Default::default());
    let ranges = [vk::SparseMemoryBind::default()
        .size(needs.size)
        .memory(memory)];
    let binds = [vk::SparseBufferMemoryBindInfo::default()
        .buffer(buffer)
        .binds(&ranges)];
    let bound = [semaphore(&gpu, &Default::default())];
    let batches = [
        vk::BindSparseInfo::default().buffer_binds(&binds),
        vk::BindSparseInfo::default().signal_semaphores(&bound),
    ];
    vulkan!(device.queue_bind_sparse(gpu.queue, &batches, NO_FENCE)).unwrap();

    let buffers = [gpu.record("after", |commands| step(commands, &kernel, 3))];
    let batch = vk::SubmitInfo::default()
        .wait_semaphores(&bound)
        .wait_dst_stage_mask(&[Stage::ALL_COMMANDS])
        .command_buffers(&buffers);
    vulkan!(device.queue_submit(gpu.queue, &[batch], NO_FENCE)).unwrap();
    vulkan!(device.queue_wait_idle(gpu.queue)).unwrap();
}
