//! The mistakes that a timestamp layer can make are caught.

use ash::vk::{self, BufferUsageFlags as Usage, QueryResultFlags, RenderingFlags};
use sim_driver::{Card, Config, Fault};

use crate::rig::*;

#[track_caller]
fn expect_on(card: Card, expected: &[&str], program: impl FnOnce(&Rig, vk::QueryPool)) {
    let record = run(Config::new([card]), || {
        let rig = Rig::new(&[]);
        let pool = rig.timestamp_pool(4);
        unsafe { rig.reset_query_pool(pool, 0, 4) };
        program(&rig, pool);
    });
    assert_violations(&record, expected);
}

/// `program` gets a pool of four timestamps that are reset.
#[track_caller]
fn expect(expected: &[&str], program: impl FnOnce(&Rig, vk::QueryPool)) {
    expect_on(Card::discrete(), expected, program);
}

#[test]
fn a_second_execution_finds_its_query_not_reset() {
    expect(&["is not reset"], |rig, pool| unsafe {
        let buffer = rig.primary(GRAPHICS, |it| rig.cmd_write_timestamp(it, BOTTOM, pool, 0));
        rig.wait(rig.submit(GRAPHICS, &[buffer]));
        rig.wait(rig.submit(GRAPHICS, &[buffer]));
    });
}

#[test]
fn commands_out_of_place() {
    let mut card = Card::discrete();
    card.families[COMPUTE as usize].timestamp_valid_bits = 0;
    let expected = [
        "vkCmdResetQueryPool: recorded inside a render pass",
        "beyond a pool of 4",
        "whose contents are secondaries",
        "vkCmdResetQueryPool: family 2 does not support it",
        "no valid timestamp bits",
        "vkCmdResetQueryPool: recorded inside a video coding scope",
    ];
    expect_on(card, &expected, |rig, pool| unsafe {
        let stamp = |buffer| rig.cmd_write_timestamp(buffer, BOTTOM, pool, 3);
        let reset = |buffer| rig.cmd_reset_query_pool(buffer, pool, 0, 1);
        let secondaries = RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS;
        rig.primary(GRAPHICS, |it| {
            rig.render(it, Default::default(), 0, || reset(it))
        });
        rig.execute(GRAPHICS, |it| {
            rig.render(it, Default::default(), 0b11, || stamp(it))
        });
        rig.primary(GRAPHICS, |it| rig.render(it, secondaries, 0, || stamp(it)));
        rig.primary(TRANSFER, reset);
        rig.primary(COMPUTE, stamp);
        let video = ash::khr::video_queue::Device::new(&rig.instance, rig);
        rig.primary(VIDEO, |buffer| {
            (video.fp().cmd_begin_video_coding_khr)(buffer, &Default::default());
            reset(buffer);
            (video.fp().cmd_end_video_coding_khr)(buffer, &Default::default());
        });
    });
}

#[test]
fn no_action_may_stand_between_a_suspension_and_its_resumption() {
    let expected = [
        "comes between a suspended render pass",
        "resumes a pass that is not suspended",
        "vkCmdWriteTimestamp: recorded between a suspended",
        "an action stands between",
    ];
    expect(&expected, |rig, pool| unsafe {
        let suspend = |buffer| rig.render(buffer, RenderingFlags::SUSPENDING, 0, || {});
        let resume = |buffer| rig.render(buffer, RenderingFlags::RESUMING, 0, || {});
        let stamp = |buffer| rig.cmd_write_timestamp(buffer, BOTTOM, pool, 0);
        let (first, last) = (
            rig.primary(GRAPHICS, suspend),
            rig.primary(GRAPHICS, resume),
        );
        rig.wait(rig.submit(GRAPHICS, &[first, last]));
        rig.wait(rig.submit(GRAPHICS, &[first, rig.primary(GRAPHICS, |_| {}), last]));
        let reset = rig.primary(GRAPHICS, |it| rig.cmd_reset_query_pool(it, pool, 0, 1));
        rig.wait(rig.submit(GRAPHICS, &[first, reset, last]));
        rig.primary(GRAPHICS, |buffer| {
            suspend(buffer);
            stamp(buffer);
        });
        rig.primary(GRAPHICS, |buffer| {
            stamp(buffer);
            resume(buffer);
        });
    });
}

#[test]
fn bad_result_copies() {
    let expected = ["a real GPU hangs", "lacks TRANSFER_DST", "overrun"];
    expect(&expected, |rig, pool| unsafe {
        let (target, _) = rig.mapped_buffer(Usage::TRANSFER_SRC);
        let flags = QueryResultFlags::TYPE_64 | QueryResultFlags::WAIT;
        rig.execute(GRAPHICS, |buffer| {
            rig.cmd_copy_query_pool_results(buffer, pool, 0, 2, target, 56, 8, flags);
        });
    });
}

#[test]
fn a_host_wait_for_a_query_that_nothing_writes() {
    expect(&["is never available"], |rig, pool| unsafe {
        let outcome = rig.get_query_pool_results(pool, 0, &mut [0u32], QueryResultFlags::WAIT);
        assert_eq!(outcome, Err(vk::Result::ERROR_DEVICE_LOST));
    });
}

#[test]
fn a_query_on_two_queues_at_once() {
    expect(&["on two queues at once"], |rig, pool| unsafe {
        // The release starts both together, however far apart they were submitted.
        Fault::Hold.inject();
        for family in [GRAPHICS, COMPUTE] {
            let buffer = rig.primary(family, |buffer| {
                rig.cmd_reset_query_pool(buffer, pool, 0, 1);
                rig.cmd_dispatch(buffer, 100, 1, 1);
            });
            rig.submit(family, &[buffer]);
        }
        Fault::Release.inject();
        rig.device_wait_idle().unwrap();
    });
}

#[test]
fn touching_what_pending_work_uses() {
    let expected = [
        "is already pending",
        "vkResetFences",
        "vkDestroyFence: pending work",
        "vkResetQueryPool: pending work",
        "vkDestroyQueryPool: pending work",
        "vkResetCommandBuffer",
    ];
    expect(&expected, |rig, pool| unsafe {
        let buffer = rig.primary(GRAPHICS, |it| rig.cmd_write_timestamp(it, BOTTOM, pool, 1));
        Fault::Hold.inject();
        let fence = rig.submit(GRAPHICS, &[buffer, buffer]);
        rig.reset_fences(&[fence]).unwrap();
        rig.destroy_fence(fence, None);
        rig.reset_query_pool(pool, 2, 2);
        rig.reset_query_pool(pool, 0, 2);
        rig.destroy_query_pool(pool, None);
        rig.reset_command_buffer(buffer, Default::default())
            .unwrap();
    });
}

#[test]
fn bad_submissions() {
    let expected = [
        "is of family 0",
        "VkDeviceGroupSubmitInfo",
        "dispatch data",
        "was destroyed",
    ];
    expect(&expected, |rig, pool| unsafe {
        let buffers = [rig.primary(GRAPHICS, |it| rig.cmd_reset_query_pool(it, pool, 0, 1))];
        rig.wait(rig.submit(COMPUTE, &buffers));

        let mut group = vk::DeviceGroupSubmitInfo::default();
        let batch = vk::SubmitInfo::default()
            .command_buffers(&buffers)
            .push_next(&mut group);
        rig.queue_submit(rig.queue(GRAPHICS), &[batch], vk::Fence::null())
            .unwrap();
        rig.device_wait_idle().unwrap();

        // What a buffer looks like when a layer allocates it and forgets the loader.
        let bare = rig.primary(GRAPHICS, |_| {});
        (vk::Handle::as_raw(bare) as *mut usize).write(0x01CD_C0DE);
        rig.wait(rig.submit(GRAPHICS, &[bare]));

        rig.destroy_query_pool(pool, None);
        assert_eq!(rig.timestamp_pool(4), pool);
        rig.wait(rig.submit(GRAPHICS, &buffers));
    });
}

#[test]
fn a_counter_of_command_buffer_scope_leaves_no_room_for_timestamps() {
    expect(&["not the first command"], |rig, timestamps| unsafe {
        let mut counters = vk::QueryPoolPerformanceCreateInfoKHR::default().counter_indices(&[4]);
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::PERFORMANCE_QUERY_KHR)
            .query_count(1)
            .push_next(&mut counters);
        let pool = rig.create_query_pool(&info, None).unwrap();
        rig.reset_query_pool(pool, 0, 1);
        let lock = ash::khr::performance_query::Device::new(&rig.instance, rig);
        lock.acquire_profiling_lock(&Default::default()).unwrap();
        rig.execute(GRAPHICS, |buffer| {
            rig.cmd_write_timestamp(buffer, BOTTOM, timestamps, 0);
            rig.cmd_begin_query(buffer, pool, 0, Default::default());
            rig.cmd_dispatch(buffer, 1, 1, 1);
            rig.cmd_end_query(buffer, pool, 0);
        });
        let mut value = [0u64];
        rig.get_query_pool_results(pool, 0, &mut value, QueryResultFlags::WAIT)
            .unwrap();
        assert_eq!(value, [5 * sim_driver::cost::dispatch(1)]);
    });
}

#[test]
fn two_threads_in_one_queue() {
    let record = run(Config::default(), || unsafe {
        let rig = Rig::new(&[]);
        Fault::Hold.inject();
        rig.submit(GRAPHICS, &[]);
        let config = std::env::var(sim_driver::CONFIG_VARIABLE).unwrap();
        let path = serde_json::from_str::<Config>(&config)
            .unwrap()
            .record
            .unwrap();
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| rig.queue_wait_idle(rig.queue(GRAPHICS)));
            }
            while sim_driver::Record::load(&path)
                .unwrap()
                .violations
                .is_empty()
            {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            Fault::Release.inject();
        });
    });
    assert_violations(&record, &["two threads are in one queue"]);
}
