//! `stagelight check` as a CI job meets it.

use std::fs;

use integration_tests::harness::{Running, built};
use stagelight_protos::facts::account::Subject;

use super::build::{Builder, MS, frames};
use super::{assert_has, lab_with, stagelight};

const RULES: &str = r#"
    [[rule]]
    stage = "shadow*"            # glob on the name
    kind = "label"               # optional; also queue, process, and within = "<enclosing label>"
    count = { min = 100, max = 100 }
    p95 = { max = "2ms" }        # also total, mean, p50, p99, max
    regression = { max = "10%" } # against --baseline
"#;

const COUNT_ONLY: &[u8] = b"[[rule]]\nstage = 'scene'\ncount = { min = 1 }";

#[test]
fn a_baseline_is_a_trace_or_a_small_file_and_the_exit_status_tells_the_verdict() {
    let [old, slower] = [MS, 3 * MS / 2].map(|shadow| frames(|_| shadow).bytes());
    let lab = lab_with(&[
        ("rules.toml", RULES.as_bytes()),
        ("old", &old),
        ("slower", &slower),
    ]);
    let check = |code, run, more: &[&str]| {
        stagelight(
            &lab,
            code,
            &[&["check", run, "--rules", "rules.toml"], more].concat(),
        )
    };
    assert_has(
        &check(2, "old", &[]).stderr,
        "rules.toml:7: `regression` needs a baseline",
    );
    check(0, "old", &["--save-baseline", "baseline.json"]);
    assert!(fs::metadata(lab.path("baseline.json")).unwrap().len() < 1500);
    for baseline in ["old", "baseline.json"] {
        assert_has(
            &check(0, "old", &["--baseline", baseline]).stdout,
            "all 2 checks passed",
        );
        let expected = r#"ok    the trace is whole
FAIL  label "shadow*" (rules.toml:2)
      ok    count is 100 (at least 100, at most 100)
      ok    p95 is 1.50 ms (at most 2.00 ms)
      FAIL  "shadow map" went from 1.00 ms to 1.50 ms: +50.0% [+41.1%, +59.5%], above the limit of +10.0%
1 of 2 checks failed
"#;
        assert_eq!(
            check(1, "slower", &["--baseline", baseline]).stdout,
            expected
        );
    }
    assert_has(
        &check(2, "old", &["--save-baseline", "old"]).stderr,
        "is an input",
    );
}

/// Saved baselines must open in every later version, so this text never changes.
#[test]
fn a_baseline_of_version_1_opens_and_rules_may_come_from_windows() {
    let baseline = r#"{ "schema": "stagelight.baseline", "version": 1, "selections": { "label \"shadow*\"": { "runs": 1,
        "stages": [{ "name": "shadow map", "kind": "label", "samples": [{ "count": 100, "typical_ns": 500000, "spread": 0.01 }] }] } } }"#;
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let rules = windows(&RULES.replace("2ms", "2000 µs"));
    let latin1: Vec<u8> = rules.chars().skip(1).map(|c| c as u8).collect();
    let utf16: Vec<u8> = rules.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for rules in [rules.as_bytes(), &latin1, &utf16] {
        let lab = lab_with(&[
            ("r", rules),
            ("b", windows(baseline).as_bytes()),
            ("run", &frames(|_| MS).bytes()),
        ]);
        let output = stagelight(
            &lab,
            1,
            &["check", "run", "--rules", "r", "--baseline", "b"],
        )
        .stdout;
        assert_has(&output, "p95 is 1.00 ms (at most 2.00 ms)");
        assert_has(&output, "went from 500 µs to 1.00 ms");
    }
}

#[test]
fn lost_data_a_cut_off_trace_and_an_empty_one_fail_unless_allowed() {
    let whole = frames(|_| MS).bytes();
    let lab = lab_with(&[
        ("rules", COUNT_ONLY),
        (
            "allowing",
            &[b"allow_loss = true\nallow_cut_off = true\n", COUNT_ONLY].concat(),
        ),
        ("none", b"[[rule]]\nstage = '*'\ncount = { max = 0 }"),
        (
            "lossy",
            &frames(|_| MS)
                .account(Subject::StagesLost, "backlog full", 7)
                .bytes(),
        ),
        ("cut", &whole[..whole.len() / 2 + 1]),
        ("empty", &Builder::default().bytes()),
    ]);
    for (trace, flag, message) in [
        ("lossy", "--allow-loss", "7 stages lost: backlog full"),
        ("cut", "--allow-cut-off", "the file is cut off"),
    ] {
        assert_has(
            &stagelight(&lab, 1, &["check", trace, "--rules", "rules"]).stdout,
            &format!("FAIL  {message}"),
        );
        assert_has(
            &stagelight(&lab, 0, &["check", trace, "--rules", "rules", flag]).stdout,
            &format!("warn  {message}"),
        );
        stagelight(&lab, 0, &["check", trace, "--rules", "allowing"]);
        assert_has(
            &stagelight(
                &lab,
                2,
                &["check", trace, "--rules", "rules", "--save-baseline", "b"],
            )
            .stderr,
            message,
        );
    }
    assert_has(
        &stagelight(&lab, 1, &["check", "empty", "--rules", "none"]).stdout,
        "it holds no GPU stage",
    );
}

#[test]
fn junit_and_markdown_keep_names_as_text() {
    let name = "<b>&\"@team`` | [x](y)\n\x01";
    let trace = Builder::default().label(name, 0, 2 * MS).bytes();
    let lab = lab_with(&[
        ("rules", b"[[rule]]\nstage = '<b>*'\nmax = { max = '1ms' }"),
        ("trace", &trace),
    ]);
    let arguments = [
        "check",
        "trace",
        "--rules",
        "rules",
        "--junit",
        "out.xml",
        "--markdown",
        "out.md",
        "--format",
        "json",
    ];
    let json: serde_json::Value =
        serde_json::from_str(&stagelight(&lab, 1, &arguments).stdout).unwrap();
    assert_eq!(
        (
            json["passed"].as_bool(),
            json["outcomes"][1]["status"].as_str()
        ),
        (Some(false), Some("failed"))
    );

    let parse = "import xml.etree.ElementTree as E; s = E.parse('out.xml').find('testsuite')
print(s.get('tests'), s.get('failures'), s[1].get('name'), s[1].get('line'), s[1][0].get('message'))";
    let parsed = Running::start(lab.bare(&["python3", "-c", parse]))
        .finish_cleanly()
        .stdout;
    let message = r#"max is 2.00 ms, above the limit of 1.00 ms; the longest was "<b>&"@team`` | [x](y)\n\u{1}", 2.00 ms, 0 ns in (ts 5000000000)"#;
    assert_eq!(parsed, format!("2 1 stage \"<b>*\" 1 {message}\n"));
    assert_eq!(
        fs::read_to_string(lab.path("out.md")).unwrap(),
        format!(
            "### Stagelight: 1 of 2 checks failed\n\n- ❌ ` stage \"<b>*\" (rules:1) `\n  - ❌ ``` {message} ```\n- ✅ ` the trace is whole `\n"
        )
    );
}

#[test]
fn init_writes_rules_that_pass_and_that_catch_a_slowdown() {
    let mut odd = frames(|_| MS);
    odd.label("mat*[f16] {a,\"b\"}\\\x1b", 0, 7)
        .label("matmul", 0, 6);
    let lab = lab_with(&[
        ("run", &odd.bytes()),
        ("slower", &frames(|_| 2 * MS).bytes()),
    ]);
    stagelight(
        &lab,
        0,
        &["check", "run", "--init", "--rules", "rules.toml"],
    );
    assert_has(
        &stagelight(&lab, 0, &["check", "run", "--rules", "rules.toml"]).stdout,
        "all 8 checks passed",
    );
    assert_has(
        &stagelight(&lab, 1, &["check", "slower", "--rules", "rules.toml"]).stdout,
        "mean is 2.00 ms, above the limit of 1.50 ms",
    );
    assert_has(
        &stagelight(
            &lab,
            2,
            &["check", "slower", "--init", "--rules", "rules.toml"],
        )
        .stderr,
        "File exists",
    );
    let rules = stagelight(&lab, 0, &["check", "run", "--init"]).stdout;
    assert_eq!(rules, fs::read_to_string(lab.path("rules.toml")).unwrap());
    // The two labels that ran once have no limit on their time.
    let lines = ["[[rule]]", "mean = "].map(|line| rules.matches(line).count());
    assert_eq!(lines, [7, 5], "{rules}");
}

#[test]
fn the_bundled_example_passes_its_rules_and_fails_them_when_it_is_short() {
    let (lab, rules) = (
        lab_with(&[]),
        concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/rules.toml"),
    );
    for (frames, code, message) in [
        ("100", 0, "all 4 checks passed"),
        ("3", 1, "count is 3, below the minimum of 100"),
    ] {
        Running::start(lab.record(&[], &[&built("workload"), "example", frames])).finish_cleanly();
        assert_has(
            &stagelight(&lab, code, &["check", "trace.pftrace", "--rules", rules]).stdout,
            message,
        );
    }
}
