//! A workload in the shape of a small game's frame, which shows what tracing costs.

use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;

use super::commands::{Commands, Job};
use super::gpu::Gpu;
use super::pipelines::{Kernel, Scene};

const DISPATCHES: u32 = 16;
const DRAWS: u32 = 200;
const RUN_TIME: Duration = Duration::from_millis(400);
const FEWEST_FRAMES: usize = 10;

/// Returns the time of each frame. Its dispatches together have `groups`.
pub fn run(gpu: &Gpu, groups: u32, by_hand: bool) -> VkResult<Vec<u64>> {
    let queue = &gpu.queues[0];
    let mut job = Job::new(gpu, queue)?;
    if by_hand {
        job = job.with_timestamps()?;
    }
    let kernel = Kernel::new(gpu)?;
    let draws = queue.flags.contains(vk::QueueFlags::GRAPHICS);
    let scene = draws.then(|| Scene::new(gpu)).transpose()?;
    let record = |commands: &mut Commands| {
        commands.timestamp();
        for _ in 0..DISPATCHES {
            commands.dispatch(&kernel, groups.div_ceil(DISPATCHES));
            commands.timestamp();
            commands.barrier();
            commands.timestamp();
        }
        if let Some(scene) = &scene {
            commands.render_pass(scene, DRAWS);
            commands.timestamp();
        }
    };
    let mut frame = || {
        let began = Instant::now();
        job.submit(record, || ())?.wait()?;
        std::hint::black_box(job.intervals());
        Ok(began.elapsed().as_nanos() as u64)
    };
    // Drivers compile and allocate in the first frame.
    frame()?;
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < FEWEST_FRAMES || began.elapsed() < RUN_TIME {
        times.push(frame()?);
    }
    Ok(times)
}
