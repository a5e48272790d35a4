//! `stagelight compare`, on the simulated driver, where a group of a dispatch takes a microsecond.

use std::fs;

use integration_tests::harness::{Finished, Lab, Running, built, eventually};

use crate::{assert_says, simulated, stagelight};

const OLD: &str = "$GAME 'work blur 100 1 10'";

fn lab(limit: &str) -> Lab {
    let lab = simulated();
    let rules = format!("[[rule]]\nstage = 'blur'\n{limit}");
    fs::write(lab.path("rules"), rules).unwrap();
    lab
}

fn start(lab: &Lab, old: &str, new: &str, flags: &[&str]) -> Running {
    let mut command = lab.command(built("stagelight"));
    command.args(["compare", "--rules", "rules", "--old", old, "--new", new]);
    command.args(flags).env("GAME", built("scripted"));
    Running::start(command)
}

#[track_caller]
fn compare(lab: &Lab, code: i32, new: &str, flags: &[&str]) -> Finished {
    start(lab, OLD, new, flags).finish_with(code)
}

#[test]
fn it_stops_once_the_rules_are_decided_and_prints_the_difference_and_the_verdict() {
    let lab = lab("regression.max = '5%'");
    let same = compare(&lab, 0, OLD, &[]);
    assert_says(&same, "1 run of each build: 1 rule still open");
    assert_says(&same, "3 runs of each build: every rule is decided");

    let flags = ["-o", "runs", "--junit", "out.xml"];
    let slower = compare(&lab, 1, "$GAME 'work blur 110 1 10'", &flags).stdout;
    let (old, new) = ("runs/old-00", "runs/new-00");
    let [old, new] = [old, new].map(|it| format!("{it}1.pftrace {it}2.pftrace {it}3.pftrace"));
    let diff = stagelight(&lab, 0, &format!("diff --old {old} --new {new}")).stdout;
    assert!(slower.starts_with(&diff), "{slower}");
    assert!(
        slower.contains(r#"FAIL  "blur" went from 100 µs to 110 µs"#),
        "{slower}"
    );
    assert!(
        fs::read_to_string(lab.path("out.xml"))
            .unwrap()
            .contains("<failure")
    );
    assert_says(&compare(&lab, 2, OLD, &flags), "runs is not empty");
}

#[test]
fn the_builds_take_turns_at_going_first() {
    let lab = lab("regression.max = '5%'");
    let [old, new] = ["o", "n"].map(|mark| format!("printf {mark} >>order; {OLD}"));
    start(&lab, &old, &new, &[]).finish_with(0);
    assert_eq!(fs::read_to_string(lab.path("order")).unwrap(), "onnoon");
}

#[test]
fn an_exact_counter_is_decided_by_one_run() {
    let lab = lab("counters.compute_invocations.regression.max = '0%'");
    let flags = ["--counters", "compute_invocations"];
    let finished = compare(&lab, 1, "$GAME 'work blur 101 1 10'", &flags);
    assert_says(&finished, "1 run of each build: every rule is decided");
}

#[test]
fn statistics_that_vary_within_a_run_need_more_runs_to_be_exact() {
    let lab = lab("counters.compute_invocations.regression.max = '0%'");
    let [old, new] = [2, 3].map(|groups| format!("$GAME 'work blur 1' 'work blur {groups}'"));
    let finished = start(&lab, &old, &new, &["--counters=statistics"]).finish_with(1);
    assert_says(&finished, "3 runs of each build: every rule is decided");
}

#[test]
fn a_spent_budget_leaves_a_rule_undecided() {
    let lab = lab("regression.max = '5%'");
    for budget in ["--max-runs=1", "--max-time=1ms"] {
        let finished = compare(&lab, 3, "$GAME 'work blur 106 1 10'", &[budget]);
        assert_says(&finished, "--max-runs and --max-time allow more");
    }
}

#[test]
fn a_run_that_goes_wrong_ends_it_and_shows_its_output() {
    let lab = lab("regression.max = '5%'");
    let failing = format!("{OLD}; echo out of luck; exit 9");
    let new_fails = compare(&lab, 1, &failing, &[]);
    assert_says(&new_fails, "out of luck");
    assert!(new_fails.stdout.contains("FAIL  the program exited with 9"));
    let old_fails = start(&lab, &failing, OLD, &[]).finish_with(2);
    assert_says(&old_fails, "run 1 of the old build cannot be a baseline");
    assert_says(&compare(&lab, 2, "./absent", &[]), "left no trace");
}

#[test]
fn a_signal_ends_it_with_no_verdict() {
    let lab = lab("regression.max = '5%'");
    let running = start(&lab, OLD, "touch started; exec sleep 600", &[]);
    eventually("the new build", || {
        lab.path("started").exists().then_some(())
    });
    running.signal(libc::SIGTERM);
    assert_eq!(running.finish_with(128 + libc::SIGTERM).stdout, "");
}
