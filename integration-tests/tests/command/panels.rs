//! What the UI's tracks and panels take from a trace, asked as they ask it.

use integration_tests::harness::{Lab, Running, built, sql, sql_v55};
use serde_json::{Value, json};

use crate::{lab, simulated, workload};

fn column(rows: &[Value], name: &str) -> Vec<Value> {
    rows.iter().map(|row| row[name].clone()).collect()
}

fn ask(lab: &Lab, query: &str) -> Vec<Value> {
    sql(&lab.path("trace.pftrace"), &[query]).remove(0)
}

#[test]
fn a_dispatch_has_what_the_launch_table_needs() {
    let lab = simulated();
    // So many stages take several fresh starts.
    let (_, trace) = lab.recorded(&[], &[&built("scripted"), "work blur 5 1000"]);
    let names = [
        "grid_size",
        "workgroup_size",
        "thread_count",
        "process_name",
        "arch",
    ];
    let columns = names.map(|name| format!("extract_arg(s.arg_set_id, '{name}') as {name}"));
    let query = format!(
        "select distinct {}, extract_arg(s.arg_set_id, 'process_id') = pid as has_pid
        from gpu_slice s join process using (upid) where render_stage_category = 2",
        columns.join(", ")
    );
    let model = sim_driver::Card::discrete().name;
    let expected = json!({"grid_size": 5, "workgroup_size": 8, "thread_count": 40,
        "process_name": "scripted", "arch": model, "has_pid": 1});
    assert_eq!(sql_v55(&trace.path, &query), [expected]);
}

#[test]
fn stages_have_the_names_that_their_buffer_and_pass_had_when_they_ran() {
    let lab = simulated();
    lab.recorded(&[], &[&workload(), "renamed"]);
    let passes = ask(
        &lab,
        "select command_buffer_name || ' ' || render_pass_name as names from gpu_slice
        where extract_arg(arg_set_id, 'description') = 'render_pass' order by ts",
    );
    assert_eq!(
        column(&passes, "names"),
        ["old shadow", "renamed shadow", "new light"]
    );

    // Every other buffer has no name, and may have the handle of one that had.
    let lab = self::lab();
    lab.recorded(&[], &[&workload(), "handles_reused"]);
    let steps = ask(
        &lab,
        "select ifnull(command_buffer_name, '') as name from gpu_slice
        where extract_arg(arg_set_id, 'description') = 'dispatch' order by ts",
    );
    let name = |round| {
        if round % 2 == 0 {
            format!("buffer {round}")
        } else {
            String::new()
        }
    };
    assert_eq!(column(&steps, "name"), Vec::from_iter((0..40).map(name)));
}

#[test]
fn a_join_on_a_counters_group_has_each_value_once_however_often_it_is_declared() {
    let query = "select cast(sum(value) as int) as total, count(distinct g.id) as declarations
        from gpu_counter_group g join counter using (track_id) where group_id = 6";
    let repeats =
        "select count(*) as rows, count(distinct group_id) as groups from gpu_counter_group";
    let steps = ["work early 2 1000", "sleep 2500", "work late 3 1000"];
    for (flags, invocations) in [(&[][..], 40_000), (&["--keep-last=500ms"], 24_000)] {
        let lab = simulated();
        let flags = [flags, &["--counters=compute_invocations"]].concat();
        Running::start(lab.record(&flags, &[&[&*built("scripted")][..], &steps].concat()))
            .finish_cleanly();
        let expected = [json!({"total": invocations, "declarations": 1})];
        assert_eq!(ask(&lab, query), expected, "{flags:?}");
        assert_eq!(
            sql_v55(&lab.path("trace.pftrace"), query),
            expected,
            "{flags:?}"
        );
        let all = &ask(&lab, repeats)[0];
        assert!(
            all["rows"].as_u64() > Some(3) && all["rows"] == all["groups"],
            "{all}"
        );
    }
}

#[test]
fn no_counter_has_a_track_of_zeros_and_each_unit_is_a_word() {
    let lab = Lab::simulated([sim_driver::Card::discrete().with_display(1_000_000)]);
    let (_, trace) = lab.recorded(&["--counters=statistics"], &[&built("game")]);
    let tracks = ask(
        &lab,
        "select name, ifnull(unit, '') as unit, ifnull(max(value), 0) as most
        from counter_track t left join counter on track_id = t.id group by t.id",
    );
    let unit_of = |start: &str| {
        let named = |track: &&Value| track["name"].as_str().unwrap().starts_with(start);
        tracks
            .iter()
            .find(named)
            .map(|track| track["unit"].as_str().unwrap())
    };
    assert!(
        tracks
            .iter()
            .all(|track| track["most"].as_f64() > Some(0.0)),
        "{tracks:#?}"
    );
    assert_eq!(unit_of("geometry_invocations"), None);
    assert_eq!(
        trace.named("forward")[0].details["counter.geometry_invocations"],
        "0"
    );
    for (name, unit) in [
        ("input_vertices", ""),
        ("frame time", "ms"),
        ("stagelight stages written", "stages"),
        ("stagelight timestamps written", "timestamps"),
    ] {
        assert_eq!(unit_of(name), Some(unit), "{name}");
    }
}

#[test]
fn a_program_that_allocates_nothing_has_no_graph_of_memory_and_a_peak_of_0() {
    let lab = simulated();
    crate::exits(0, lab.record(&[], &[&built("scripted"), "sleep 100"]));
    let zeros = "select name from counter_track t join counter on track_id = t.id group by t.id having max(value) = 0";
    // This one also says that the process has ended.
    assert_eq!(
        column(&ask(&lab, zeros), "name"),
        ["stagelight stages written"]
    );
    let report = crate::stagelight(&lab, 0, "report trace.pftrace").stdout;
    assert!(report.contains("  all    0 B  "), "{report}");
}

#[test]
fn a_software_drivers_tracks_end_in_its_name() {
    let lab = lab();
    lab.recorded(&[], &[&built("scripted"), "allocate 1000", "work step"]);
    let tracks = ask(
        &lab,
        "select distinct name from track where name glob '*llvmpipe*'",
    );
    let names = Vec::from_iter(tracks.iter().map(|track| track["name"].as_str().unwrap()));
    assert!(
        names.contains(&"vulkan memory: heap 0 · llvmpipe"),
        "{names:?}"
    );
    let groups = ask(
        &lab,
        "select heaps.name || ' > ' || heap.name as path from track t
        join track heap on heap.id = t.parent_id join track heaps on heaps.id = heap.parent_id
        where t.name glob 'vulkan memory: *'",
    );
    assert_eq!(
        column(&groups, "path"),
        ["vulkan heaps > heap 0 · llvmpipe"]
    );
    assert!(
        names
            .iter()
            .any(|name| name.starts_with("Graphics 0 · scripted "))
    );
    assert!(
        names.iter().all(|name| name.ends_with(" · llvmpipe")),
        "{names:?}"
    );
}
