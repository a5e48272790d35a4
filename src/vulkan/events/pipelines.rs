//! Hooks that create pipelines: each is a compile, with the driver's word on its cache.

use std::ffi::c_void;

use ash::vk::{self, Handle, PipelineCreationFeedbackFlags as Feedback};
use stagelight_driver::chain;
use stagelight_driver::ffi::array;
use stagelight_format::timeline::Topic;
use stagelight_runtime::host::panic::contain;

use super::calls::{COMPILE, Stopwatch};
use super::compiles::MOST_NAMES;
use crate::device::Device;

/// No real pipeline has more, so a higher count is one that drivers are to ignore.
const MOST_STAGES: u32 = 1 << 16;

/// What the creation infos of all kinds of pipeline have in common.
pub trait PipelineInfo: Copy {
    fn chain(&mut self) -> &mut *const c_void;
    /// They may be ignored, and then dangle.
    fn stages(&self) -> (*const vk::PipelineShaderStageCreateInfo<'_>, u32);

    /// # Safety
    /// The info is valid.
    unsafe fn has_shaders(&self) -> bool {
        true
    }
}

macro_rules! pipeline_infos {
    ($($Info:ident($it:ident) => $stages:expr, { $($more:tt)* })*) => {$(
        impl PipelineInfo for vk::$Info<'_> {
            fn chain(&mut self) -> &mut *const c_void {
                &mut self.p_next
            }

            fn stages(&self) -> (*const vk::PipelineShaderStageCreateInfo<'_>, u32) {
                let $it = self;
                $stages
            }

            $($more)*
        }
    )*};
}

pipeline_infos! {
    ComputePipelineCreateInfo(it) => (&it.stage, 1), {}
    RayTracingPipelineCreateInfoKHR(it) => (it.p_stages, it.stage_count), {}
    RayTracingPipelineCreateInfoNV(it) => (it.p_stages, it.stage_count), {}
    GraphicsPipelineCreateInfo(it) => (it.p_stages, it.stage_count), {
        unsafe fn has_shaders(&self) -> bool {
            // SAFETY: the caller's promise.
            unsafe { graphics_has_shaders(self) }
        }
    }
}

/// # Safety
/// `info` is valid.
unsafe fn graphics_has_shaders(info: &vk::GraphicsPipelineCreateInfo) -> bool {
    use vk::GraphicsPipelineLibraryFlagsEXT as Parts;
    // SAFETY: the caller's promise.
    let (parts, linked, flags) = unsafe {
        (
            chain::find::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.p_next),
            chain::find::<vk::PipelineLibraryCreateInfoKHR>(info.p_next),
            chain::find::<vk::PipelineCreateFlags2CreateInfoKHR>(info.p_next),
        )
    };
    let flags = flags.map_or(info.flags.as_raw().into(), |it| it.flags.as_raw());
    let is_library = flags & vk::PipelineCreateFlags2KHR::LIBRARY.as_raw() != 0;
    match parts {
        Some(it) => it
            .flags
            .intersects(Parts::PRE_RASTERIZATION_SHADERS | Parts::FRAGMENT_SHADER),
        None => !is_library && linked.is_none_or(|it| it.library_count == 0),
    }
}

/// A copy of the program's infos that asks the driver whether its cache had each pipeline.
struct Questionnaire<I> {
    infos: Vec<I>,
    /// Where each answer will be: in the program's memory if it asks too.
    answers: Vec<*const vk::PipelineCreationFeedback>,
    _memory: Vec<Question>,
}

#[derive(Default)]
struct Question {
    link: vk::PipelineCreationFeedbackCreateInfo<'static>,
    answer: vk::PipelineCreationFeedback,
    /// Older drivers need room for these.
    stages: Vec<vk::PipelineCreationFeedback>,
}

impl<I: PipelineInfo> Questionnaire<I> {
    /// # Safety
    /// The infos are valid, and the device gives feedback.
    unsafe fn new(infos: &[I]) -> Self {
        let (mut infos, mut answers) = (infos.to_vec(), Vec::new());
        let mut memory: Vec<Question> = infos.iter().map(|_| Question::default()).collect();
        for (info, question) in infos.iter_mut().zip(&mut memory) {
            let stages = info.stages().1;
            // SAFETY: the caller's promise.
            let own =
                unsafe { chain::find::<vk::PipelineCreationFeedbackCreateInfo>(*info.chain()) };
            let Question { link, answer, .. } = &mut *question;
            link.p_pipeline_creation_feedback = answer;
            answers.push(
                own.unwrap_or(link)
                    .p_pipeline_creation_feedback
                    .cast_const(),
            );
            if own.is_none() && stages <= MOST_STAGES {
                question.stages = vec![Default::default(); stages as usize];
                question.link.pipeline_stage_creation_feedback_count = stages;
                question.link.p_pipeline_stage_creation_feedbacks = question.stages.as_mut_ptr();
                question.link.p_next = *info.chain();
                *info.chain() = (&raw const question.link).cast();
            }
        }
        Self {
            infos,
            answers,
            _memory: memory,
        }
    }

    /// # Safety
    /// The driver has created the pipelines that are not null, and the program's infos are valid.
    unsafe fn verdict(&self, created: &[vk::Pipeline]) -> Option<String> {
        let answers = self
            .answers
            .iter()
            .zip(created)
            .filter(|it| !it.1.is_null());
        // SAFETY: the caller's promise.
        let flags = answers.map(|(&answer, _)| unsafe { (*answer).flags });
        let valid = flags.filter(|it| it.contains(Feedback::VALID));
        let is_hit = |it: &Feedback| it.contains(Feedback::APPLICATION_PIPELINE_CACHE_HIT);
        let hits = valid.clone().filter(is_hit).count();
        match (hits, valid.count() - hits) {
            (0, 0) => None,
            (_, 0) => Some("hit".into()),
            (0, _) => Some("miss".into()),
            (hits, misses) => Some(format!(
                "{hits} hit{}, {misses} miss{}",
                if hits == 1 { "" } else { "s" },
                if misses == 1 { "" } else { "es" },
            )),
        }
    }
}

/// Forwards a call that creates pipelines, and lets `learn` look at them before they are named.
/// `deferred` says that the driver may go on using the arguments after the call.
///
/// # Safety
/// The hook at `place` has been called with these arguments, and `forward` takes such infos.
pub unsafe fn create<I: PipelineInfo>(
    (device, place): (&Device, usize),
    (infos, count, created): (*const I, u32, *mut vk::Pipeline),
    deferred: bool,
    forward: impl FnOnce(*const I) -> vk::Result,
    learn: impl FnOnce(),
) -> vk::Result {
    let watch = Stopwatch::start(Topic::Compiles);
    let asks = watch.is_running() && device.gives_compile_feedback && !deferred && count > 0;
    // SAFETY: the caller's promise.
    let questions = asks.then(|| contain(|| unsafe { Questionnaire::new(array(infos, count)) }));
    let questions = questions.flatten();
    let result = forward(questions.as_ref().map_or(infos, |it| it.infos.as_ptr()));
    let call = contain(|| watch.stop(place, COMPILE, result)).flatten();
    learn();
    if let Some((epoch, mut call)) = call {
        // SAFETY: the caller's promise. A deferred call's pipelines do not exist yet.
        contain(|| unsafe {
            let pending = vec![vk::Pipeline::null(); if deferred { count as usize } else { 0 }];
            let created = if deferred {
                &pending
            } else {
                array(created, count)
            };
            let verdict = questions.and_then(|it| it.verdict(created));
            call.arguments
                .extend(verdict.map(|it| ("cache", it.into())));
            let name = |index: usize| {
                let own = device.objects.name_of(created[index]);
                own.or_else(|| shader_names(device, &*infos.add(index)))
            };
            device.compiles.hold((epoch, call), created, name);
        });
    }
    result
}

/// # Safety
/// `info` is valid.
unsafe fn shader_names(device: &Device, info: &impl PipelineInfo) -> Option<String> {
    let (stages, count) = info.stages();
    // SAFETY: the caller's promise.
    let stages = unsafe { info.has_shaders().then(|| array(stages, count)) }?;
    let names = stages
        .iter()
        .filter_map(|it| device.objects.name_of(it.module));
    let names: Vec<_> = names.take(MOST_NAMES).collect();
    (!names.is_empty()).then(|| names.join(" + "))
}

macro_rules! pipeline_hooks {
    ($($hook:ident($Info:ident, $Next:ident $(, $operation:ident)?))*) => {$(
        pub unsafe extern "system" fn $hook<const NEXT: usize>(
            handle: vk::Device,
            $($operation: vk::DeferredOperationKHR,)?
            cache: vk::PipelineCache,
            count: u32,
            infos: *const vk::$Info,
            allocator: *const vk::AllocationCallbacks,
            created: *mut vk::Pipeline,
        ) -> vk::Result {
            // SAFETY: valid usage.
            unsafe {
                let (device, next) = Device::hooked::<vk::$Next>(handle, NEXT);
                let forward = |infos| next(handle, $($operation,)? cache, count, infos, allocator, created);
                let deferred = [$(!$operation.is_null())?].contains(&true);
                create((device, NEXT), (infos, count, created), deferred, forward, || ())
            }
        }
    )*};
}

pipeline_hooks! {
    graphics(GraphicsPipelineCreateInfo, PFN_vkCreateGraphicsPipelines)
    ray_tracing(RayTracingPipelineCreateInfoKHR, PFN_vkCreateRayTracingPipelinesKHR, operation)
    ray_tracing_nv(RayTracingPipelineCreateInfoNV, PFN_vkCreateRayTracingPipelinesNV)
}
