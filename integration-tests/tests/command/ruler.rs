//! The times that `report` prints are those of the ruler in Perfetto's UI.

use integration_tests::harness::{Lab, Running, Traced, built, sql, sql_v55};
use prost::Message;
use sim_driver::Card;
use stagelight_protos::perfetto::ftrace_event_bundle::CompactSched;
use stagelight_protos::perfetto::{FtraceEventBundle, TracePacket, TracingServiceEvent};

use crate::{report, stagelight, workload};

const BOUNDS: &str = "select start_ts from trace_bounds";

#[test]
fn the_ruler_starts_where_perfettos_does() {
    let lab = Lab::simulated([Card::discrete()]);
    let _traced = Traced::start(&lab);
    let steps = [
        &built("scripted"),
        "allocate 1000",
        "work early",
        "sleep 2500",
        "work late 1 100",
    ];
    for flags in [
        "--system",
        "--stacks",
        "--counters=statistics --keep-last=500ms",
        "--compiles=false",
    ] {
        Running::start(lab.record(&Vec::from_iter(flags.split(' ')), &steps)).finish_cleanly();
        let (trace, start) = (lab.path("trace.pftrace"), &report(&lab)["ruler_start_ns"]);
        assert_eq!(sql(&trace, &[BOUNDS])[0][0]["start_ts"], *start, "{flags}");
        assert_eq!(sql_v55(&trace, BOUNDS)[0]["start_ts"], *start, "{flags}");
    }
}

#[test]
fn the_kernels_events_move_the_ruler_from_the_start_of_tracing_on() {
    let lab = Lab::simulated([Card::discrete()]);
    lab.recorded(&[], &[&workload(), "one_step"]);
    let started = report(&lab)["ruler_start_ns"].as_u64().unwrap() - 1_000_000_000;
    let start = TracePacket {
        timestamp: Some(started),
        service_event: Some(TracingServiceEvent {
            tracing_started: Some(true),
        }),
        ..TracePacket::default()
    };
    let sched = CompactSched {
        switch_timestamp: vec![started - 5, 12, 1],
        waking_timestamp: vec![started + 9],
    };
    let kernel = TracePacket {
        ftrace_events: Some(FtraceEventBundle {
            compact_sched: Some(sched),
            ..FtraceEventBundle::default()
        }),
        ..TracePacket::default()
    };
    let mut trace = std::fs::read(lab.path("trace.pftrace")).unwrap();
    for packet in [start, kernel] {
        prost::encoding::bytes::encode(1, &packet.encode_to_vec(), &mut trace);
    }
    std::fs::write(lab.path("trace.pftrace"), trace).unwrap();
    assert_eq!(report(&lab)["ruler_start_ns"], started + 8);
}

#[test]
fn a_slow_frame_is_listed_at_its_place_on_the_ruler_and_top_sets_how_many_are() {
    let lab = Lab::simulated([Card::discrete().with_display(16_000_000)]);
    lab.recorded(&[], &[&workload(), "every_cause"]);
    let longest =
        "select extract_arg(arg_set_id, 'debug.frame') as frame, (ts - trace_start()) / 1e9 as at
        from slice where category = 'vulkan.stutter' order by dur desc limit 1";
    let longest = &sql(&lab.path("trace.pftrace"), &[longest])[0][0];
    let row = format!(
        "{}  {:.3} s  ",
        longest["frame"],
        longest["at"].as_f64().unwrap()
    );
    let table = stagelight(&lab, 0, "report trace.pftrace --top 1").stdout;
    let rows = table.split_once("usual  verdict\n").unwrap().1;
    let [first, second] = [0, 1].map(|index| rows.lines().nth(index).unwrap().trim_start());
    assert!(
        first.starts_with(&row) && second.starts_with("and "),
        "{row} in {table}"
    );

    let part = stagelight(&lab, 0, "report trace.pftrace --from 100ms").stdout;
    assert!(
        part.contains("note: --from and --to count from the first stage, so this covers 0."),
        "{part}"
    );
}
