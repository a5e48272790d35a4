//! Arrows are asserted on the packets, and on what a trace processor that draws them makes of
//! those.

use std::collections::BTreeMap;
use std::path::Path;

use integration_tests::harness::{Message, Running, arrows, packets};
use prost::Message as _;
use prost_reflect::Value;

use super::{simulated, workload};

/// The extension of `TrackEvent`, which the published descriptors lack.
#[derive(prost::Message)]
struct Extended {
    #[prost(message, tag = "3000")]
    correlation: Option<Correlation>,
}

#[derive(prost::Message)]
struct Correlation {
    #[prost(int64, repeated, tag = "1")]
    submitted: Vec<i64>,
    #[prost(int64, repeated, tag = "2")]
    awaited: Vec<i64>,
}

const ARROWS: [&str; 19] = [
    "a2 > b1",
    "after host > vkDeviceWaitIdle",
    "b2 > vkQueueWaitIdle",
    "c > d",
    "d > vkWaitSemaphores",
    "e > f",
    "g > vkDeviceWaitIdle",
    "g > vkWaitForFences",
    "vkQueueSubmit > after host",
    "vkQueueSubmit > g",
    "vkQueueSubmit2 > a1",
    "vkQueueSubmit2 > a2",
    "vkQueueSubmit2 > b1",
    "vkQueueSubmit2 > b2",
    "vkQueueSubmit2 > c",
    "vkQueueSubmit2 > d",
    "vkQueueSubmit2 > e",
    "vkQueueSubmit2 > f",
    "vkQueueSubmit2 > too low",
];

fn ids(message: &Message, field: &str) -> Vec<i64> {
    let list = message.get(field).unwrap_or(Value::List(Vec::new()));
    let ids = list.as_list().unwrap().iter();
    ids.map(|id| id.as_u64().unwrap() as i64).collect()
}

fn arrows_in_packets(trace: &Path) -> Vec<String> {
    let (mut names, mut stages, mut arrows) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    let stage = |id: i64| format!("#{id}");
    for packet in packets(trace) {
        let sequence = packet.number("trusted_packet_sequence_id");
        for table in ["gpu_specifications", "event_names"] {
            for it in packet.list(&format!("interned_data.{table}")) {
                names.insert(
                    (sequence, table, it.number("iid")),
                    it.text("name").unwrap(),
                );
            }
        }
        if let Some(event) = packet.message("gpu_render_stage_event") {
            let id = stage(event.number("event_id").unwrap());
            let awaited = ids(&event, "event_wait_ids").into_iter();
            arrows.extend(awaited.map(|from| [stage(from), id.clone()]));
            let name = &names[&(sequence, "gpu_specifications", event.number("stage_iid"))];
            assert_eq!(stages.insert(id, name.clone()), None);
        }
        if let Some(event) = packet.message("track_event") {
            let extended = Extended::decode(&*event.0.encode_to_vec()).unwrap();
            if let Some(Correlation { submitted, awaited }) = extended.correlation {
                let call = &names[&(sequence, "event_names", event.number("name_iid"))];
                arrows.extend(submitted.into_iter().map(|to| [call.clone(), stage(to)]));
                arrows.extend(awaited.into_iter().map(|from| [stage(from), call.clone()]));
            }
        }
    }
    let name = |end: String| stages.get(&end).cloned().unwrap_or(end);
    (arrows.into_iter().map(|it| it.map(name).join(" > "))).collect()
}

#[test]
fn arrows_join_submits_semaphores_and_waits() {
    let lab = simulated();
    let (_, trace) = lab.recorded(&[], &[&workload(), "relay"]);
    assert_eq!(trace.only("after host").details["waits_for"], "host");
    let assert_all = |mut arrows: Vec<String>| {
        arrows.sort();
        assert_eq!(arrows, ARROWS);
    };
    assert_all(arrows_in_packets(&trace.path));
    let drawn = arrows(&trace.path).into_iter();
    assert_all(drawn.map(|(from, to)| format!("{from} > {to}")).collect());
}

#[test]
fn no_calls_means_no_arrows() {
    let lab = simulated();
    Running::start(lab.record(&["--calls=false"], &[&workload(), "relay"])).finish_cleanly();
    assert_eq!(arrows_in_packets(&lab.path("trace.pftrace")), [""; 0]);
}
