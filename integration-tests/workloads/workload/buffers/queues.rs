//! Queues that cannot do all that timing needs. The families are those of `Card::discrete`.

use ash::khr::{video_decode_queue, video_queue};
use ash::vk::{self, DeviceQueueCreateFlags as QueueFlags};
use integration_tests::gpu::{Commands, Gpu, Setup};
use integration_tests::harness::eventually;
use integration_tests::workload::{argument, fact};
use integration_tests::{vulkan, workloads};
use sim_driver::Record;

use crate::kit::{AGAIN, Lane, NO_FENCE, ONCE, SIMULTANEOUS, gpu_extended_by, gpu_from, step};

workloads![
    uploads,
    uploads_with_borrowed_resets,
    compute_and_graphics,
    video,
    protected
];

const COMPUTE: u32 = 1;
const TRANSFER: u32 = 2;
const VIDEO: u32 = 3;

fn upload(gpu: &Gpu) -> impl Fn(&Commands) + Copy {
    let (from, to) = (gpu.buffer(4096), gpu.buffer(4096));
    move |commands| commands.copy(&from, &to, 4096)
}

/// Submits the buffer again the instant that its fence signals.
fn resubmit(lane: &Lane, buffer: vk::CommandBuffer) {
    let fence = lane.gpu.fence();
    for _ in 0..100 {
        lane.submit(&[buffer], fence);
        lane.gpu.wait(fence);
    }
}

fn uploads() {
    let gpu = Gpu::default();
    let (lane, upload) = (Lane::new(&gpu, TRANSFER), upload(&gpu));
    let inner = lane.secondary("inner", AGAIN, upload);
    let again = lane.primary("again", AGAIN, |commands| {
        upload(commands);
        commands.execute(&[inner]);
    });
    resubmit(&lane, again);
    let many = lane.primary("many", SIMULTANEOUS, upload);
    lane.run(&[many, many]);
}

/// The argument is the driver's record, which shows when the layer has queries for the queue.
fn uploads_with_borrowed_resets() {
    let gpu = Gpu::new(Setup {
        api_version: vk::API_VERSION_1_1,
        ..Setup::default()
    });
    let (lane, upload) = (Lane::new(&gpu, TRANSFER), upload(&gpu));
    lane.run(&[lane.primary("early", ONCE, upload)]);
    gpu.run(&[gpu.record("lender", |commands| commands.barrier())]);

    let probe = lane.primary("probe", AGAIN, |commands| commands.barrier());
    eventually("a timestamp on the transfer queue", || {
        lane.run(&[probe]);
        let record = Record::load(argument::<String>(0).unwrap()).unwrap();
        let batches = record.batches.iter().filter(|it| it.family == TRANSFER);
        let timed = batches
            .flat_map(|it| &it.commands)
            .any(|it| it.timestamp.is_some());
        fact("probe", timed);
        timed.then_some(())
    });
    for _ in 0..3 {
        lane.run(&[lane.primary("once", ONCE, upload)]);
    }
    let again = lane.primary("again", AGAIN, upload);
    (0..3).for_each(|_| lane.run(&[again]));
}

fn compute_and_graphics() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("k");
    for (family, name) in [(COMPUTE, "compute"), (0, "graphics")] {
        let lane = Lane::new(&gpu, family);
        lane.run(&[lane.primary(name, ONCE, |commands| {
            commands.label("label", || step(commands, &kernel, 3));
        })]);
    }
}

/// The simulated driver looks at none of the parameters.
fn video() {
    let gpu = gpu_extended_by(&[video_queue::NAME, video_decode_queue::NAME]);
    let coding = video_queue::Device::new(&gpu.instance, &gpu.device);
    let decoding = video_decode_queue::Device::new(&gpu.instance, &gpu.device);
    let (coding, decoding, lane) = (coding.fp(), decoding.fp(), Lane::new(&gpu, VIDEO));
    let buffer = lane.primary("picture", AGAIN, |&Commands { handle, .. }| {
        vulkan!((coding.cmd_begin_video_coding_khr)(
            handle,
            &Default::default()
        ));
        vulkan!((coding.cmd_control_video_coding_khr)(
            handle,
            &Default::default()
        ));
        vulkan!((decoding.cmd_decode_video_khr)(handle, &Default::default()));
        vulkan!((coding.cmd_end_video_coding_khr)(
            handle,
            &Default::default()
        ));
    });
    resubmit(&lane, buffer);
}

/// Protected and ordinary batches in one call to a protected queue, and then an ordinary queue.
fn protected() {
    let gpu = gpu_from(|gpu| {
        let ordinary = vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0]);
        let queues = [ordinary, ordinary.flags(QueueFlags::PROTECTED)];
        let mut v11 = vk::PhysicalDeviceVulkan11Features::default().protected_memory(true);
        let mut v13 = vk::PhysicalDeviceVulkan13Features::default().synchronization2(true);
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let info = info.push_next(&mut v11).push_next(&mut v13);
        vulkan!(gpu.instance.create_device(gpu.physical, &info, None))
    });
    let (device, kernel, open) = (&gpu.device, gpu.kernel("k"), Lane::new(gpu, 0));
    let info = vk::DeviceQueueInfo2::default().flags(QueueFlags::PROTECTED);
    let queue = vulkan!(device.get_device_queue2(&info));
    let info = vk::CommandPoolCreateInfo::default().flags(vk::CommandPoolCreateFlags::PROTECTED);
    let pool = vulkan!(device.create_command_pool(&info, None)).unwrap();
    let closed = Lane { gpu, queue, pool };
    let secret = [closed.primary("secret", AGAIN, |commands| step(commands, &kernel, 3))];
    let public = [open.primary("public", AGAIN, |commands| step(commands, &kernel, 5))];

    let mut protection = vk::ProtectedSubmitInfo::default().protected_submit(true);
    let batches = [
        vk::SubmitInfo::default().command_buffers(&public),
        vk::SubmitInfo::default()
            .command_buffers(&secret)
            .push_next(&mut protection),
    ];
    vulkan!(device.queue_submit(queue, &batches, NO_FENCE)).unwrap();
    closed.finish();
    let infos = secret.map(|it| vk::CommandBufferSubmitInfo::default().command_buffer(it));
    let batch = vk::SubmitInfo2::default()
        .flags(vk::SubmitFlags::PROTECTED)
        .command_buffer_infos(&infos);
    vulkan!(device.queue_submit2(queue, &[batch], NO_FENCE)).unwrap();
    closed.finish();
    open.run(&public);
}
