//! `record` names the cause when it has recorded nothing, and waits for a game that comes late.

use std::fs;

use integration_tests::harness::{Traced, built};

use crate::{assert_says, exits, lab, workload};

#[test]
fn a_crash_and_variables_that_a_launcher_sets_are_named() {
    let lab = crate::simulated();
    let game = "$0 'work unseen' 'sleep 1000'";
    for (code, script, cause) in [
        (
            139,
            "kill -SEGV $$".into(),
            "killed by signal 11 before any",
        ),
        (
            2,
            format!("STAGELIGHT_DISABLE=1 {game}"),
            "STAGELIGHT_DISABLE is set for it",
        ),
        (
            2,
            format!("unset STAGELIGHT_ENABLE VK_INSTANCE_LAYERS {LINK}; {game}"),
            "started without the variables",
        ),
    ] {
        let record = lab.record(&[], &["sh", "-c", &script, &built("scripted")]);
        assert_says(&exits(code, record), cause);
    }
}

const LINK: &str = stagelight_format::link::SOCKET_VARIABLE;

#[test]
fn a_program_that_loads_the_driver_itself_is_named() {
    let load = "import ctypes, sys, time; ctypes.CDLL(sys.argv[1]); time.sleep(1)";
    let program = ["python3", "-c", load, &built("libsim_driver.so")];
    let finished = exits(2, lab().record(&[], &program));
    assert_says(&finished, "libsim_driver.so itself");
}

#[test]
fn a_config_without_a_source_of_ours_is_named() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    let config = r#"data_sources { config { name: "gpu.renderstages.somevendor" } }"#;
    fs::write(lab.path("config"), config).unwrap();
    let record = lab.record(
        &["--system", "-c", "config"],
        &[&workload(), "five_dispatches"],
    );
    assert_says(
        &exits(0, record),
        "the config enables no source of Stagelight",
    );
}

#[test]
fn a_game_that_starts_long_after_its_launcher_has_gone_is_caught_within_the_duration() {
    let launcher = r#"(sleep 5; exec "$0" five_dispatches) &"#;
    let program = ["sh", "-c", launcher, &workload()];
    let (_, trace) = lab().recorded(&["--duration", "10min"], &program);
    assert_eq!(trace.slices.len(), 9);
}
