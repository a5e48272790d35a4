//! Calibrated timestamps, in both spellings.

use std::hash::{BuildHasher, RandomState};

use ash::vk;

use super::clock::{host_ns, now_ns};
use super::device::Device;
use super::display::timing::read_stage_clock;
use super::ffi::{self, Chain, Out, OutArray};
use super::instance::PhysicalDevice;
use super::log;
use crate::presentation::STAGE_LOCAL;
use crate::record::{Calibration, Line};
use crate::{Card, Extension, Family};

fn domains(card: &Card) -> Vec<vk::TimeDomainKHR> {
    let host = card.host_clocks.iter().map(|clock| clock.domain());
    let stage_local = card.has(Extension::PresentTiming).then_some(STAGE_LOCAL);
    host.chain([vk::TimeDomainKHR::DEVICE])
        .chain(stage_local)
        .collect()
}

pub extern "system" fn get_time_domains<const KHR: bool>(
    physical: &PhysicalDevice,
    count: &mut u32,
    out: OutArray<vk::TimeDomainKHR>,
) -> vk::Result {
    let extension = match KHR {
        true => Extension::CalibratedTimestampsKhr,
        false => Extension::CalibratedTimestampsExt,
    };
    let card = physical.card_with(extension, "vkGetPhysicalDeviceCalibrateableTimeDomains");
    out.fill(count, &domains(card), |to, from| *to = *from)
}

pub unsafe extern "system" fn get_calibrated_timestamps(
    device: &Device,
    count: u32,
    infos: *const vk::CalibratedTimestampInfoKHR,
    out: *mut u64,
    max_deviation: Out<u64>,
) -> vk::Result {
    const CALL: &str = "vkGetCalibratedTimestamps";
    device.check(CALL);
    // SAFETY: Vulkan's contract.
    let infos = unsafe { ffi::slice(infos, count) };
    let mut offered = domains(&device.gpu.card);
    for domain in infos.iter().map(|info| info.time_domain) {
        let Some(index) = offered.iter().position(|&it| it == domain) else {
            violation!("{CALL}: {domain:?} is not offered, or is asked for twice");
            return ffi::REJECTED;
        };
        offered.swap_remove(index);
    }

    let sample = Sample::take(device);
    for (index, info) in infos.iter().enumerate() {
        let value = match info.time_domain {
            vk::TimeDomainKHR::CLOCK_MONOTONIC => sample.monotonic,
            vk::TimeDomainKHR::CLOCK_MONOTONIC_RAW => sample.monotonic_raw,
            STAGE_LOCAL => {
                // SAFETY: Vulkan's contract.
                let stage = unsafe { Chain::new(info.p_next) }.get();
                read_stage_clock(device, stage, sample.boottime, CALL)
            }
            _ => sample.counter,
        };
        // SAFETY: Vulkan's contract gives room for `count` values.
        unsafe { out.add(index).write(value) };
    }
    max_deviation.write(sample.deviation_ns);
    log::record(|| {
        Line::Calibration(Calibration {
            process: std::process::id(),
            card: device.gpu.index,
            thread: log::thread_id(),
            time_ns: sample.boottime,
            deviation_ns: sample.deviation_ns,
        })
    });
    vk::Result::SUCCESS
}

struct Sample {
    boottime: u64,
    monotonic: u64,
    monotonic_raw: u64,
    counter: u64,
    deviation_ns: u64,
}

impl Sample {
    fn take(device: &Device) -> Self {
        let card = &device.gpu.card;
        let gpu = device.gpu.lock();
        let before = now_ns();
        let monotonic = host_ns(libc::CLOCK_MONOTONIC);
        let monotonic_raw = host_ns(libc::CLOCK_MONOTONIC_RAW);
        let after = now_ns();
        let boottime = before.midpoint(after);

        let usual_deviation = after - before + card.timestamp_period.ceil() as u64;
        let deviation_ns = usual_deviation * u64::from(gpu.faults.deviation_factor.max(1));
        let slack = deviation_ns - usual_deviation;
        let jitter = RandomState::new().hash_one(before) % (2 * slack + 1);
        let elapsed = gpu
            .clock
            .elapsed_at((boottime + jitter).saturating_sub(slack));

        let offset = gpu.clock.ticks_in(gpu.faults.calibration_offset_ns);
        let widest = card.families.iter().map(Family::timestamp_mask).max();
        Self {
            boottime,
            monotonic,
            monotonic_raw,
            counter: gpu.clock.counter_at(elapsed).wrapping_add_signed(offset)
                & widest.unwrap_or(0),
            deviation_ns,
        }
    }
}
