//! Encodes stages as render stage events, and submit calls as Vulkan events.

use std::fmt;

use stagelight_protos::facts::{QueueTrack, WaitsFor, queue_track};
use stagelight_protos::fields::{
    ExtraData, GpuRenderStageEvent as Event, InternedData,
    InternedGpuRenderStageSpecification as Specification, InternedGraphicsContext, TracePacket,
    VkQueueSubmit, VulkanApiEvent,
};
use stagelight_protos::perfetto::interned_gpu_render_stage_specification::RenderStageCategory;
use stagelight_protos::perfetto::interned_graphics_context::Api as ContextApi;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::identity::Identity;
use super::launch;
use super::sequence::Interned;
use super::wire::Encoder;
use crate::counters::readings::Readings;
use crate::settings::Settings;
use crate::shaders::ShortHash;
use crate::timeline::{
    Api, Detail, Kind, Lane, Level, Note, QueueInfo, Stage, StageBatch, SubmitCall,
};
use crate::trace_names;
use crate::trace_names::extra::{
    ATTACHMENTS, COUNTER, FRAME, FRAME_ID, PARTIAL, PIPELINE, QUEUE, RENDER_AREA, UNFINISHED,
    WAITS_FOR,
};

/// So many handles are enough to tell a submit call by. Every buffer has a slice of its own.
const MOST_BUFFERS_LISTED: usize = 64;

/// Encodes the contents of one batch for one session.
pub struct BatchPackets<'a> {
    pub batch: &'a StageBatch,
    pub process: &'a Identity,
    pub settings: &'a Settings,
    /// These are the batch's readings, if the session has asked for them.
    pub readings: Option<&'a Readings>,
}

impl BatchPackets<'_> {
    /// The event has no duration, because overlapping calls from two threads would be an error.
    pub fn submit_call(&self, packet: &mut Encoder, call: SubmitCall) {
        packet.message(TracePacket::VulkanApiEvent, |event| {
            event.message(VulkanApiEvent::VkQueueSubmit, |submit| {
                submit.uint(VkQueueSubmit::Pid, self.process.pid);
                submit.uint(VkQueueSubmit::Tid, call.thread);
                submit.uint(VkQueueSubmit::VkQueue, self.batch.queue.handle);
                submit.uint(VkQueueSubmit::SubmissionId, call.id);
                for &buffer in self.batch.command_buffers.iter().take(MOST_BUFFERS_LISTED) {
                    submit.uint(VkQueueSubmit::VkCommandBuffers, buffer);
                }
            });
        });
    }

    #[inline]
    pub fn stage(&self, packet: &mut Encoder, interned: &mut Interned, stage: &Stage) {
        self.stage_with(packet, interned, stage, nothing_more);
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
        self.stage_in(
            TracePacket::GpuRenderStageEvent,
            packet,
            interned,
            stage,
            more,
        );
    }

    #[inline]
    pub(super) fn track_id(&self, stage: &Stage) -> u64 {
        let number = self.batch.queue.number * Lane::COUNT + stage.lane as u64;
        self.process.track_id(number)
    }

    #[inline(never)]
    pub(super) fn stage_in(
        &self,
        field: TracePacket,
        packet: &mut Encoder,
        interned: &mut Interned,
        stage: &Stage,
        more: impl FnOnce(&mut Encoder),
    ) {
        let queue = &self.batch.queue;
        let name = self.batch.text.get(stage.name);
        let track_id = self.track_id(stage);
        let is_new_track = interned.described.insert(track_id);

        // Tracks take the odd ids.
        let unused_id = (interned.stages.len() as u64 + 1) * 2;
        // A kernel names its device.
        let seed = stage.kind as u64 ^ stage.pipeline ^ (queue.device << 8);
        let key = xxh3_64_with_seed(name.as_bytes(), seed);
        let stage_id = *interned.stages.entry(key).or_insert(unused_id);
        let is_new_stage = stage_id == unused_id;
        let is_kernel = self.settings.details && stage.kind == Kind::Dispatch;

        if is_new_track || is_new_stage {
            packet.message(TracePacket::InternedData, |data| {
                if is_new_track {
                    self.intern_track(data, track_id, stage.lane);
                }
                if is_new_stage {
                    intern_stage(data, stage_id, stage, name);
                }
                if is_new_stage && is_kernel {
                    launch::intern_kernel(data, stage_id, name, queue, self.process);
                    if interned.described.insert(launch::ARGUMENT_NAMES_ID) {
                        launch::intern_argument_names(data);
                    }
                }
            });
        }

        packet.message(field, |event| {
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
            if is_kernel {
                event.uint(Event::KernelIid, stage_id);
            }
            self.detail(event, stage.detail);
            if self.settings.details {
                self.pipelines(event, stage);
            }
            more(event);
            if matches!(stage.kind, Kind::CommandBuffer | Kind::Frame) {
                self.notes(event, stage.id);
            }
            if let Some(readings) = self.readings {
                for (counter, value) in readings.values_of(stage.id) {
                    extra(event, format_args!("{COUNTER}{}", counter.name), value);
                }
            }
        });
    }

    fn pipelines(&self, event: &mut Encoder, stage: &Stage) {
        if stage.pipeline != 0 {
            hashes(event, PIPELINE, [stage.pipeline].into_iter());
        } else if stage.kind == Kind::RenderPass && self.batch.pipelines_of(stage.id).len() > 0 {
            hashes(event, "pipelines", self.batch.pipelines_of(stage.id));
            for hash in self.batch.pipelines_of(stage.id) {
                event.fixed(Event::StagelightPipelines, hash);
            }
        }
    }

    fn notes(&self, event: &mut Encoder, stage: u64) {
        let Settings { frames, calls, .. } = *self.settings;
        let mut after_display = false;
        let mut after_host = false;
        for note in self.batch.notes_on(stage) {
            match *note {
                Note::Frame(number) if frames => numbers(event, FRAME, [number]),
                Note::FrameId(id) => extra(event, FRAME_ID, id),
                Note::Queue(ref queue) => extra(event, QUEUE, &queue.name),
                Note::Partial => extra(event, PARTIAL, "true"),
                Note::After(id) if calls => {
                    event.uint(Event::EventWaitIds, self.process.event_id(id));
                }
                Note::AfterDisplay => after_display = calls,
                Note::AfterHost => after_host = calls,
                Note::Frame(_) | Note::After(_) => {}
            }
        }
        let (fact, text) = match (after_display, after_host) {
            (true, true) => (WaitsFor::DisplayAndHost, "display, host"),
            (true, false) => (WaitsFor::Display, "display"),
            (false, true) => (WaitsFor::Host, "host"),
            (false, false) => return,
        };
        extra(event, WAITS_FOR, text);
        event.uint(Event::StagelightWaitsFor, fact as u32);
    }

    fn intern_track(&self, data: &mut Encoder, id: u64, lane: Lane) {
        let queue = &self.batch.queue;
        let process = self.process;
        let facts = track_facts(queue, lane, process);
        data.message(InternedData::GpuSpecifications, |track| {
            track.uint(Specification::Iid, id);
            track.text(
                Specification::Name,
                &trace_names::queue_track(&facts, process.pid),
            );
            track.whole_message(Specification::StagelightTrack, &facts);
        });
        let api = match queue.api {
            Api::Vulkan => ContextApi::Vulkan,
            Api::OpenCl => ContextApi::OpenCl,
            Api::Hsa => ContextApi::Undefined,
        };
        data.message(InternedData::GraphicsContexts, |context| {
            context.uint(
                InternedGraphicsContext::Iid,
                process.context_id(queue.device),
            );
            context.uint(InternedGraphicsContext::Pid, process.pid);
            context.uint(InternedGraphicsContext::Api, api as u32);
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
                    RENDER_AREA,
                    format_args!("{width}x{height} at {x},{y}"),
                );
                extra(event, ATTACHMENTS, self.batch.text.get(attachments));
                numbers(event, "draws", [draws]);
            }
            Detail::Launch {
                groups,
                workgroup,
                registers,
            } => launch(event, groups, workgroup, registers),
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

/// Stages and frames share this, so that the library holds their encoding once.
pub(super) fn nothing_more(_: &mut Encoder) {}

/// Returns the name of one of a queue's tracks.
pub fn track_name(queue: &QueueInfo, lane: Lane, process: &Identity) -> String {
    trace_names::queue_track(&track_facts(queue, lane, process), process.pid)
}

fn track_facts(queue: &QueueInfo, lane: Lane, process: &Identity) -> QueueTrack {
    let lane = match lane {
        Lane::Work => queue_track::Lane::Work,
        Lane::Labels => queue_track::Lane::Labels,
        Lane::Frames => queue_track::Lane::LabelFrames,
    };
    QueueTrack {
        queue: queue.name.clone(),
        lane: lane.into(),
        process: process.name.clone(),
        device: queue.device_name.clone(),
        model: queue.model.clone(),
        driver: queue.driver.clone(),
    }
}

/// Older readers name a slice after its interned stage, so each name is a stage of its own.
fn intern_stage(data: &mut Encoder, id: u64, stage: &Stage, name: &str) {
    let Stage { kind, pipeline, .. } = *stage;
    let category = match kind {
        Kind::RenderPass | Kind::Draw => RenderStageCategory::Graphics,
        Kind::Dispatch => RenderStageCategory::Compute,
        _ => RenderStageCategory::Other,
    };
    data.message(InternedData::GpuSpecifications, |stage| {
        stage.uint(Specification::Iid, id);
        stage.text(Specification::Name, name);
        stage.text(Specification::Description, kind.name());
        stage.uint(Specification::Category, category as u32);
        stage.uint(Specification::StagelightKind, kind.to_fact() as u32);
        if pipeline != 0 {
            stage.fixed(Specification::StagelightPipeline, pipeline);
        }
    });
}

/// Writes the sizes of a dispatch as extra data too, because older readers skip the `launch` field.
fn launch(
    event: &mut Encoder,
    groups: Option<[u32; 3]>,
    workgroup: Option<[u32; 3]>,
    registers: Option<u16>,
) {
    launch::write(event, groups, workgroup, registers);
    if let Some(registers) = registers {
        numbers(event, "registers", [registers]);
    }
    match groups {
        Some(groups) => numbers(event, "groups", groups),
        None => extra(event, "groups", "indirect"),
    }
    if let Some(workgroup) = workgroup {
        numbers(event, "workgroup", workgroup);
    }
}

/// Adds extra data to a stage, which the UI shows as an argument.
pub(super) fn extra(event: &mut Encoder, name: impl fmt::Display, value: impl fmt::Display) {
    event.message(Event::ExtraData, |extra| {
        extra.formatted(ExtraData::Name, name);
        extra.formatted(ExtraData::Value, value);
    });
}

/// Adds extra data such as `4x4x1`. Most stages have some, so this avoids the cost of formatting.
#[inline(always)]
fn numbers<const N: usize>(event: &mut Encoder, name: &str, values: [impl itoa::Integer; N]) {
    event.message(Event::ExtraData, |extra| {
        extra.text(ExtraData::Name, name);
        extra.message(ExtraData::Value, |text| {
            for (index, value) in values.into_iter().enumerate() {
                if index > 0 {
                    text.append(b"x");
                }
                text.decimal(value);
            }
        });
    });
}

/// Adds extra data such as `3fa2c1d0, 91b07e44`.
fn hashes(event: &mut Encoder, name: &str, hashes: impl Iterator<Item = u64>) {
    event.message(Event::ExtraData, |extra| {
        extra.text(ExtraData::Name, name);
        extra.message(ExtraData::Value, |text| {
            for (index, hash) in hashes.enumerate() {
                if index > 0 {
                    text.append(b", ");
                }
                text.append(&ShortHash(hash).digits());
            }
        });
    });
}
