//! How often `diff`, `check` and `compare` are wrong, on seeded runs of a made-up program.
//!
//! `docs/comparing.md` has the figures that these tests print.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use stagelight_analysis::{Baseline, Change, Comparison, Filter, Profile, Rules, Trace};

use super::build::{Builder, MS};

const FRAMES: u64 = 60;
const RULES: &str = "[[rule]]\nstage = '*'\nregression = { max = '5%' }";

/// Each run is off by `run_noise` as a whole and by 1.5% more for each stage, and each execution by
/// 5% more. One execution in fifty takes half as long again.
#[derive(Clone, Copy, Debug)]
struct Program {
    stages: u64,
    run_noise: f64,
    /// The first stage's slowdown falls into this share of the frames.
    burst: f64,
    /// Each run begins with 3 to 6 frames that take 5 to 30 times as long.
    loads: bool,
}

const PLAIN: Program = Program {
    stages: 4,
    run_noise: 0.01,
    burst: 1.0,
    loads: false,
};

struct Noise(TestRng);

impl Noise {
    fn seeded() -> Self {
        Self(TestRng::from_seed(
            RngAlgorithm::XorShift,
            b"a seed for noise",
        ))
    }

    fn uniform(&mut self) -> f64 {
        (f64::from(self.0.next_u32()) + 0.5) / 2f64.powi(32)
    }

    fn factor(&mut self, deviation: f64) -> f64 {
        let normal =
            (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos();
        (deviation * normal).exp()
    }

    /// The mean of the first stage is higher by the share `rise`.
    fn run(&mut self, program: Program, rise: f64) -> Trace {
        let whole_run = 1e5 * self.factor(program.run_noise);
        let usual = Vec::from_iter((0..program.stages).map(|_| whole_run * self.factor(0.015)));
        let loading = u64::from(program.loads) * (3.0 + 4.0 * self.uniform()) as u64;
        let length = (FRAMES as f64 * program.burst) as u64;
        let first = loading + (self.uniform() * (FRAMES - length + 1) as f64) as u64;

        let (mut builder, mut now) = (Builder::default(), 0);
        for frame in 0..loading + FRAMES {
            let start = now;
            for (stage, usual) in usual.iter().enumerate() {
                let mut time = usual * self.factor(0.05);
                if self.uniform() < 0.02 {
                    time *= 1.5;
                }
                if frame < loading {
                    time *= 5.0 + 25.0 * self.uniform();
                }
                if stage == 0 && (first..first + length).contains(&frame) {
                    time *= 1.0 + rise / program.burst;
                }
                builder.label(&stage.to_string(), now, time as u64);
                now += time as u64;
            }
            builder.stage("Frames 0", "frame", "Frame", start, now - start);
        }
        builder.trace()
    }
}

pub fn compare(old: &[Trace], new: &[Trace]) -> Comparison {
    let [old, new] = [old, new].map(|runs| {
        let mut profile = Profile::default();
        runs.iter()
            .for_each(|run| profile.add_run(run, &Filter::default()));
        profile
    });
    Comparison::new(&old, &new, Comparison::DEFAULT_NOISE)
}

fn percent(hits: u32, trials: u32) -> f64 {
    100.0 * f64::from(hits) / f64::from(trials)
}

/// Returns how often `diff` and `check` find the rise, after holding their false alarms under 5%.
fn found_in(program: Program, runs: usize) -> [f64; 2] {
    const TRIALS: u32 = 200;
    let rules = Rules::parse("rules", RULES).unwrap();
    let (mut noise, mut hits) = (Noise::seeded(), [0; 4]);
    for _ in 0..TRIALS {
        let [old, same, slower] =
            [0.0, 0.0, 0.1].map(|rise| Vec::from_iter((0..runs).map(|_| noise.run(program, rise))));
        let baseline = Baseline::measure(&rules, &old);
        let fails = |runs| rules.check(runs, Some(&baseline)).unwrap().failures() > 0;
        let [unchanged, changed] = [&same, &slower].map(|new| compare(&old, new).stages);
        let outcomes = [
            unchanged.iter().any(|it| it.change != Change::WithinNoise),
            fails(&same),
            changed
                .iter()
                .any(|it| it.stage.name == "0" && it.change == Change::Slower),
            fails(&slower),
        ];
        for (hits, hit) in hits.iter_mut().zip(outcomes) {
            *hits += u32::from(hit);
        }
    }
    let [diff_alarms, check_alarms, diff_finds, check_finds] =
        hits.map(|hits| percent(hits, TRIALS));
    println!(
        "{runs} runs of {program:?}: false alarms {diff_alarms}% and {check_alarms}%, \
         found {diff_finds}% and {check_finds}%"
    );
    assert!(diff_alarms < 5.0 && check_alarms < 5.0);
    [diff_finds, check_finds]
}

#[test]
fn false_alarms_are_rare_and_a_tenth_slower_is_found_however_many_stages() {
    found_in(PLAIN, 1);
    for (runs, stages) in [(5, 4), (8, 20)] {
        let found = found_in(Program { stages, ..PLAIN }, runs);
        assert!(found.iter().all(|&found| found > 90.0));
    }
}

#[test]
fn false_alarms_are_rare_and_a_tenth_slower_is_found_in_bursts_and_after_loading() {
    for (burst, loads) in [
        (0.05, false),
        (0.5, false),
        (1.0, true),
        (0.05, true),
        (0.2, true),
    ] {
        let found = found_in(
            Program {
                burst,
                loads,
                ..PLAIN
            },
            5,
        );
        assert!(found.iter().all(|&found| found > 90.0));
    }
}

/// This looks when `stagelight compare` does, at runs that differ by as much as the limit.
#[test]
fn false_alarms_are_rare_under_repeated_looks() {
    const LOOKS: [usize; 9] = [1, 3, 5, 7, 10, 14, 20, 28, 40];
    const TRIALS: u32 = 200;
    let program = Program {
        stages: 2,
        run_noise: 0.05,
        burst: 0.2,
        loads: true,
    };
    let rules = Rules::parse("rules", RULES).unwrap();
    let mut noise = Noise::seeded();
    let mut trial = |rise| {
        let (mut old, mut new, mut has_failed) = (Vec::new(), Vec::new(), false);
        for pairs in LOOKS {
            old.resize_with(pairs, || noise.run(program, 0.0));
            new.resize_with(pairs, || noise.run(program, rise));
            let baseline = Baseline::measure(&rules, &old);
            let verdict = rules.check_as_one_of(LOOKS.len(), &new, Some(&baseline));
            let verdict = verdict.unwrap();
            has_failed = verdict.failures() > 0;
            if verdict.outcomes.iter().all(|it| it.is_settled()) {
                break;
            }
        }
        (has_failed, old.len())
    };
    let [alarms, finds] = [0.0, 0.1].map(|rise| {
        let (failed, mut runs): (Vec<_>, Vec<_>) = (0..TRIALS).map(|_| trial(rise)).unzip();
        let failed = percent(failed.into_iter().map(u32::from).sum(), TRIALS);
        runs.sort_unstable();
        let median = runs[runs.len() / 2];
        println!("a rise of {rise} fails {failed}%, after {median} runs of each in the median");
        failed
    });
    assert!(alarms < 5.0 && finds > 90.0);
}

/// The machine is a third slower for spells of about ten runs, as a shared one is.
#[test]
fn runs_that_alternate_are_paired_so_that_the_machines_moods_cancel() {
    let mut noise = Noise::seeded();
    let (mut alarms, mut finds, mut slow) = (0, 0, false);
    for trial in 0..400 {
        let slowdown = [1.0, 1.1][trial % 2];
        let mut sides = [Vec::new(), Vec::new()];
        for run in 0..60 {
            slow ^= noise.uniform() < 0.1;
            let usual = 1e5 * noise.factor(0.02) * if slow { 1.33 } else { 1.0 };
            let duration = usual * [1.0, slowdown][run % 2];
            sides[run % 2].push(
                Builder::default()
                    .label("work", run as u64 * MS, duration as u64)
                    .trace(),
            );
        }
        let comparison = compare(&sides[0], &sides[1]);
        assert!(comparison.paired);
        match (trial % 2, comparison.stages[0].change) {
            (0, Change::Slower | Change::Faster) => alarms += 1,
            (1, Change::Slower) => finds += 1,
            _ => {}
        }
        sides[1].reverse();
        assert!(!compare(&sides[0], &sides[1]).paired);
    }
    println!("30 alternating runs, of 200 trials: {alarms} false alarms, {finds} found");
    assert!(alarms < 10 && finds > 180);
}
