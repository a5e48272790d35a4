//! Does what its arguments say, one step each, for the tests of `record` and `compare`.

use std::time::Duration;

use ash::vk;
use integration_tests::gpu::Gpu;
use integration_tests::vulkan;
use integration_tests::workload::pause;
use sim_driver::Fault;

fn main() {
    let gpu = Gpu::default();
    for step in std::env::args().skip(1) {
        let words: Vec<_> = step.split(' ').collect();
        let number = |index: usize| words.get(index).map_or(1, |it| it.parse().unwrap());
        match words[0] {
            // NAME GROUPS DISPATCHES SUBMISSIONS
            "work" => {
                let buffer = frame(&gpu, words[1], number(2), number(3));
                (0..number(4)).for_each(|_| gpu.run(&[buffer]));
            }
            "allocate" => _ = gpu.buffer(number(1).into()),
            "sleep" => std::thread::sleep(Duration::from_millis(number(1).into())),
            "pause" => pause(words[1]),
            "exit" => std::process::exit(number(1) as i32),
            "fork" => work_in_a_fork(number(1)),
            "abort" => std::process::abort(),
            // More stages than the layer has queries for, while it can get no more.
            "lose" => {
                Fault::FailQueryPools(true).inject();
                gpu.run(&[frame(&gpu, "lost", 1, 20_000)]);
                Fault::FailQueryPools(false).inject();
            }
            "hang" => {
                let (buffer, fence) = (frame(&gpu, "stuck", 1, 1), gpu.fence());
                Fault::Hold.inject();
                gpu.submit_to(gpu.queue, &[buffer], fence);
                pause("hung");
                Fault::Release.inject();
                gpu.wait(fence);
            }
            "lose-device" => {
                Fault::LoseDevice.inject();
                assert!(vulkan!(gpu.device.device_wait_idle()).is_err());
                std::process::exit(0);
            }
            "leave-hung" => {
                let buffer = frame(&gpu, "stuck", 1, 1);
                Fault::Hold.inject();
                gpu.submit_to(gpu.queue, &[buffer], vk::Fence::null());
                std::process::exit(0);
            }
            other => panic!("{other:?} is not a step"),
        }
    }
}

fn frame(gpu: &Gpu, name: &str, groups: u32, dispatches: u32) -> vk::CommandBuffer {
    let kernel = gpu.kernel(name);
    gpu.record("work", |commands| {
        commands.label("frame", || {
            for _ in 0..dispatches {
                commands.dispatch(&kernel, groups, 1);
                commands.barrier();
            }
        });
    })
}

/// The child makes a device of its own, as the worker of a server does.
fn work_in_a_fork(submissions: u32) {
    // SAFETY: no thread of this program holds a lock that the child needs.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let gpu = Gpu::default();
        let buffer = frame(&gpu, "forked", 1, 1);
        (0..submissions).for_each(|_| gpu.run(&[buffer]));
        drop(gpu);
        // SAFETY: the child must not run the parent's exit handlers.
        unsafe { libc::_exit(0) };
    }
    let mut status = 0;
    // SAFETY: `status` is there to be written.
    let ended = unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!((ended, status), (child, 0));
}
