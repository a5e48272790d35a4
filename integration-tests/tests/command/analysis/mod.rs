//! The trace reader, and `report`, `check`, `diff` and `open`.

mod absence;
mod baselines;
mod build;
mod check;
mod counters;
mod damage;
mod diff;
mod encodings;
mod findings;
mod folds;
mod frame_rules;
mod noise;
mod open;
mod pacing;
mod portability;
mod reader;
mod regression;
mod report;
mod rules;
mod script;
mod sharing;
mod verdicts;

use integration_tests::harness::{Finished, Lab, Running, built};

/// Runs `stagelight` in the lab. It must exit with `code`.
#[track_caller]
fn stagelight(lab: &Lab, code: i32, arguments: &[&str]) -> Finished {
    let finished =
        Running::start(lab.bare(&[&[&*built("stagelight")], arguments].concat())).finish();
    assert_eq!(finished.status.code(), Some(code), "{finished}");
    finished
}

/// A lab that holds these files.
fn lab_with(files: &[(&str, &[u8])]) -> Lab {
    let lab = Lab::default().with_validation(false);
    for (name, contents) in files {
        std::fs::write(lab.path(name), contents).unwrap();
    }
    lab
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
