//! Rules and baselines mean the same however they were saved.

use std::fs;

use integration_tests::harness::{Finished, Lab};

use super::build::{MS, frames};
use super::{assert_has, lab_with, stagelight};
use crate::saving::{every_encoding, with_stray_byte};

const LABEL: &str = "scène\u{a0}1";
const RULES: &str = "[[rule]] # note
stage = \"scène\u{a0}1\"
count = { min = 20, max = 20 }
regression = { max = \"10%\" }
";

/// The lab has a trace `run`, the rules, and a baseline that was saved from the two.
fn lab() -> Lab {
    let mut run = frames(|_| MS);
    for index in 0..20 {
        run.label(LABEL, (2000 + 2 * index) * MS, MS);
    }
    // The rule must not select this one, which has a plain space.
    run.label("scène 1", 3000 * MS, MS);
    let lab = lab_with(&[("run", &run.bytes()), ("rules", RULES.as_bytes())]);
    let save = ["check", "run", "--rules=rules", "--save-baseline=baseline"];
    stagelight(&lab, 0, &save);
    lab
}

/// Returns the baseline as a JSON formatter leaves it, with its no-break spaces written out.
fn unescaped_baseline(lab: &Lab) -> String {
    let saved = fs::read_to_string(lab.path("baseline")).unwrap();
    saved.replace(r"\u00a0", "\u{a0}")
}

#[track_caller]
fn check(lab: &Lab, code: i32) -> Finished {
    let arguments = ["check", "run", "--rules=rules", "--baseline=baseline"];
    stagelight(lab, code, &arguments)
}

#[test]
fn a_label_with_a_no_break_space_matches_in_every_encoding() {
    let lab = lab();
    let expected = check(&lab, 0).stdout;
    assert_has(&expected, "all 2 checks passed");
    let baseline = unescaped_baseline(&lab);
    assert_has(&baseline, LABEL);
    for (rules, baseline) in every_encoding(RULES).iter().zip(every_encoding(&baseline)) {
        fs::write(lab.path("rules"), rules).unwrap();
        fs::write(lab.path("baseline"), baseline).unwrap();
        let checked = check(&lab, 0);
        assert_eq!((&*checked.stdout, &*checked.stderr), (&*expected, ""));
    }
}

#[test]
fn rules_may_be_pasted_from_a_web_page() {
    let lab = lab();
    let expected = check(&lab, 0).stdout;
    let pasted = RULES
        .replace('\n', "\r\u{a0}\u{a0}")
        .replace(" = ", "\u{a0}= ");
    fs::write(lab.path("rules"), pasted).unwrap();
    assert_eq!(check(&lab, 0).stdout, expected);
}

#[test]
fn a_stray_byte_is_refused_with_its_file_and_line() {
    let lab = lab();
    let baseline = with_stray_byte(&unescaped_baseline(&lab), LABEL);
    fs::write(lab.path("baseline"), baseline).unwrap();
    assert_has(
        &check(&lab, 2).stderr,
        "error: baseline: line 7 is not UTF-8",
    );
    fs::write(lab.path("rules"), with_stray_byte(RULES, "# note")).unwrap();
    assert_has(&check(&lab, 2).stderr, "error: rules: line 1 is not UTF-8");
}

#[test]
fn utf_16_without_a_byte_order_mark_is_refused_by_name() {
    let lab = lab();
    let unmarked: Vec<u8> = RULES.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(lab.path("rules"), unmarked).unwrap();
    let refusal = "rules: it is not a text file, or is UTF-16 without a byte order mark";
    assert_has(&check(&lab, 2).stderr, refusal);
}
