//! Saved baselines: how they know a selection, and what survives saving.

use serde_json::{Value, json};
use stagelight_analysis::{Baseline, Pattern, Rules, Trace};

use super::assert_has;
use super::build::{Builder, MS, frames};
use super::script;

const LIMIT: &str = "regression = { max = '10%' }";

fn rules(keys: &str) -> Rules {
    Rules::parse("rules", &format!("[[rule]]\n{keys}\n{LIMIT}")).unwrap()
}

fn saved(keys: &str, trace: Trace) -> Value {
    serde_json::from_str(&Baseline::measure(&rules(keys), &[trace]).to_json()).unwrap()
}

fn open(baseline: &Value) -> Baseline {
    Baseline::from_json("saved", baseline.to_string().as_bytes()).unwrap()
}

#[test]
fn a_selection_is_saved_by_its_keys_and_not_by_its_wording() {
    let trace = || frames(|_| MS).trace();
    let keys = "stage = 'cull'\nkind = 'Dispatch'\nwithin = 'scene'\nwarmup = '0.02s'";
    let baseline = saved(keys, trace());
    assert_eq!(baseline["version"], 2);
    assert_eq!(
        baseline["selections"][0]["select"],
        json!({ "kind": "dispatch", "stage": "cull", "within": "scene", "warmup_ns": 20 * MS })
    );

    let check = |keys: &str| rules(keys).check(&[trace()], Some(&open(&baseline)));
    let reworded =
        "title = 'x'\nwarmup = '20 ms'\nwithin = 'scene'\nkind = 'dispatch'\nstage = 'cull'";
    assert!(check(reworded).unwrap().passed());
    let error = check(&keys.replace("0.02s", "0.03s")).unwrap_err();
    assert_has(&error.message, "the baseline has nothing for");
}

#[test]
fn selections_that_read_alike_stay_apart() {
    let trace = || frames(|_| MS).trace();
    let baseline = open(&saved("stage = 'cull'\nwithin = 'scene'", trace()));
    let lookalike = rules(r#"stage = 'cull" within "scene'"#);
    assert!(lookalike.check(&[trace()], Some(&baseline)).is_err());
}

#[test]
fn odd_names_survive_saving() {
    for name in [
        "shadow\u{a0}map",
        "\u{feff}marked",
        "\"quoted\" and \\ 'single'",
        "line\r\nbreak\u{1a}",
        "\u{202e}turned \u{2028}",
        " [a-z]*{b,c} · 影 🌓 ",
    ] {
        let run = |duration| {
            let mut builder = Builder::default();
            for index in 0..20 {
                builder.label(name, index * 10 * MS, duration);
            }
            [builder.trace()]
        };
        let pattern = Pattern::exactly(name).unwrap();
        let escape = |character| format!("\\U{:08x}", u32::from(character));
        let escaped: String = pattern.as_str().chars().map(escape).collect();
        let rules = rules(&format!("stage = \"{escaped}\""));

        let measured = Baseline::measure(&rules, &run(MS));
        let opened = Baseline::from_json("saved", measured.to_json().as_bytes()).unwrap();
        assert_eq!(opened.to_json(), measured.to_json(), "{name:?}");
        assert!(
            rules.check(&run(MS), Some(&opened)).unwrap().passed(),
            "{name:?}"
        );
        let verdict = rules.check(&run(2 * MS), Some(&opened)).unwrap();
        let growth = verdict.outcomes[1].findings[0]
            .measurement
            .as_ref()
            .unwrap();
        assert_eq!(growth.subject.as_deref(), Some(name));
        assert!(!verdict.passed(), "{verdict}");
    }
}

/// The descriptions are those that the first release wrote, so they never change.
#[test]
fn version_1_is_found_by_each_form_of_its_descriptions() {
    let trace = || script::a_bit_of_everything().trace();
    for (keys, description) in [
        ("queue = 'G*'", r#"stage "*" on queue "G*""#),
        (
            "kind = 'label'\nwarmup = { count = 1 }",
            r#"label "*" after 1 execution"#,
        ),
        (
            "stage = 'a\"'\nwithin = 'b'\nqueue = 'c'\nprocess = 'd'\nwarmup = { count = 2 }",
            r#"stage "a"" within "b" on queue "c" in process "d" after 2 executions"#,
        ),
        (
            "stage = '*'\nwarmup = '61.5025s'",
            r#"stage "*" after 1m 1s 502ms 500us"#,
        ),
        ("kind = 'frame'\nwarmup = '0'", "frames after 0s"),
        (
            "track = 'F*'\nprocess = 'game'\nwarmup = { count = 3 }",
            r#"frames on track "F*" in process "game" after 3 frames"#,
        ),
    ] {
        let current = saved(keys, trace());
        let version_1 = json!({
            "schema": "stagelight.baseline",
            "version": 1,
            "selections": { description: current["selections"][0] },
        });
        let check = |baseline| rules(keys).check(&[trace()], Some(&open(baseline)));
        assert_eq!(check(&version_1), Ok(check(&current).unwrap()));
    }
}

#[test]
fn a_baseline_that_cannot_be_trusted_is_refused() {
    let whole = saved("stage = 'cull'", frames(|_| MS).trace());
    let refusal = |pointer: &str, value: Value| {
        let mut changed = whole.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        let opened = Baseline::from_json("saved", changed.to_string().as_bytes());
        opened.unwrap_err().message
    };
    let selection = &whole["selections"][0];
    assert_has(&refusal("/version", json!(3)), "it has version 3");
    assert_has(
        &refusal("/selections", json!([selection, selection])),
        "one selection twice",
    );
    assert_has(
        &refusal("/selections/0/select", json!({ "gpu": "a" })),
        "unknown field `gpu`",
    );
    assert_has(
        &refusal("/selections/0/runs", json!(0)),
        "1 samples from 0 runs",
    );
}

#[test]
fn no_number_of_runs_overflows() {
    let trace = || frames(|_| MS).trace();
    let mut baseline = saved("stage = 'cull'", trace());
    baseline["selections"][0]["runs"] = json!(usize::MAX);
    let verdict = rules("stage = 'cull'").check(&[trace()], Some(&open(&baseline)));
    assert!(verdict.unwrap().passed());
}
