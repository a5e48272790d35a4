//! The layer's unsafe code under Valgrind.

use integration_tests::harness::Running;

use super::{simulated, wait_for_stages_on_disk, workload};

#[test]
fn memcheck_finds_no_error_while_recording() {
    const STAGES: u64 = 2 * 18;
    let lab = simulated();
    let program = [
        "valgrind",
        "--error-exitcode=99",
        "--fair-sched=yes",
        "--leak-check=full",
        "--show-leak-kinds=definite",
        "--errors-for-leak-kinds=definite",
        &workload(),
        "every_path",
    ];
    let flags = ["--level", "draw", "--wait-for-session", "170s"];
    let mut record = Running::start(lab.record(&flags, &program));
    record.reach("done");
    wait_for_stages_on_disk(&lab, STAGES);
    let run = record.finish_cleanly();
    assert!(run.stderr.contains("ERROR SUMMARY: 0 errors"), "{run}");
    let trace = lab.trace();
    let missing: u64 = trace.missing().iter().map(|(_, count)| count).sum();
    assert_eq!(
        trace.slices.len() as u64 + missing,
        STAGES,
        "{} {:?}",
        trace.outline(),
        trace.missing()
    );
}
