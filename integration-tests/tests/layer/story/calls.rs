//! Slices on the program's threads.

use std::io::Write;

use integration_tests::harness::{Lab, Running, built, tool};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage};

use super::{lines, simulated, workload};

const CALLS: &str = "select category || ' ' || name || ' ' || count(*) as line from slice
    where category like 'vulkan.%' and dur >= 0 group by name order by 1";

const COMPILES: &str = "select name || ' ' || coalesce(extract_arg(arg_set_id, 'debug.name'), '-')
        || coalesce(' ' || extract_arg(arg_set_id, 'debug.cache'), '') as line
    from slice where category = 'vulkan.compile' order by ts";

fn record(lab: &Lab, flags: &[&str], name: &str) -> std::path::PathBuf {
    Running::start(lab.record(flags, &[&workload(), name])).finish_cleanly();
    lab.path("trace.pftrace")
}

#[test]
fn presents_and_acquires_carry_their_frame() {
    let lab = simulated();
    let frames = "select group_concat(extract_arg(arg_set_id, 'debug.frame'), '') as line
        from (select * from slice where category in ('vulkan.present', 'vulkan.submit') order by ts)";
    let [calls, frames] = lines(&record(&lab, &[], "presents_in_rounds"), [CALLS, frames]);
    for call in [
        "vulkan.present vkAcquireNextImageKHR 6",
        "vulkan.present vkQueuePresentKHR 6",
        "vulkan.submit vkQueueSubmit 6",
        "vulkan.wait vkWaitForFences 3",
    ] {
        assert!(calls.iter().any(|it| it == call), "{calls:?}");
    }
    assert_eq!(frames, ["111222333444555666"]);
}

#[test]
fn a_wait_that_times_out_says_so_and_a_poll_has_no_slice() {
    let lab = simulated();
    let results = "select coalesce(extract_arg(arg_set_id, 'debug.result'), 'fine') as line
        from slice where name = 'vkWaitForFences' order by ts";
    let [results] = lines(&record(&lab, &[], "relay"), [results]);
    assert_eq!(results, ["fine", "VK_TIMEOUT"]);
}

/// What `linux.ftrace` and the program's own track events would add for the same thread.
fn others_packets([pid, tid]: [u32; 2], [start, end]: [u64; 2], process: u64) -> Vec<u8> {
    let switch = |time, from, to| {
        format!(
            r#"event {{ timestamp: {time} pid: {from} sched_switch {{
                prev_pid: {from} prev_comm: "renderer" next_pid: {to} next_comm: "renderer" }} }}"#
        )
    };
    let (on, off) = (switch(start, 0, tid), switch(end, tid, 0));
    let (sequence, thread) = ("trusted_packet_sequence_id: 9000", process ^ u64::from(tid));
    let text = format!(
        r#"packet {{ trusted_packet_sequence_id: 9001 ftrace_events {{ cpu: 0 {on} {off} }} }}
        packet {{ {sequence} sequence_flags: 1
            track_descriptor {{ uuid: {thread} parent_uuid: {process} thread {{ pid: {pid} tid: {tid} }} }} }}
        packet {{ {sequence} track_descriptor {{ uuid: {process} process {{ pid: {pid} }} }} }}
        packet {{ {sequence} timestamp: {start}
            track_event {{ type: TYPE_SLICE_BEGIN track_uuid: {thread} name: "Engine::render" }} }}
        packet {{ {sequence} timestamp: {end} track_event {{ type: TYPE_SLICE_END track_uuid: {thread} }} }}"#
    );
    let descriptors = std::fs::read(tool("perfetto.descriptors")).unwrap();
    let pool = DescriptorPool::decode(&descriptors[..]).unwrap();
    let trace = pool.get_message_by_name("perfetto.protos.Trace").unwrap();
    (DynamicMessage::parse_text_format(trace, &text).unwrap()).encode_to_vec()
}

#[test]
fn calls_merge_with_the_same_thread_from_ftrace_and_other_producers() {
    let lab = Lab::default();
    let run =
        Running::start(lab.record(&[], &[&built("own_sdk"), "named_thread"])).finish_cleanly();
    let path = lab.path("trace.pftrace");
    let own = "select p.name || '/' || t.name || ' ' || s.name as line from slice s
        join thread_track k on k.id = s.track_id join thread t using (utid) join process p using (upid)
        where s.name in ('vkQueueSubmit', 'vkWaitForFences') order by s.ts";
    let [own] = lines(&path, [own]);
    assert_eq!(
        own,
        [
            "own_sdk/renderer vkQueueSubmit",
            "own_sdk/renderer vkWaitForFences"
        ]
    );

    let others = others_packets(run.fact("ids"), run.fact("time"), run.fact("uuid"));
    let mut file = std::fs::File::options().append(true).open(&path).unwrap();
    file.write_all(&others).unwrap();
    let nested = "select parent.name || ' > ' || s.name as line from slice s
        join slice parent on parent.id = s.parent_id join thread_track k on k.id = s.track_id
        join sched using (utid) where s.ts between sched.ts and sched.ts + sched.dur order by s.ts";
    let [nested] = lines(&path, [nested]);
    assert_eq!(
        nested,
        [
            "Engine::render > vkQueueSubmit",
            "Engine::render > vkWaitForFences"
        ]
    );
}

#[test]
fn compiles_have_names_given_afterwards_and_the_caches_answer() {
    let lab = simulated();
    let [compiles] = lines(&record(&lab, &[], "compiles"), [COMPILES]);
    assert!(compiles[1].starts_with("vkCreateComputePipelines Dispatch "));
    assert_eq!(
        compiles[2..],
        [
            "vkCreateShaderModule churn",
            "vkCreateComputePipelines cold miss",
            "vkCreateComputePipelines warm hit",
            "vkCreateShaderModule -",
            "vkCreateShaderModule -",
            "vkCreateGraphicsPipelines triangles miss",
        ]
    );
}

#[test]
fn asking_about_the_cache_is_valid_usage() {
    let lab = Lab::default();
    let [compiles] = lines(&record(&lab, &[], "compiles"), [COMPILES]);
    assert_eq!(
        compiles.last().unwrap(),
        "vkCreateGraphicsPipelines triangles miss"
    );
}

#[test]
fn what_is_switched_off_leaves_nothing_in_the_trace_or_on_the_device() {
    let lab = simulated();
    let off = [
        "frames",
        "vsync",
        "calls",
        "compiles",
        "memory",
        "log",
        "hang-markers",
    ];
    let off = off.map(|it| format!("--{it}=false"));
    let flags: Vec<_> = off
        .iter()
        .map(String::as_str)
        .chain(["--hang-timeout=0s"])
        .collect();
    let rest =
        "select distinct coalesce(extract_arg(arg_set_id, 'description'), name) as line from slice
        union select name from counter_track where name not like 'stagelight %'
        union select key from args where key in ('frame', 'waits_for')
        union select source from vulkan_memory_allocations order by 1";
    let [rest] = lines(&record(&lab, &flags, "two_windows"), [rest]);
    assert_eq!(
        rest,
        ["About", "command_buffer", "transfer", "vkQueueSubmit"]
    );
}
