//! Workloads that keep making and destroying things.

use std::sync::mpsc::{self, TryRecvError};
use std::time::Duration;

use ash::vk::{
    self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage, RenderingFlags,
};
use integration_tests::workload::{fact, pause};
use integration_tests::{vulkan, workloads};

use super::{Stepper, usage};

workloads![reloading, soaking, every_path];

/// Each device comes with an instance, and a copy of the loader, of its own.
fn reloading() {
    for _ in 0..100 {
        Stepper::new().run("work");
        usage::report();
    }
}

/// A frame of a secondary in a primary, from a pool that lives no longer than they do.
fn fresh_frame(stepper: &Stepper, number: u64) {
    let Stepper { gpu, kernel } = stepper;
    let pool = vulkan!(gpu.device.create_command_pool(&Default::default(), None)).unwrap();
    let [primary, secondary] = [Level::PRIMARY, Level::SECONDARY].map(|it| gpu.allocate(pool, it));
    gpu.name(primary, &format!("frame {number}"));
    gpu.name(secondary, &format!("part {number}"));
    gpu.name(kernel.pipeline, &format!("step {number}"));
    gpu.record_into(secondary, Usage::empty(), &Default::default(), |commands| {
        commands.dispatch(kernel, 16, 10);
    });
    gpu.record_into(primary, Usage::empty(), &Default::default(), |commands| {
        commands.label(&format!("label {number}"), || {
            commands.execute(&[secondary])
        });
    });
    gpu.queue_label(gpu.queue, c"present", || gpu.run(&[primary]));
    if number.is_multiple_of(2) {
        vulkan!(gpu.device.free_command_buffers(pool, &[primary, secondary]));
    }
    vulkan!(gpu.device.destroy_command_pool(pool, None));
}

/// Draws on one lasting device and a series of brief ones, until its input ends. For each line of
/// input, it reports its usage between two of the brief ones.
fn soaking() {
    let (asker, questions) = mpsc::channel();
    std::thread::spawn(move || std::io::stdin().lines().for_each(|_| _ = asker.send(())));
    let (lasting, mut frames) = (Stepper::new(), 0);
    loop {
        let question = questions.try_recv();
        if question == Err(TryRecvError::Disconnected) {
            break;
        }
        let brief = Stepper::new();
        for stepper in [&lasting, &brief].repeat(10) {
            frames += 1;
            fresh_frame(stepper, frames);
            std::thread::sleep(Duration::from_millis(3));
        }
        drop(brief);
        if question.is_ok() {
            usage::report();
            println!("paused measured");
        }
    }
    fact("frames", frames);
}

/// Both kinds of submit, chains on a device and on a batch, secondaries, a suspended pass, and
/// every way to be rid of a buffer.
fn every_path() {
    for _ in 0..2 {
        let stepper = Stepper::new();
        let (gpu, device) = (&stepper.gpu, &stepper.gpu.device);
        (1..=2).for_each(|number| fresh_frame(&stepper, number));

        let target = gpu.target(16, 0);
        let triangles = gpu.triangles(&target, true);
        let halves = [RenderingFlags::SUSPENDING, RenderingFlags::RESUMING].map(|flags| {
            gpu.record("half", |commands| {
                commands.rendering(&target, flags, || commands.draw(triangles, 1));
            })
        });
        let halves = halves.map(|it| vk::CommandBufferSubmitInfo::default().command_buffer(it));
        let batch = vk::SubmitInfo2::default().command_buffer_infos(&halves);
        let fence = gpu.fence();
        vulkan!(device.queue_submit2(gpu.queue, &[batch], fence)).unwrap();
        gpu.wait(fence);

        let buffers = [stepper.record("chained")];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default();
        let mut masks = vk::DeviceGroupSubmitInfo::default().command_buffer_device_masks(&[1]);
        let batch = vk::SubmitInfo::default()
            .command_buffers(&buffers)
            .push_next(&mut values)
            .push_next(&mut masks);
        vulkan!(device.queue_submit(gpu.queue, &[batch], fence)).unwrap();
        gpu.wait(fence);
        vulkan!(device.reset_command_buffer(buffers[0], Default::default())).unwrap();
        vulkan!(device.reset_command_pool(gpu.pool, Default::default())).unwrap();
    }
    pause("done");
}
