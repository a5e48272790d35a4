use std::collections::BTreeSet;

use integration_tests::harness::{Running, Traced, packets};

use crate::{assert_says, exits, lab, traces, workload};

#[test]
fn streams_and_exit_status_are_passed_on() {
    let lab = lab();
    let echo = ["sh", "-c", "cat; echo complaint >&2; exit 7"];
    for command in [lab.run(&[], &echo), lab.record(&[], &echo)] {
        let mut program = Running::start(command);
        program.send(b"some input\n");
        let finished = program.finish();
        assert_eq!(
            (finished.status.code(), finished.stdout.as_str()),
            (Some(7), "some input\n")
        );
        assert!(finished.stderr.starts_with("complaint\n"));
    }
    let killed = ["sh", "-c", "kill -USR1 $$"];
    exits(128 + libc::SIGUSR1, lab.run(&[], &killed));
    exits(128 + libc::SIGUSR1, lab.record(&[], &killed));
}

#[test]
fn a_whole_tree_goes_into_one_file_with_ids_of_its_own_for_each_process() {
    let lab = lab();
    // Two at once, one after them, and one that starts only after the shell has gone.
    let script = r#""$0" five_dispatches & "$0" five_dispatches; wait; "$0" five_dispatches
        (while kill -0 $$ 2>/dev/null; do sleep 0.01; done; "$0" five_dispatches) &"#;
    let program = ["sh", "-c", script, &workload()];
    let traced = Traced::start(&lab);
    for flags in [&[][..], &["--system"]] {
        let (run, trace) = lab.recorded(flags, &program);
        assert_eq!(
            trace.outline(),
            ["work(outer(middle(inner(a b c d e))))"; 4].join(" | ")
        );
        let pids: BTreeSet<_> = trace.slices.iter().map(|slice| slice.pid).collect();
        assert_eq!(pids, run.facts("pid").into_iter().collect());
        let submissions: BTreeSet<_> = trace.submits.iter().map(|it| it.submission).collect();
        let events = packets(&trace.path).into_iter();
        let ids: BTreeSet<_> = events
            .filter_map(|it| it.number("gpu_render_stage_event.event_id"))
            .collect();
        assert_eq!((submissions.len(), ids.len()), (4, 36));
        assert_says(&run, "wrote trace.pftrace: 36 stages");
    }
    drop(traced);
}

#[test]
fn a_program_without_vulkan_is_told_from_a_layer_that_did_not_load() {
    let lab = lab();
    assert_says(
        &exits(2, lab.record(&[], &["true"])),
        "no process used Vulkan",
    );

    let program = [&workload(), "five_dispatches"];
    let mut disabled = lab.record(&[], &program);
    disabled.env("STAGELIGHT_DISABLE", "1");
    assert_says(
        &exits(2, disabled),
        "the layer did not load: STAGELIGHT_DISABLE is set",
    );

    let mut driverless = lab.record(&[], &["true"]);
    driverless
        .env("VK_DRIVER_FILES", "none.json")
        .env("VK_ICD_FILENAMES", "none.json");
    assert_says(&exits(2, driverless), "the Vulkan loader finds no driver");
    assert!(traces(&lab).is_empty());
}

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    let lab = lab();
    assert_says(
        &exits(2, lab.record(&[], &["./absent"])),
        "cannot run ./absent: No such file",
    );
    assert_says(
        &exits(2, lab.run(&["--level", "drwa"], &["true"])),
        "expected submit, pass or draw",
    );
    assert_says(
        &exits(2, lab.record(&["--duration", "5"], &["true"])),
        "needs a unit",
    );
    let mut variable = lab.record(&[], &["true"]);
    variable.env("STAGELIGHT_LEVEL", "all");
    assert_says(
        &exits(2, variable),
        r#""all" is not a valid STAGELIGHT_LEVEL"#,
    );
    assert_says(
        &exits(2, lab.record(&["--system"], &["touch", "ran"])),
        "Ensure traced is running",
    );
    assert!(!lab.path("ran").exists() && traces(&lab).is_empty());
}
