//! Programs whose GPU work hangs, or only looks as if it did. They need the simulated driver.

use std::time::{Duration, Instant};

use ash::vk::{self, PipelineStageFlags as Stage};
use integration_tests::gpu::Gpu;
use integration_tests::workload::argument;
use integration_tests::{vulkan, workloads};
use sim_driver::Fault;

workloads![
    stuck,
    lost,
    stuck_briefly,
    stuck_when_resubmitted,
    never_started,
    behind_a_hung_queue,
    patient
];

/// Several times the timeout that the tests set.
const A_LONG_TIME: Duration = Duration::from_millis(1200);

/// Waits until the layer has warned. The tests' stderr is a file.
fn await_warning() {
    let start = Instant::now();
    let stderr = || std::fs::read_to_string("/proc/self/fd/2").unwrap();
    while !stderr().contains("stagelight: ") {
        assert!(start.elapsed() < Duration::from_secs(20), "no warning came");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The second of three dispatches is `culprit`, within the labels `outer` and `inner`.
fn work(gpu: &Gpu) -> vk::CommandBuffer {
    let [first, culprit, last] = ["first", "culprit", "last"].map(|name| gpu.kernel(name));
    gpu.record("work", |commands| {
        commands.label("outer", || {
            commands.label("before", || commands.dispatch(&first, 1, 1));
            commands.label("inner", || commands.dispatch(&culprit, 1, 1));
        });
        commands.dispatch(&last, 1, 1);
    })
}

/// Submits what will stick in a dispatch, counted from 1. An innocent submission comes before it.
fn submit_stuck(
    gpu: &Gpu,
    before: vk::CommandBuffer,
    buffer: vk::CommandBuffer,
    nth: u64,
) -> vk::Fence {
    gpu.run(&[before]);
    Fault::Stick { nth }.inject();
    let fence = gpu.fence();
    gpu.submit_to(gpu.queue, &[buffer], fence);
    fence
}

fn release_after_warning(gpu: &Gpu, fence: vk::Fence) {
    await_warning();
    Fault::Release.inject();
    gpu.wait(fence);
}

fn stuck() {
    let gpu = Gpu::default();
    release_after_warning(&gpu, submit_stuck(&gpu, work(&gpu), work(&gpu), 2));
}

fn lost() {
    let gpu = Gpu::default();
    let fence = submit_stuck(&gpu, work(&gpu), work(&gpu), 2);
    std::thread::sleep(Duration::from_millis(300));
    Fault::LoseDevice.inject();
    let waited = vulkan!(gpu.device.wait_for_fences(&[fence], true, u64::MAX));
    assert_eq!(waited, Err(vk::Result::ERROR_DEVICE_LOST));
}

fn stuck_briefly() {
    let gpu = Gpu::default();
    let fence = submit_stuck(&gpu, work(&gpu), work(&gpu), 2);
    std::thread::sleep(A_LONG_TIME);
    Fault::Release.inject();
    gpu.wait(fence);
}

/// The buffer has run to its end before, and sticks in the dispatch that the argument gives.
fn stuck_when_resubmitted() {
    let gpu = Gpu::default();
    let buffer = work(&gpu);
    let fence = submit_stuck(&gpu, buffer, buffer, argument(0).unwrap());
    release_after_warning(&gpu, fence);
}

/// The buffer has run to its end before, and the GPU does not begin it again.
fn never_started() {
    let gpu = Gpu::default();
    let (buffer, fence) = (work(&gpu), gpu.fence());
    gpu.run(&[buffer]);
    Fault::Hold.inject();
    gpu.submit_to(gpu.queue, &[buffer], fence);
    release_after_warning(&gpu, fence);
}

/// Every value of a timeline is 1.
fn submit(
    gpu: &Gpu,
    queue: u32,
    waits: &[vk::Semaphore],
    buffer: vk::CommandBuffer,
    signals: &[vk::Semaphore],
) {
    let mut values = vk::TimelineSemaphoreSubmitInfo::default()
        .wait_semaphore_values(&[1][..waits.len()])
        .signal_semaphore_values(&[1][..signals.len()]);
    let buffers = [buffer];
    let batch = vk::SubmitInfo::default()
        .wait_semaphores(waits)
        .wait_dst_stage_mask(&[Stage::ALL_COMMANDS][..waits.len()])
        .command_buffers(&buffers)
        .signal_semaphores(signals)
        .push_next(&mut values);
    let queue = vulkan!(gpu.device.get_device_queue(0, queue));
    vulkan!(gpu.device.queue_submit(queue, &[batch], vk::Fence::null())).unwrap();
}

/// The second queue sticks, and the first waits for it through the kind of semaphore that the
/// argument names.
fn behind_a_hung_queue() {
    let gpu = Gpu::default();
    let link = match argument::<String>(0).unwrap().as_str() {
        "timeline" => gpu.timeline(),
        _ => gpu.semaphore(),
    };
    let (hanging, waiting) = (work(&gpu), work(&gpu));
    Fault::Stick { nth: 2 }.inject();
    submit(&gpu, 1, &[], hanging, &[link]);
    submit(&gpu, 0, &[link], waiting, &[]);
    await_warning();
    std::thread::sleep(A_LONG_TIME / 2);
    Fault::Release.inject();
}

/// One queue waits long for the host, with more work behind that, while another runs a long batch
/// of short dispatches.
fn patient() {
    const DISPATCHES: u32 = 120;
    let gpu = Gpu::default();
    let (go, kernel) = (gpu.timeline(), gpu.kernel("step"));
    // A work group takes a microsecond.
    let groups = A_LONG_TIME.as_micros() as u32 / DISPATCHES;
    let long = gpu.record("long", |commands| {
        (0..DISPATCHES).for_each(|_| commands.dispatch(&kernel, groups, 1));
    });
    Fault::ShowProgress(true).inject();
    submit(&gpu, 1, &[go], work(&gpu), &[]);
    submit(&gpu, 1, &[], work(&gpu), &[]);
    gpu.run(&[long]);
    let signal = vk::SemaphoreSignalInfo::default().semaphore(go).value(1);
    vulkan!(gpu.device.signal_semaphore(&signal)).unwrap();
}
