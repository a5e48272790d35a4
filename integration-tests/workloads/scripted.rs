//! Does what its arguments say, one step each, for the tests of the flight recorder and of counter
//! passes.

use std::time::Duration;

use ash::vk;
use integration_tests::gpu::Gpu;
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
