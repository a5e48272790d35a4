use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::ticks::mask;
use super::*;

const MS: u64 = 1_000_000;
const WEEKS: u64 = 5 * 7 * 24 * 3600 * 1000 * MS;

/// A GPU counter as an exact function of host time, and our view of it.
struct Bench {
    period: f32,
    bits: u32,
    ticks_at_zero: u64,
    drift_ppm: i64,
    /// How far the calibrated clock is ahead of the one that queries read. `None`: there is none.
    calibration_skew: Option<u64>,
    clock: GpuClock,
    queue: QueueClock,
}

impl Bench {
    fn new(period: f32, bits: u32) -> Self {
        Self {
            period,
            bits,
            ticks_at_zero: 12345,
            drift_ppm: 0,
            calibration_skew: Some(0),
            clock: GpuClock::new(period, bits),
            queue: QueueClock::new(bits),
        }
    }

    fn ticks(&self, time: u64) -> u64 {
        let drifted = i128::from(time) * i128::from(1_000_000 + self.drift_ppm) / 1_000_000;
        let period = (f64::from(self.period) * 2f64.powi(32)) as i128;
        let ticks = ((drifted << 32) / period) as u64;
        self.ticks_at_zero.wrapping_add(ticks) & mask(self.bits)
    }

    /// Work submitted at `at` runs 20 µs later. Returns its true and its converted bounds.
    fn run(&mut self, at: u64, duration: u64) -> ([u64; 2], [u64; 2], u64) {
        let truth = [at + 20_000, at + 20_000 + duration];
        let mut values = truth.map(|time| self.ticks(time));
        let error = self.convert(&mut values, at, truth[1] + MS);
        (truth, values, error.unwrap())
    }

    fn convert(&mut self, values: &mut [u64], submitted: u64, finished: u64) -> Option<u64> {
        if let Some(skew) = self.calibration_skew {
            self.clock.calibrate(Calibration {
                ticks: self.ticks(finished + skew),
                time: finished,
                deviation: 100,
            });
        }
        let life = Lifetime {
            submitted,
            finished,
        };
        self.clock.convert(values, life, &mut self.queue)
    }

    #[track_caller]
    fn assert_close(&mut self, at: u64, duration: u64, within: u64) {
        let (truth, got, _) = self.run(at, duration);
        let off = truth[0].abs_diff(got[0]).max(truth[1].abs_diff(got[1]));
        assert!(off <= within, "{got:?} is {off} ns from {truth:?}");
    }
}

#[test]
fn weeks_of_uptime_lose_no_nanosecond() {
    let mut bench = Bench::new(10.0, 64);
    bench.ticks_at_zero = 0;
    bench.assert_close(WEEKS, 1230, 0);
    bench.assert_close(2 * WEEKS, 70, 0);
}

#[test]
fn a_narrow_counter_may_wrap_inside_a_stage_and_between_sessions() {
    let mut bench = Bench::new(52.0833, 36);
    bench.ticks_at_zero = 0u64.wrapping_sub(bench.ticks(1001 * MS) - 12345);
    assert!(bench.ticks(1000 * MS) > bench.ticks(1002 * MS));
    bench.assert_close(1000 * MS, 2 * MS, 110);
    bench.assert_close(WEEKS, 2 * MS, 1000);
}

#[test]
fn a_stage_may_cover_most_of_a_narrow_counter() {
    Bench::new(1.0, 36).assert_close(1000 * MS, 50_000 * MS, 0);
}

#[test]
fn drift_is_followed() {
    for drift_ppm in [500, -500] {
        let mut bench = Bench::new(10.0, 64);
        bench.drift_ppm = drift_ppm;
        for frame in 1..20_000 {
            bench.assert_close(frame * 16 * MS, 5 * MS, 4000);
        }
    }
}

#[test]
fn work_from_before_a_counter_restart_keeps_its_time() {
    let mut bench = Bench::new(10.0, 64);
    bench.assert_close(1000 * MS, MS, 0);
    let mut values = [bench.ticks(1010 * MS), bench.ticks(1011 * MS)];
    bench.ticks_at_zero = 0u64.wrapping_sub(1012 * MS / 10);
    bench.convert(&mut values, 1009 * MS, 1013 * MS);
    assert_eq!(values, [1010 * MS, 1011 * MS]);
    bench.assert_close(1020 * MS, MS, 0);
}

#[test]
fn work_that_is_seen_only_after_a_suspend_stays_before_it() {
    let mut bench = Bench::new(10.0, 64);
    bench.assert_close(1000 * MS, MS, 0);
    let mut values = [bench.ticks(1010 * MS), bench.ticks(1011 * MS)];
    bench.ticks_at_zero = bench.ticks_at_zero.wrapping_sub(60_000 * MS / 10);
    let error = bench.convert(&mut values, 1009 * MS, 61_013 * MS);
    assert_eq!(values, [1010 * MS, 1011 * MS]);
    assert!(error >= Some(60_000 * MS), "it may have run after");
    bench.assert_close(61_020 * MS, MS, 0);
}

#[test]
fn a_suspend_that_passes_for_drift_does_not_bend_the_rate_for_long() {
    let mut bench = Bench::new(10.0, 64);
    bench.assert_close(1000 * MS, MS, 0);
    bench.ticks_at_zero = bench.ticks_at_zero.wrapping_sub(5000 * MS / 10);
    let later = 3_600_000 * MS;
    bench.run(later, MS);
    bench.assert_close(later + 16 * MS, 10 * MS, 0);
}

#[test]
fn long_first_work_on_a_drifting_counter_ends_in_time_and_within_the_bound() {
    for drift_ppm in [500, -500] {
        let mut bench = Bench::new(10.0, 64);
        bench.drift_ppm = drift_ppm;
        let (truth, got, error) = bench.run(1000 * MS, 10_000 * MS);
        assert!(got[0] >= 1000 * MS && got[1].abs_diff(truth[1]) < 1000);
        assert!(got[0].abs_diff(truth[0]) <= error);
    }
}

#[test]
fn a_calibration_that_contradicts_causality_is_set_aside() {
    let mut bench = Bench::new(10.0, 64);
    bench.calibration_skew = Some(3000 * MS);
    bench.assert_close(9000 * MS, MS, 20_000);
}

#[test]
fn without_calibration_a_queue_that_is_never_idle_stays_near_the_truth() {
    let mut bench = Bench::new(10.0, 64);
    bench.calibration_skew = None;
    for frame in 100..10_000 {
        let truth = [frame * 16 * MS, (frame + 1) * 16 * MS];
        let mut values = truth.map(|time| bench.ticks(time));
        bench.convert(&mut values, truth[0] - 40 * MS, truth[1] + MS);
        assert!(values[1] <= truth[1] && (frame < 140 || truth[1] - values[1] < 5 * MS));
    }
}

#[test]
fn zeros_and_wild_values_are_rejected_and_spoil_no_other() {
    let mut bench = Bench::new(1.0, 64);
    bench.ticks_at_zero = 0;
    let mut values = [u64::MAX / 3, 100 * MS, 0, 101 * MS, 77];
    bench.convert(&mut values, 99 * MS, 102 * MS);
    assert_eq!(values, [0, 100 * MS, 0, 101 * MS, 0]);
    assert_eq!(bench.convert(&mut [0, 0], 103 * MS, 104 * MS), None);
}

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn without_calibration_stages_stay_between_submit_and_completion_within_the_bound(
        drift_ppm in -500..500i64,
        work in prop::collection::vec((0..2000 * MS, 1000..20 * MS), 1..50),
    ) {
        let mut bench = Bench::new(52.0833, 36);
        (bench.drift_ppm, bench.calibration_skew) = (drift_ppm, None);
        let mut now = 1000 * MS;
        for (pause, duration) in work {
            let (truth, got, error) = bench.run(now + pause, duration);
            prop_assert!(got[0] >= now + pause && got[1] <= truth[1]);
            prop_assert!(truth[1].abs_diff(got[1]) <= error);
            now = truth[1];
        }
    }

    #[test]
    fn no_reading_panics_or_escapes_the_submission(
        mut values in prop::collection::vec(any::<u64>(), 0..8),
        sample in any::<(u64, u64)>(),
        period in any::<f32>(),
        bits in 0..=64u32,
    ) {
        let mut clock = GpuClock::new(period, bits);
        for time in [MS, 9 * MS] {
            clock.calibrate(Calibration { ticks: sample.0, time, deviation: sample.1 });
        }
        let life = Lifetime { submitted: 5 * MS, finished: 9 * MS };
        clock.convert(&mut values, life, &mut QueueClock::new(bits));
        prop_assert!(values.iter().all(|&time| time == 0 || (5 * MS..11 * MS).contains(&time)));
    }
}
