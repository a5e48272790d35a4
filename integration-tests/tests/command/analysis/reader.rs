//! Our reader beside Perfetto's trace processor, on our traces and on other producers' styles.

use std::collections::BTreeMap;
use std::path::Path;

use integration_tests::harness::{Lab, Running, Traced, built, config, sql};
use stagelight_analysis::{Integrity, Trace};
use stagelight_protos::perfetto::gpu_render_stage_event::Specifications;
use stagelight_protos::perfetto::gpu_render_stage_event::specifications::Description;
use stagelight_protos::perfetto::remote_clock_sync::SyncedClocks;
use stagelight_protos::perfetto::trace_stats::BufferStats;
use stagelight_protos::perfetto::{
    EventName, GpuRenderStageEvent, InternedComputeKernel, InternedData, RemoteClockSync,
    TracePacket, TracePacketDefaults, TraceStats,
};

use super::build::*;
use super::lab_with;

/// By name: the count, the total, and the first and the last start.
type Totals = BTreeMap<String, [u64; 4]>;

fn totals(trace: &Trace) -> Totals {
    let mut totals = Totals::new();
    for stage in trace.queues().iter().flat_map(|queue| queue.stages()) {
        let row = totals
            .entry(trace.name_of(stage).name.clone())
            .or_insert([0, 0, u64::MAX, 0]);
        *row = [
            row[0] + 1,
            row[1] + stage.duration(),
            row[2].min(stage.start()),
            row[3].max(stage.start()),
        ];
    }
    totals
}

#[track_caller]
fn assert_agrees_with_perfetto(path: &Path, stages: u64) -> Trace {
    let query = "select name, count(*) a, sum(dur) b, min(ts) c, max(ts) d from gpu_slice
                 where name != 'vkQueueSubmit' and extract_arg(arg_set_id, 'message') is null
                 group by name";
    let row = |row: &serde_json::Value| {
        (
            row["name"].as_str().unwrap().to_owned(),
            ["a", "b", "c", "d"].map(|column| row[column].as_u64().unwrap()),
        )
    };
    let theirs: Totals = sql(path, &[query])[0].iter().map(row).collect();
    let trace = Trace::open(path).unwrap();
    assert_eq!(totals(&trace), theirs);
    assert_eq!(theirs.values().map(|row| row[0]).sum::<u64>(), stages);
    trace
}

fn interning(sequence: u32, names: &[&str]) -> TracePacket {
    let specifications = (1..)
        .zip(names)
        .map(|(iid, name)| named(iid, name, "about it"));
    TracePacket {
        interned_data: Some(InternedData {
            gpu_specifications: specifications.collect(),
            ..InternedData::default()
        }),
        timestamp: None,
        ..packet(sequence, 0, STATE_CLEARED)
    }
}

fn with_event(event: GpuRenderStageEvent, clock: Option<u32>, packet: TracePacket) -> TracePacket {
    TracePacket {
        gpu_render_stage_event: Some(event),
        timestamp_clock_id: clock,
        ..packet
    }
}

/// Two producers with a clock 64 each, by default. They reuse ids after clearing their state.
pub fn sequence_scoped() -> Vec<TracePacket> {
    let mut packets = Vec::new();
    for (round, names) in [["ring", "binning", "render"], ["ring", "blit", "compute"]]
        .iter()
        .enumerate()
    {
        for sequence in [2, 3] {
            let (gpu, host) = (
                u64::from(sequence) * 1000 * MS + round as u64 * 100 * MS,
                EPOCH + round as u64 * 101 * MS,
            );
            packets.push(TracePacket {
                trace_packet_defaults: Some(TracePacketDefaults {
                    perf_sample_defaults: None,
                    timestamp_clock_id: Some(64),
                }),
                ..interning(sequence, names)
            });
            packets.push(snapshot(sequence, &[(6, host), (64, gpu)]));
            for index in 0..10 {
                let event = event(1, 2 + index % 2, 1000 + index);
                packets.push(with_event(
                    event,
                    None,
                    packet(
                        sequence,
                        gpu + index * MS + u64::from(sequence),
                        NEEDS_STATE,
                    ),
                ));
            }
        }
    }
    packets
}

/// Inline specifications, on a global clock that is tied to the boot clock through another.
pub fn inline_on_a_custom_clock() -> Vec<TracePacket> {
    const GPU_CLOCK: u32 = 0x8123_4567;
    let described = |name: &str| Description {
        name: Some(name.into()),
        description: None,
    };
    let specifications = GpuRenderStageEvent {
        specifications: Some(Specifications {
            context_spec: None,
            hw_queue: ["Vertex", "Fragment"].map(described).into(),
            stage: ["Surface", "Binning"].map(described).into(),
        }),
        ..GpuRenderStageEvent::default()
    };
    let mut packets = vec![
        snapshot(1, &[(6, EPOCH), (3, 77 * MS)]),
        snapshot(4, &[(3, 80 * MS), (GPU_CLOCK, 9 * MS)]),
        snapshot(4, &[(3, 90 * MS), (GPU_CLOCK, 18 * MS)]),
        with_event(specifications, None, packet(4, 1, 0)),
    ];
    for index in 0..12 {
        let event = GpuRenderStageEvent {
            hw_queue_iid: None,
            stage_iid: None,
            hw_queue_id: Some(index % 2),
            stage_id: Some(index % 3),
            ..event(0, 0, 500 + index as u64)
        };
        packets.push(with_event(
            event,
            Some(GPU_CLOCK),
            packet(4, (8 + index as u64) * MS, 0),
        ));
    }
    packets
}

/// A clock that counts in steps of microseconds, and a packet lost midway.
fn incremental_with_a_gap() -> Vec<TracePacket> {
    let mut clocks = snapshot(5, &[(6, EPOCH), (65, 40)]);
    let clock = &mut clocks.clock_snapshot.as_mut().unwrap().clocks[1];
    (clock.is_incremental, clock.unit_multiplier_ns) = (Some(true), Some(1000));
    let step = |flags| with_event(event(1, 2, 300), Some(65), packet(5, 7, flags));
    let on_boot_clock = |time| with_event(event(1, 2, 400), None, packet(5, time, NEEDS_STATE));
    vec![
        interning(5, &["queue", "before"]),
        clocks,
        step(NEEDS_STATE),
        step(NEEDS_STATE),
        TracePacket {
            previous_packet_dropped: Some(1),
            ..on_boot_clock(EPOCH + MS)
        },
        on_boot_clock(EPOCH + 2 * MS),
        interning(5, &["queue", "after"]),
        on_boot_clock(EPOCH + 3 * MS),
    ]
}

#[test]
fn a_flag_of_loss_stands_unless_the_services_statistics_refute_it() {
    let stage = with_event(event(1, 2, 400), None, packet(5, EPOCH, NEEDS_STATE));
    let afresh = interning(5, &["queue", "stage"]);
    for (flagged, writers_losses, is_lost) in [
        (&afresh, Some(0), false),
        (&afresh, Some(1), true),
        (&afresh, None, true),
        (&stage, Some(0), true),
    ] {
        let flagged = TracePacket {
            previous_packet_dropped: Some(1),
            ..flagged.clone()
        };
        let statistics = TracePacket {
            trace_stats: writers_losses.map(|count| TraceStats {
                buffer_stats: vec![BufferStats {
                    trace_writer_packet_loss: Some(count),
                    ..BufferStats::default()
                }],
                ..TraceStats::default()
            }),
            ..TracePacket::default()
        };
        let bytes = encode(&[
            afresh.clone(),
            stage.clone(),
            flagged,
            stage.clone(),
            statistics,
        ]);
        assert_eq!(
            Trace::read(&bytes[..]).unwrap().integrity().packets_lost,
            is_lost
        );
    }
}

#[test]
fn other_producers_styles_give_perfettos_counts_totals_and_times() {
    let (scoped, inline) = (
        encode(&sequence_scoped()),
        encode(&inline_on_a_custom_clock()),
    );
    let both = [&scoped[..], &inline].concat();
    let deflated = encode(&[deflated_packet(&scoped), deflated_packet(&inline)]);
    let lab = lab_with(&[
        ("scoped", &scoped),
        ("inline", &inline),
        ("deflated", &deflated),
        ("gzip", &gzip(&both)),
    ]);
    for (file, stages) in [
        ("scoped", 40),
        ("inline", 12),
        ("deflated", 52),
        ("gzip", 52),
    ] {
        let trace = assert_agrees_with_perfetto(&lab.path(file), stages);
        assert_eq!(trace.integrity(), &Integrity::default(), "{file}");
    }
    let trace = Trace::read(&inline[..]).unwrap();
    assert_eq!(
        Vec::from_iter(trace.queues().iter().map(|it| &it.name)),
        ["Fragment", "Vertex"]
    );
}

#[test]
fn what_perfetto_skips_after_a_lost_packet_is_counted() {
    let lab = lab_with(&[("trace", &encode(&incremental_with_a_gap()))]);
    let trace = assert_agrees_with_perfetto(&lab.path("trace"), 3);
    assert_eq!(trace.integrity().lost.values().sum::<u64>(), 2);
    assert!(trace.integrity().packets_lost);
}

/// The oldest trace processor knows neither, so these are compared with the same data without.
#[test]
fn zstd_and_event_names_are_read() {
    let plain = encode(&sequence_scoped());
    let expected = totals(&Trace::read(&plain[..]).unwrap());
    let (first, second) = plain.split_at(plain.len() / 3);
    let frames = [zstd(first), zstd(second)].concat();
    let packed = encode(&[TracePacket {
        zstd_compressed_packets: Some(frames.clone()),
        ..TracePacket::default()
    }]);
    for bytes in [packed, frames] {
        assert_eq!(totals(&Trace::read(&bytes[..]).unwrap()), expected);
    }

    let mut names = interning(2, &["queue", "stage"]);
    names.interned_data.as_mut().unwrap().event_names = vec![EventName {
        iid: Some(9),
        name: Some("interned".into()),
    }];
    let event = |name: Option<&str>, name_iid| GpuRenderStageEvent {
        name: name.map(Into::into),
        name_iid,
        ..event(1, 2, 5)
    };
    let events = [
        event(Some("inline"), None),
        event(None, Some(9)),
        event(None, None),
    ];
    let packets = [
        vec![names],
        events
            .map(|it| with_event(it, None, packet(2, EPOCH, 0)))
            .into(),
    ]
    .concat();
    let trace = Trace::read(&encode(&packets)[..]).unwrap();
    assert_eq!(
        Vec::from_iter(totals(&trace).into_keys()),
        ["inline", "interned", "stage"]
    );
}

#[test]
fn our_own_traces_agree_with_perfetto() {
    let lab = Lab::default();
    let script = r#""$0" example 3; "$0" spanning_labels"#;
    let (_, recorded) = lab.recorded(
        &["--level", "draw"],
        &["sh", "-c", script, &built("workload")],
    );
    let trace = assert_agrees_with_perfetto(&recorded.path, recorded.slices.len() as u64);
    assert_eq!(
        (
            trace.integrity().faults(),
            trace.integrity().unfinished_labels
        ),
        (vec![], 1)
    );
    let queues = trace
        .queues()
        .iter()
        .map(|it| (it.name.as_str(), it.process.as_deref()));
    assert_eq!(
        Vec::from_iter(queues),
        [("Graphics 0", Some("workload")); 2]
    );
}

#[test]
fn our_times_follow_a_configs_primary_clock() {
    let lab = Lab::default();
    let _traced = Traced::start(&lab);
    let clock = "builtin_data_sources { primary_trace_clock: BUILTIN_CLOCK_REALTIME }";
    std::fs::write(lab.path("config"), config("") + clock).unwrap();
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let before = now();
    let flags = ["--system", "-c", "config"];
    let (_, recorded) = lab.recorded(&flags, &[&built("workload"), "five_dispatches"]);
    let times = [recorded.submits[0].time, recorded.slices[0].start];
    assert!([before, times[0], times[1], now()].is_sorted(), "{times:?}");
    assert_agrees_with_perfetto(&recorded.path, 9);
}

#[test]
fn a_machine_behind_a_relay_is_moved_to_the_traces_clock() {
    let (lead, clocks) = (1_000_000 * MS, |time| {
        snapshot(1, &[(6, time)]).clock_snapshot
    });
    let exchange = |sent| SyncedClocks {
        client_clocks: clocks(sent + lead),
        host_clocks: clocks(sent + MS),
    };
    let sync = TracePacket {
        remote_clock_sync: Some(RemoteClockSync {
            synced_clocks: vec![exchange(EPOCH), exchange(EPOCH + 2 * MS)],
        }),
        ..packet(1, EPOCH, 0)
    };
    let stage =
        |sequence, time| with_event(event(1, 2, 5), Some(6), packet(sequence, time, NEEDS_STATE));
    let near = [
        snapshot(1, &[(6, EPOCH)]),
        interning(2, &["ring", "near"]),
        stage(2, EPOCH + 9 * MS),
    ];
    let far = [
        sync,
        interning(3, &["ring", "far"]),
        stage(3, EPOCH + lead + 7 * MS),
        interning(4, &["other ring", "on its GPU's clock"]),
        snapshot(4, &[(6, EPOCH + lead + MS), (64, 50 * MS)]),
        with_event(event(1, 2, 5), Some(64), packet(4, 51 * MS, NEEDS_STATE)),
    ];
    let far = far.map(|packet| TracePacket {
        machine_id: Some(77),
        ..packet
    });
    let lab = lab_with(&[("trace", &encode(&[&near[..], &far].concat()))]);
    let totals = totals(&assert_agrees_with_perfetto(&lab.path("trace"), 3));
    assert_eq!(totals["far"][2], EPOCH + 7 * MS);
    assert_eq!(totals["on its GPU's clock"][2], EPOCH + 2 * MS);
}

#[test]
fn another_producers_launches_go_by_their_kernels() {
    let mut interned = interning(2, &["lane", "Launch"]);
    let data = interned.interned_data.as_mut().unwrap();
    for (iid, name) in [(1, "blur"), (2, "sharpen")] {
        data.compute_kernels.push(InternedComputeKernel {
            iid: Some(iid),
            name: Some(name.into()),
            ..InternedComputeKernel::default()
        });
    }
    let launch = |kernel: u64, duration| {
        let event = GpuRenderStageEvent {
            kernel_iid: Some(kernel),
            ..event(1, 2, duration)
        };
        with_event(event, None, packet(2, kernel * MS, NEEDS_STATE))
    };
    let bytes = encode(&[interned, launch(1, 100), launch(2, 900)]);
    let trace = Trace::read(&bytes[..]).unwrap();
    let stages = trace.queues()[0].stages().map(|stage| {
        let name = trace.name_of(stage);
        (name.name.as_str(), name.kind, stage.duration())
    });
    let expected = [("blur", "dispatch", 100), ("sharpen", "dispatch", 900)];
    assert_eq!(Vec::from_iter(stages), expected);
}

#[test]
fn a_compressed_system_trace_full_of_other_data_agrees_with_perfetto() {
    let lab = Lab::default();
    let _traced = Traced::start(&lab);
    let _probes = Running::start(lab.command("traced_probes"));
    let others = r#"compression_type: COMPRESSION_TYPE_DEFLATE
        data_sources { config { name: "linux.process_stats" process_stats_config { scan_all_processes_on_start: true } } }
        data_sources { config { name: "linux.sys_stats" sys_stats_config { meminfo_period_ms: 10 stat_period_ms: 10 } } }"#;
    std::fs::write(lab.path("config"), config("") + others).unwrap();
    let record = lab.record(
        &["--system", "-c", "config"],
        &[&built("workload"), "example", "20"],
    );
    super::assert_has(
        &Running::start(record).finish_cleanly().stderr,
        "241 stages",
    );
    let trace = assert_agrees_with_perfetto(&lab.path("trace.pftrace"), 241);
    assert_eq!(trace.integrity(), &Integrity::default());
    let others = sql(
        &lab.path("trace.pftrace"),
        &["select id from counter_track where name not like 'stagelight%'"],
    );
    assert!(!others[0].is_empty());
}
