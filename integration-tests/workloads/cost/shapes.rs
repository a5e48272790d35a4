//! Frames of the shapes that engines have, on any driver. Each workload takes the number of frames,
//! and measures the sections `record` and `submit` of each.

use std::time::{Duration, Instant};

use ash::vk::{self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage};
use integration_tests::gpu::{Commands, Gpu};
use integration_tests::workload::{argument, section};
use integration_tests::{vulkan, workloads};

use crate::by_hand::Timestamps;

workloads![one_primary, twenty_primaries, secondaries, game_frame];

/// A driver that executes nothing would otherwise run 200,000 frames a second, as no GPU does.
const FRAME_TIME: Duration = Duration::from_micros(500);

/// Records `count` primaries for each frame with `body`, submits them in one call, and waits.
/// The submit has a fence unless a second argument says `unfenced`.
fn run_frames(gpu: &Gpu, count: usize, mut body: impl FnMut(&Commands, &mut Timestamps)) {
    let buffers = Vec::from_iter((0..count).map(|_| gpu.allocate(gpu.pool, Level::PRIMARY)));
    let mut timestamps = Vec::from_iter((0..count).map(|_| Timestamps::new(gpu, 64)));
    let is_fenced = argument::<String>(1).is_none_or(|word| word != "unfenced");
    let fence = is_fenced.then(|| gpu.fence());
    for _ in 0..argument(0).unwrap() {
        let next_frame = Instant::now() + FRAME_TIME;
        section("record", 1, &mut || {
            for (&buffer, timestamps) in buffers.iter().zip(&mut timestamps) {
                timestamps.read(gpu);
                let usage = Usage::ONE_TIME_SUBMIT;
                gpu.record_into(buffer, usage, &Default::default(), |commands| {
                    timestamps.begin(commands);
                    body(commands, timestamps);
                    timestamps.end(commands);
                });
            }
        });
        section("submit", 1, &mut || {
            gpu.submit_to(gpu.queue, &buffers, fence.unwrap_or_default());
        });
        match fence {
            Some(fence) => gpu.wait(fence),
            None => vulkan!(gpu.device.queue_wait_idle(gpu.queue)).unwrap(),
        }
        while Instant::now() < next_frame {
            std::hint::spin_loop();
        }
    }
}

fn primaries(count: usize) {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("step");
    run_frames(&gpu, count, |commands, timestamps| {
        commands.dispatch(&kernel, 1, 1);
        timestamps.write(commands);
    });
}

fn one_primary() {
    primaries(1);
}

fn twenty_primaries() {
    primaries(20);
}

/// One pass of 100 secondaries, with a draw in each.
fn secondaries() {
    let gpu = Gpu::default();
    let target = gpu.target(16, 0);
    let pipeline = gpu.triangles(&target, false);
    let inherited = vk::CommandBufferInheritanceInfo::default().render_pass(target.pass);
    let buffers = Vec::from_iter((0..100).map(|_| gpu.allocate(gpu.pool, Level::SECONDARY)));
    run_frames(&gpu, 1, |commands, timestamps| {
        for &buffer in &buffers {
            let usage = Usage::ONE_TIME_SUBMIT | Usage::RENDER_PASS_CONTINUE;
            gpu.record_into(buffer, usage, &inherited, |inner| inner.draw(pipeline, 1));
        }
        let contents = vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
        commands.render_pass(&target, contents, || commands.execute(&buffers));
        timestamps.write(commands);
    });
}

/// 50 dispatches, and a pass of 2,000 draws.
fn game_frame() {
    let gpu = Gpu::default();
    let kernels = ["cull", "blur"].map(|name| gpu.kernel(name));
    let target = gpu.target(16, 0);
    let pipeline = gpu.triangles(&target, false);
    run_frames(&gpu, 1, |commands, timestamps| {
        for kernel in kernels.iter().cycle().take(50) {
            commands.dispatch(kernel, 1, 1);
            timestamps.write(commands);
        }
        commands.render_pass(&target, vk::SubpassContents::INLINE, || {
            commands.draw(pipeline, 1);
            (1..2000).for_each(|_| vulkan!(gpu.device.cmd_draw(commands.handle, 3, 1, 0, 0)));
        });
        timestamps.write(commands);
    });
}
