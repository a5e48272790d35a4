//! Very much work. The arguments say how much.

use integration_tests::gpu::{Commands, Gpu, Kernel};
use integration_tests::workload::argument;
use integration_tests::{vulkan, workloads};
use sim_driver::Fault;

use crate::kit::{AGAIN, Lane, NO_FENCE, SIMULTANEOUS, held_back, step};

workloads![long_frames, back_to_back, long_buffers, pile_up];

fn dispatches(commands: &Commands, kernel: &Kernel, count: u32, groups: u32) {
    commands.bind(kernel, 1);
    for _ in 0..count {
        vulkan!(commands.device.cmd_dispatch(commands.handle, groups, 1, 1));
    }
}

/// Three frames in flight, each with so many dispatches of so many groups.
fn long_frames() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("k");
    let (count, groups) = (argument(0).unwrap(), argument(1).unwrap());
    let frames = [(); 3].map(|()| gpu.record("frame", |it| dispatches(it, &kernel, count, groups)));
    held_back(&gpu, || {
        for frame in frames {
            gpu.submit_to(gpu.queue, &[frame], NO_FENCE);
        }
    });
}

/// So many submissions, with no wait between them.
fn back_to_back() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("k");
    for _ in 0..argument(0).unwrap() {
        let frame = gpu.record("frame", |commands| dispatches(commands, &kernel, 1, 1));
        gpu.submit_to(gpu.queue, &[frame], NO_FENCE);
    }
    vulkan!(gpu.device.queue_wait_idle(gpu.queue)).unwrap();
}

/// A buffer with so many dispatches, twice, and then a short one.
fn long_buffers() {
    let gpu = Gpu::default();
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let usage = if argument(1) == Some(true) {
        SIMULTANEOUS
    } else {
        AGAIN
    };
    let long = lane.primary("long", usage, |it| {
        dispatches(it, &kernel, argument(0).unwrap(), 0)
    });
    lane.run(&[long]);
    lane.run(&[long]);
    lane.run(&[lane.primary("short", AGAIN, |commands| step(commands, &kernel, 3))]);
}

/// So many submissions of a buffer with so many dispatches, all pending at once.
fn pile_up() {
    let gpu = Gpu::default();
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let (submissions, count): (u32, _) = (argument(0).unwrap(), argument(1).unwrap());
    let many = lane.primary("many", SIMULTANEOUS, |it| dispatches(it, &kernel, count, 0));
    Fault::Hold.inject();
    (0..submissions).for_each(|_| lane.submit(&[many], NO_FENCE));
    Fault::Release.inject();
    lane.finish();
}
