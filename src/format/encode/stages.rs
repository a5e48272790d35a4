//! Stages and submit calls as Perfetto's messages.

use std::fmt;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::fields::{
    ApiEvent, Category, ComputeInterned, Context, ContextApi, Dim3, Event, Extra, GpuPacket,
    Interned as InternedField, Kernel, Launch, Packet, Specification, Submit,
};
use super::sequence::Interned;
use super::wire::Encoder;
use crate::counters::readings::Readings;
use crate::encode::identity::Identity;
use crate::settings::Settings;
use crate::timeline::{
    Api, Detail, Kind, Lane, Level, Note, QueueInfo, Stage, StageBatch, SubmitCall,
};
use crate::trace_names::extra::{
    COUNTER, DISPLAY, FRAME, FRAME_ID, HOST, QUEUE, UNFINISHED, WAITS_FOR,
};
use crate::trace_names::track;

/// Writes the contents of one batch.
pub struct BatchPackets<'a> {
    pub batch: &'a StageBatch,
    pub process: &'a Identity,
    pub settings: &'a Settings,
    /// The batch's, if the session has asked for them.
    pub readings: Option<&'a Readings>,
}

impl BatchPackets<'_> {
    /// It has no duration, because overlapping calls from two threads would be an error.
    pub fn submit_call(&self, packet: &mut Encoder, call: SubmitCall) {
        packet.message(GpuPacket::VulkanApiEvent, |event| {
            event.message(ApiEvent::VkQueueSubmit, |submit| {
                submit.uint(Submit::Pid, self.process.pid);
                submit.uint(Submit::Tid, call.thread);
                submit.uint(Submit::VkQueue, self.batch.queue.handle);
                submit.uint(Submit::SubmissionId, call.id);
                // Enough to tell the call by. Every buffer has a slice of its own.
                for &buffer in self.batch.command_buffers.iter().take(64) {
                    submit.uint(Submit::VkCommandBuffers, buffer);
                }
            });
        });
    }

    #[inline]
    pub fn stage(&self, packet: &mut Encoder, interned: &mut Interned, stage: &Stage) {
        self.stage_with(packet, interned, stage, |_| {});
    }

    /// `more` adds fields to the stage's event.
    #[inline]
    pub fn stage_with(
        &self,
        packet: &mut Encoder,
        interned: &mut Interned,
        stage: &Stage,
        more: impl FnOnce(&mut Encoder),
    ) {
        let queue = &self.batch.queue;
        let name = self.batch.text.get(stage.name);
        let track_id = self
            .process
            .track_id(queue.number * Lane::COUNT + stage.lane as u64);
        let unused_id = (interned.stages.len() as u64 + 1) * 2;
        let key = xxh3_64_with_seed(name.as_bytes(), stage.kind as u64);
        let stage_id = *interned.stages.entry(key).or_insert(unused_id);
        let (new_track, new_stage) = (interned.tracks.insert(track_id), stage_id == unused_id);
        if new_track || new_stage {
            packet.message(Packet::InternedData, |data| {
                if new_track {
                    self.intern_track(data, track_id, stage.lane);
                }
                if new_stage {
                    intern_stage(data, stage_id, stage.kind, name);
                }
            });
        }

        packet.message(GpuPacket::GpuRenderStageEvent, |event| {
            event.uint(Event::EventId, self.process.event_id(stage.id));
            event.uint(Event::Duration, stage.end - stage.start);
            event.uint(Event::HwQueueIid, track_id);
            event.uint(Event::StageIid, stage_id);
            event.int(Event::GpuId, queue.gpu_id);
            event.uint(Event::Context, self.process.context_id(queue.device));
            event.uint(Event::SubmissionId, stage.submission);
            if stage.command_buffer != 0 {
                event.uint(Event::CommandBufferHandle, stage.command_buffer);
            }
            if stage.render_pass != 0 {
                event.uint(Event::RenderPassHandle, stage.render_pass);
            }
            if self.settings.details && stage.kind == Kind::Dispatch {
                event.uint(Event::KernelIid, stage_id);
            }
            self.detail(event, stage.detail);
            more(event);
            if matches!(stage.kind, Kind::CommandBuffer | Kind::Frame) {
                self.notes(event, stage.id);
            }
            for (counter, value) in self.readings.iter().flat_map(|it| it.values_of(stage.id)) {
                extra(event, format_args!("{COUNTER}{}", counter.name), value);
            }
        });
    }

    fn notes(&self, event: &mut Encoder, stage: u64) {
        let Settings { frames, calls, .. } = *self.settings;
        let (mut display, mut host) = (false, false);
        for note in self.batch.notes_on(stage) {
            match *note {
                Note::Frame(number) if frames => numbers(event, FRAME, [number]),
                Note::FrameId(id) => extra(event, FRAME_ID, id),
                Note::Queue(ref queue) => extra(event, QUEUE, &queue.name),
                Note::Partial => extra(event, "partial", "true"),
                Note::After(id) if calls => {
                    event.uint(Event::EventWaitIds, self.process.event_id(id));
                }
                Note::AfterDisplay => display = calls,
                Note::AfterHost => host = calls,
                Note::Frame(_) | Note::After(_) => {}
            }
        }
        match (display, host) {
            (true, true) => extra(event, WAITS_FOR, format_args!("{DISPLAY}, {HOST}")),
            (true, false) => extra(event, WAITS_FOR, DISPLAY),
            (false, true) => extra(event, WAITS_FOR, HOST),
            (false, false) => {}
        }
    }

    fn intern_track(&self, data: &mut Encoder, id: u64, lane: Lane) {
        let (queue, process) = (&self.batch.queue, self.process);
        let name = track_name(queue, lane, process);
        data.message(InternedField::GpuSpecifications, |track| {
            track.uint(Specification::Iid, id);
            track.text(Specification::Name, &name);
        });
        data.message(InternedField::GraphicsContexts, |context| {
            context.uint(Context::Iid, process.context_id(queue.device));
            context.uint(Context::Pid, process.pid);
            let api = match queue.api {
                Api::Vulkan => ContextApi::Vulkan,
                Api::OpenCl => ContextApi::OpenCl,
                Api::Hsa => ContextApi::Undefined,
            };
            context.uint(Context::Api, api as u32);
        });
    }

    fn detail(&self, event: &mut Encoder, detail: Detail) {
        match detail {
            Detail::Unfinished => extra(event, UNFINISHED, "true"),
            Detail::NotInstrumented if self.settings.level > Level::Submit => {
                extra(event, "contents", "recorded before the session");
            }
            Detail::None | Detail::NotInstrumented => {}
            _ if !self.settings.details => {}
            Detail::Pass {
                origin: [x, y],
                size: [width, height],
                attachments,
                draws,
            } => {
                extra(
                    event,
                    "render_area",
                    format_args!("{width}x{height} at {x},{y}"),
                );
                extra(event, "attachments", self.batch.text.get(attachments));
                numbers(event, "draws", [draws]);
            }
            Detail::Launch { groups, workgroup } => launch(event, groups, workgroup),
            Detail::Draw {
                vertices,
                instances,
            } => {
                numbers(event, "vertices", [vertices]);
                numbers(event, "instances", [instances]);
            }
            Detail::Rays(size) => numbers(event, "rays", size),
            Detail::Bytes(bytes) => numbers(event, "bytes", [bytes]),
            Detail::Texels(texels) => numbers(event, "texels", [texels]),
        }
    }
}

pub fn track_name(queue: &QueueInfo, lane: Lane, process: &Identity) -> String {
    let (before, after) = match lane {
        Lane::Work => ("", ""),
        Lane::Labels => ("", track::LABELS),
        Lane::Frames => (track::FRAMES_OF, ""),
    };
    let lane = format!("{before}{}{after}", queue.name);
    track::name(&lane, &process.name, process.pid, &queue.device_name)
}

/// Older readers take a slice's name from its stage, so each name is a stage of its own.
fn intern_stage(data: &mut Encoder, id: u64, kind: Kind, name: &str) {
    let category = match kind {
        Kind::RenderPass | Kind::Draw => Category::Graphics,
        Kind::Dispatch => Category::Compute,
        _ => Category::Other,
    };
    data.message(InternedField::GpuSpecifications, |stage| {
        stage.uint(Specification::Iid, id);
        stage.text(Specification::Name, name);
        stage.text(Specification::Description, kind.name());
        stage.uint(Specification::Category, category as u32);
    });
    if kind == Kind::Dispatch {
        data.message(ComputeInterned::ComputeKernels, |kernel| {
            kernel.uint(Kernel::Iid, id);
            kernel.text(Kernel::Name, name);
        });
    }
}

/// As text too, because older readers skip the `launch` field.
fn launch(event: &mut Encoder, groups: Option<[u32; 3]>, workgroup: Option<[u32; 3]>) {
    event.message(Event::Launch, |launch| {
        for (field, size) in [
            (Launch::GridSize, groups),
            (Launch::WorkgroupSize, workgroup),
        ] {
            if let Some([x, y, z]) = size {
                launch.message(field, |size| {
                    size.uint(Dim3::X, x);
                    size.uint(Dim3::Y, y);
                    size.uint(Dim3::Z, z);
                });
            }
        }
    });
    match groups {
        Some(groups) => numbers(event, "groups", groups),
        None => extra(event, "groups", "indirect"),
    }
    if let Some(workgroup) = workgroup {
        numbers(event, "workgroup", workgroup);
    }
}

pub fn extra(event: &mut Encoder, name: impl fmt::Display, value: impl fmt::Display) {
    event.message(Event::ExtraData, |extra| {
        extra.formatted(Extra::Name, name);
        extra.formatted(Extra::Value, value);
    });
}

/// As [`extra`], without the cost of formatting, for what most stages have.
#[inline(always)]
fn numbers<const N: usize>(event: &mut Encoder, name: &str, values: [impl itoa::Integer; N]) {
    event.message(Event::ExtraData, |extra| {
        extra.text(Extra::Name, name);
        extra.message(Extra::Value, |text| {
            for (index, value) in values.into_iter().enumerate() {
                if index > 0 {
                    text.append(b"x");
                }
                text.decimal(value);
            }
        });
    });
}
