//! What the host can see of a batch that has not ended.

use std::time::Duration;

use ash::vk::{self, QueryResultFlags};
use sim_driver::{Card, Config, Extension, Fault};

use crate::rig::*;

/// Three dispatches, each after a checkpoint and before a timestamp and a marker that count from 1.
struct Watched {
    pool: vk::QueryPool,
    marker: *mut [u64; 8],
    fence: vk::Fence,
}

impl Watched {
    fn submit(rig: &Rig, groups: [u32; 3]) -> Self {
        let markers = ash::amd::buffer_marker::Device::new(&rig.instance, rig);
        let pool = rig.timestamp_pool(3);
        let (to, marker) = rig.mapped_buffer(vk::BufferUsageFlags::TRANSFER_DST);
        let buffer = rig.primary(GRAPHICS, |buffer| unsafe {
            rig.cmd_reset_query_pool(buffer, pool, 0, 3);
            for (index, groups) in (0..).zip(groups) {
                checkpoints(rig).cmd_set_checkpoint(buffer, (index as usize + 1) as _);
                rig.cmd_dispatch(buffer, groups, 1, 1);
                rig.cmd_write_timestamp(buffer, BOTTOM, pool, index);
                markers.cmd_write_buffer_marker(buffer, BOTTOM, to, 0, index + 1);
            }
        });
        let fence = rig.submit(GRAPHICS, &[buffer]);
        Self {
            pool,
            marker,
            fence,
        }
    }

    fn await_marker(&self, value: u32) {
        while unsafe { self.marker.cast::<u32>().read_volatile() } != value {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn query(&self, rig: &Rig, index: u32) -> Result<(), vk::Result> {
        unsafe {
            rig.get_query_pool_results(self.pool, index, &mut [0u64], QueryResultFlags::TYPE_64)
        }
    }
}

fn checkpoints(rig: &Rig) -> ash::nv::device_diagnostic_checkpoints::Device {
    ash::nv::device_diagnostic_checkpoints::Device::new(&rig.instance, rig)
}

fn card() -> Card {
    Card::discrete().with(&[Extension::BufferMarker, Extension::Checkpoints])
}

#[test]
fn a_stuck_dispatch_lasts_until_it_is_released() {
    let record = run_clean(card(), |rig| {
        Fault::Stick { nth: 2 }.inject();
        let work = Watched::submit(rig, [1; 3]);
        work.await_marker(1);
        std::thread::sleep(Duration::from_millis(20));
        assert_eq!(work.query(rig, 0), Ok(()));
        assert_eq!(work.query(rig, 1), Err(vk::Result::NOT_READY));
        Fault::Release.inject();
        rig.wait(work.fence);
        work.await_marker(3);
    });
    let dispatches = record.commands_named("vkCmdDispatch");
    let long: Vec<_> = dispatches
        .map(|it| it.end_ns - it.start_ns >= 20_000_000)
        .collect();
    assert_eq!(long, [false, true, false]);
}

#[test]
fn a_crash_leaves_markers_and_checkpoints_but_no_queries() {
    let record = run(Config::new([card()]), || {
        let rig = &Rig::new(&[]);
        Fault::Stick { nth: 3 }.inject();
        let work = Watched::submit(rig, [1; 3]);
        work.await_marker(2);
        unsafe { checkpoints(rig).get_queue_checkpoint_data_len(rig.queue(GRAPHICS)) };
        Fault::LoseDevice.inject();
        assert_eq!(work.query(rig, 0), Err(vk::Result::ERROR_DEVICE_LOST));
        work.await_marker(2);
        let mut passed = [vk::CheckpointDataNV::default(); 2];
        unsafe { checkpoints(rig).get_queue_checkpoint_data(rig.queue(GRAPHICS), &mut passed) };
        assert_eq!(passed.map(|it| it.p_checkpoint_marker as usize), [3, 3]);
    });
    assert_violations(&record, &["the device is not lost"]);
}

#[test]
fn progress_shows_before_the_batch_ends() {
    run_clean(card(), |rig| {
        Fault::ShowProgress(true).inject();
        let work = Watched::submit(rig, [1, 5_000, u32::MAX]);
        work.await_marker(2);
        assert_eq!(work.query(rig, 1), Ok(()));
        assert_eq!(unsafe { rig.get_fence_status(work.fence) }, Ok(false));
    });
}
