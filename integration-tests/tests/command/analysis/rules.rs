//! What each rule means, through the Rust API.

use stagelight_analysis::{Baseline, Rules, Status, Trace};

use super::assert_has;
use super::build::{Builder, MS, frames};

/// Frame 70's shadows take 3 ms, and all others 1 ms.
fn trace() -> Trace {
    frames(|frame| if frame == 70 { 3 * MS } else { MS }).trace()
}

/// The status and the messages of one rule, whose lines are separated by `;`.
pub fn judge_on(trace: Trace, rule: &str) -> (Status, String) {
    let rules = Rules::parse(
        "rules.toml",
        &format!("[[rule]]\n{}", rule.replace("; ", "\n")),
    )
    .unwrap();
    let outcome = rules.check(&[trace], None).unwrap().outcomes.pop().unwrap();
    (
        outcome.status(),
        Vec::from_iter(outcome.findings.iter().map(|it| &*it.message)).join(" / "),
    )
}

#[track_caller]
fn passes(rule: &str) {
    let (status, messages) = judge_on(trace(), rule);
    assert_eq!(status, Status::Passed, "{messages}");
}

#[track_caller]
fn fails(rule: &str, message: &str) {
    let (status, messages) = judge_on(trace(), rule);
    assert_has(&messages, message);
    assert_eq!(status, Status::Failed);
}

#[test]
fn limits_hold_at_their_ends_and_a_failure_tells_value_limit_and_time() {
    passes(
        r#"stage = "shadow*"; total = { min = "102ms", max = "102 ms" }; mean = { max = "1020µs" }; p50 = { max = "1000us" }; p99 = { max = "1ms" }"#,
    );
    fails(
        r#"stage = "shadow*"; max = { max = "2ms" }"#,
        r#"max is 3.00 ms, above the limit of 2.00 ms; the longest was "shadow map", 3.00 ms, 700 ms in (ts 5700000000)"#,
    );
    fails(
        r#"stage = "shadow*"; p95 = { min = "1.000001ms" }"#,
        "p95 is 1.000000 ms, below the minimum of 1.000001 ms",
    );
    fails(
        r#"stage = "cull"; count = { max = 199 }"#,
        "count is 200, above the limit of 199; the first too many began 994 ms in",
    );
}

#[test]
fn selectors_narrow_a_rule() {
    passes(
        r#"stage = "cull"; within = "shadow*"; count = { min = 100, max = 100 }; p50 = { min = "500us" }"#,
    );
    passes(
        r#"kind = "dispatch"; queue = "Compute*"; process = "game"; count = { min = 100, max = 100 }"#,
    );
    passes(r#"stage = "scene"; within = "scene"; count = { max = 0 }"#);
}

#[test]
fn a_warm_up_is_skipped_by_time_or_by_count() {
    passes(
        r#"stage = "shadow*"; warmup = "705ms"; count = { min = 29, max = 29 }; max = { max = "1ms" }"#,
    );
    passes(r#"kind = "label"; warmup = { count = 71 }; count = { min = 58, max = 58 }"#);
    fails(
        r#"stage = "scene"; warmup = "5s"; count = { max = 5 }"#,
        "the warm-up skips every match (100 executions)",
    );
    let for_all = Rules::parse(
        "",
        "warmup = '705ms'\n[[rule]]\nstage = 'scene'\ncount = { max = 29 }",
    )
    .unwrap();
    assert!(for_all.check(&[trace()], None).unwrap().passed());
}

#[test]
fn a_rule_that_matches_nothing_fails_with_near_names_unless_it_asks_for_none() {
    fails(
        r#"stage = "shadw*"; p95 = { max = "1s" }"#,
        r#"no stage "shadw*" is in the trace; nearest stage names: "shadow map""#,
    );
    fails(
        r#"stage = "Scene"; count = { max = 500 }"#,
        r#"nearest stage names: "scene""#,
    );
    fails(
        r#"stage = "cull"; kind = "label"; count = { min = 1 }"#,
        "such stages are of kind dispatch",
    );
    fails(
        r#"queue = "compute"; utilisation = { max = "50%" }"#,
        r#"nearest queue names: "Compute 0""#,
    );
    fails(
        r#"stage = "scene"; before = "particle""#,
        r#"nearest stage names: "particles""#,
    );
    passes(r#"stage = "debug*"; count = { max = 0 }"#);
    fails(
        r#"stage = "scene"; count = { max = 0 }"#,
        "count is 100, above the limit of 0",
    );
}

#[test]
fn order_pairs_the_nth_with_the_nth() {
    passes(r#"stage = "shadow map"; before = "scene""#);
    passes(r#"stage = "cull"; before = { queue = "Compute 0" }"#);
    fails(
        r#"stage = "scene"; before = "particles""#,
        "100 times of 100; the worst was 1.00 ms late",
    );
    let late_once = || frames(|frame| if frame == 3 { 5 * MS } else { MS }).trace();
    let (_, message) = judge_on(late_once(), r#"stage = "shadow map"; before = "scene""#);
    assert_has(
        &message,
        "1 times of 100; the worst was 1.00 ms late, 34.0 ms in",
    );
    assert_eq!(
        judge_on(
            late_once(),
            r#"stage = "shadow map"; before = "scene"; warmup = "32ms""#
        )
        .0,
        Status::Passed
    );
    let uneven = Builder::default()
        .label("a", 0, 1)
        .label("a", 2, 1)
        .label("b", 4, 1)
        .label("b", 6, 1)
        .label("b", 8, 1)
        .trace();
    assert_has(
        &judge_on(uneven, r#"stage = "a"; before = "b""#).1,
        "its 2 executions cannot be paired with the 3",
    );
}

#[test]
fn overlap_is_the_share_of_time_beside_another_queue() {
    passes(
        r#"stage = "particles"; overlap = { with = { queue = "Graphics*" }, min = "50%", max = "50%" }"#,
    );
    fails(
        r#"stage = "particles"; overlap = { with = "scene", min = "30%" }"#,
        r#"overlap with stage "scene" is 25.0%, below the minimum of 30.0%; the longest stretch alone was 3.00 ms, 7.00 ms in"#,
    );
    fails(
        r#"stage = "scene"; overlap = { with = "cull", max = "0%" }"#,
        "runs on no other queue than Graphics 0",
    );
}

#[test]
fn utilisation_is_judged_for_each_queue() {
    passes(r#"queue = "Graphics 0"; utilization = { min = "80 %" }"#);
    fails(
        r#"queue = "*"; utilisation = { min = "50%" }"#,
        "utilisation of Compute 0 is 40.0%, below the minimum of 50.0%; the longest pause was 6.00 ms, 0 ns in",
    );
}

#[test]
fn mistakes_are_errors_with_file_and_line() {
    for (text, expected) in [
        ("", "r.toml:1: there is no [[rule]]"),
        ("[[rules]]\nstage = 'a'", "r.toml:1: unknown key `rules`"),
        (
            "[[rule]]\nstage = 'a'\np96 = { max = '1ms' }",
            "r.toml:3: unknown key `p96`",
        ),
        (
            "[[rule]]\nstage = 'a'\np95 = { mx = '1ms' }",
            "r.toml:3: unknown key `mx`",
        ),
        (
            "[[rule]]\nstage = 'a'\n\np95 = { max = 2 }",
            r#"r.toml:4: "2" needs a unit"#,
        ),
        (
            "[[rule]]\nstage = 'a'\np95 = { max = '1.5' }",
            r#"r.toml:3: "1.5" needs a unit"#,
        ),
        (
            "[[rule]]\nstage = 'a'\nregression = { max = 0.1 }",
            r#"r.toml:3: "0.1" needs a unit"#,
        ),
        ("warmup = 10\n[[rule]]", "r.toml:1: a warm-up needs a unit"),
        (
            "[[rule]]\nstage = 'a'\np95 = '2ms'",
            "expected limits such as",
        ),
        (
            "[[rule]]\nstage = 'a'\np95 = {}",
            "r.toml:3: a limit needs `min`, `max` or both",
        ),
        (
            "[[rule]]\nstage = 'a'\ncount = { min = 2, max = 1 }",
            "r.toml:3: `min` is above `max`",
        ),
        (
            "[[rule]]\nkind = 'pass'",
            r#"r.toml:2: "pass" is not a kind"#,
        ),
        ("[[rule]]\nstage = '[a'", "is not a valid pattern"),
        (
            "[[rule]]\nstage = 'a'\nbefore = { name = 'b' }",
            "r.toml:3: unknown key `name`",
        ),
        (
            "\n[[rule]]\nstage = 'a'",
            "r.toml:2: this rule checks nothing",
        ),
        (
            "[[rule]]\ncount = { max = 1 }",
            "r.toml:1: say which stages are meant",
        ),
        ("[[rule]]\nstage = a b", "r.toml:2: "),
    ] {
        assert_has(
            &Rules::parse("r.toml", text).unwrap_err().to_string(),
            expected,
        );
    }
}

#[test]
fn one_noisy_run_a_side_still_catches_a_doubling_and_leaves_less_undecided() {
    let rules = Rules::parse(
        "",
        "[[rule]]\nstage = 'shadow*'\nregression = { max = '10%' }",
    )
    .unwrap();
    let run = |percent: u64| [frames(|frame| (5 + frame / 10) * percent * 1000).trace()];
    let baseline = Baseline::measure(&rules, &run(100));
    let status = |percent| {
        rules
            .check(&run(percent), Some(&baseline))
            .unwrap()
            .outcomes[1]
            .status()
    };
    assert_eq!(
        [105, 120, 200].map(status),
        [Status::Passed, Status::Undecided, Status::Failed]
    );
}

#[test]
fn regression_judges_each_stage_and_needs_it_in_the_baseline() {
    let rules = Rules::parse(
        "r.toml",
        "[[rule]]\nkind = 'label'\nregression = { max = '10%' }",
    )
    .unwrap();
    let error = rules.check(&[trace()], None).unwrap_err();
    assert_has(
        &error.to_string(),
        "r.toml:3: `regression` needs a baseline",
    );
    assert_has(
        &rules
            .check(&[trace()], Some(&Baseline::default()))
            .unwrap_err()
            .message,
        "the baseline has nothing for",
    );

    let baseline = Baseline::measure(&rules, &[frames(|_| MS).trace()]);
    let verdict = |mut run: Builder| rules.check(&[run.trace()], Some(&baseline)).unwrap();
    assert!(verdict(frames(|_| 1_090_000)).passed() && verdict(frames(|_| MS / 2)).passed());
    let slower = verdict(frames(|_| 1_200_000));
    assert_has(
        &slower.to_string(),
        r#"FAIL  "shadow map" went from 1.00 ms to 1.20 ms: +20.0% ["#,
    );
    let mut renamed = frames(|_| MS);
    renamed.label("shadow atlas", 1000 * MS, 100 * MS);
    assert_has(
        &verdict(renamed).to_string(),
        r#"FAIL  "shadow atlas" is not in the baseline"#,
    );
}

#[test]
fn a_new_stage_is_told_from_its_namesake_of_another_kind() {
    let rule = "[[rule]]\nstage = 'shadow*'\nregression = { max = '10%' }";
    let rules = Rules::parse("r.toml", rule).unwrap();
    let baseline = Baseline::measure(&rules, &[frames(|_| MS).trace()]);
    let mut run = frames(|_| MS);
    run.stage("Graphics 0", "dispatch", "shadow map", 1000 * MS, 100 * MS);
    let verdict = rules.check(&[run.trace()], Some(&baseline)).unwrap();
    assert_has(
        &verdict.to_string(),
        r#"FAIL  "shadow map" (dispatch) is not in the baseline"#,
    );
}
