//! Work takes its known cost, in the order that Vulkan demands.

use ash::vk::{self, BufferUsageFlags as Usage, QueryResultFlags};
use sim_driver::{Card, Config, Fault, cost, future_work};

use crate::rig::*;

#[test]
fn a_timestamp_pair_gives_the_known_cost() {
    let record = run_clean(Card::minimal(), |rig| unsafe {
        let [start, end] = rig.time(GRAPHICS, |buffer| rig.cmd_dispatch(buffer, 2, 3, 4));
        assert_eq!(end - start, cost::dispatch(24));
    });
    let batch = &record.batches[0];
    let dispatch = record.commands_named("vkCmdDispatch").next().unwrap();
    let stamps: Vec<_> = record.timestamps().map(|it| it.value).collect();
    assert_eq!(stamps, [dispatch.start_ticks, dispatch.end_ticks]);
    assert_eq!(dispatch.end_ns - dispatch.start_ns, 24_000);
    assert!(batch.submit_ns + cost::LAUNCH_LATENCY_NS <= dispatch.start_ns);
    assert!(dispatch.end_ns <= batch.completed_ns);
}

#[test]
fn buffers_decide_the_cost_of_indirect_work_and_whole_fills() {
    run_clean(Card::discrete(), |rig| unsafe {
        let (from, source) = rig.mapped_buffer(Usage::INDIRECT_BUFFER | Usage::TRANSFER_SRC);
        let (to, target) = rig.mapped_buffer(Usage::TRANSFER_DST);
        source.cast::<[u32; 3]>().write([5, 1, 2]);
        let [start, end] = rig.time(COMPUTE, |buffer| {
            rig.cmd_dispatch_indirect(buffer, from, 0);
            rig.cmd_fill_buffer(buffer, to, 16, vk::WHOLE_SIZE, !0);
            rig.cmd_copy_buffer(buffer, from, to, &[vk::BufferCopy::default().size(8)]);
        });
        let expected = cost::dispatch(10) + cost::transfer(48) + cost::transfer(8);
        assert_eq!(end - start, expected);
        assert_eq!(target.read()[..3], [source.read()[0], 0, !0]);
    });
}

#[test]
fn results_appear_only_at_the_end_with_a_slot_for_each_view() {
    run_clean(Card::discrete(), |rig| unsafe {
        let pool = rig.timestamp_pool(3);
        let (results, mapping) = rig.mapped_buffer(Usage::TRANSFER_DST);
        let buffer = rig.primary(GRAPHICS, |buffer| {
            rig.cmd_reset_query_pool(buffer, pool, 0, 3);
            rig.render(buffer, Default::default(), 0b101, || {
                rig.cmd_write_timestamp(buffer, BOTTOM, pool, 0);
            });
            let flags = QueryResultFlags::TYPE_64 | QueryResultFlags::WITH_AVAILABILITY;
            rig.cmd_copy_query_pool_results(buffer, pool, 0, 3, results, 0, 16, flags);
        });
        Fault::Hold.inject();
        let fence = rig.submit(GRAPHICS, &[buffer]);
        assert_eq!(
            rig.wait_for_fences(&[fence], true, 2_000_000),
            Err(vk::Result::TIMEOUT)
        );
        assert_eq!(mapping.read(), [0; 8]);
        Fault::Release.inject();
        rig.wait(fence);
        assert!(matches!(mapping.read(), [(1..), 1, 0, 1, 0, 0, ..]));
    });
}

#[test]
fn a_wait_may_come_before_its_signal() {
    let record = run_clean(Card::discrete(), |rig| unsafe {
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        let semaphore = rig.create_semaphore(&info, None).unwrap();
        let at = |value| {
            [vk::SemaphoreSubmitInfo::default()
                .semaphore(semaphore)
                .value(value)]
        };
        for (family, value) in [(GRAPHICS, 2), (COMPUTE, 1)] {
            let buffer = rig.primary(family, |buffer| rig.cmd_dispatch(buffer, 100, 1, 1));
            let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(buffer)];
            let (waits, signals) = (at(value), at(value + 1));
            let batch = vk::SubmitInfo2::default()
                .wait_semaphore_infos(&waits)
                .command_buffer_infos(&buffers)
                .signal_semaphore_infos(&signals);
            rig.queue_submit2(rig.queue(family), &[batch], vk::Fence::null())
                .unwrap();
        }
        let signal = vk::SemaphoreSignalInfo::default().semaphore(semaphore);
        rig.signal_semaphore(&signal.value(1)).unwrap();
        rig.device_wait_idle().unwrap();
        assert_eq!(rig.get_semaphore_counter_value(semaphore), Ok(3));
    });
    let [first, second] = &record.batches[..] else {
        panic!("{record:#?}")
    };
    assert_eq!((first.family, first.submit), (COMPUTE, 1));
    assert_eq!(second.start_ns, first.end_ns);
}

#[test]
fn sparse_binds_and_empty_submits_signal() {
    run_clean(Card::discrete(), |rig| unsafe {
        let semaphores = [rig.create_semaphore(&Default::default(), None).unwrap()];
        let bind = vk::BindSparseInfo::default().signal_semaphores(&semaphores);
        rig.queue_bind_sparse(rig.queue(GRAPHICS), &[bind], vk::Fence::null())
            .unwrap();
        let wait = vk::SubmitInfo::default()
            .wait_semaphores(&semaphores)
            .wait_dst_stage_mask(&[BOTTOM]);
        let fence = rig.create_fence(&Default::default(), None).unwrap();
        rig.queue_submit(rig.queue(VIDEO), &[wait], vk::Fence::null())
            .unwrap();
        rig.queue_submit(rig.queue(VIDEO), &[], fence).unwrap();
        rig.wait(fence);
    });
}

#[test]
fn nested_secondaries_labels_and_future_work_are_recorded() {
    let record = run_clean(Card::discrete(), |rig| unsafe {
        let labels = ash::ext::debug_utils::Device::new(&rig.instance, rig);
        let future = future_work::Commands::load(&rig.instance, rig.handle()).unwrap();
        let inner = rig.secondary(|buffer| {
            let label = vk::DebugUtilsLabelEXT::default().label_name(c"inner");
            labels.cmd_begin_debug_utils_label(buffer, &label);
            future.set_state(buffer, 1);
            future.work(buffer, 7);
            labels.cmd_end_debug_utils_label(buffer);
        });
        let outer = rig.secondary(|buffer| rig.cmd_execute_commands(buffer, &[inner]));
        let [start, end] = rig.time(GRAPHICS, |buffer| {
            rig.cmd_execute_commands(buffer, &[outer])
        });
        assert_eq!(end - start, cost::future_work(7));
    });
    let label = record.commands().find(|it| it.label.is_some()).unwrap();
    assert_eq!((label.label.as_deref(), label.depth), (Some("inner"), 2));
}

#[test]
fn costs_are_the_same_without_a_record() {
    let record = run(Config::default(), || unsafe {
        std::env::set_var(sim_driver::CONFIG_VARIABLE, "{}");
        let rig = Rig::new(&[]);
        let [start, end] = rig.time(GRAPHICS, |buffer| {
            rig.cmd_dispatch(buffer, 1, 1, 1);
            rig.cmd_dispatch(buffer, 2, 1, 1);
            rig.render(buffer, Default::default(), 0, || {
                rig.cmd_draw(buffer, 3, 2, 0, 0)
            });
        });
        let pass = cost::BEGIN_PASS + cost::draw(6) + cost::END_PASS;
        assert_eq!(end - start, cost::dispatch(3) + pass);
    });
    assert!(record.batches.is_empty());
}
