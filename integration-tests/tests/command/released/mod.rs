//! Files that a release saved give the results that they gave then. See `README.md`.

use std::fs;
use std::path::{Path, PathBuf};

use integration_tests::harness::Lab;
use serde_json::Value;

fn saved(path: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/command/released");
    directory.join(path)
}

/// A lab that holds a copy of each saved file.
fn lab() -> Lab {
    let lab = super::lab();
    for file in fs::read_dir(saved("files")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), lab.path("").join(file.file_name())).unwrap();
    }
    lab
}

/// Runs `stagelight`, which must exit with `code`, and returns what it printed.
#[track_caller]
fn stagelight(lab: &Lab, code: i32, arguments: &str) -> String {
    crate::stagelight(lab, code, arguments).stdout
}

fn json(path: &str) -> Value {
    serde_json::from_slice(&fs::read(saved(path)).unwrap()).unwrap()
}

/// Asserts that the command prints all that the saved file `expected` holds, with its corrections.
#[track_caller]
fn assert_gives(lab: &Lab, code: i32, arguments: &str, expected: &str) {
    let printed = stagelight(lab, code, &format!("{arguments} --format json"));
    let now = serde_json::from_str(&printed).unwrap();
    let (mut then, corrections) = (json(expected), json("corrections.json"));
    for (pointer, right) in corrections[expected].as_object().into_iter().flatten() {
        let wrong = std::mem::replace(then.pointer_mut(pointer).unwrap(), right.clone());
        assert_ne!(&wrong, right, "{pointer} needs no correction");
    }
    let changes = changes("", &then, &now);
    assert!(changes.is_empty(), "{arguments}:\n{}", changes.join("\n"));
}

/// Describes each value of `then` that `now` has changed or lost. Objects may gain fields.
fn changes(path: &str, then: &Value, now: &Value) -> Vec<String> {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then
            .iter()
            .flat_map(|(key, then)| match now.get(key) {
                Some(now) => changes(&format!("{path}/{key}"), then, now),
                None => vec![format!("{path}/{key} is gone")],
            })
            .collect(),
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => (0..then.len())
            .flat_map(|index| changes(&format!("{path}/{index}"), &then[index], &now[index]))
            .collect(),
        _ if then == now => Vec::new(),
        _ => vec![format!("{path} was {then}, and is now {now}")],
    }
}

#[test]
fn only_a_gained_field_is_no_change() {
    let then = serde_json::json!({"kept": 1, "lost": null, "list": [{"a": 1}], "short": [1]});
    let now = serde_json::json!({"kept": 1, "gained": 2, "list": [{"a": 2}], "short": [1, 2]});
    let mut found = changes("", &then, &now);
    found.sort();
    let expected = [
        "/list/0/a was 1, and is now 2",
        "/lost is gone",
        "/short was [1], and is now [1,2]",
    ];
    assert_eq!(found, expected);
}

#[test]
fn traces_give_the_same_reports() {
    let lab = lab();
    for trace in [
        "boundaries",
        "device-lost",
        "flight",
        "game-new",
        "hang",
        "hsa",
        "joined",
        "label-frames",
        "left-out",
        "odd-names",
        "opencl",
        "stutters",
    ] {
        let expected = format!("expected/report-{trace}.json");
        assert_gives(&lab, 0, &format!("report {trace}.pftrace"), &expected);
    }
    let filtered = "report game-new.pftrace --kind render_pass --queue 'Graphics*' --process game \
                    --within scene --from 100us --to 60ms --slow 10ms";
    assert_gives(&lab, 0, filtered, "expected/report-filtered.json");
}

#[test]
fn traces_give_the_same_differences() {
    let lab = lab();
    let alike = "diff game-old.pftrace game-new.pftrace";
    assert_gives(&lab, 0, alike, "expected/diff.json");
    let unlike = "diff joined.pftrace left-out.pftrace";
    assert_gives(&lab, 0, unlike, "expected/diff-unlike.json");
}

#[test]
fn rules_and_baselines_give_the_same_verdicts() {
    let lab = lab();
    let check = |baseline: &str, expected: &str| {
        let command = format!("check game-new.pftrace --rules rules.toml --baseline {baseline}");
        assert_gives(&lab, 1, &command, expected);
    };
    check("baseline.json", "expected/check-saved-baseline.json");
    check("game-old.pftrace", "expected/check-trace-baseline.json");

    let save = "check game-old.pftrace --rules rules.toml --save-baseline again.json";
    stagelight(&lab, 0, save);
    check("again.json", "expected/check-trace-baseline.json");

    let others = "check stutters.pftrace joined.pftrace flight.pftrace device-lost.pftrace \
                  hang.pftrace odd-names.pftrace --rules any-trace.toml";
    assert_gives(&lab, 1, others, "expected/check-others.json");
}

#[test]
fn a_catalogue_gives_the_same_counters_and_plans() {
    let lab = lab();
    let all = "counters --catalogue catalogue.json";
    assert_gives(&lab, 0, all, "files/catalogue.json");
    let some = format!("{all} 'statistics,busy,l2*'");
    assert_gives(&lab, 0, &some, "expected/counters-selected.json");
}

#[test]
fn converted_traces_give_back_the_same_atp_files() {
    let lab = lab();
    for name in ["hsa", "opencl"] {
        stagelight(&lab, 0, &format!("convert {name}.pftrace -o {name}.atp"));
        let now = fs::read_to_string(lab.path(&format!("{name}.atp"))).unwrap();
        let then = fs::read_to_string(saved(&format!("expected/{name}.atp"))).unwrap();
        assert_eq!(now, then);
    }
}
