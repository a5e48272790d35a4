//! Whole frames, floods and lifetimes.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ash::vk::{self, CommandBufferUsageFlags as Usage};
use integration_tests::gpu::Gpu;
use integration_tests::workload::{argument, fact, our_threads, status_bytes};
use integration_tests::{vulkan, workloads};

use crate::by_hand::Timestamps;

workloads![idle_submits, start_up, frames, busy_frames, stream];

/// Reports the layer's threads once they have gone to sleep, and again after many submits.
fn idle_submits() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("step");
    let buffer = gpu.record("work", |it| it.dispatch(&kernel, 1, 1));
    let turns = || {
        our_threads()
            .into_iter()
            .filter(|it| it.0.starts_with("stagelight"))
            .collect::<Vec<_>>()
    };
    loop {
        let before = turns();
        std::thread::sleep(Duration::from_millis(500));
        if turns() == before {
            break;
        }
    }
    let before = our_threads();
    (0..1000).for_each(|_| gpu.run(&[buffer]));
    fact("threads", [before, our_threads()]);
}

fn start_up() {
    let start = Instant::now();
    let _gpu = Gpu::default();
    fact("ms", start.elapsed().as_secs_f64() * 1e3);
}

/// Records, submits and waits for each frame: four dispatches, and two passes of 100 draws.
/// Takes the number of frames and of groups in a dispatch.
fn frames() {
    let gpu = Gpu::default();
    let kernels = ["a", "b", "c", "d"].map(|name| gpu.kernel(name));
    let targets = [(); 2].map(|()| gpu.target(32, 0));
    let pipeline = gpu.triangles(&targets[0], false);
    let buffer = gpu.record("frame", |it| targets.iter().for_each(|at| it.prepare(at)));
    gpu.run(&[buffer]);
    let (mut timestamps, fence) = (Timestamps::new(&gpu, 7), gpu.fence());
    let frame = |_| {
        let start = Instant::now();
        gpu.record_into(buffer, Usage::ONE_TIME_SUBMIT, &Default::default(), |it| {
            timestamps.begin(it);
            for kernel in &kernels {
                it.dispatch(kernel, argument(1).unwrap(), 100);
                timestamps.write(it);
            }
            for target in &targets {
                let draws = || (0..100).for_each(|_| it.draw(pipeline, 1));
                it.render_pass(target, vk::SubpassContents::INLINE, draws);
                timestamps.write(it);
            }
            timestamps.end(it);
        });
        gpu.submit_to(gpu.queue, &[buffer], fence);
        gpu.wait(fence);
        timestamps.read(&gpu);
        start.elapsed()
    };
    let mut times: Vec<_> = (0..argument::<u32>(0).unwrap()).map(frame).collect();
    times.sort();
    fact("ms", times[times.len() / 2].as_secs_f64() * 1e3);
    fact("cpu_ms", cpu_ms());
}

/// Returns for how long all threads of the process have run.
fn cpu_ms() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

/// Does the same sums in each frame, on a stack that is deeper than a sample can hold.
fn busy_frames() {
    fn sums(depth: u32) -> u64 {
        let room = black_box([0_u8; 1024]);
        let sum = match depth {
            0 => (0..2_000_000).fold(1, |sum: u64, step| {
                (sum ^ step).wrapping_mul(0x9e37_79b9).rotate_left(7)
            }),
            _ => sums(black_box(depth - 1)),
        };
        black_box((&room, sum)).1
    }
    let gpu = Gpu::default();
    let kernel = gpu.kernel("step");
    let buffer = gpu.record("work", |it| it.dispatch(&kernel, 1, 1));
    let before = cpu_ms();
    for _ in 0..100 {
        sums(40);
        gpu.run(&[buffer]);
    }
    fact("cpu_ms", cpu_ms() - before);
}

/// Takes the number of frames, the stages in each, and the stages a second. It ends when the
/// layer has delivered them all.
fn stream() {
    let [frames, stages, rate] = [0, 1, 2].map(|index| argument::<u32>(index).unwrap());
    let gpu = Gpu::default();
    let kernel = gpu.kernel("horizontal blur");
    let buffer = gpu.record("frame", |it| {
        it.bind(&kernel, 1);
        // With no groups, they take the simulated GPU no time.
        (1..stages).for_each(|_| vulkan!(it.device.cmd_dispatch(it.handle, 0, 1, 1)));
    });
    let (start, period) = (Instant::now(), Duration::from_secs(stages.into()) / rate);
    for frame in 0..frames {
        std::thread::sleep((start + period * frame).saturating_duration_since(Instant::now()));
        gpu.run(&[buffer]);
    }
    drop(gpu);
    fact("seconds", start.elapsed().as_secs_f64());
    fact("peak", status_bytes("VmHWM:"));
    fact("threads", our_threads());
}
