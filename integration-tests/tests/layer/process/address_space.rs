//! Under any limit on its address space with which a program runs, it also runs with the layer.

use integration_tests::harness::Running;

use super::{simulated, without_truth, workload};

#[test]
fn a_program_that_is_short_of_address_space_runs_on_untraced_and_is_told() {
    let lab = simulated();
    let limited = |mebibytes: u32| {
        let script = format!(
            r#"ulimit -v {}; exec "$0" five_dispatches"#,
            mebibytes << 10
        );
        ["sh".into(), "-c".into(), script, workload()]
    };
    let mut untraced = 0;
    for mebibytes in (160..640).step_by(12) {
        let program = limited(mebibytes);
        let program = program.each_ref().map(String::as_str);
        let [alone, with_us] = [lab.bare(&program), lab.record(&[], &program)]
            .map(|command| Running::start(without_truth(command)).finish());
        if alone.status.success() {
            // A program that had failed would have given `record` its own status.
            assert_eq!(with_us.status.code(), Some(2), "{mebibytes} MiB: {with_us}");
            with_us.assert_says("could not be recorded: too little address space");
            with_us.assert_says("nothing will be traced: too little address space");
            untraced += 1;
        }
    }
    assert!(untraced > 20);
    let (_, trace) = lab.recorded(&[], &limited(2600).each_ref().map(String::as_str));
    assert_eq!(trace.slices.len(), 9);
}
