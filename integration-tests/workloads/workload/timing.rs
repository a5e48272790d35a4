//! Workloads that keep their own time, to compare ours with.

use ash::vk;
use integration_tests::gpu::Gpu;
use integration_tests::workload::{argument, boot_time, fact, pause};
use integration_tests::{vulkan, workloads};

workloads![
    many_stages,
    many_names,
    self_timed,
    heavy_and_light,
    fenced,
    endless
];

/// Takes timestamps of its own around dispatches that are long enough to compare.
fn self_timed() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("long");
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::TIMESTAMP)
        .query_count(2);
    let pool = gpu.own(
        vulkan!(gpu.device.create_query_pool(&info, None)),
        ash::Device::destroy_query_pool,
    );
    let buffer = gpu.record("timed", |commands| {
        let (device, handle) = (commands.device, commands.handle);
        let end_of_pipe = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        vulkan!(device.cmd_reset_query_pool(handle, pool, 0, 2));
        commands.bind(&kernel, 2000);
        vulkan!(device.cmd_write_timestamp(handle, end_of_pipe, pool, 0));
        vulkan!(device.cmd_dispatch(handle, 4096, 1, 1));
        vulkan!(device.cmd_write_timestamp(handle, end_of_pipe, pool, 1));
        commands.barrier();
    });
    let properties = vulkan!(gpu.instance.get_physical_device_properties(gpu.physical));
    for _ in 0..9 {
        gpu.run(&[buffer]);
        let mut ticks = [0u64; 2];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        vulkan!(
            gpu.device
                .get_query_pool_results(pool, 0, &mut ticks, flags)
        )
        .unwrap();
        fact(
            "duration",
            (ticks[1] - ticks[0]) as f64 * f64::from(properties.limits.timestamp_period),
        );
    }
}

/// Work that takes a hundred times as long as its neighbours, once a render pass has run.
fn heavy_and_light() {
    let gpu = Gpu::default();
    let target = gpu.target(256, 0);
    let draws = ["draw before", "heavy draw", "draw after"];
    let draws = draws.map(|name| gpu.name(gpu.triangles(&target, false), name));
    let kernels =
        ["dispatch before", "heavy dispatch", "dispatch after"].map(|name| gpu.kernel(name));
    gpu.run(&[gpu.record("set-up", |commands| commands.prepare(&target))]);
    let buffer = gpu.record("frame", |commands| {
        commands.render_pass(&target, vk::SubpassContents::INLINE, || {
            for (pipeline, triangles) in draws.into_iter().zip([1, 100, 1]) {
                commands.draw(pipeline, triangles);
            }
        });
        for (kernel, groups) in kernels.iter().zip([40, 4000, 40]) {
            commands.dispatch(kernel, groups, 1000);
        }
        commands.barrier();
    });
    (0..9).for_each(|_| gpu.run(&[buffer]));
}

/// Notes the time before each submit and after its fence.
fn fenced() {
    let gpu = Gpu::default();
    let (kernel, fence) = (gpu.kernel("step"), gpu.fence());
    let buffer = gpu.record("work", |commands| {
        commands.dispatch(&kernel, 64, 100);
        commands.barrier();
    });
    for _ in 0..50 {
        let before = boot_time();
        gpu.submit_to(gpu.queue, &[buffer], fence);
        gpu.wait(fence);
        fact("window", [before, boot_time()]);
    }
}

/// Takes the number of frames. Each has a thousand stages.
fn many_stages() {
    let gpu = Gpu::default();
    let kernels: Vec<_> = (0..26)
        .map(|index| gpu.kernel(&format!("kernel {index}")))
        .collect();
    let buffer = gpu.record("frame", |commands| {
        for layer in 0..37 {
            commands.label(&format!("layer {layer}"), || {
                kernels
                    .iter()
                    .for_each(|kernel| commands.dispatch(kernel, 1 + layer % 3, 1));
            });
        }
    });
    (0..argument(0).unwrap()).for_each(|_: u32| gpu.run(&[buffer]));
}

/// Takes a number of submissions. Each has a thousand labels whose names have not been used before.
fn many_names() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("step");
    let buffer = gpu.record("frame", |_| {});
    for submission in 0..argument(0).unwrap_or(1) {
        let (usage, inheritance) = Default::default();
        gpu.record_into(buffer, usage, &inheritance, |commands| {
            for nth in 0..1000 {
                let name = format!("frame {}", 1000 * submission + nth);
                commands.label(&name, || commands.dispatch(&kernel, 1, 1));
            }
        });
        gpu.run(&[buffer]);
    }
}

/// Runs ten submissions, pauses, and then goes on until it is killed.
fn endless() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("step");
    let buffer = gpu.record("work", |commands| {
        commands.dispatch(&kernel, 16, 10);
        commands.barrier();
    });
    (0..10).for_each(|_| gpu.run(&[buffer]));
    pause("ten done");
    loop {
        gpu.run(&[buffer]);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
