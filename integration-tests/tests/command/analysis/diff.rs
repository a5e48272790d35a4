//! `stagelight diff`, and how often its statistics are wrong.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use stagelight_analysis::{Baseline, Change, Comparison, Filter, Profile, Rules, Trace};

use super::build::{Builder, MS, frames};
use super::{assert_has, lab_with, stagelight};

#[test]
fn stages_are_ranked_by_their_effect_on_the_total() {
    let old = frames(|_| MS).label("fog", 0, MS).bytes();
    let new = frames(|_| 3 * MS / 2).label("bloom", 0, 2 * MS).bytes();
    let lab = lab_with(&[("old", &old), ("new", &new)]);
    let table = stagelight(&lab, 0, &["diff", "old", "new", "--kind", "label"]).stdout;
    let expected = "\
stage       kind   verdict          total  count      old      new  change          interval
shadow map  label  slower        +50.0 ms    100  1.00 ms  1.50 ms  +50.0%  [+40.0%, +60.7%]
bloom       label  new           +2.00 ms  0 → 1           2.00 ms
fog         label  vanished      -1.00 ms  1 → 0  1.00 ms
scene       label  within noise     +0 ns    100  3.00 ms  3.00 ms   +0.0%    [-6.6%, +7.1%]

1 slower, 0 faster, 1 new, 1 vanished, 1 within noise, from 1 run against 1 run.
";
    assert_has(&table, expected);
    assert_has(&table, "too few to measure how much runs differ");

    // Each run begins at its own time, or it would count as a repeat.
    for (name, shadow) in [("fast", MS), ("slow", 3 * MS / 2)] {
        for run in 0..3 {
            let bytes = frames(|_| shadow).label("fog", run, MS).bytes();
            std::fs::write(lab.path(&format!("{name}{run}")), bytes).unwrap();
        }
    }
    let several = "diff --format json --old slow0 slow1 slow2 --new fast0 fast1 fast2";
    let several = Vec::from_iter(several.split(' '));
    let json: serde_json::Value =
        serde_json::from_str(&stagelight(&lab, 0, &several).stdout).unwrap();
    assert_eq!(
        (&json["schema"], &json["old_runs"], &json["assumed_noise"]),
        (&"stagelight.diff".into(), &3.into(), &().into())
    );
    assert_eq!(
        (
            &json["stages"][0]["change"],
            &json["stages"][0]["total_change_ns"]["value"]
        ),
        (&"faster".into(), &(-5e7).into())
    );
    stagelight(&lab, 2, &["diff", "old"]);
}

/// Runs of a made-up program. Each run is off by 1% as a whole and by 1.5% more for each stage,
/// each execution by 5% more, and one execution in fifty takes three times as long.
struct Noise(TestRng);

impl Noise {
    fn uniform(&mut self) -> f64 {
        (f64::from(self.0.next_u32()) + 0.5) / 2f64.powi(32)
    }

    fn factor(&mut self, deviation: f64) -> f64 {
        let normal =
            (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos();
        (deviation * normal).exp()
    }

    fn run(&mut self, stages: u64, first_stage_slowdown: f64) -> Trace {
        let (mut builder, whole_run) = (Builder::default(), self.factor(0.01));
        for stage in 0..stages {
            let usual = 1e5
                * whole_run
                * self.factor(0.015)
                * if stage == 0 {
                    first_stage_slowdown
                } else {
                    1.0
                };
            for frame in 0..40 {
                let spike = if self.uniform() < 0.02 { 3.0 } else { 1.0 };
                let duration = usual * self.factor(0.05) * spike;
                builder.label(
                    &stage.to_string(),
                    (frame * stages + stage) * MS,
                    duration as u64,
                );
            }
        }
        builder.trace()
    }
}

fn compare(old: &[Trace], new: &[Trace]) -> Comparison {
    let [old, new] = [old, new].map(|runs| {
        let mut profile = Profile::default();
        runs.iter()
            .for_each(|run| profile.add_run(run, &Filter::default()));
        profile
    });
    Comparison::new(&old, &new, Comparison::DEFAULT_NOISE)
}

/// `docs/ci.md` has the figures that this prints.
#[test]
fn false_alarms_are_rare_and_a_tenth_slower_is_found_however_many_stages() {
    let rules = Rules::parse(
        "rules",
        "[[rule]]\nstage = '*'\nregression = { max = '5%' }",
    )
    .unwrap();
    for (runs, stages, trials) in [(5, 1, 1000), (5, 10, 400), (8, 50, 100), (1, 10, 400)] {
        let mut noise = Noise(TestRng::from_seed(
            RngAlgorithm::XorShift,
            b"a seed for noise",
        ));
        let mut hits = [0; 4];
        for _ in 0..trials {
            let [old, same, slower] = [1.0, 1.0, 1.1]
                .map(|slowdown| Vec::from_iter((0..runs).map(|_| noise.run(stages, slowdown))));
            let baseline = Baseline::measure(&rules, &old);
            let fails = |runs| !rules.check(runs, Some(&baseline)).unwrap().passed();
            let outcomes = [
                compare(&old, &same)
                    .stages
                    .iter()
                    .any(|it| it.change != Change::WithinNoise),
                fails(&same),
                compare(&old, &slower)
                    .stages
                    .iter()
                    .any(|it| it.stage.name == "0" && it.change == Change::Slower),
                fails(&slower),
            ];
            hits.iter_mut()
                .zip(outcomes)
                .for_each(|(hits, hit)| *hits += u32::from(hit));
        }
        let [diff_alarms, check_alarms, diff_finds, check_finds] =
            hits.map(|hits| 100.0 * f64::from(hits) / f64::from(trials));
        println!(
            "{runs} runs, {stages} stages: false alarms {diff_alarms}% and {check_alarms}%, found {diff_finds}% and {check_finds}%"
        );
        assert!(diff_alarms < 5.0 && check_alarms < 5.0);
        assert!(runs == 1 || (diff_finds > 90.0 && check_finds > 90.0));
    }
}

/// The machine is a third slower for spells of about ten runs, as a shared one is.
#[test]
fn runs_that_alternate_are_paired_so_that_the_machines_moods_cancel() {
    let mut noise = Noise(TestRng::from_seed(
        RngAlgorithm::XorShift,
        b"a seed for moods",
    ));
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
