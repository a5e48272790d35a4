//! Processes in PID namespaces of their own, as in containers.

use std::collections::BTreeSet;

use integration_tests::harness::{Running, Trace, Traced, built, config, sql};

use crate::{SERVICES, simulated};

/// Each of two programs believes that it has the id 1.
const TWO_CONTAINERS: &str = r#"
    unshare --user --map-root-user --pid --fork --mount-proc "$@" 'work first 1 1 10'
    unshare --user --map-root-user --pid --fork --mount-proc "$@" 'work second 1 1 20'"#;

#[track_caller]
fn assert_has_two_processes(trace: &Trace) {
    let pids = |name| BTreeSet::from_iter(trace.named(name).iter().map(|slice| slice.pid));
    let [first, second] = ["first", "second"].map(pids);
    assert!(first.len() == 1 && second.len() == 1 && first != second);
    let query = "select p.pid, p.name, count(*) as calls from slice s
        join thread_track k on k.id = s.track_id join thread using (utid) join process p using (upid)
        where s.category = 'vulkan.submit' group by upid order by calls";
    let process = |pids: BTreeSet<_>, calls| serde_json::json!({"pid": pids.first(), "name": "scripted", "calls": calls});
    let expected = [process(first, 10), process(second, 20)];
    assert_eq!(sql(&trace.path, &[query]), [expected]);
}

#[test]
fn record_keeps_two_processes_with_one_id_apart() {
    let lab = simulated();
    let _traced = Traced::start(&lab);
    for flags in SERVICES {
        let program = ["sh", "-c", TWO_CONTAINERS, "sh", &built("scripted")];
        assert_has_two_processes(&lab.recorded(flags, &program).1);
    }
}

#[test]
fn so_does_a_traced_outside_their_namespaces() {
    let lab = simulated();
    let traced = Traced::start(&lab);
    let session = traced.session(&config(""));
    let program = ["sh", "-c", TWO_CONTAINERS, "sh", &built("scripted")];
    Running::start(lab.run(&["--wait-for-session=60s"], &program)).finish_cleanly();
    assert_has_two_processes(&session.stop());
}
