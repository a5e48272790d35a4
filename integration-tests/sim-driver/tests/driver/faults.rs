//! Faults do what they say.

use ash::vk;
use sim_driver::{Card, Config, Fault, cost};

use crate::rig::*;

/// The counter, and the deviation reported with it.
fn calibrate(rig: &Rig) -> (u64, u64) {
    let calibration = ash::khr::calibrated_timestamps::Device::new(&rig.instance, rig);
    let device = vk::CalibratedTimestampInfoKHR::default().time_domain(vk::TimeDomainKHR::DEVICE);
    let (values, deviation) = unsafe { calibration.get_calibrated_timestamps(&[device]) }.unwrap();
    (values[0], deviation)
}

#[test]
fn the_counter_wraps_inside_a_batch() {
    run_clean(Card::integrated(), |rig| unsafe {
        Fault::WrapAfterNextBatchStarts { ns: 5_208 }.inject();
        let times = rig.time(GRAPHICS, |buffer| rig.cmd_dispatch(buffer, 3, 1, 1));
        assert_eq!(times, [(1 << 36) - 100, cost::dispatch(3) - 100]);
    });
}

#[test]
fn chosen_timestamps_are_wrong() {
    run_clean(Card::discrete(), |rig| {
        Fault::EarlyTimestamp { nth: 2, ticks: 3 }.inject();
        Fault::ZeroTimestamp { nth: 3 }.inject();
        let [start, end] = rig.time(GRAPHICS, |_| {});
        assert_eq!(end, start - 3);
        assert!(matches!(rig.time(GRAPHICS, |_| {}), [0, (1..)]));
    });
}

#[test]
fn calibration_brackets_queries_until_it_is_offset() {
    let record = run_clean(Card::discrete(), |rig| unsafe {
        let domains = ash::khr::calibrated_timestamps::Instance::new(&rig.entry, &rig.instance)
            .get_physical_device_calibrateable_time_domains(rig.physical);
        assert_eq!(domains.unwrap().len(), 3);

        let (before, [start, end]) = (calibrate(rig).0, rig.time(GRAPHICS, |_| {}));
        assert!(before < start && end <= calibrate(rig).0);
        Fault::CalibrationOffset {
            ns: 3_600_000_000_000,
        }
        .inject();
        Fault::CalibrationDeviation { factor: 1000 }.inject();
        let (ahead, deviation) = calibrate(rig);
        assert!(ahead > rig.time(GRAPHICS, |_| {})[1] && deviation >= 10_000);
    });
    assert_eq!(record.calibrations.len(), 3);
}

#[test]
fn failures_pass() {
    run_clean(Card::discrete(), |rig| unsafe {
        Fault::FailFences(true).inject_into(0);
        assert!(rig.create_fence(&Default::default(), None).is_err());
        Fault::FailFences(false).inject();
        Fault::FailSubmits { count: 1 }.inject();
        assert!(
            rig.queue_submit(rig.queue(GRAPHICS), &[], vk::Fence::null())
                .is_err()
        );
        rig.execute(GRAPHICS, |_| {});
    });
}

#[test]
fn a_lost_device_drops_its_work() {
    let record = run_clean(Card::discrete(), |rig| unsafe {
        const LOST: Result<(), vk::Result> = Err(vk::Result::ERROR_DEVICE_LOST);
        Fault::Hold.inject();
        let fence = rig.submit(GRAPHICS, &[rig.primary(GRAPHICS, |_| {})]);
        std::thread::spawn(|| Fault::LoseDevice.inject());
        assert_eq!(rig.wait_for_fences(&[fence], true, u64::MAX), LOST);
        assert_eq!(
            rig.queue_submit(rig.queue(GRAPHICS), &[], vk::Fence::null()),
            LOST
        );
        rig.destroy_fence(fence, None);
    });
    assert!(record.batches.is_empty());
}

#[test]
fn the_driver_is_dead_after_its_exit_handler() {
    static RIG: std::sync::OnceLock<Rig> = std::sync::OnceLock::new();
    extern "C" fn too_late() {
        let _ = unsafe { RIG.get().unwrap().device_wait_idle() };
    }
    let record = run(Config::default(), || unsafe {
        RIG.get_or_init(|| Rig::new(&[]));
        libc::atexit(too_late);
        Fault::RegisterExitHandler.inject();
    });
    assert_violations(
        &record,
        &["vkDeviceWaitIdle: called after the driver's exit handler"],
    );
}
