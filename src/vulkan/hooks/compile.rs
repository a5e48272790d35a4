//! What all commands that create pipelines share: the slice of the call, and the description of each
//! pipeline.

use ash::vk::{self, Handle};
use stagelight_driver::ffi::array;
use stagelight_format::limits;
use stagelight_format::shaders::{ShortHash, UNKNOWN_PIPELINE};
use stagelight_format::timeline::{Call, Epoch, Topic};
use stagelight_format::trace_names::category::COMPILE;
use stagelight_format::trace_names::extra::PIPELINE;
use stagelight_runtime::host;
use stagelight_runtime::host::panic::contain;

use super::stopwatch::Stopwatch;
use crate::device::Device;
use crate::events::{CaptureRequest, FeedbackRequest, MOST_NAMES, PipelineInfo};
use crate::objects::{Objects, Pipeline, Properties};

/// The arguments that all commands which create pipelines have.
pub struct Creation<'a, I> {
    pub device: &'a Device,
    pub hook: usize,
    /// Unless this is null, the driver may go on using the arguments after the call.
    pub deferred_operation: vk::DeferredOperationKHR,
    pub count: u32,
    pub infos: *const I,
    pub created: *mut vk::Pipeline,
}

impl<I: PipelineInfo> Creation<'_, I> {
    /// # Safety
    /// The hook has been called with these arguments.
    pub unsafe fn compile(&self, forward: impl FnOnce(*const I) -> vk::Result) -> vk::Result {
        let device = self.device;
        // Our locks may have been held by a thread that the fork left behind.
        if host::exit::is_forked() {
            return forward(self.infos);
        }
        // SAFETY: Vulkan requires `count` valid infos.
        let infos = unsafe { array(self.infos, self.count) };
        // SAFETY: the infos are valid.
        let pipelines =
            contain(|| unsafe { describe(device.objects(), infos) }).unwrap_or_default();
        let hashes: Vec<_> = pipelines
            .iter()
            .map(|pipeline| pipeline.facts.hash)
            .collect();

        let may_copy = self.deferred_operation.is_null() && !infos.is_empty();
        let capture = (may_copy && device.events.executables.is_some())
            // SAFETY: the infos are valid, and the device has the extension.
            .then(|| contain(|| unsafe { CaptureRequest::new(infos) }))
            .flatten();
        let asking = capture.as_ref().map_or(infos, |capture| &capture.infos);
        let stopwatch = Stopwatch::start(Topic::Compiles);
        let feedback = (may_copy && stopwatch.is_running() && device.info.gives_compile_feedback)
            // SAFETY: the infos are valid, and the device gives feedback.
            .then(|| contain(|| unsafe { FeedbackRequest::new(asking) }))
            .flatten();
        let copy = feedback.as_ref().map(|feedback| &feedback.infos);
        let copy = copy.or(capture.as_ref().map(|capture| &capture.infos));
        let result = forward(copy.map_or(self.infos, |infos| infos.as_ptr()));
        let call = contain(|| stopwatch.stop(device, self.hook, COMPILE, result)).flatten();

        contain(|| {
            let is_pending = result == vk::Result::OPERATION_DEFERRED_KHR;
            let created = if is_pending {
                let held = &device.events.deferred_pipelines;
                held.hold(self.deferred_operation, self.created, pipelines);
                &vec![vk::Pipeline::null(); infos.len()]
            } else {
                // SAFETY: a call that has ended has written `count` handles, null where it failed.
                let created = unsafe { array(self.created, self.count) };
                let asks = capture.as_ref().map_or(&[][..], |capture| &capture.asks);
                // SAFETY: these pipelines have just been created, from the infos that we forwarded.
                unsafe { keep(device, created, pipelines, asks) };
                created
            };
            let Some((epoch, mut call)) = call else {
                return;
            };
            // SAFETY: the driver has answered for each pipeline that is not null.
            let verdict = feedback.and_then(|feedback| unsafe { feedback.cache_verdict(created) });
            call.arguments
                .extend(verdict.map(|verdict| ("cache", verdict.into())));
            // SAFETY: the program's infos stay valid until its call returns.
            let stages = |index: usize| unsafe { infos[index].own_stages() };
            name_compile(
                device,
                (epoch, call),
                (created, is_pending),
                hashes,
                &stages,
            );
        });
        result
    }
}

/// # Safety
/// The infos are valid.
unsafe fn describe(objects: &Objects, infos: &[impl PipelineInfo]) -> Vec<Pipeline> {
    // SAFETY: the caller's promise.
    let describe = |info: &_| unsafe {
        let (stages, libraries) = (
            PipelineInfo::own_stages(info),
            PipelineInfo::libraries(info),
        );
        let known = objects.describe_pipeline(stages, libraries);
        let known = known.filter(|_| !PipelineInfo::is_from_binaries(*info));
        let mut pipeline = known.unwrap_or_else(Pipeline::unknown);
        pipeline.facts.is_part = PipelineInfo::is_library(*info);
        pipeline
    };
    infos.iter().map(describe).collect()
}

/// # Safety
/// The handles that are not null are live, and have captured their statistics where `asks` says so.
unsafe fn keep(device: &Device, created: &[vk::Pipeline], pipelines: Vec<Pipeline>, asks: &[bool]) {
    for (index, (&handle, mut pipeline)) in created.iter().zip(pipelines).enumerate() {
        if handle.is_null() {
            continue;
        }
        let is_known = pipeline.is_known();
        let facts = &mut pipeline.facts;
        if let Some(executables) = &device.events.executables
            && asks.get(index) == Some(&true)
            && is_known
            && !facts.is_part
        {
            // SAFETY: the caller's promise.
            facts.executables = unsafe { executables.read(handle, facts.hash) };
            (facts.model, facts.driver) = (device.info.model.clone(), device.info.driver.clone());
        }
        device
            .objects()
            .add(handle, || Properties::Pipeline(pipeline.into()));
    }
}

/// This is not generic, so that the library has one copy of it for all kinds of pipeline.
fn name_compile<'a>(
    device: &Device,
    (epoch, mut call): (Epoch, Call),
    (created, is_pending): (&[vk::Pipeline], bool),
    mut hashes: Vec<u64>,
    stages: &dyn Fn(usize) -> &'a [vk::PipelineShaderStageCreateInfo<'a>],
) {
    let mut handles = created.iter();
    hashes.retain(|_| is_pending || handles.next().is_some_and(|handle| !handle.is_null()));
    list_hashes(&mut call, hashes);
    let name = |index: usize| {
        let own_name = device.objects().name_of(created[index]);
        own_name.or_else(|| shader_names(device.objects(), stages(index)))
    };
    device.events.compiles.hold((epoch, call), created, name);
}

/// Says on the slice of a compile which pipelines it has built.
pub fn list_hashes(call: &mut Call, mut hashes: Vec<u64>) {
    hashes.retain(|&hash| hash != 0);
    if hashes.len() > limits::PIPELINES_LISTED {
        hashes.truncate(limits::PIPELINES_LISTED);
        hashes.push(UNKNOWN_PIPELINE);
    }
    let hashes = Vec::from_iter(hashes.into_iter().map(|hash| ShortHash(hash).to_string()));
    if !hashes.is_empty() {
        call.arguments.push((PIPELINE, hashes.join(", ").into()));
    }
}

fn shader_names(objects: &Objects, stages: &[vk::PipelineShaderStageCreateInfo]) -> Option<String> {
    let names = stages
        .iter()
        .filter_map(|stage| objects.name_of(stage.module));
    let names: Vec<_> = names.take(MOST_NAMES).collect();
    (!names.is_empty()).then(|| names.join(" + "))
}
