//! Statistics and performance queries give known values, and their rules are enforced.

use ash::vk::{self, QueryPipelineStatisticFlags as Statistics, QueryResultFlags, QueryType};
use sim_driver::{Card, Config, Counter, cost};

use crate::rig::*;

fn pool(rig: &Rig, info: vk::QueryPoolCreateInfo) -> vk::QueryPool {
    unsafe {
        let pool = rig.create_query_pool(&info.query_count(2), None).unwrap();
        rig.reset_query_pool(pool, 0, 2);
        pool
    }
}

fn statistics(rig: &Rig, flags: Statistics) -> vk::QueryPool {
    let info = vk::QueryPoolCreateInfo::default().query_type(QueryType::PIPELINE_STATISTICS);
    pool(rig, info.pipeline_statistics(flags))
}

fn counters(rig: &Rig, indices: &[u32]) -> vk::QueryPool {
    let mut chosen = vk::QueryPoolPerformanceCreateInfoKHR::default().counter_indices(indices);
    let info = vk::QueryPoolCreateInfo::default().query_type(QueryType::PERFORMANCE_QUERY_KHR);
    pool(rig, info.push_next(&mut chosen))
}

fn locked(rig: &Rig) -> ash::khr::performance_query::Device {
    let lock = ash::khr::performance_query::Device::new(&rig.instance, rig);
    unsafe { lock.acquire_profiling_lock(&Default::default()) }.unwrap();
    lock
}

fn measure(rig: &Rig, buffer: vk::CommandBuffer, pool: vk::QueryPool, work: impl FnOnce()) {
    unsafe { rig.cmd_begin_query(buffer, pool, 0, Default::default()) };
    work();
    unsafe { rig.cmd_end_query(buffer, pool, 0) };
}

fn read<T: Copy + Default>(rig: &Rig, pool: vk::QueryPool, flags: QueryResultFlags) -> Option<T> {
    let mut results = [T::default()];
    let outcome = unsafe { rig.get_query_pool_results(pool, 0, &mut results, flags) };
    outcome.ok().map(|()| results[0])
}

#[test]
fn values_follow_from_the_work() {
    let card = Card {
        counters: Counter::of_every_unit(),
        ..Card::discrete()
    };
    run_clean(card, |rig| unsafe {
        let flags = Statistics::INPUT_ASSEMBLY_VERTICES | Statistics::COMPUTE_SHADER_INVOCATIONS;
        let (free, hardware) = (statistics(rig, flags), counters(rig, &[2, 4, 3]));
        locked(rig);
        rig.execute(GRAPHICS, |it| {
            let work = || rig.cmd_dispatch(it, 2, 2, 1);
            measure(rig, it, free, || measure(rig, it, hardware, work));
        });
        assert_eq!(read(rig, free, QueryResultFlags::TYPE_64), Some([0u64, 32]));
        let ticks = cost::dispatch(4);
        let expected = [(3 * ticks).wrapping_neg(), 5.5f64.to_bits(), 4 * ticks];
        assert_eq!(read(rig, hardware, Default::default()), Some(expected));
    });
}

#[test]
fn a_pool_of_two_passes_gives_nothing_until_both_have_run() {
    run_clean(Card::discrete(), |rig| unsafe {
        let pool = counters(rig, &[0, 2]);
        locked(rig);
        let work = |it| measure(rig, it, pool, || rig.cmd_dispatch(it, 1, 1, 1));
        let buffers = [rig.primary(GRAPHICS, work)];
        for (index, expected) in [(0, None), (1, Some([100u64, 300]))] {
            let mut pass = vk::PerformanceQuerySubmitInfoKHR::default().counter_pass_index(index);
            let batch = vk::SubmitInfo::default().command_buffers(&buffers);
            let (queue, batches) = (rig.queue(GRAPHICS), [batch.push_next(&mut pass)]);
            rig.queue_submit(queue, &batches, vk::Fence::null())
                .unwrap();
            rig.queue_wait_idle(queue).unwrap();
            assert_eq!(read(rig, pool, Default::default()), expected);
        }
    });
}

#[test]
fn misused_queries() {
    let card = Card {
        mixes_counter_pools: false,
        ..Card::discrete()
    };
    let record = run(Config::new([card]), || unsafe {
        let rig = &Rig::new(&[]);
        let vertices = || statistics(rig, Statistics::INPUT_ASSEMBLY_VERTICES);
        let nothing = |it, pool| measure(rig, it, pool, || ());
        rig.primary(GRAPHICS, |it| {
            measure(rig, it, vertices(), || nothing(it, vertices()))
        });
        rig.primary(COMPUTE, |it| nothing(it, vertices()));
        let inner = rig.secondary(|it| nothing(it, vertices()));
        let execute = |it, pool| measure(rig, it, pool, || rig.cmd_execute_commands(it, &[inner]));
        rig.primary(GRAPHICS, |it| execute(it, vertices()));

        rig.execute(GRAPHICS, |it| nothing(it, counters(rig, &[0])));
        let lock = locked(rig);
        rig.primary(GRAPHICS, |it| execute(it, counters(rig, &[0])));
        rig.primary(GRAPHICS, |it| {
            nothing(it, counters(rig, &[0]));
            nothing(it, counters(rig, &[0]));
        });
        rig.execute(GRAPHICS, |it| {
            let pool = counters(rig, &[0]);
            rig.cmd_reset_query_pool(it, pool, 0, 1);
            nothing(it, pool);
        });
        rig.execute(GRAPHICS, |it| {
            rig.render(it, Default::default(), 0, || {
                nothing(it, counters(rig, &[3]))
            });
        });
        lock.release_profiling_lock();
    });
    let expected = [
        "another query of type PIPELINE_STATISTICS is active",
        "family 1 cannot count",
        "does not inherit",
        "while one is active",
        "the profiling lock was not held",
        "a performance query is active",
        "performanceCounterMultipleQueryPools",
        "is reset in the same command buffer",
        "render pass scope",
        "render pass scope",
        "still holds a performance query",
    ];
    assert_violations(&record, &expected);
}
