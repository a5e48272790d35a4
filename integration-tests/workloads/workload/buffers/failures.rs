//! A simulated driver that runs out of memory for a while, or loses its device.

use ash::vk;
use integration_tests::gpu::{Commands, Gpu};
use integration_tests::workload::argument;
use integration_tests::{vulkan, workloads};
use sim_driver::Fault;

use crate::kit::{AGAIN, Lane, NO_FENCE, SIMULTANEOUS, held_back, step};

workloads![
    no_query_pools,
    short_of,
    many_while_short_of_buffers,
    recorded_while_short_of_buffers,
    failed_submits,
    failed_fence_submits,
    dropped_timestamps,
    lost_behind_a_signalled_fence,
    lost_after_secondaries
];

fn no_query_pools() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("k");
    Fault::FailQueryPools(true).inject();
    let during = gpu.record("during", |commands| step(commands, &kernel, 3));
    (0..3).for_each(|_| gpu.run(&[during]));
    Fault::FailQueryPools(false).inject();
    gpu.run(&[
        during,
        gpu.record("after", |commands| step(commands, &kernel, 5)),
    ]);
}

/// The buffers hold timestamps by the time that what the argument names runs out.
fn short_of() {
    let fault = match argument::<String>(0).unwrap().as_str() {
        "memory" => Fault::FailMemory,
        "fences" => Fault::FailFences,
        "buffers" => Fault::FailCommandBuffers,
        other => panic!("{other} cannot run out"),
    };
    let gpu = Gpu::default();
    let (lane, kernel, fence) = (Lane::new(&gpu, 0), gpu.kernel("k"), gpu.fence());
    let again = lane.primary("again", AGAIN, |commands| step(commands, &kernel, 3));
    let many = lane.primary("many", SIMULTANEOUS, |commands| step(commands, &kernel, 5));
    fault(true).inject();
    for _ in 0..20 {
        lane.submit(&[again], fence);
        gpu.wait(fence);
    }
    held_back(&gpu, || {
        (0..10).for_each(|_| lane.submit(&[many, many], NO_FENCE))
    });
    fault(false).inject();
    lane.run(&[again, many]);
}

/// Ten buffers that hold timestamps are each pending twice, and no command buffer can be had.
fn many_while_short_of_buffers() {
    let gpu = Gpu::default();
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let record = |()| lane.primary("many", SIMULTANEOUS, |commands| step(commands, &kernel, 3));
    let buffers = [(); 10].map(record);
    Fault::FailCommandBuffers(true).inject();
    Fault::FailFences(true).inject();
    held_back(&gpu, || {
        for buffer in buffers {
            lane.submit(&[buffer, buffer], NO_FENCE);
        }
    });
}

fn recorded_while_short_of_buffers() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("k");
    let buffer = gpu.allocate(gpu.pool, vk::CommandBufferLevel::PRIMARY);
    for is_short in [true, false] {
        Fault::FailCommandBuffers(is_short).inject();
        let body = |commands: &Commands| step(commands, &kernel, 3);
        gpu.record_into(
            gpu.name(buffer, "many"),
            SIMULTANEOUS,
            &Default::default(),
            body,
        );
        Fault::FailCommandBuffers(false).inject();
        gpu.run(&[buffer, buffer]);
    }
}

fn failed_submits() {
    let gpu = Gpu::default();
    let (kernel, fence) = (gpu.kernel("k"), gpu.fence());
    let buffers = [gpu.record("retried", |commands| {
        commands.label("label", || step(commands, &kernel, 3));
    })];
    let batch = vk::SubmitInfo::default().command_buffers(&buffers);
    for fence_of_failure in [fence, NO_FENCE] {
        Fault::FailSubmits { count: 1 }.inject();
        let result = vulkan!(
            gpu.device
                .queue_submit(gpu.queue, &[batch], fence_of_failure)
        );
        assert_eq!(result, Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
        gpu.submit_to(gpu.queue, &buffers, fence);
        gpu.wait(fence);
    }
}

/// Where the program has a fence and the layer needs one too, it follows in a call of its own.
fn failed_fence_submits() {
    let gpu = Gpu::default();
    let (kernel, fence) = (gpu.kernel("k"), gpu.fence());
    let buffer =
        Lane::new(&gpu, 0).primary("work", SIMULTANEOUS, |commands| step(commands, &kernel, 3));
    for failing in [true, true, false] {
        Fault::FailEmptySubmits(failing).inject();
        gpu.submit_to(gpu.queue, &[buffer], fence);
        gpu.wait(fence);
    }
}

/// The driver forgets the timestamps of the first and the last of 40 buffers.
fn dropped_timestamps() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("k");
    for round in 0..40 {
        Fault::DropTimestamps(round == 0 || round == 39).inject();
        gpu.run(&[gpu.record("work", |commands| step(commands, &kernel, 3))]);
    }
}

/// A reset of the GPU signals the fence of work that never ran, and the next submit tells of it.
fn lost_behind_a_signalled_fence() {
    let gpu = Gpu::default();
    let (lane, kernel, fence) = (Lane::new(&gpu, 0), gpu.kernel("k"), gpu.fence());
    let buffers = [lane.primary("again", AGAIN, |commands| step(commands, &kernel, 3))];
    Fault::DropTimestamps(true).inject();
    lane.submit(&buffers, fence);
    gpu.wait(fence);
    Fault::LoseDevice.inject();
    let batch = vk::SubmitInfo::default().command_buffers(&buffers);
    let result = vulkan!(gpu.device.queue_submit(gpu.queue, &[batch], fence));
    assert_eq!(result, Err(vk::Result::ERROR_DEVICE_LOST));
    std::process::exit(0);
}

/// The memory in which a primary set its secondary's timestamps aside is free again by the time
/// that a submission, which never runs, needs some for its results.
fn lost_after_secondaries() {
    let gpu = Gpu::default();
    let (kernel, fence) = (gpu.kernel("k"), gpu.fence());
    let pool = vulkan!(gpu.device.create_command_pool(&Default::default(), None)).unwrap();
    let lane = Lane {
        gpu: &gpu,
        queue: gpu.queue,
        pool,
    };
    let shared = lane.secondary("shared", SIMULTANEOUS, |commands| {
        step(commands, &kernel, 3)
    });
    lane.run(&[lane.primary("done", AGAIN, |commands| commands.execute(&[shared]))]);
    // The layer holds on to the buffers until it has read their results.
    std::thread::sleep(std::time::Duration::from_millis(200));
    vulkan!(gpu.device.destroy_command_pool(pool, None));
    let held = gpu.record("held", |commands| step(commands, &kernel, 3));
    Fault::Hold.inject();
    gpu.submit_to(gpu.queue, &[held], fence);
    Fault::LoseDevice.inject();
    let waited = vulkan!(gpu.device.wait_for_fences(&[fence], true, u64::MAX));
    assert_eq!(waited, Err(vk::Result::ERROR_DEVICE_LOST));
}
