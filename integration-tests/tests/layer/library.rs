//! The shared library as the loader sees it.

use integration_tests::harness::{Lab, Running, built};

use crate::workload;

#[test]
fn only_the_loaders_entry_points_are_exported() {
    let symbols = [
        "nm",
        "--dynamic",
        "--defined-only",
        "--format=just-symbols",
        &built("libstagelight.so"),
    ];
    let symbols = Running::start(Lab::default().bare(&symbols)).finish_cleanly();
    assert_eq!(
        symbols.stdout,
        "stagelight_list_instance_extensions\nvkNegotiateLoaderLayerInterfaceVersion\n"
    );
}

#[test]
fn only_the_tests_own_layer_can_be_made_to_panic() {
    let mentions_the_variable = |name| {
        let bytes = std::fs::read(built(name)).unwrap();
        String::from_utf8_lossy(&bytes).contains("STAGELIGHT_TEST_PANIC")
    };
    assert!(mentions_the_variable("libstagelight_planted.so"));
    assert!(!mentions_the_variable("libstagelight.so"));
    assert!(!mentions_the_variable("stagelight"));
}

#[test]
fn validation_stands_below_us_and_is_heard() {
    let lab = Lab::default();
    let mut command = lab.record(&[], &[&workload(), "invalid_usage"]);
    command.env("VK_LOADER_DEBUG", "layer");
    let run = Running::start(command).finish();
    let (_, stack) = run
        .stderr
        .split_once("vkCreateDevice layer callstack")
        .unwrap();
    let place = |layer| stack.find(layer).unwrap();
    assert!(place("VK_LAYER_STAGELIGHT_perfetto") < place("VK_LAYER_KHRONOS_validation"));
    assert!(
        run.complaints()
            .iter()
            .any(|line| line.contains("VUID-vkCmdCopyBuffer")),
        "{run}"
    );
}

#[test]
fn the_layer_prints_nothing() {
    let (lab, program) = (
        Lab::default().with_validation(false),
        [&workload(), "five_dispatches"],
    );
    assert_eq!(
        Running::start(lab.run(&[], &program))
            .finish_cleanly()
            .stderr,
        ""
    );
    let (run, _) = lab.recorded(&[], &program);
    assert_eq!(run.stderr.lines().count(), 1, "{run}");
    let (verbose, _) = lab.recorded(&["--verbose"], &program);
    assert!(
        verbose
            .stderr
            .contains("DEBUG perfetto: Configured tracing session"),
        "{verbose}"
    );
}

#[test]
fn variables_set_options_and_a_bad_one_does_not_stop_the_program() {
    let variables = ["STAGELIGHT_LEVEL=Submit", "STAGELIGHT_DETAILS=perhaps"];
    let program = [
        "env",
        variables[0],
        variables[1],
        &workload(),
        "five_dispatches",
    ];
    let (run, trace) = Lab::default().recorded(&[], &program);
    assert_eq!(trace.outline(), "work");
    assert_eq!(
        run.messages()[0],
        r#""perhaps" is not a valid STAGELIGHT_DETAILS: expected true or false; using the default"#
    );
}

#[test]
fn vkcube_is_recorded_whole_with_no_new_validation_message() {
    let lab = Lab::default();
    let cube = |prefix: &[&str]| {
        let run = Running::start(
            lab.bare(&[&["xvfb-run", "-a"], prefix, &["vkcube", "--c", "300"]].concat()),
        )
        .finish();
        assert!(run.status.success(), "{run}");
        run.complaints().len()
    };
    assert!(cube(&[&built("stagelight"), "record", "-o", "trace.pftrace", "--"]) <= cube(&[]));
    let trace = lab.trace();
    assert_eq!(
        trace.outline(),
        format!(
            "CommandBuffer{}",
            " CommandBuffer(RenderPass 500x500)".repeat(300)
        )
    );
    assert_eq!(trace.missing(), []);
}
