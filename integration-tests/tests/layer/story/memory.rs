//! `vulkan.memory_tracker`.

use std::path::PathBuf;

use integration_tests::harness::{Lab, Running, Traced};

use super::{lines, simulated, workload};

/// Each process's totals in MiB, without repeats.
const TOTALS: &str = "select group_concat(mib, ' ') as line from (
        select track_id, cast(value / 1048576 as int) as mib,
            value - lag(value) over (partition by track_id order by ts) as change
        from counter c join process_counter_track t on t.id = c.track_id
        where t.name = 'vulkan memory' order by ts)
    where change is null or change != 0 group by track_id";

const EVENTS: &str = "select source || ' ' || operation || ' ' || (memory_size >> 20) as line
    from vulkan_memory_allocations order by id";

/// A session that begins at the workload's first pause and ends at its second.
fn in_mid_run(lab: &Lab, buffer_kb: u32) -> PathBuf {
    let traced = Traced::start(lab);
    let mut program = Running::start(lab.run(&[], &[&workload(), "allocations"]));
    program.reach("holding 3");
    traced.wait_for_producer();
    let session = traced.session(&format!(
        r#"buffers {{ size_kb: {buffer_kb} }}
        data_sources {{ config {{ name: "vulkan.memory_tracker" }} }}
        data_sources {{ config {{ name: "vulkan.memory_tracker.stagelight" }} }}
        data_sources {{ config {{ name: "gpu.renderstages" }} }}"#
    ));
    program.resume();
    program.reach("holding 6");
    let trace = session.stop_unread();
    program.finish_cleanly();
    trace
}

#[test]
fn each_process_has_totals_of_its_own() {
    let (lab, twice) = (simulated(), r#""$0" allocations & "$0" allocations; wait"#);
    Running::start(lab.record(&[], &["sh", "-c", twice, &workload()])).finish_cleanly();
    let heaps = "select name || ' ' || cast(max(value) / 1048576 as int) as line
        from counter c join counter_track t on t.id = c.track_id
        where name like 'vulkan memory: %' group by t.id";
    let [totals, heaps] = lines(&lab.path("trace.pftrace"), [TOTALS, heaps]);
    let totals: Vec<_> = (totals.iter().map(|it| it.trim_start_matches("0 "))).collect();
    assert_eq!(totals, ["1 3 2 6 4 0"; 2]);
    assert_eq!(
        heaps,
        ["vulkan memory: heap 0 · Sim Discrete at 03:00.0 6"; 2]
    );
}

#[test]
fn a_session_in_mid_run_learns_of_earlier_allocations_once() {
    let lab = simulated();
    let sums = "select cast(cast(value / 1048576 as int) as text) as line
        from counter c join counter_track t on t.id = c.track_id
        where name like 'vulkan.mem.device.%' group by t.id having ts = max(ts) order by name";
    let [totals, mut events, sums] = lines(&in_mid_run(&lab, 8192), [TOTALS, EVENTS, sums]);
    assert!(totals[0].ends_with("2 6"), "{totals:?}");
    // The session may begin so late that the first allocation comes and goes unseen.
    events.retain(|it| !(it.starts_with("GPU_DEVICE_MEMORY") && it.ends_with(" 1")));
    events.sort();
    assert_eq!(
        events,
        [
            "GPU_BUFFER BIND 1",
            "GPU_BUFFER DESTROY_BOUND 1",
            "GPU_DEVICE_MEMORY CREATE 2",
            "GPU_DEVICE_MEMORY CREATE 4",
        ]
    );
    assert_eq!(
        sums,
        ["6", "0"],
        "Perfetto's own sums of allocations and binds"
    );
}

#[test]
fn totals_survive_a_ring_buffer_that_wraps() {
    let lab = simulated();
    let trace = in_mid_run(&lab, 128);
    let [totals, events] = integration_tests::harness::sql(&trace, &[TOTALS, EVENTS])
        .try_into()
        .unwrap();
    assert_eq!((totals[0]["line"].as_str(), events.len()), (Some("6"), 0));
}
