//! Made-up traces with frames, calls, memory and counters. Times are in milliseconds from `EPOCH`.

use std::ops::{Deref, DerefMut, Range};

use stagelight_protos::perfetto::packet_extras::{Annotation, Correlation, Event, Extra, Stage};
use stagelight_protos::perfetto::track_descriptor::{Process, Thread};
use stagelight_protos::perfetto::{ApiEvent, TracePacket, TrackDescriptor, TrackEvent, api_event};

use super::build::{Builder, EPOCH, MS, packet};

pub const GRAPHICS: &str = "Graphics 0";
pub const COMPUTE: &str = "Compute 0";
pub const MAIN: u32 = 42;
pub const WORKER: u32 = 43;
pub const MIB: u64 = 1 << 20;

const PROCESS_TRACK: u64 = 1;
const BEGIN: u32 = 1;
const END: u32 = 2;
const INSTANT: u32 = 3;
const COUNTER: u32 = 4;

/// A program that is played one frame after another.
#[derive(Default)]
pub struct Script {
    builder: Builder,
    /// Where the current frame starts.
    pub now: u64,
    frames: u64,
    /// That of the last submission, and of its one command buffer.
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

    /// Adds to the last stage or frame.
    fn extras(&mut self) -> &mut Stage {
        let extras = &mut self.packets.last_mut().unwrap().1;
        extras.gpu_render_stage_event.get_or_insert_default()
    }

    pub fn extra(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.extras().extra_data.push(Extra {
            name: Some(name.into()),
            value: Some(value.to_string().into()),
        });
        self
    }

    /// For the last buffer or wait.
    pub fn awaiting(&mut self, id: u64) -> &mut Self {
        let mut details = self.packets.iter_mut().rev().map(|it| &mut it.1);
        let last = details.find(|it| **it != Default::default()).unwrap();
        match (&mut last.track_event, &mut last.gpu_render_stage_event) {
            (Some(call), _) => {
                let awaited_ids = vec![id];
                call.gpu_correlation = Some(Correlation { awaited_ids });
            }
            (None, buffer) => buffer.as_mut().unwrap().event_wait_ids.push(id),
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
            let vk_queue_submit = Some(api_event::Submit {
                pid: Some(42),
                tid: Some(MAIN),
                submission_id: Some(id as u32),
            });
            it.vulkan_api_event = Some(ApiEvent { vk_queue_submit });
        });
        self.work(queue, "command_buffer", "CommandBuffer", time);
        let packet = &mut self.packets.last_mut().unwrap().0;
        packet.gpu_render_stage_event.as_mut().unwrap().event_id = Some(id);
        self.extras().submission_id = Some(id as u32);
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
            process: Some(Process {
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

    fn describe(&mut self, name: &str, annotations: &[(&str, &str)]) -> &mut Self {
        let annotation = |&(name, value): &(&str, &str)| Annotation {
            name: Some(name.into()),
            string_value: Some(value.into()),
            ..Annotation::default()
        };
        self.packets.last_mut().unwrap().1.track_event = Some(Event {
            name: Some(name.into()),
            debug_annotations: annotations.iter().map(annotation).collect(),
            ..Event::default()
        });
        self
    }

    pub fn call(&mut self, tid: u32, command: &str, time: Range<u64>) -> &mut Self {
        let (category, annotations): (_, &[_]) = match command {
            "vkQueueSubmit" => ("submit", &[]),
            "vkWaitForFences" => ("wait", &[]),
            "vkCreateGraphicsPipelines" => ("compile", &[("name", "water"), ("cache", "miss")]),
            _ => ("present", &[]),
        };
        let track = TrackDescriptor {
            uuid: Some(tid.into()),
            thread: Some(Thread {
                pid: Some(42),
                tid: Some(tid.into()),
            }),
            ..TrackDescriptor::default()
        };
        self.event(track.clone(), time.start, of_type(BEGIN, category));
        self.describe(command, annotations);
        self.event(track, time.end, of_type(END, category))
    }

    pub fn compile(&mut self, tid: u32, time: Range<u64>) -> &mut Self {
        self.call(tid, "vkCreateGraphicsPipelines", time)
    }

    pub fn hang(&mut self, name: &str, annotations: &[(&str, &str)]) -> &mut Self {
        self.event(child_track("GPU hangs"), 0, of_type(INSTANT, "hang"));
        self.describe(name, annotations)
    }

    /// `heap` is empty for all heaps together.
    pub fn memory(&mut self, heap: &str, bytes: u64) -> &mut Self {
        let event = TrackEvent {
            counter_value: Some(bytes as i64),
            ..of_type(COUNTER, "")
        };
        self.event(child_track(&format!("vulkan memory{heap}")), 0, event)
    }

    pub fn counters_note(&mut self, name: &str, annotations: &[(&str, &str)]) -> &mut Self {
        self.event(child_track("Counters"), 0, of_type(INSTANT, "counters"));
        self.describe(name, annotations)
    }
}

fn of_type(kind: u32, category: &str) -> TrackEvent {
    TrackEvent {
        r#type: Some(kind),
        categories: vec![format!("vulkan.{category}").into()],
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
    let note = [
        ("counters", "compute_invocations, busy"),
        ("summable", "busy"),
        ("boundary", "pass"),
    ];
    script.counters_note("Counters", &note);
    script.memory("", MIB).usual(3).hang("Hang", &[]);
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
