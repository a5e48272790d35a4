//! Made-up traces with frames, calls, memory and counters. Times are in milliseconds from `EPOCH`.

use std::ops::{Deref, DerefMut, Range};

use stagelight_format::trace_names;
use stagelight_protos::facts::counter_notice::{Boundary, Reason};
use stagelight_protos::facts::{
    CounterNotice, Hang, MemoryTotal, ProcessTime, ThreadTimes, WaitsFor,
};
use stagelight_protos::perfetto::gpu_render_stage_event::ExtraData;
use stagelight_protos::perfetto::track_event::Type;
use stagelight_protos::perfetto::vulkan_api_event::VkQueueSubmit;
use stagelight_protos::perfetto::{
    DebugAnnotation, GpuCorrelation, GpuRenderStageEvent, ProcessDescriptor, ThreadDescriptor,
    TracePacket, TrackDescriptor, TrackEvent, VulkanApiEvent,
};

use super::build::{Builder, EPOCH, MS, packet};

pub const GRAPHICS: &str = "Graphics 0";
pub const COMPUTE: &str = "Compute 0";
pub const MAIN: u32 = 42;
pub const WORKER: u32 = 43;
pub const MIB: u64 = 1 << 20;

const PROCESS_TRACK: u64 = 1;

/// A program that is played one frame after another.
#[derive(Default)]
pub struct Script {
    builder: Builder,
    /// Where the current frame starts.
    pub now: u64,
    frames: u64,
    /// This is the id of the last submission, and of its one command buffer.
    pub id: u64,
}

impl Deref for Script {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Script {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl Script {
    fn push_at(&mut self, time: u64, content: impl FnOnce(&mut TracePacket)) -> &mut Self {
        let mut packet = packet(2, EPOCH + time * MS, 0);
        content(&mut packet);
        self.push(packet);
        self
    }

    fn last_packet(&mut self) -> &mut TracePacket {
        self.packets.last_mut().unwrap()
    }

    fn last_stage(&mut self) -> &mut GpuRenderStageEvent {
        self.last_packet().gpu_render_stage_event.as_mut().unwrap()
    }

    /// Adds to the last stage or frame.
    pub fn extra(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.last_stage().extra_data.push(ExtraData {
            name: Some(name.into()),
            value: Some(value.to_string()),
        });
        self
    }

    /// Has the last buffer wait for something other than a queue.
    pub fn waiting_for(&mut self, what: WaitsFor) -> &mut Self {
        self.last_stage().stagelight_waits_for = Some(what.into());
        self
    }

    /// Has the last buffer or call wait for the buffer `id`.
    pub fn awaiting(&mut self, id: u64) -> &mut Self {
        for packet in self.packets.iter_mut().rev() {
            if let Some(call) = packet
                .track_event
                .as_mut()
                .filter(|event| event.name.is_some())
            {
                call.gpu_correlation = Some(GpuCorrelation {
                    render_stage_wait_event_ids: vec![id],
                    ..GpuCorrelation::default()
                });
                break;
            }
            let stage = packet.gpu_render_stage_event.as_mut();
            if let Some(buffer) = stage.filter(|stage| stage.submission_id.is_some()) {
                buffer.event_wait_ids.push(id);
                break;
            }
        }
        self
    }

    /// Times count from the current frame's start, here and below.
    pub fn work(&mut self, queue: &str, kind: &str, name: &str, time: Range<u64>) -> &mut Self {
        let start = self.now + time.start;
        self.stage(queue, kind, name, start * MS, (time.end - time.start) * MS);
        self
    }

    /// One command buffer, which the main thread submits.
    pub fn buffer(&mut self, queue: &str, submitted: u64, time: Range<u64>) -> &mut Self {
        self.id += 1;
        let (id, frame) = (self.id, self.frames + 1);
        self.push_at(self.now + submitted, |it| {
            let vk_queue_submit = Some(VkQueueSubmit {
                pid: Some(42),
                tid: Some(MAIN),
                submission_id: Some(id as u32),
                ..VkQueueSubmit::default()
            });
            it.vulkan_api_event = Some(VulkanApiEvent {
                vk_queue_submit,
                ..VulkanApiEvent::default()
            });
        });
        self.work(queue, "command_buffer", "CommandBuffer", time);
        self.last_stage().event_id = Some(id);
        self.last_stage().submission_id = Some(id as u32);
        self.extra("frame", frame)
    }

    pub fn end_frame(&mut self, duration: u64) -> &mut Self {
        self.frames += 1;
        let frame = self.frames;
        self.work("Frames 0", "frame", "Frame", 0..duration);
        self.now += duration;
        self.extra("frame", frame).extra("queue", GRAPHICS)
    }

    /// 2 ms on the CPU, and then a label `post` around a dispatch `blur`.
    pub fn frame(&mut self, blur: u64) -> &mut Self {
        let time = 2..2 + blur;
        self.buffer(GRAPHICS, 2, time.clone());
        self.work(GRAPHICS, "label", "post", time.clone());
        self.work(GRAPHICS, "dispatch", "blur", time)
            .end_frame(2 + blur)
    }

    /// They take 10 ms.
    pub fn usual(&mut self, frames: u64) -> &mut Self {
        (0..frames).for_each(|_| _ = self.frame(8));
        self
    }

    fn event(&mut self, track: TrackDescriptor, time: u64, event: TrackEvent) -> &mut Self {
        let process = TrackDescriptor {
            uuid: Some(PROCESS_TRACK),
            process: Some(ProcessDescriptor {
                pid: Some(42),
                process_name: Some("game".into()),
            }),
            ..TrackDescriptor::default()
        };
        let track_uuid = track.uuid;
        for track in [process, track] {
            self.push_at(0, |it| it.track_descriptor = Some(track));
        }
        let event = Some(TrackEvent {
            track_uuid,
            ..event
        });
        self.push_at(self.now + time, |it| it.track_event = event)
    }

    fn describe(&mut self, name: &str, annotations: &[(&str, impl ToString)]) -> &mut Self {
        let annotations = annotations.iter().map(|(name, value)| DebugAnnotation {
            name: Some(name.to_string()),
            string_value: Some(value.to_string()),
            ..DebugAnnotation::default()
        });
        let event = self.last_packet().track_event.as_mut().unwrap();
        event.name = Some(name.into());
        event.debug_annotations = annotations.collect();
        self
    }

    pub fn call(&mut self, tid: u32, command: &str, time: Range<u64>) -> &mut Self {
        let (category, annotations): (_, &[(&str, &str)]) = match command {
            "vkQueueSubmit" => ("submit", &[]),
            "vkWaitForFences" => ("wait", &[]),
            "vkCreateGraphicsPipelines" => ("compile", &[("name", "water"), ("cache", "miss")]),
            _ => ("present", &[]),
        };
        let track = TrackDescriptor {
            uuid: Some(tid.into()),
            thread: Some(ThreadDescriptor {
                pid: Some(42),
                tid: Some(tid.into()),
                thread_name: None,
            }),
            ..TrackDescriptor::default()
        };
        self.event(
            track.clone(),
            time.start,
            of_type(Type::SliceBegin, category),
        );
        self.describe(command, annotations);
        self.event(track, time.end, of_type(Type::SliceEnd, category))
    }

    /// The main thread submits at this time, when it has run for so many microseconds in all. Its
    /// process has run for `busy` times as long.
    pub fn submit_after_running(&mut self, time: u64, running_us: u64, busy: u64) -> &mut Self {
        self.call(MAIN, "vkQueueSubmit", time..time);
        let begin = self
            .packets
            .iter_mut()
            .rev()
            .filter(|packet| packet.track_event.is_some())
            .nth(1)
            .unwrap();
        begin.stagelight_thread_times = Some(ThreadTimes {
            start_ns: running_us * 1000,
            end_ns: 0,
        });
        let process = ProcessTime {
            pid: 42,
            running_ns: running_us * 1000 * busy,
        };
        self.push_at(self.now + time, |it| {
            it.stagelight_process_time = Some(process)
        })
    }

    pub fn compile(&mut self, tid: u32, time: Range<u64>) -> &mut Self {
        self.call(tid, "vkCreateGraphicsPipelines", time)
    }

    pub fn hang(&mut self, annotations: &[(&str, &str)]) -> &mut Self {
        let hang = Hang {
            device_lost: false,
            stage_is_known: true,
            has_finished: false,
        };
        self.incident("Hang", hang, annotations)
    }

    /// Nothing tells at which stage the device was lost.
    pub fn device_lost(&mut self) -> &mut Self {
        let hang = Hang {
            device_lost: true,
            stage_is_known: false,
            has_finished: false,
        };
        self.incident("Device lost", hang, &[("stage", "unknown")])
    }

    fn incident(&mut self, name: &str, hang: Hang, annotations: &[(&str, &str)]) -> &mut Self {
        self.event(child_track("GPU hangs"), 0, of_type(Type::Instant, "hang"));
        self.last_packet().stagelight_hang = Some(hang);
        self.describe(name, annotations)
    }

    /// Without a heap, the bytes are those of all heaps together.
    pub fn memory(&mut self, heap: Option<u32>, bytes: u64) -> &mut Self {
        let total = MemoryTotal {
            figure: 0,
            heap,
            device: heap.map_or("", |_| "Card").into(),
        };
        let track = TrackDescriptor {
            stagelight_memory: Some(total.clone()),
            ..child_track(&trace_names::memory_track(&total))
        };
        let event = TrackEvent {
            counter_value: Some(bytes as i64),
            ..of_type(Type::Counter, "")
        };
        self.event(track, 0, event)
    }

    pub fn notice(&mut self, notice: CounterNotice) -> &mut Self {
        self.event(
            child_track("Counters"),
            0,
            of_type(Type::Instant, "counters"),
        );
        self.describe(
            trace_names::notice::name(&notice),
            &trace_names::notice::arguments(&notice),
        );
        self.last_packet().stagelight_counter_notice = Some(notice);
        self
    }

    pub fn left_out(&mut self, counter: &str) -> &mut Self {
        self.notice(CounterNotice {
            counters: vec![counter.into()],
            left_out: Some(Reason::RefusedByDevice.into()),
            ..CounterNotice::default()
        })
    }
}

/// Returns the notice that these counters are collected.
pub fn collected(counters: &[&str], summable: &[&str], boundary: Boundary) -> CounterNotice {
    let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    CounterNotice {
        counters: owned(counters),
        summable: owned(summable),
        boundary: Some(boundary.into()),
        ..CounterNotice::default()
    }
}

fn of_type(kind: Type, category: &str) -> TrackEvent {
    TrackEvent {
        r#type: Some(kind.into()),
        categories: vec![format!("vulkan.{category}")],
        ..TrackEvent::default()
    }
}

fn child_track(name: &str) -> TrackDescriptor {
    TrackDescriptor {
        uuid: Some(xxhash_rust::xxh3::xxh3_64(name.as_bytes())),
        name: Some(name.into()),
        parent_uuid: Some(PROCESS_TRACK),
        ..TrackDescriptor::default()
    }
}

/// Short, so that random damage hits what matters.
pub fn a_bit_of_everything() -> Script {
    let mut script = Script::default();
    script.notice(collected(
        &["compute_invocations", "busy"],
        &["busy"],
        Boundary::Pass,
    ));
    script.memory(None, MIB).usual(3).hang(&[]);
    let signal = script.buffer(COMPUTE, 0, 0..20).id;
    script.call(MAIN, "vkWaitForFences", 0..4).awaiting(signal);
    script
        .compile(WORKER, 4..9)
        .call(MAIN, "vkQueuePresentKHR", 9..10);
    script.buffer(GRAPHICS, 10, 30..40).awaiting(signal);
    script.work(GRAPHICS, "dispatch", "blur", 30..40);
    script
        .extra("counter.compute_invocations", 32)
        .extra("counter.busy", 1.5);
    script.end_frame(41);
    script
}
