//! Frames whose work is spread over buffers and queues.

use ash::vk;
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::{vulkan, workloads};

use crate::kit::{Lane, NO_FENCE, ONCE, step, timeline};

workloads![presents, steps];

/// Frame n has n groups on the graphics queue, and 10 n on the compute queue. The present does not
/// wait for those, and they run only after the last frame has been shown.
fn presents() {
    let gpu = Gpu::new(Setup::presenting());
    let (kernel, compute, gate) = (gpu.kernel("k"), Lane::new(&gpu, 1), timeline(&gpu));
    let mut window = gpu.window(vk::PresentModeKHR::FIFO);
    let waits = [vk::SemaphoreSubmitInfo::default().semaphore(gate).value(1)];
    let batch = vk::SubmitInfo2::default().wait_semaphore_infos(&waits);
    vulkan!(gpu.device.queue_submit2(compute.queue, &[batch], NO_FENCE)).unwrap();
    for frame in 1..=4 {
        let late = compute.primary("late", ONCE, |it| step(it, &kernel, 10 * frame));
        compute.submit(&[late], NO_FENCE);
        window.frame(&[gpu.record("shown", |it| step(it, &kernel, frame))]);
    }
    vulkan!(gpu.device.queue_wait_idle(gpu.queue)).unwrap();
    let open = vk::SemaphoreSignalInfo::default().semaphore(gate).value(1);
    vulkan!(gpu.device.signal_semaphore(&open)).unwrap();
    compute.finish();
}

/// Labels named `step`: two within one buffer, one across submissions, and one on the queue.
fn steps() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("k");
    gpu.run(&[gpu.record("first", |it| {
        step(it, &kernel, 100);
        it.label("step", || step(it, &kernel, 1));
        it.label("step", || {
            step(it, &kernel, 2);
            it.label("inner", || step(it, &kernel, 3));
        });
        step(it, &kernel, 200);
        it.begin_label("step");
        step(it, &kernel, 4);
    })]);
    gpu.run(&[gpu.record("second", |it| {
        step(it, &kernel, 5);
        it.end_label();
        step(it, &kernel, 300);
    })]);
    gpu.queue_label(gpu.queue, c"step", || {
        for groups in [6, 7] {
            gpu.run(&[gpu.record("queued", |it| step(it, &kernel, groups))]);
        }
    });
}
