//! Finds where the ruler of Perfetto's UI has its 0, which is at the first event that it shows.

use prost::Message;
use stagelight_protos::perfetto::FtraceEventBundle;
use stagelight_protos::perfetto::track_event::Type;
use stagelight_protos::{outline, ruler};

#[derive(Default)]
pub struct Ruler {
    pub start: Option<u64>,
    /// Perfetto drops the kernel's events from before this time.
    tracing_started: u64,
}

impl Ruler {
    /// `bytes` is what `packet` was decoded from.
    #[inline]
    pub fn add(&mut self, packet: &outline::TracePacket, bytes: &[u8], time: u64) {
        if packet
            .service_event
            .is_some_and(|event| event.tracing_started())
        {
            self.tracing_started = time;
        }
        if packet.timestamp.is_none() {
            let bundle = ruler::TracePacket::decode(bytes)
                .ok()
                .and_then(|packet| packet.ftrace_events);
            let times = bundle.iter().flat_map(kernel_times);
            let first = times.filter(|&time| time >= self.tracing_started).min();
            self.start = self.start.into_iter().chain(first).min();
        } else if self.start.is_none_or(|start| time < start) && is_shown(packet, bytes) {
            self.start = Some(time);
        }
    }
}

/// Tells whether Perfetto makes a slice, a counter's value or a sample of the packet.
fn is_shown(packet: &outline::TracePacket, bytes: &[u8]) -> bool {
    let rest = ruler::TracePacket::decode(bytes).unwrap_or_default();
    packet
        .track_event
        .as_ref()
        .is_some_and(|event| event.r#type() != Type::SliceEnd)
        || packet
            .gpu_render_stage_event
            .as_ref()
            .is_some_and(|event| event.event_id.is_some())
        || packet
            .vulkan_api_event
            .is_some_and(|event| event.vk_queue_submit.is_some())
        || rest
            .gpu_counter_event
            .is_some_and(|event| !event.counters.is_empty())
        || rest
            .perf_sample
            .is_some_and(|sample| sample.kernel_records_lost.is_none())
        || rest.vulkan_memory_event.is_some()
        || rest.gpu_log.is_some()
        || rest.trigger.is_some()
        || rest.sys_stats.is_some()
        || rest.process_stats.is_some()
}

fn kernel_times(bundle: &FtraceEventBundle) -> impl Iterator<Item = u64> {
    let compact = bundle.compact_sched.iter();
    let steps = compact.flat_map(|sched| [&sched.switch_timestamp, &sched.waking_timestamp]);
    let compact_times = steps.flat_map(|steps| {
        steps.iter().scan(0_u64, |time, &step| {
            *time = time.saturating_add(step);
            Some(*time)
        })
    });
    bundle
        .event
        .iter()
        .filter_map(|event| event.timestamp)
        .chain(compact_times)
}
