//! What Perfetto makes of a converted trace.

use std::path::Path;

use integration_tests::harness::sql;
use prost::Message;
use serde_json::Value;
use stagelight_analysis::Packets;

use super::generate::crowded_threads;
use super::{Folder, HSA, OPENCL, assert_says};

const ERRORS: &str = "select name as row from stats where value > 0 and severity != 'info'";

/// Each query's column `row`. The trace must have no error.
fn rows<const N: usize>(trace: &Path, queries: [&str; N]) -> [Vec<String>; N] {
    let text = |row: Value| row["row"].as_str().unwrap().to_owned();
    let results = sql(trace, &[&queries[..], &[ERRORS]].concat()).into_iter();
    let mut results: Vec<Vec<_>> = (results.map(|it| it.into_iter().map(text).collect())).collect();
    assert_eq!(results.pop().unwrap(), [""; 0]);
    results.try_into().unwrap()
}

/// SQL for those of a slice's arguments that it has, each after a `|`.
fn arguments(prefix: &str, names: &str) -> String {
    let one = |name| format!("coalesce('|' || extract_arg(s.arg_set_id, '{prefix}{name}'), '')");
    names.split(' ').map(one).collect::<Vec<_>>().join(" || ")
}

fn stages() -> String {
    format!(
        "select t.name || '|' || s.name || '|' || s.ts || '+' || s.dur || {} as row
         from gpu_slice s join track t on t.id = s.track_id order by s.ts",
        arguments(
            "",
            "description bytes direction global_size groups workgroup"
        )
    )
}

/// What ties a call to a stage. v52 skips it, and Perfetto's published descriptors lack it.
#[derive(prost::Message)]
struct Links {
    #[prost(uint64, tag = "8")]
    time: u64,
    #[prost(message, tag = "11")]
    call: Option<Call>,
    #[prost(message, tag = "53")]
    stage: Option<Ids>,
}

#[derive(prost::Message)]
struct Call {
    #[prost(message, tag = "3000")]
    submitted: Option<Ids>,
}

/// A stage's `event_id`, or a correlation's `render_stage_submission_event_ids`.
#[derive(PartialEq, prost::Message)]
struct Ids {
    #[prost(uint64, repeated, tag = "1")]
    ids: Vec<u64>,
}

/// Returns the names of the call and of the stage for each arrow in the packets, from the rows that
/// have their times. The trace processor must draw the same arrows.
fn arrows(trace: &Path, calls: &[String], stages: &[String]) -> Vec<(String, String)> {
    let mut packets = Packets::new(std::fs::File::open(trace).unwrap());
    let next = || Some(Links::decode(packets.next_packet().unwrap()?).unwrap());
    let packets: Vec<_> = std::iter::from_fn(next).collect();
    let name_at = |rows: &[String], time: u64| {
        let row = rows.iter().find(|row| row.contains(&format!("|{time}+")));
        row.unwrap().split('|').nth(1).unwrap().to_owned()
    };
    let arrows = packets.iter().filter_map(|from| {
        let submitted = from.call.as_ref()?.submitted.as_ref()?;
        let mut found = (packets.iter()).filter(|it| it.stage.as_ref() == Some(submitted));
        let to = found.next().unwrap();
        assert!(found.next().is_none());
        Some((name_at(calls, from.time), name_at(stages, to.time)))
    });
    let arrows: Vec<_> = arrows.collect();
    assert_eq!(integration_tests::harness::arrows(trace), arrows);
    arrows
}

fn calls(names: &str) -> String {
    format!(
        "select tid || '|' || s.name || '|' || s.ts || '+' || s.dur || '|' || s.depth || {} as row
         from slice s join thread_track t on t.id = s.track_id join thread using (utid)
         order by tid, s.ts",
        arguments("debug.", names)
    )
}

fn pairs(names: &[(&str, &str)]) -> Vec<(String, String)> {
    names.iter().map(|it| (it.0.into(), it.1.into())).collect()
}

#[test]
fn hsa_calls_markers_kernels_and_copies() {
    let folder = Folder::with(&[("a.atp", HSA)]);
    let finished = folder.run(0, "convert a.atp -o a.pftrace");
    assert_says(&finished, "7 calls, 4 kernels, 3 transfers and 2 markers");
    let trace = folder.0.path("a.pftrace");
    let [calls, stages, header, timeless, untimed, signature] = rows(
        &trace,
        [
            &calls("result caller file line group begun_as"),
            &stages(),
            "select key || '=' || string_value as row from slice join args using (arg_set_id)
             where name = 'Header' and key glob 'debug.*' order by key",
            "select name as row from slice where category = 'atp.packet' order by id",
            "select t.name || '=' || cast(value as int) as row
             from counter c join track t on t.id = c.track_id where t.name glob '*untimed*'",
            "select extract_arg(arg_set_id, 'debug.arguments') as row from slice
             where name = 'hsa_signal_store_relaxed'",
        ],
    );
    assert_eq!(
        calls,
        [
            "4242|hsa_init|1000000+1000000|0|HSA_STATUS_SUCCESS|main|/home/zoé/my code/nbody.cpp|12",
            "4242|time step|2500000+11500000|0|main loop",
            "4242|upload 4 KB|2800000+1200000|1|copies|upload",
            "4242|hsa_amd_memory_async_copy|3000000+200000|2|HSA_STATUS_SUCCESS|0x401000+0x2c",
            "4242|hsa_signal_store_relaxed|5000000+100000|1",
            "4242|hsa_amd_profiling_convert_tick_to_system_domain|6000000+300000|1|HSA_STATUS_SUCCESS",
            "4242|hsa_amd_memory_async_copy_rect|12000000+200000|1|HSA_STATUS_SUCCESS",
            "4242|hsa_amd_memory_async_copy|15000000+200000|0|HSA_STATUS_SUCCESS",
            "4243|hsa_signal_wait_acquire|4000000+10100000|0|0",
        ]
    );
    assert_eq!(signature, ["signal={handle=8};value=1"]);
    assert_eq!(
        stages,
        [
            "HSA copies · nbody 1 · gfx900 #0|AsyncCopy|3500000+1500000|transfer|4096|host to device",
            "HSA queue 0 · nbody 1 · gfx900 #0|forces|5200000+2800000|dispatch|1000x8x1|16x2x1|64x4x1",
            "HSA queue 1 · nbody 1 · gfx900 #0|void step<float, 2>(body*, int)|8000000+2000000|dispatch|4096x1x1|16x1x1|256x1x1",
            "HSA queue 0 · nbody 1 · gfx900 #1|forces|9000000+3000000|dispatch|1000x8x1|16x2x1|64x4x1",
            "HSA copies · nbody 1 · gfx900 #1|AsyncCopyRect|13000000+1000000|transfer|1024|device to host",
        ]
    );
    // None for the kernels, which the format links to no call.
    assert_eq!(
        arrows(&trace, &calls, &stages),
        pairs(&[
            ("hsa_amd_memory_async_copy", "AsyncCopy"),
            ("hsa_amd_memory_async_copy_rect", "AsyncCopyRect")
        ])
    );
    assert_eq!(timeless, ["BARRIER_AND", "forces"]);
    assert_eq!(
        untimed,
        ["stagelight untimed: the profiler has no times for them=2"]
    );
    assert_eq!(header.len(), 10, "{header:?}");
    assert!(
        header.contains(&"debug.ApplicationArgs=--steps=2".into()),
        "{header:?}"
    );
}

#[test]
fn opencl_kernels_transfers_and_other_commands() {
    let folder = Folder::with(&[("a.atp", OPENCL)]);
    folder.run(0, "convert a.atp -o a.pftrace");
    let trace = folder.0.path("a.pftrace");
    let [calls, stages] = rows(&trace, [&calls("arguments comment command"), &stages()]);
    assert_eq!(calls.len(), 9);
    assert!(
        calls[0].ends_with("[CL_SUCCESS]|/* queue=1;device=gfx803 */"),
        "{calls:?}"
    );
    assert!(
        calls[1].ends_with(r#"|0x5;0;NULL;"-DA=1 -DB=<2>";NULL;NULL"#),
        "{calls:?}"
    );
    assert!(calls[8].ends_with("|CL_COMMAND_COPY_BUFFER"), "{calls:?}");
    assert_eq!(
        stages,
        [
            "OpenCL queue 1 · blur.exe 1 · gfx803|WriteBuffer|4500000+500000|transfer|8192|host to device",
            "OpenCL queue 1 · blur.exe 1 · gfx803|blur|5500000+2500000|dispatch|1920x1080|120x68x1|16x16x1",
            "OpenCL queue 2 · blur.exe 1 · Radeon_Instinct_Accelerator_MI25|sum|6500000+500000|dispatch|512",
            "OpenCL queue 2 · blur.exe 1 · Radeon_Instinct_Accelerator_MI25|ReadBuffer|7500000+1500000|transfer|4096|device to host",
            "OpenCL queue 1 · blur.exe 1 · gfx803|Marker|9500000+0|other",
        ]
    );
    assert_eq!(
        arrows(&trace, &calls, &stages),
        pairs(&[
            ("clEnqueueWriteBuffer", "WriteBuffer"),
            ("clEnqueueNDRangeKernel", "blur"),
            ("clEnqueueNDRangeKernel", "sum"),
            ("clEnqueueReadBuffer", "ReadBuffer"),
            ("clEnqueueMarker", "Marker"),
        ])
    );
}

#[test]
fn crossing_and_unbalanced_slices_all_keep_their_times() {
    let (text, mut expected) = crowded_threads();
    let folder = Folder::with(&[("a.atp", text)]);
    folder.run(0, "convert a.atp -o a.pftrace");
    let [mut slices, threads] = rows(
        &folder.0.path("a.pftrace"),
        [
            "select name || ' ' || ts || ' ' || (ts + dur) as row from slice
             where category is not 'atp.header'",
            "select tid || coalesce(' ' || nullif(name, ''), '') as row from thread
             where utid in (select utid from thread_track) order by tid",
        ],
    );
    slices.sort();
    expected.sort();
    assert_eq!(slices, expected);
    assert_eq!(
        threads,
        ["1", "2", "3 Thread 0", "4 Thread 140737353971520"]
    );
}
