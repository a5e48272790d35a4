//! Programs for the simulated driver, which has several queues, a display and slow compiles.

use std::thread;
use std::time::Duration;

use ash::vk::{self, PresentModeKHR as Mode};
use integration_tests::gpu::{Gpu, Kernel, Setup};
use integration_tests::workload::fact;
use integration_tests::{vulkan, workloads};
use sim_driver::Fault;

use super::{PLANT, USUAL_FRAMES};

workloads![
    every_cause,
    slow_start,
    paced_by_the_display,
    lose_the_device
];

const COMPUTE_FAMILY: u32 = 1;
/// A group takes a microsecond.
pub const PLANT_GROUPS: u32 = PLANT.as_micros() as u32;

pub fn post_processing(gpu: &Gpu, blur: &Kernel, groups: u32) -> vk::CommandBuffer {
    gpu.record("frame", |commands| {
        commands.label("post", || {
            commands.bind(blur, 1);
            vulkan!(
                gpu.device
                    .cmd_dispatch(commands.handle, 1000, groups / 1000, 1)
            );
        });
    })
}

fn compile(gpu: &Gpu, layout: vk::PipelineLayout, nanoseconds: u128) {
    // The module and the pipeline each take this long.
    let ns = nanoseconds as u64 / 2;
    Fault::CompileTime { ns }.inject();
    gpu.own(
        Ok(gpu.churn_pipeline(layout, 16)),
        ash::Device::destroy_pipeline,
    );
}

/// Loads for four seconds in its second frame, and stutters for half a second in its twentieth.
fn slow_start() {
    let gpu = &Gpu::new(Setup::presenting());
    let (mut window, blur) = (gpu.window(Mode::IMMEDIATE), gpu.kernel("blur"));
    for frame in 1..=25 {
        match frame {
            2 => thread::sleep(Duration::from_secs(4)),
            20 => thread::sleep(Duration::from_millis(500)),
            _ => {}
        }
        window.frame(&[post_processing(gpu, &blur, 1000)]);
    }
}

/// Tells the number of each planted frame, as a fact of the plant's name.
fn every_cause() {
    let gpu = &Gpu::new(Setup::presenting());
    let mut window = gpu.window(Mode::IMMEDIATE);
    let [blur, particles] = ["blur", "particles"].map(|name| gpu.kernel(name));
    let (layout, long) = (blur.layout, PLANT.as_nanos());
    let mut frames = 0;
    let mut plant = |name: &str, groups, before: &dyn Fn()| {
        (0..USUAL_FRAMES).for_each(|_| window.frame(&[post_processing(gpu, &blur, 1000)]));
        // With no frame in flight, all of the plant falls into the next.
        vulkan!(gpu.device.device_wait_idle()).unwrap();
        before();
        window.frame(&[post_processing(gpu, &blur, groups)]);
        frames += USUAL_FRAMES + 1;
        fact(name, frames);
    };
    let simulate = |signals: &[vk::Semaphore], fence| {
        let pool = gpu.command_pool(COMPUTE_FAMILY);
        let handle = gpu.allocate(pool, vk::CommandBufferLevel::PRIMARY);
        let buffers = [
            gpu.record_into(handle, Default::default(), &Default::default(), |it| {
                it.bind(&particles, 1);
                vulkan!(
                    gpu.device
                        .cmd_dispatch(handle, 1000, PLANT_GROUPS / 1000, 1)
                );
            }),
        ];
        let batch = vk::SubmitInfo::default()
            .command_buffers(&buffers)
            .signal_semaphores(signals);
        let queue = vulkan!(gpu.device.get_device_queue(COMPUTE_FAMILY, 0));
        vulkan!(gpu.device.queue_submit(queue, &[batch], fence)).unwrap();
    };

    plant("long_dispatch", PLANT_GROUPS, &|| {});
    plant("sleep", 1000, &|| thread::sleep(PLANT));
    plant("semaphore", 1000, &|| {
        let (done, buffers) = ([gpu.semaphore()], [post_processing(gpu, &blur, 1000)]);
        simulate(&done, vk::Fence::null());
        let batch = vk::SubmitInfo::default()
            .wait_semaphores(&done)
            .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
            .command_buffers(&buffers);
        vulkan!(
            gpu.device
                .queue_submit(gpu.queue, &[batch], vk::Fence::null())
        )
        .unwrap();
    });
    plant("fence", 1000, &|| {
        let done = gpu.fence();
        simulate(&[], done);
        gpu.wait(done);
    });
    plant("compile", 1000, &|| compile(gpu, layout, long));
    plant("awaited_compile", 1000, &|| {
        thread::scope(|scope| _ = scope.spawn(|| compile(gpu, layout, 2 * long)));
    });
    thread::scope(|scope| {
        plant("sleep_beside_a_compile", 1000, &|| {
            scope.spawn(|| compile(gpu, layout, 4 * long));
            thread::sleep(PLANT);
        });
    });
}

/// Its frames would take a millisecond.
fn paced_by_the_display() {
    let gpu = Gpu::new(Setup::presenting());
    let (mut window, blur) = (gpu.window(Mode::FIFO), gpu.kernel("blur"));
    (0..12).for_each(|_| window.frame(&[post_processing(&gpu, &blur, 1000)]));
}

fn lose_the_device() {
    let gpu = Gpu::default();
    let buffer = post_processing(&gpu, &gpu.kernel("blur"), 1000);
    gpu.run(&[buffer]);
    Fault::Hold.inject();
    gpu.submit_to(gpu.queue, &[buffer], vk::Fence::null());
    Fault::LoseDevice.inject();
    assert!(vulkan!(gpu.device.queue_wait_idle(gpu.queue)).is_err());
}
