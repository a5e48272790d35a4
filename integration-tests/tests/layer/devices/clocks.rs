//! Slices against the simulated driver's record, whatever its clock does.

use integration_tests::harness::{Driver, Lab, Running, Slice, Trace, Traced, built, config};
use sim_driver::record::Command;
use sim_driver::{Card, Config, Extension, Fault, HostClock, Record};

use super::{clock_error, dispatches};

const MS: u64 = 1_000_000;
const SECOND: i64 = 1_000_000_000;

fn run(family: u32, groups: u32, times: u32) -> String {
    format!("run {family} {groups} {times}")
}

fn inject(fault: Fault) -> String {
    serde_json::to_string(&fault).unwrap()
}

fn uncalibrated(card: Card) -> Card {
    card.without(Extension::CALIBRATION)
}

/// A run of the `scripted` workload.
struct Outcome {
    card: Card,
    trace: Trace,
    truth: Record,
    /// When the program saw each submission's fence.
    completed: Vec<u64>,
}

impl Outcome {
    fn of(card: Card, faults: &[Fault], script: &[String]) -> Self {
        let mut machine = Config::new([card.clone()]);
        machine.faults = faults.into();
        let (lab, program) = (Lab::on(Driver::Simulated(machine)), built("workload"));
        let mut arguments = vec![&*program, "scripted"];
        arguments.extend(script.iter().map(String::as_str));
        let (run, trace) = lab.recorded(&[], &arguments);
        Self {
            card,
            trace,
            truth: lab.truth(),
            completed: run.facts("completed"),
        }
    }

    #[track_caller]
    fn pairs(&self) -> impl Iterator<Item = (&Slice, &Command)> {
        let (shown, ran) = (dispatches(&self.trace), || {
            self.truth.commands_named("vkCmdDispatch")
        });
        assert_eq!((shown.len(), self.trace.missing()), (ran().count(), vec![]));
        shown.into_iter().zip(ran())
    }

    /// Each slice lies between its submit and its completion, and within the stated error.
    #[track_caller]
    fn assert_placed(&self) -> &Self {
        let error = clock_error(&self.trace);
        for (index, (slice, truth)) in self.pairs().enumerate() {
            let (submit, completed) = (&self.trace.submits[index / 3], self.completed[index / 3]);
            assert_eq!(slice.submission, submit.submission);
            assert!(
                submit.time <= slice.start && slice.end <= completed,
                "{slice:?} is not in {submit:?}..{completed}"
            );
            let off = slice
                .start
                .abs_diff(truth.start_ns)
                .max(slice.end.abs_diff(truth.end_ns));
            assert!(off <= error, "{slice:?} is not within {error} of {truth:?}");
        }
        self
    }

    /// Each slice lasts as long as its ticks, but for rounding.
    #[track_caller]
    fn assert_exact_durations(&self) -> &Self {
        for (slice, truth) in self.pairs() {
            let expected = self.card.ticks_to_ns(truth.end_ticks - truth.start_ticks);
            assert!(
                (slice.duration() as f64 - expected).abs() < 1.0,
                "{slice:?} is not {expected}"
            );
        }
        self
    }

    /// The times rest on calibration: they are no worse than a few of its worst readings.
    #[track_caller]
    fn assert_calibrated(&self) {
        let deviations = self.truth.calibrations.iter().map(|it| it.deviation_ns);
        let within = 4 * deviations.max().unwrap() + 2000;
        let mut off: Vec<_> = self
            .pairs()
            .map(|(it, truth)| it.end.abs_diff(truth.end_ns))
            .collect();
        off.sort_unstable();
        assert!(
            off[off.len() / 2] <= within,
            "{off:?} is not mostly within {within}"
        );
    }

    fn wraps_inside_a_dispatch(&self, bits: u32) -> bool {
        self.pairs()
            .any(|(_, it)| it.start_ticks >> bits != it.end_ticks >> bits)
    }
}

#[test]
fn a_36_bit_counter_may_wrap_inside_a_slice() {
    for card in [Card::integrated(), uncalibrated(Card::integrated())] {
        let wrap = inject(Fault::WrapAfterNextBatchStarts { ns: 700_000 });
        let outcome = Outcome::of(card, &[], &[wrap, run(0, 100, 5)]);
        assert!(outcome.wraps_inside_a_dispatch(36));
        outcome.assert_placed().assert_exact_durations();
    }
}

#[test]
fn families_of_36_48_and_64_bits_share_one_timeline_across_a_wrap() {
    let mut card = Card::discrete();
    card.families[2] = card.families[1];
    for (family, bits) in card.families.iter_mut().zip([36, 48, 64]) {
        family.timestamp_valid_bits = bits;
    }
    let round = [0, 1, 2].map(|family| run(family, 500, 2));
    let wrap = [inject(Fault::WrapAfterNextBatchStarts { ns: 700_000 })];
    let outcome = Outcome::of(card, &[], &[&round[..], &wrap, &round, &round].concat());
    assert!(outcome.wraps_inside_a_dispatch(48));
    outcome.assert_placed().assert_exact_durations();
}

#[test]
fn tick_counts_after_years_of_uptime_lose_no_nanosecond() {
    for (timestamp_period, start_ticks) in [(10.0, 1 << 54), (1.0, u64::MAX - (1 << 50))] {
        let card = Card {
            timestamp_period,
            start_ticks,
            ..Card::discrete()
        };
        let outcome = Outcome::of(card, &[], &[run(0, 7, 20)]);
        outcome
            .assert_placed()
            .assert_exact_durations()
            .assert_calibrated();
    }
}

#[test]
fn drift_of_500_ppm_is_followed() {
    for ppm in [500.0, -500.0] {
        let faults = [Fault::Drift { ppm }];
        let outcome = Outcome::of(Card::discrete(), &faults, &[run(0, 3000, 100)]);
        outcome.assert_placed().assert_calibrated();
    }
}

#[test]
fn long_first_work_on_a_fast_counter_does_not_outlast_its_fence() {
    let faults = [Fault::Drift { ppm: 500.0 }];
    Outcome::of(Card::discrete(), &faults, &[run(0, 60_000, 1)]).assert_placed();
}

#[test]
fn the_counter_may_restart_and_the_machine_may_suspend() {
    // A jump shows only against a calibration from before it.
    for (card, settle) in [
        (Card::discrete(), "calibrated"),
        (uncalibrated(Card::integrated()), "idle 0"),
    ] {
        let mut script = vec![run(0, 100, 10)];
        for fault in [
            Fault::RestartCounter,
            Fault::PauseCounter { ns: 50 * MS },
            Fault::JumpCounter { ns: -1000 * SECOND },
        ] {
            script.extend([settle.into(), inject(fault), run(0, 100, 10)]);
        }
        Outcome::of(card, &[], &script)
            .assert_placed()
            .assert_exact_durations();
    }
}

#[test]
fn a_second_session_much_later_does_not_lean_on_the_first() {
    for card in [Card::integrated(), uncalibrated(Card::integrated())] {
        let lab = Lab::simulated([card.clone()]);
        let traced = Traced::start(&lab);
        let (work, hours) = (
            run(0, 100, 10),
            inject(Fault::JumpCounter { ns: 9000 * SECOND }),
        );
        let script = [
            "pause ready",
            &work,
            "pause between",
            &hours,
            &work,
            "pause done",
        ];
        let command = lab.run(
            &[],
            &[&[&built("workload"), "scripted"], &script[..]].concat(),
        );
        let mut program = Running::start(command);
        program.reach("ready");
        traced.wait_for_producer();
        let [_, second] = ["between", "done"].map(|until| {
            let session = traced.session(&config(""));
            program.resume();
            program.reach(until);
            session.stop_unread()
        });
        let mut outcome = Outcome {
            card,
            completed: program.finish_cleanly().facts("completed").split_off(10),
            trace: Trace::load(&second),
            truth: lab.truth(),
        };
        outcome
            .truth
            .batches
            .retain(|batch| !batch.commands.is_empty());
        outcome.truth.batches.drain(..10);
        outcome.assert_placed().assert_exact_durations();
    }
}

#[test]
fn a_calibrated_clock_that_is_seconds_from_the_queries_is_set_aside() {
    for ns in [3 * SECOND, -60 * SECOND] {
        let faults = [Fault::CalibrationOffset { ns }];
        let outcome = Outcome::of(Card::discrete(), &faults, &[run(0, 100, 20)]);
        outcome.assert_placed().assert_exact_durations();
    }
}

#[test]
fn a_hundredfold_deviation_costs_a_bounded_number_of_retries_off_the_programs_threads() {
    let worse = inject(Fault::CalibrationDeviation { factor: 100 });
    let frames = || std::iter::repeat_n([run(0, 100, 1), "idle 3".into()], 60).flatten();
    let script: Vec<_> = frames()
        .chain(["calibrated".into(), worse])
        .chain(frames())
        .collect();
    let outcome = Outcome::of(Card::discrete(), &[], &script);
    outcome.assert_placed().assert_exact_durations();

    let calibrations = &outcome.truth.calibrations;
    assert!(calibrations.len() <= 3 * outcome.completed.len());
    // Destroying the device reads back what is left, on the thread that asks for it.
    let end = *outcome.completed.last().unwrap();
    let mut meanwhile = calibrations.iter().filter(|it| it.time_ns < end);
    assert!(meanwhile.all(|it| it.thread as u32 != it.process));
}

#[test]
fn calibration_does_not_need_the_monotonic_clock() {
    let raw_only = Card {
        host_clocks: vec![HostClock::MonotonicRaw],
        ..Card::discrete().without(&[Extension::CalibratedTimestampsKhr])
    };
    let outcome = Outcome::of(raw_only, &[], &[run(0, 100, 20)]);
    outcome
        .assert_placed()
        .assert_exact_durations()
        .assert_calibrated();
}

#[test]
fn without_calibration_the_trace_bounds_its_own_error() {
    for faults in [&[][..], &[Fault::Drift { ppm: -500.0 }]] {
        let outcome = Outcome::of(uncalibrated(Card::discrete()), faults, &[run(0, 1000, 100)]);
        assert!(outcome.truth.calibrations.is_empty());
        outcome.assert_placed().assert_exact_durations();
    }
}

/// A submission takes four timestamps. Each bounds a dispatch or two, and the outer ones the
/// buffer.
#[test]
fn a_zero_or_an_end_before_its_start_is_counted_and_makes_no_giant_slice() {
    let card = Card::integrated();
    let ticks = sim_driver::cost::dispatch(10);
    for (fault, lost) in [
        (Fault::ZeroTimestamp { nth: 5 }, 2),
        (Fault::ZeroTimestamp { nth: 7 }, 2),
        (
            Fault::EarlyTimestamp {
                nth: 8,
                ticks: ticks + 3,
            },
            1,
        ),
    ] {
        let Outcome { trace, .. } = Outcome::of(card.clone(), &[fault], &[run(0, 10, 3)]);
        assert_eq!(trace.missing(), [("lost: bad timestamp from driver", lost)]);
        assert_eq!(trace.slices.len() as u64, 12 - lost);
        let longest = trace.slices.iter().map(Slice::duration).max().unwrap();
        assert_eq!(longest, card.ticks_to_ns(3 * ticks).round() as u64);
    }
}
