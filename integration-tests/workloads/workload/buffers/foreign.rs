//! The program's own queries, and commands from outside the core.

use ash::ext::debug_marker;
use ash::khr::performance_query;
use ash::vk::{self, Handle, QueryResultFlags as Flags, QueryType};
use integration_tests::gpu::{Commands, Gpu, Setup};
use integration_tests::workload::fact;
use integration_tests::{vulkan, workloads};
use sim_driver::future_work;

use crate::kit::{gpu_extended_by, gpu_with, prepared_target, step};

workloads![
    own_queries,
    performance_queries,
    debug_markers,
    unknown_commands
];

fn query_pool(gpu: &Gpu, info: vk::QueryPoolCreateInfo) -> vk::QueryPool {
    let pool = vulkan!(gpu.device.create_query_pool(&info.query_count(2), None));
    gpu.own(pool, ash::Device::destroy_query_pool)
}

fn of_type(kind: QueryType) -> vk::QueryPoolCreateInfo<'static> {
    vk::QueryPoolCreateInfo::default().query_type(kind)
}

fn result(gpu: &Gpu, pool: vk::QueryPool, index: u32, flags: Flags) -> u64 {
    let mut value = [0u64];
    vulkan!(
        gpu.device
            .get_query_pool_results(pool, index, &mut value, flags | Flags::WAIT)
    )
    .unwrap();
    value[0]
}

fn measure(commands: &Commands, pool: vk::QueryPool, body: impl FnOnce()) {
    vulkan!(
        commands
            .device
            .cmd_begin_query(commands.handle, pool, 0, Default::default())
    );
    body();
    vulkan!(commands.device.cmd_end_query(commands.handle, pool, 0));
}

fn own_queries() {
    let enabled = vk::PhysicalDeviceFeatures::default().pipeline_statistics_query(true);
    let features = vk::PhysicalDeviceFeatures2::default().features(enabled);
    let gpu = Gpu::new(Setup {
        features: Some((&raw const features).cast()),
        ..Setup::default()
    });
    let (kernel, target) = (gpu.kernel("k"), prepared_target(&gpu, 0));
    let pipeline = gpu.triangles(&target, false);
    let invocations = vk::QueryPipelineStatisticFlags::COMPUTE_SHADER_INVOCATIONS;
    let pools @ [times, samples, statistics] = [
        of_type(QueryType::TIMESTAMP),
        of_type(QueryType::OCCLUSION),
        of_type(QueryType::PIPELINE_STATISTICS).pipeline_statistics(invocations),
    ]
    .map(|info| query_pool(&gpu, info));
    let buffer = gpu.record("measured", |commands| {
        let (device, handle) = (commands.device, commands.handle);
        for pool in pools {
            vulkan!(device.cmd_reset_query_pool(handle, pool, 0, 2));
        }
        let end_of_pipe = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        vulkan!(device.cmd_write_timestamp(handle, end_of_pipe, times, 0));
        measure(commands, statistics, || {
            [3, 5]
                .into_iter()
                .for_each(|it| step(commands, &kernel, it))
        });
        vulkan!(device.cmd_write_timestamp(handle, end_of_pipe, times, 1));
        commands.render_pass(&target, vk::SubpassContents::INLINE, || {
            measure(commands, samples, || {
                commands.label("seen", || commands.draw(pipeline, 2))
            });
        });
    });
    gpu.run(&[buffer]);
    let read = |pool, index| result(&gpu, pool, index, Flags::TYPE_64);
    fact("counts", [read(samples, 0), read(statistics, 0)]);
    fact("ticks", read(times, 1) - read(times, 0));
}

/// The pool is created only once the buffer that uses it has begun.
fn performance_queries() {
    const OF_COMMAND_BUFFER_SCOPE: u32 = 4;
    let features = vk::PhysicalDevicePerformanceQueryFeaturesKHR::default()
        .performance_counter_query_pools(true);
    let gpu = gpu_with(performance_query::NAME, &features);
    let (kernel, lock) = (
        gpu.kernel("k"),
        performance_query::Device::new(&gpu.instance, &gpu.device),
    );
    vulkan!(lock.acquire_profiling_lock(&Default::default())).unwrap();
    let mut pool = vk::QueryPool::null();
    let counted = gpu.record("counted", |commands| {
        let mut counters = vk::QueryPoolPerformanceCreateInfoKHR::default()
            .counter_indices(&[OF_COMMAND_BUFFER_SCOPE]);
        pool = query_pool(
            &gpu,
            of_type(QueryType::PERFORMANCE_QUERY_KHR).push_next(&mut counters),
        );
        measure(commands, pool, || step(commands, &kernel, 3));
    });
    let reset = gpu.record("reset", |commands| {
        vulkan!(
            commands
                .device
                .cmd_reset_query_pool(commands.handle, pool, 0, 1)
        );
    });
    gpu.run(&[reset, counted]);
    fact("counter", result(&gpu, pool, 0, Flags::empty()));
    vulkan!(gpu.device.free_command_buffers(gpu.pool, &[counted]));
    vulkan!(lock.release_profiling_lock());
}

#[expect(deprecated, reason = "programs still use them")]
fn debug_markers() {
    let gpu = gpu_extended_by(&[debug_marker::NAME]);
    let markers = debug_marker::Device::new(&gpu.instance, &gpu.device);
    let kernel = gpu.unnamed_kernel(8);
    let name = vk::DebugMarkerObjectNameInfoEXT::default()
        .object_type(vk::DebugReportObjectTypeEXT::PIPELINE)
        .object(kernel.pipeline.as_raw())
        .object_name(c"marked");
    vulkan!(markers.debug_marker_set_object_name(&name)).unwrap();
    let marker = |name| vk::DebugMarkerMarkerInfoEXT::default().marker_name(name);
    let first = gpu.record("first", |commands| {
        vulkan!(markers.cmd_debug_marker_begin(commands.handle, &marker(c"marker")));
        commands.label("label", || step(commands, &kernel, 3));
        step(commands, &kernel, 4);
        vulkan!(markers.cmd_debug_marker_insert(commands.handle, &marker(c"point")));
        vulkan!(markers.cmd_debug_marker_end(commands.handle));
        commands.barrier();
    });
    gpu.run(&[first]);
}

fn unknown_commands() {
    let gpu = gpu_extended_by(&[future_work::NAME]);
    let future = vulkan!(future_work::Commands::load(
        &gpu.instance,
        gpu.device.handle()
    ))
    .unwrap();
    let kernel = gpu.kernel("k");
    gpu.run(&[gpu.record("future", |commands| {
        vulkan!(future.set_state(commands.handle, 1));
        commands.label("first", || vulkan!(future.work(commands.handle, 7)));
        commands.dispatch(&kernel, 3, 1);
        vulkan!(future.work(commands.handle, 11));
        commands.dispatch(&kernel, 5, 1);
        commands.label("last", || vulkan!(future.work(commands.handle, 13)));
    })]);
}
