//! What all devices of one card share: its clock and its faults.

use std::sync::{Mutex, MutexGuard};

use super::clock::{Clock, now_ns};
use super::device::Device;
use crate::{Card, Family, Fault};

pub struct Gpu {
    pub index: usize,
    pub card: Card,
    state: Mutex<GpuState>,
}

pub struct GpuState {
    pub clock: Clock,
    pub faults: Faults,
    pub devices: Vec<&'static Device>,
    /// The counter bits that must all be 0 for it to have wrapped.
    wrap_mask: u64,
}

#[derive(Default)]
pub struct Faults {
    pub fail_query_pools: bool,
    pub fail_memory: bool,
    pub fail_fences: bool,
    pub hold_present_times: bool,
    pub drops_timestamps: bool,
    pub fail_command_buffers: bool,
    pub fail_empty_submits: bool,
    pub failing_submits: u32,
    pub held: bool,
    /// How many more draws, dispatches and copies start, the one that sticks included.
    pub sticks_in: u64,
    pub stuck: bool,
    pub show_progress: bool,
    pub compile_ns: u64,
    pub calibration_offset_ns: i64,
    pub deviation_factor: u32,
    pub released_at: u64,
    wrap_after_start_ns: Option<u64>,
    timestamps_written: u64,
    /// Which timestamps are wrong: so many ticks early, or else 0.
    bad_timestamps: Vec<(u64, Option<u64>)>,
}

impl Gpu {
    pub fn new(index: usize, card: Card) -> Self {
        let masks = card.families.iter().map(Family::timestamp_mask);
        let wrap_mask = masks.filter(|mask| (1..u64::MAX).contains(mask)).max();
        let state = Mutex::new(GpuState {
            clock: Clock::new(now_ns(), card.timestamp_period, card.start_ticks),
            faults: Faults::default(),
            devices: Vec::new(),
            wrap_mask: wrap_mask.unwrap_or(u64::MAX),
        });
        Self { index, card, state }
    }

    pub fn lock(&self) -> MutexGuard<'_, GpuState> {
        self.state.lock().unwrap()
    }

    pub fn apply(&self, fault: Fault) {
        let devices = {
            let mut state = self.lock();
            state.apply(fault);
            state.devices.clone()
        };
        for device in devices {
            match fault {
                Fault::LoseDevice => device.lose(),
                Fault::OutdateSwapchains => device.outdate_swapchains(),
                _ => {}
            }
            device.reschedule();
        }
    }
}

impl GpuState {
    pub fn elapsed_now(&self) -> u64 {
        self.clock.elapsed_at(now_ns())
    }

    fn apply(&mut self, fault: Fault) {
        let now_ns = now_ns();
        let now = self.clock.elapsed_at(now_ns);
        let Self { clock, faults, .. } = self;
        let written = faults.timestamps_written;
        match fault {
            Fault::FailQueryPools(fail) => faults.fail_query_pools = fail,
            Fault::FailMemory(fail) => faults.fail_memory = fail,
            Fault::HoldPresentTimes(hold) => faults.hold_present_times = hold,
            Fault::FailFences(fail) => faults.fail_fences = fail,
            Fault::FailCommandBuffers(fail) => faults.fail_command_buffers = fail,
            Fault::FailEmptySubmits(fail) => faults.fail_empty_submits = fail,
            Fault::FailSubmits { count } => faults.failing_submits = count,
            Fault::Hold => faults.held = true,
            Fault::Release => {
                (faults.held, faults.released_at) = (false, now + 1);
                (faults.stuck, faults.sticks_in) = (false, 0);
            }
            Fault::Stick { nth } => (faults.stuck, faults.sticks_in) = (true, nth),
            Fault::ShowProgress(show) => faults.show_progress = show,
            Fault::CompileTime { ns } => faults.compile_ns = ns,
            Fault::Drift { ppm } => clock.set_drift(now_ns, ppm),
            Fault::RestartCounter => clock.set_counter(now, 0),
            Fault::JumpCounter { ns } => {
                let value = clock.counter_at(now);
                clock.set_counter(now, value.wrapping_add_signed(clock.ticks_in(ns)));
            }
            Fault::PauseCounter { ns } => clock.pause(now_ns, ns),
            Fault::WrapAfterNextBatchStarts { ns } => faults.wrap_after_start_ns = Some(ns),
            Fault::CalibrationOffset { ns } => faults.calibration_offset_ns = ns,
            Fault::CalibrationDeviation { factor } => faults.deviation_factor = factor,
            Fault::DropTimestamps(on) => faults.drops_timestamps = on,
            Fault::ZeroTimestamp { nth } => faults.bad_timestamps.push((written + nth, None)),
            Fault::EarlyTimestamp { nth, ticks } => {
                faults.bad_timestamps.push((written + nth, Some(ticks)));
            }
            // These act on devices and on the process.
            Fault::LoseDevice | Fault::OutdateSwapchains | Fault::RegisterExitHandler => {}
        }
    }

    fn wrap_after(&mut self, elapsed: u64, ns: u64) {
        let lead = self.clock.ticks_in(ns as i64) as u64;
        let unaltered = self.clock.counter_at(elapsed).wrapping_add(lead);
        let wrap = (unaltered | self.wrap_mask).wrapping_add(1);
        self.clock.set_counter(elapsed, wrap.wrapping_sub(lead));
    }

    /// When a batch that is `ready` at that tick starts, faults considered.
    pub fn start_batch(&mut self, ready: u64, has_commands: bool) -> u64 {
        let start = ready.max(self.faults.released_at);
        if let Some(ns) = self.faults.wrap_after_start_ns.take_if(|_| has_commands) {
            self.wrap_after(start, ns);
        }
        start
    }

    /// What a timestamp at tick `elapsed` reads, faults considered.
    pub fn take_timestamp(&mut self, elapsed: u64) -> u64 {
        let counter = self.clock.counter_at(elapsed);
        self.faults.timestamps_written += 1;
        let number = self.faults.timestamps_written;
        match self.faults.bad_timestamps.iter().find(|it| it.0 == number) {
            None => counter,
            Some((_, None)) => 0,
            Some((_, Some(early))) => counter.wrapping_sub(*early),
        }
    }
}
