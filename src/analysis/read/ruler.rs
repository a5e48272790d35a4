//! Finds where the ruler of Perfetto's UI has its 0, which is at the first event that it shows.

use prost::Message;
use rustc_hash::FxHashSet;
use stagelight_protos::perfetto::FtraceEventBundle;
use stagelight_protos::perfetto::track_event::Type;
use stagelight_protos::{outline, ruler};

#[derive(Default)]
pub struct Ruler {
    pub start: Option<u64>,
    /// Perfetto drops the kernel's events from before this time.
    tracing_started: u64,
    /// A CPU's first compact switch does not say which thread it ends, and makes no event.
    switched_cpus: FxHashSet<u32>,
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
            if let Some(bundle) = ruler::TracePacket::decode(bytes)
                .unwrap_or_default()
                .ftrace_events
            {
                self.add_kernel_events(bundle);
            }
        } else if self.start.is_none_or(|start| time < start) && is_shown(packet, bytes) {
            self.start = Some(time);
        }
    }

    fn add_kernel_events(&mut self, bundle: FtraceEventBundle) {
        let cpu = bundle.cpu();
        let compact = bundle.compact_sched.unwrap_or_default();
        let is_kept = |time: &u64| *time >= self.tracing_started;
        let mut switches = running_sums(&compact.switch_timestamp)
            .filter(is_kept)
            .peekable();
        switches.next_if(|_| self.switched_cpus.insert(cpu));
        let others = (bundle.event.iter().filter_map(|event| event.timestamp))
            .chain(running_sums(&compact.waking_timestamp));
        self.start = switches
            .chain(others.filter(is_kept))
            .chain(self.start)
            .min();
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
        || rest.battery.is_some()
        || rest.gpu_mem_total_event.is_some()
}

fn running_sums(steps: &[u64]) -> impl Iterator<Item = u64> {
    steps.iter().scan(0_u64, |time, &step| {
        *time = time.saturating_add(step);
        Some(*time)
    })
}
