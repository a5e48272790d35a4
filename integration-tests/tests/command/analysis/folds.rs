//! Labels with a varying part.

use super::build::{Builder, MS};
use super::{assert_has, lab_with, stagelight};

/// The passes are numbered in their order, as Godot does it.
fn numbered(passes: &[(&str, u64)]) -> Vec<u8> {
    let mut run = Builder::default();
    for frame in 0..40 {
        let mut start = frame * 20 * MS;
        for (nth, (name, time)) in passes.iter().enumerate() {
            run.label(&format!("{name} (L{nth})"), start, *time);
            start += time;
        }
    }
    run.bytes()
}

#[test]
fn report_suggests_the_pattern_that_makes_one_stage_of_many() {
    let mut run = Builder::default();
    for frame in 0..40 {
        run.label(&format!("frame {frame}"), frame * 2 * MS, MS);
    }
    let lab = lab_with(&[("run", &run.bytes())]);
    let plain = stagelight(&lab, 0, &["report", "run"]);
    assert_has(&plain.stderr, "--fold 'frame #'");
    let folded = stagelight(&lab, 0, &["report", "run", "--fold", "frame #"]);
    assert_has(&folded.stdout, "100.0%  40.0 ms     40  frame #\n");
    assert_eq!(folded.stderr, "");
}

#[test]
fn renumbered_labels_are_compared_with_themselves() {
    let old = numbered(&[("occlusion", 3 * MS), ("glow", 4 * MS), ("glow", MS)]);
    let new = numbered(&[("glow", 4 * MS), ("glow", MS)]);
    let rules = b"fold = ['(L#)']\n[[rule]]\nstage = 'glow (L#)'\nregression.max = '5%'";
    let lab = lab_with(&[("old", &old), ("new", &new), ("rules", rules)]);
    for flags in [&[][..], &["--fold", "(L#)"]] {
        let diff = stagelight(&lab, 0, &[&["diff", "old", "new"], flags].concat());
        assert_has(
            &diff.stdout,
            "0 slower, 0 faster, 0 new, 1 vanished, 1 within noise",
        );
    }
    let unfolded = stagelight(&lab, 0, &["diff", "old", "new", "--no-fold"]);
    assert_has(&unfolded.stdout, "1 faster");

    stagelight(
        &lab,
        0,
        &["check", "old", "--rules=rules", "--save-baseline=saved"],
    );
    for baseline in ["old", "saved"] {
        stagelight(
            &lab,
            0,
            &["check", "new", "--rules=rules", "--baseline", baseline],
        );
    }
}
