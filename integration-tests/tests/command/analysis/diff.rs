//! What `stagelight diff` prints.

use stagelight_analysis::Change;
use stagelight_format::level::Level;

use super::build::{Builder, MS, frames};
use super::noise::compare;
use super::{assert_has, lab_with, stagelight};

#[test]
fn stages_are_ranked_by_their_effect_on_the_total() {
    let old = frames(|_| MS).label("fog", 0, MS).bytes();
    let new = frames(|_| 3 * MS / 2).label("bloom", 0, 2 * MS).bytes();
    let lab = lab_with(&[("old", &old), ("new", &new)]);
    let table = stagelight(&lab, 0, &["diff", "old", "new", "--kind=label", "--flat"]).stdout;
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

#[test]
fn a_burst_counts_in_full_and_the_total_is_the_true_one() {
    let burst = frames(|frame| {
        if (40..70).contains(&frame) {
            4 * MS
        } else {
            MS
        }
    });
    let [old, new] = [frames(|_| MS), burst].map(|mut run| run.bytes());
    let lab = lab_with(&[("old", &old), ("new", &new)]);
    let row = |flags: &[&str]| {
        let arguments = [&["diff", "old", "new", "--name", "shadow map"], flags].concat();
        let table = stagelight(&lab, 0, &arguments).stdout;
        Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace()).join(" ")
    };
    assert_has(&row(&[]), "slower +90.0 ms 100 1.00 ms 1.90 ms +90.0%");
    assert_has(&row(&["--of", "p95"]), "+90.0 ms 100 1.00 ms 4.00 ms");
    for figure in ["p50", "typical"] {
        let unmoved = "within noise +90.0 ms 100 1.00 ms 1.00 ms";
        assert_has(&row(&["--of", figure]), unmoved);
    }
}

#[test]
fn a_stage_too_small_to_matter_gets_no_verdict() {
    let run = |tiny| {
        let mut run = frames(|_| MS);
        (0..100).for_each(|frame| _ = run.label("tiny", frame * 10 * MS + 7 * MS, tiny));
        [run.trace()]
    };
    let stages = compare(&run(10_000), &run(50_000)).stages;
    assert_eq!(
        (
            &*stages[0].stage.name,
            stages[0].too_small,
            stages[0].change
        ),
        ("tiny", true, Change::WithinNoise)
    );
    let grown = compare(&run(10_000), &run(MS / 2)).stages;
    assert_eq!(grown[0].change, Change::Slower);
}

#[test]
fn stalls_that_land_on_a_small_stage_are_noise_and_on_a_large_one_a_change() {
    let run = |name, percent: u64| {
        let mut run = frames(|_| MS);
        let scale = if name == "small" { 100 } else { 1500 };
        for frame in 0..100 {
            let time = scale * percent * (5 + frame / 10);
            run.label(name, frame * 10 * MS + MS, time);
        }
        [run.trace()]
    };
    let change = |name| compare(&run(name, 100), &run(name, 190)).stages[0].change;
    assert_eq!(
        ["small", "large"].map(change),
        [Change::WithinNoise, Change::Slower]
    );
}

#[test]
fn a_run_that_is_given_again_counts_once() {
    let [old, new] = [MS, 103 * MS / 100].map(|shadow| frames(|_| shadow).bytes());
    let lab = lab_with(&[("old", &old), ("copy", &old), ("new", &new)]);
    let once = stagelight(&lab, 0, &["diff", "old", "new"]).stdout;
    let thrice = "diff --old old copy old --new new new new";
    let thrice = stagelight(&lab, 0, &Vec::from_iter(thrice.split(' '))).stdout;
    let note = "note: 4 traces repeated a run that was given before; each run counts once\n\n";
    assert_eq!(thrice, note.to_owned() + &once);
    assert_has(&once, "0 slower");
}

#[test]
fn growth_from_nothing_has_no_percentage() {
    let [old, new] = [0, MS].map(|time| Builder::default().label("shade", 0, time).bytes());
    let lab = lab_with(&[("old", &old), ("new", &new)]);
    let table = stagelight(&lab, 0, &["diff", "old", "new", "--flat"]).stdout;
    assert_has(&table, " 0 ns  1.00 ms\n");
}

#[test]
fn other_drivers_and_levels_get_a_warning_and_check_refuses_them() {
    let run = |driver, level| {
        let mut run = Builder::watching(level);
        run.driver = driver;
        (0..10).for_each(|nth| _ = run.label("shade", nth * 2 * MS, MS));
        run.bytes()
    };
    let lab = lab_with(&[
        ("old", &run("radv", Level::Pass)),
        ("driver", &run("amdvlk", Level::Pass)),
        ("level", &run("radv", Level::Draw)),
        ("rules", b"[[rule]]\nstage = '*'\nregression.max = '5%'"),
    ]);
    let save = [
        "check",
        "old",
        "--rules",
        "rules",
        "--save-baseline",
        "saved",
    ];
    stagelight(&lab, 0, &save);
    for (new, cause) in [("driver", "amdvlk"), ("level", "draw")] {
        let table = stagelight(&lab, 0, &["diff", "old", new]).stdout;
        let warning = table.lines().next().unwrap();
        assert!(
            warning.starts_with("warning: ") && warning.contains(cause),
            "{table}"
        );
        for baseline in ["old", "saved"] {
            let check = ["check", new, "--rules", "rules", "--baseline", baseline];
            assert_has(&stagelight(&lab, 2, &check).stderr, cause);
            stagelight(
                &lab,
                0,
                &[&check[..], &["--allow-different-setup"]].concat(),
            );
        }
    }
}

#[test]
fn among_very_many_names_the_totals_stay_true_and_the_table_stays_short() {
    let run = |grown| {
        let mut run = Builder::default();
        for nth in 0..12_000 {
            let time = if nth == 7 { grown } else { 1000 + nth };
            run.label(&format!("frame {nth}"), nth * 10 * MS, time);
        }
        run.bytes()
    };
    let lab = lab_with(&[("old", &run(5)), ("new", &run(9 * MS + 5))]);
    let table = stagelight(&lab, 0, &["diff", "old", "new"]).stdout;
    let row = table.lines().find(|row| row.starts_with("frame ")).unwrap();
    let row = Vec::from_iter(row.split_whitespace()).join(" ");
    assert_has(&row, "frame 7 label slower +9.00 ms 1 5 ns 9.00 ms");
    let report = |flags: &[&str]| stagelight(&lab, 0, &[&["report", "new"], flags].concat()).stdout;
    assert!(table.lines().count() < 1100 && report(&["--flat"]).lines().count() < 1100);
    assert!(report(&[]).lines().count() < 60);
    assert_eq!(report(&["--format", "csv"]).lines().count(), 12_001);
}
