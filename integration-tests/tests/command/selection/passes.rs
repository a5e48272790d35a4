//! Counters that the hardware cannot take together.

use std::fs;

use integration_tests::harness::{Finished, Lab, Running, Trace, Traced, built, config, sql};
use serde_json::{Value, json};
use sim_driver::cost;

use super::lab;

const COUNTERS: &str = "--counters=compute_invocations,idle,busy,l2*,größe";

/// `script` runs the scripted program as `$0`, and has the number of its run in `$run`.
fn record(lab: &Lab, flags: &[&str], script: &str) -> Running {
    let script = format!("echo >> runs; run=$(wc -l < runs); {script}");
    Running::start(lab.record(flags, &["sh", "-c", &script, &built("scripted")]))
}

fn runs(lab: &Lab) -> usize {
    fs::read(lab.path("runs")).unwrap().len()
}

/// For each slice of this kind, the work groups that each counter's value stands for.
fn groups(trace: &Trace, kind: &str) -> Value {
    // The simulated counters are multiples of the ticks.
    let counters = [("Busy", 1), ("L2 hits, all", 2), ("Größe", 4)];
    let slices = trace.slices.iter().chain(&trace.frames);
    let slices = slices.filter(|it| it.kind == kind);
    let rows = slices.map(|slice| {
        counters.map(|(name, factor)| {
            let value = slice.details.get(&format!("counter.{name}"))?;
            Some(value.parse::<u64>().unwrap() / factor / cost::dispatch(1))
        })
    });
    json!(Vec::from_iter(rows))
}

/// The instants and log lines about counters.
const NOTICES: &str = "select distinct name || ': ' || extract_arg(arg_set_id, 'debug.counters')
        as notice from slice where category = 'vulkan.counters'
    union select 'log' from slice where extract_arg(arg_set_id, 'message') like '%this is pass%'
    order by 1";

fn texts(rows: &[Value]) -> Vec<&str> {
    Vec::from_iter(rows.iter().map(|it| it["notice"].as_str().unwrap()))
}

#[test]
fn without_permission_the_program_runs_once_and_the_rest_is_named() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    fs::write(lab.path("config"), config("")).unwrap();
    for (flags, remedy) in [
        (
            &[COUNTERS][..],
            "--max-passes 3 runs the program once for each",
        ),
        (
            &[COUNTERS, "--system", "-c", "config"],
            "--counter-pass chooses which one to collect",
        ),
    ] {
        let finished = record(&lab, flags, "$0 'work a 3'").finish_cleanly();
        finished.assert_says(&format!(
            "Sim Discrete needs 3 passes; {remedy}. Left out: L2 hits, all, Größe"
        ));
        assert_eq!(groups(&lab.trace(), "dispatch"), json!([[3, null, null]]));
    }
    assert_eq!(runs(&lab), 2);
}

#[test]
fn each_pass_gets_a_run_and_its_values_join_the_first_runs_slices_and_tracks() {
    let lab = lab();
    let script = "$0 'work a 3 2' 'work a 5'; $0 'work a 7'";
    let finished = record(&lab, &[COUNTERS, "--max-passes=9"], script).finish_cleanly();
    assert_eq!(
        (runs(&lab), finished.messages().len()),
        (3, 3),
        "{finished}"
    );
    let trace = lab.trace();
    let expected = [3, 3, 5, 7].map(|groups| [groups; 3]);
    assert_eq!(groups(&trace, "dispatch"), json!(expected));
    assert_eq!(trace.missing(), []);

    // The processor gives each value the time at which its interval starts.
    let samples = "select substr(t.name, 1, instr(t.name, ' · ') - 1) as counter, t.unit,
            count(*) as samples, sum(s.name = 'a') as on_slices, count(distinct t.id) as tracks
        from counter c join gpu_counter_track t on t.id = c.track_id
        left join gpu_slice s on s.ts = c.ts and s.name = 'a' and c.value = cast(extract_arg(
            s.arg_set_id, 'counter.' || substr(t.name, 1, instr(t.name, ' · ') - 1)) as real)
        where c.value > 0 group by 1 order by 1";
    let [samples, notices] = sql(&trace.path, &[samples, NOTICES]).try_into().unwrap();
    assert_eq!(samples.len(), 5);
    for row in samples {
        let counts = ["samples", "on_slices", "tracks"].map(|it| &row[it]);
        assert_eq!(counts, [4, 4, 2], "{row}");
    }
    let all = "Counters: compute_invocations, Busy, Idle, Größe, L2 hits, all";
    assert_eq!(texts(&notices), [all]);
}

#[test]
fn nothing_is_joined_from_where_runs_differ() {
    let lab = lab();
    // The second run skips a step, so that its next one looks like the first run's.
    let script = "case $run in
        1) $0 'work a 3' 'work b 4' 'work a 5' 'work a 5';;
        2) $0 'work a 3' 'work a 5' 'work a 5' 'work a 5';;
        3) $0 'work a 3' 'work b 4' 'work a 5';;
        esac";
    let finished = record(&lab, &[COUNTERS, "--max-passes=3"], script).finish_cleanly();
    finished.assert_says(
        "run 2 differs from the first: on Graphics 0 · scripted · Sim Discrete at 03:00.0, \
         the first 3 of 12 stages are joined; this run has 12, and first differs at \"b\"",
    );
    finished.assert_says("the first 9 of 12 stages are joined; this run has 9");
    let trace = lab.trace();
    let expected = json!([[3, 3, 3], [4, null, 4], [5, null, 5], [5, null, null]]);
    assert_eq!(groups(&trace, "dispatch"), expected);
    let gaps = [
        ("no counters: runs differ in pass 2", 3),
        ("no counters: runs differ in pass 3", 1),
    ];
    assert_eq!(trace.missing(), gaps);
}

#[test]
fn frames_are_joined_only_while_they_hold_the_same_work() {
    let lab = lab();
    let flags = [
        "--counters=busy,l2*",
        "--max-passes=2",
        "--counter-boundary=frame",
        "--frame-label=frame",
    ];
    let script = "$0 'work a 30 1 2' \"work run$run 40\" 'work a 30'";
    record(&lab, &flags, script).finish_cleanly();
    let joined = json!([30, 30, null]);
    let expected = json!([joined, joined, [40, null, null], [30, null, null]]);
    assert_eq!(groups(&lab.trace(), "frame"), expected);
}

#[test]
fn processes_that_cannot_be_told_apart_are_not_joined() {
    let lab = lab();
    let script = "mkfifo gate$run; $0 'work a' 'pause b' 'work a' < gate$run | { exec 3> gate$run;
        read paused; $0 'work a'; exec 3>&-; cat; }";
    let finished = record(&lab, &[COUNTERS, "--max-passes=2"], script).finish_cleanly();
    finished.assert_says("processes named scripted ran at the same time, and cannot be told apart");
    assert_eq!(
        groups(&lab.trace(), "dispatch"),
        json!(vec![[Some(1), None, None]; 3])
    );
}

#[test]
fn a_run_that_fails_is_the_last_and_gives_the_status() {
    let failing_in = |run: usize| -> (Lab, Finished) {
        let lab = lab();
        let script = format!("$0 'work a 3'; test $run != {run} || exit 7");
        let finished = record(&lab, &[COUNTERS, "--max-passes=3"], &script).finish_with(7);
        assert_eq!(runs(&lab), run);
        (lab, finished)
    };
    failing_in(1)
        .1
        .assert_says("not all were run. Left out: L2 hits, all, Größe");
    let (lab, finished) = failing_in(2);
    finished.assert_says("not all were run. Left out: Größe");
    let trace = lab.trace();
    assert_eq!(groups(&trace, "dispatch"), json!([[3, 3, null]]));
    let expected = [
        "Counters left out: Größe",
        "Counters: compute_invocations, Busy, Idle, L2 hits, all",
    ];
    assert_eq!(texts(&sql(&trace.path, &[NOTICES])[0]), expected);
}

#[test]
fn only_the_device_in_use_decides_the_runs_and_what_it_refuses_is_told() {
    let unused = sim_driver::Card::integrated();
    let mut used = sim_driver::Card::discrete();
    used.counters.iter_mut().for_each(|it| it.group = 0);
    let lab = Lab::simulated([used, unused]);
    let flags = ["--counters=simulated", "--max-passes=2"];
    let finished = record(&lab, &flags, "$0 'work a'").finish_cleanly();
    assert_eq!(
        (runs(&lab), finished.messages().len()),
        (1, 2),
        "{finished}"
    );
    finished.assert_says("left out Front end cycles: their scope is a command buffer");
}

#[test]
fn a_config_can_say_where_to_count_and_leave_the_selection_to_the_flag() {
    let lab = lab();
    let source = r#"data_sources { config { name: "gpu.counters" gpu_counter_config {
        instrumented_sampling_config { activity_ranges { skip: 1 count: 1 } } } } }"#;
    fs::write(lab.path("config"), config("") + source).unwrap();
    let flags = [COUNTERS, "--max-passes=3", "-c", "config"];
    record(&lab, &flags, "$0 'work a 3' 'work b 4' 'work c 5'").finish_cleanly();
    let expected = json!([[null, null, null], [4, 4, 4], [null, null, null]]);
    assert_eq!(groups(&lab.trace(), "dispatch"), expected);
}

#[test]
fn further_runs_are_offered_only_where_they_can_be_joined() {
    let lab = lab();
    let finished = record(&lab, &[COUNTERS, "--keep-last=1h"], "$0 'work a 3'").finish_cleanly();
    finished.assert_says("needs 3 passes; --counter-pass chooses");
    let config = r#"data_sources { config { name: "gpu.counters" } }"#;
    fs::write(lab.path("config"), config).unwrap();
    let refused =
        record(&lab, &[COUNTERS, "-c", "config", "--max-passes=3"], "true").finish_with(2);
    refused.assert_says(r#"add "gpu.renderstages" to the config"#);
    assert_eq!(runs(&lab), 1);
}

#[test]
fn the_report_names_a_counter_that_no_stage_got() {
    let lab = lab();
    record(
        &lab,
        &["--counters=busy,l2*", "--max-passes=2"],
        r#"$0 "work a $run""#,
    )
    .finish_cleanly();
    let report = lab.bare(&[&built("stagelight"), "report", "trace.pftrace"]);
    let table = Running::start(report).finish_with(0).stdout;
    assert!(table.contains("never has a value: L2 hits, all"), "{table}");
    assert!(table.contains("dispatch         0 "), "{table}");
}
