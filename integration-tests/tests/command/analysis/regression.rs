//! What `regression` judges, its three outcomes, and the rules that `--init` writes.

use stagelight_analysis::{Baseline, Rules, Status, Suggest, Trace, Verdict};
use stagelight_protos::facts::counter_notice::Boundary;

use super::build::{Builder, MS, frames};
use super::script::{GRAPHICS, Script, collected};
use super::{assert_has, lab_with, stagelight};

fn judge(rule: &str, old: Trace, new: Trace) -> Verdict {
    let rules = Rules::parse("r", &format!("[[rule]]\n{}", rule.replace("; ", "\n"))).unwrap();
    let saved = Baseline::measure(&rules, &[old]).to_json();
    let baseline = Baseline::from_json("saved", saved.as_bytes()).unwrap();
    rules.check(&[new], Some(&baseline)).unwrap()
}

/// The blur of each frame takes so many milliseconds.
fn blurs(parts: &[(u64, usize)]) -> Trace {
    let mut script = Script::default();
    for &(blur, frames) in parts {
        (0..frames).for_each(|_| _ = script.frame(blur));
    }
    script.trace()
}

#[test]
fn a_slowdown_in_a_part_of_a_run_fails_stages_and_frames_unless_another_figure_is_chosen() {
    for selection in ["stage = 'blur'", "stage = '*'", "kind = 'frame'"] {
        let status = |figure: &str, new: &[_]| {
            let rule = format!("{selection}; regression = {{ max = '10%'{figure} }}");
            judge(&rule, blurs(&[(8, 100)]), blurs(new)).outcomes[1].status()
        };
        for start in [0, 40, 80] {
            let burst = [(8, start), (32, 20), (8, 80 - start)];
            assert_eq!(status("", &burst), Status::Failed, "{selection} {start}");
            assert_eq!(status(", of = 'p95'", &burst), Status::Failed);
            assert_eq!(status(", of = 'p50'", &burst), Status::Passed);
            assert_eq!(status(", of = 'typical'", &burst), Status::Passed);
        }
    }
}

#[test]
fn a_stage_that_runs_twice_as_often_in_a_frame_costs_twice_as_much() {
    let run = |executions| {
        let mut script = Script::default();
        for _ in 0..50 {
            script.buffer(GRAPHICS, 0, 0..9);
            for nth in 0..executions {
                script.work(GRAPHICS, "dispatch", "blur", nth..nth + 1);
            }
            script.end_frame(10);
        }
        script.trace()
    };
    let verdict = judge("stage = 'blur'; regression.max = '10%'", run(2), run(4));
    let growth = r#"FAIL  "blur" went from 2.00 ms to 4.00 ms a frame"#;
    assert_has(&verdict.to_string(), growth);
}

#[test]
fn loading_is_set_apart_and_fails_only_when_it_has_clearly_grown() {
    let verdict = |loading, frames| {
        let old = blurs(&[(100, 4), (8, 100)]);
        let rule = "stage = 'blur'; regression.max = '10%'";
        judge(rule, old, blurs(&[(loading, 4), (8, frames)]))
    };
    assert!(verdict(160, 100).passed());
    assert_eq!(verdict(100, 30).outcomes[1].status(), Status::Passed);
    let grown = verdict(2000, 100).to_string();
    assert_has(&grown, r#"FAIL  with the loading, "blur" went from"#);
}

#[test]
fn a_short_first_frame_on_one_side_is_no_growth_of_the_work_in_it() {
    let run = |first_frame| {
        let mut script = Script::default();
        for length in [first_frame, 10, 10, 10, 10, 10, 10, 10] {
            script
                .work(GRAPHICS, "dispatch", "cull", 0..2)
                .end_frame(length);
        }
        script.trace()
    };
    let rule = "stage = 'cull'; regression.max = '1%'";
    for (old, new) in [(11, 9), (9, 11)] {
        let verdict = judge(rule, run(old), run(new));
        assert_eq!(verdict.outcomes[1].status(), Status::Passed, "{verdict}");
    }
}

#[test]
fn a_loading_that_lasts_much_longer_is_a_change() {
    let rule = "stage = 'blur'; regression.max = '10%'";
    let [old, new] = [10, 22].map(|slow| blurs(&[(30, slow), (8, 100 - slow)]));
    assert!(!judge(rule, old, new).passed());
}

#[test]
fn a_warm_up_does_not_hide_that_a_stage_runs_in_more_frames() {
    let run = |first_frame| {
        let mut script = Script::default();
        for frame in 0..100 {
            if frame >= first_frame {
                script.work(GRAPHICS, "label", "fog", 0..2);
            }
            script.usual(1);
        }
        script.trace()
    };
    let rule = "stage = 'fog'; warmup.count = 2; regression.max = '10%'";
    assert_eq!(judge(rule, run(80), run(0)).failures(), 1);
}

#[test]
fn all_of_what_runs_outside_the_frames_counts() {
    let run = |bakes| {
        let mut script = Script::default();
        script.usual(20);
        (1..=bakes).for_each(|nth| _ = script.work(GRAPHICS, "dispatch", "bake", nth..nth + 1));
        script.trace()
    };
    let verdict = judge("stage = '*'; regression.max = '10%'", run(20), run(100));
    let growth = r#"FAIL  "bake", outside the steady run, went from 20.0 ms to 100 ms a run"#;
    assert_has(&verdict.to_string(), growth);
}

#[test]
fn a_wide_glob_passes_over_a_small_stage_but_not_over_many_and_a_name_does_not() {
    let run = |stages: u64, time| {
        let mut run = Builder::default();
        for frame in 0..20 {
            run.label("large", frame * 100 * MS, 50 * MS);
            for nth in 0..stages {
                let start = (frame * 100 + 50 + nth) * MS;
                run.label(&format!("small {nth}"), start, time);
            }
        }
        run.trace()
    };
    let verdict = |name: &str, stages| {
        let rule = format!("stage = '{name}'; regression.max = '10%'");
        judge(&rule, run(stages, MS / 10), run(stages, 4 * MS / 10))
    };
    assert!(verdict("*", 1).passed());
    assert_eq!(verdict("small 0", 1).failures(), 1);
    assert_has(
        &verdict("*", 40).to_string(),
        "FAIL  all its stages together",
    );
}

#[test]
fn growth_within_noise_is_undecided_in_every_format_unless_that_is_allowed() {
    let run = |time| {
        let mut run = Builder::default();
        (0..4).for_each(|nth| _ = run.label("rare", nth * 10 * MS, time));
        run.bytes()
    };
    let rules = "[[rule]]\nstage = 'rare'\nregression.max = '10%'";
    let lenient = format!("allow_undecided = true\n{rules}");
    let lab = lab_with(&[
        ("old", &run(MS)),
        ("new", &run(24 * MS / 10)),
        ("rules", rules.as_bytes()),
        ("lenient", lenient.as_bytes()),
    ]);
    let check = |code, flags: &[&str]| {
        let arguments = [&["check", "new", "--baseline", "old", "--rules"], flags].concat();
        stagelight(&lab, code, &arguments).stdout
    };
    let in_format = |format| check(3, &["rules", "--format", format]);
    let text = in_format("text");
    assert_has(&text, "+140.0% [");
    assert_has(
        &text,
        "about 3 runs of each build would settle it\n1 of 2 checks undecided",
    );
    assert_has(&in_format("junit"), r#"type="undecided">"#);
    assert_has(&in_format("markdown"), "- ❓ ");
    let json: serde_json::Value = serde_json::from_str(&in_format("json")).unwrap();
    assert_eq!(
        (&json["passed"], &json["status"]),
        (&false.into(), &"undecided".into())
    );
    assert_eq!(json["outcomes"][1]["findings"][0]["runs_needed"], 3);
    assert_has(&check(0, &["lenient"]), "warn  ");
    check(0, &["rules", "--allow-undecided"]);
}

#[test]
fn one_more_dispatch_leaves_a_comparison_of_statistics_exact() {
    let run = |invocations: &[u64]| {
        let mut script = Script::default();
        script.notice(collected(&["compute_invocations"], &[], Boundary::Pass));
        for (&invocations, nth) in invocations.iter().zip(0..) {
            script.work(GRAPHICS, "dispatch", "cull", nth..nth + 1);
            script.extra("counter.compute_invocations", invocations);
        }
        script.trace()
    };
    let rule = "stage = 'cull'; counters.compute_invocations.regression.max = '0%'";
    let verdict = judge(rule, run(&[50, 150]), run(&[50, 150, 196]));
    let failure = "+32.0%, compared exactly, above the limit of +0.0%\n1 of 2 checks failed";
    assert_has(&verdict.to_string(), failure);
}

/// A bake runs once, some frames load slowly, and 50 usual frames follow.
fn loading_game(bake: u64, loading: u64, usual: u64) -> Trace {
    let mut script = Script::default();
    script.buffer(GRAPHICS, 0, 0..bake);
    script.work(GRAPHICS, "dispatch", "bake", 0..bake);
    script.end_frame(bake).frame(loading).frame(loading);
    (0..50).for_each(|_| _ = script.frame(usual));
    script.trace()
}

fn passes(rules: &str, run: Trace) -> bool {
    let rules = Rules::parse("r", rules).unwrap();
    rules.check(&[run], None).unwrap().passed()
}

#[test]
fn init_limits_no_time_of_the_start_and_several_runs_give_it_their_spread() {
    let of_one = Rules::suggest(&[loading_game(500, 100, 10)]).unwrap();
    assert!(passes(&of_one, loading_game(5000, 900, 12)), "{of_one}");
    assert!(!passes(&of_one, loading_game(500, 100, 20)));

    let runs = [10, 12, 16].map(|usual| loading_game(500, 100, usual));
    let of_three = Rules::suggest(&runs).unwrap();
    assert!(passes(&of_three, loading_game(500, 100, 30)), "{of_three}");
    assert!(!passes(&of_three, loading_game(500, 100, 45)));

    let timeless = Rules::suggest_with(&runs, Suggest::NoTimes, &[]).unwrap();
    assert!(
        passes(&timeless, loading_game(500, 9000, 900)),
        "{timeless}"
    );
    let lab = lab_with(&[("run", &frames(|_| MS).bytes())]);
    let rules = stagelight(&lab, 0, &["check", "run", "--init", "--no-times"]).stdout;
    assert!(
        rules.contains("count = ") && !rules.contains("mean"),
        "{rules}"
    );
}
