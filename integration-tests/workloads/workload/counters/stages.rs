//! Draws and dispatches of known sizes. A kernel has 8 invocations to a group.

use ash::vk::{self, QueryPipelineStatisticFlags as Statistics, RenderingFlags, SubpassContents};
use integration_tests::gpu::{Commands, Gpu, Setup, Target};
use integration_tests::workload::{argument, fact, pause};
use integration_tests::{vulkan, workloads};

use crate::kit::{AGAIN, Lane, ONCE, SIMULTANEOUS, prepared_target, step};

workloads![
    scene,
    own_statistics,
    labelled,
    counted_rounds,
    plain,
    queues
];

fn named_target(gpu: &Gpu, name: &str, view_mask: u32) -> (Target, vk::Pipeline) {
    let target = prepared_target(gpu, view_mask);
    gpu.name(target.pass, name);
    (target, gpu.triangles(&target, false))
}

fn inline_pass(commands: &Commands, (target, pipeline): (Target, vk::Pipeline), draws: &[u32]) {
    commands.render_pass(&target, SubpassContents::INLINE, || {
        for &triangles in draws {
            commands.draw(pipeline, triangles);
        }
    });
    commands.barrier();
}

/// Each way in which work can be divided.
fn scene() {
    let gpu = Gpu::default();
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let (inline, stereo) = (
        named_target(&gpu, "inline", 0),
        named_target(&gpu, "stereo", 0b11),
    );
    let (target, pipeline) = named_target(&gpu, "filled", 0);
    let parts = [2, 4].map(|triangles| {
        lane.continuation("part", AGAIN, &target, |it| it.draw(pipeline, triangles))
    });
    let twice = lane.secondary("twice", SIMULTANEOUS, |it| step(it, &kernel, 2));
    lane.run(&[lane.primary("simple", ONCE, |commands| {
        step(commands, &kernel, 4);
        inline_pass(commands, inline, &[1, 5]);
        inline_pass(commands, inline, &[]);
        inline_pass(commands, stereo, &[7]);
    })]);
    lane.run(&[lane.primary("nested", ONCE, |commands| {
        step(commands, &kernel, 1);
        commands.execute(&[twice, twice]);
        let contents = SubpassContents::SECONDARY_COMMAND_BUFFERS;
        commands.render_pass(&target, contents, || commands.execute(&parts));
        commands.barrier();
    })]);

    let dynamic = gpu.triangles(&target, true);
    let links = [
        (RenderingFlags::SUSPENDING, 8),
        (RenderingFlags::RESUMING, 9),
    ];
    lane.run(&links.map(|(flags, triangles)| {
        let draw = |it: &Commands| it.rendering(&target, flags, || it.draw(dynamic, triangles));
        lane.primary("link", ONCE, draw)
    }));

    let groups = gpu.buffer(12);
    let again = lane.primary("again", AGAIN, |it| {
        it.bind(&kernel, 1);
        vulkan!(it.device.cmd_dispatch_indirect(it.handle, groups.handle, 0));
        it.barrier();
    });
    for count in [3, 5] {
        groups.write(&[count, 1, 1]);
        lane.run(&[again]);
    }
}

/// With the argument `true`, a secondary inherits one of the program's queries.
fn own_statistics() {
    let inherits = argument(0).unwrap_or(false);
    let enabled = vk::PhysicalDeviceFeatures::default()
        .pipeline_statistics_query(true)
        .inherited_queries(inherits);
    let features = vk::PhysicalDeviceFeatures2::default().features(enabled);
    let gpu = Gpu::new(Setup {
        features: Some((&raw const features).cast()),
        ..Setup::default()
    });
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let (free, (target, pipeline)) = (
        named_target(&gpu, "free", 0),
        named_target(&gpu, "shared", 0),
    );
    let counted = Statistics::INPUT_ASSEMBLY_VERTICES | Statistics::COMPUTE_SHADER_INVOCATIONS;
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::PIPELINE_STATISTICS)
        .pipeline_statistics(counted)
        .query_count(2);
    let pool = vulkan!(gpu.device.create_query_pool(&info, None));
    let pool = gpu.own(pool, ash::Device::destroy_query_pool);
    let inheritance = vk::CommandBufferInheritanceInfo::default().pipeline_statistics(counted);
    let level = vk::CommandBufferLevel::SECONDARY;
    let heir = lane.buffer(level, "heir", AGAIN, &inheritance, |it| {
        step(it, &kernel, 3)
    });

    lane.run(&[lane.primary("measured", ONCE, |commands| {
        let (device, handle) = (commands.device, commands.handle);
        let measure = |query, work: &dyn Fn()| {
            vulkan!(device.cmd_begin_query(handle, pool, query, Default::default()));
            work();
            vulkan!(device.cmd_end_query(handle, pool, query));
        };
        vulkan!(device.cmd_reset_query_pool(handle, pool, 0, 2));
        step(commands, &kernel, 1);
        measure(0, &|| match inherits {
            true => commands.execute(&[heir]),
            false => step(commands, &kernel, 3),
        });
        step(commands, &kernel, 2);
        commands.render_pass(&target, SubpassContents::INLINE, || {
            commands.draw(pipeline, 1);
            measure(1, &|| commands.draw(pipeline, 2));
            commands.draw(pipeline, 4);
        });
        inline_pass(commands, free, &[5]);
    })]);
    let (mut results, flags) = ([[0u64; 2]; 2], vk::QueryResultFlags::TYPE_64);
    let flags = flags | vk::QueryResultFlags::WAIT;
    vulkan!(
        gpu.device
            .get_query_pool_results(pool, 0, &mut results, flags)
    )
    .unwrap();
    fact("results", results);
}

/// The dispatches have 1, 2, 3 and so on groups, in the order in which they run.
fn labelled() {
    let gpu = Gpu::default();
    let (matmul, other) = (gpu.kernel("matmul"), gpu.kernel("other"));
    let last = gpu.record("last", |it| {
        step(it, &matmul, 5);
        it.label("warmup", || step(it, &matmul, 6));
        it.label("inner", || step(it, &matmul, 7));
        it.end_label();
        step(it, &matmul, 8);
    });
    gpu.run(&[gpu.record("first", |it| {
        step(it, &matmul, 1);
        it.begin_label("training");
        step(it, &matmul, 2);
        step(it, &other, 3);
        step(it, &matmul, 4);
    })]);
    gpu.run(&[last]);
    gpu.queue_label(gpu.queue, c"train on queue", || {
        gpu.run(&[gpu.record("queued", |it| {
            (9..12).for_each(|groups| step(it, &matmul, groups))
        })]);
    });
}

/// Pauses before each round. A round records one buffer again, with the given number of
/// dispatches of as many groups as its own number, and runs it after one that is recorded once.
fn counted_rounds() {
    let (rounds, dispatches) = (argument(0).unwrap(), argument(1).unwrap_or(1));
    let gpu = Gpu::default();
    let (kernel, stale) = (gpu.kernel("k"), gpu.kernel("stale"));
    let old = gpu.record("old", |it| step(it, &stale, 1));
    let buffer = gpu.allocate(gpu.pool, vk::CommandBufferLevel::PRIMARY);
    for round in 1..=rounds {
        pause("round");
        let work = |it: &Commands| (0..dispatches).for_each(|_| step(it, &kernel, round));
        gpu.run(&[
            old,
            gpu.record_into(buffer, ONCE, &Default::default(), work),
        ]);
    }
    pause("end");
}

/// Without dynamic rendering. One buffer runs twice; then comes one with a secondary.
fn plain() {
    let gpu = Gpu::new(Setup {
        api_version: vk::API_VERSION_1_1,
        ..Setup::default()
    });
    let (lane, kernel) = (Lane::new(&gpu, 0), gpu.kernel("k"));
    let pass = named_target(&gpu, "pass", 0);
    let buffer = lane.primary("plain", AGAIN, |commands| {
        step(commands, &kernel, 4);
        inline_pass(commands, pass, &[1]);
    });
    lane.run(&[buffer]);
    lane.run(&[buffer]);
    let inner = lane.secondary("inner", AGAIN, |it| step(it, &kernel, 2));
    lane.run(&[lane.primary("outer", ONCE, |commands| {
        step(commands, &kernel, 1);
        commands.execute(&[inner]);
    })]);
}

/// On the simulated card's graphics and compute queues, with a copy on its transfer queue.
fn queues() {
    let gpu = Gpu::default();
    let (kernel, buffers) = (gpu.kernel("k"), [gpu.buffer(64), gpu.buffer(64)]);
    for (family, usage, groups) in [(0, ONCE, 1), (1, ONCE, 2), (1, SIMULTANEOUS, 3)] {
        let lane = Lane::new(&gpu, family);
        lane.run(&[lane.primary("work", usage, |it| step(it, &kernel, groups))]);
    }
    let lane = Lane::new(&gpu, 2);
    lane.run(&[lane.primary("copy", ONCE, |it| it.copy(&buffers[0], &buffers[1], 64))]);
}
