//! Hooks that create shaders and pipelines. Each call becomes the slice of a compile.

use ash::vk::{self, Handle};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::Topic;
use stagelight_format::trace_names::category::COMPILE;
use stagelight_runtime::host::panic::contain;

use super::stopwatch::Stopwatch;
use crate::device::Device;
use crate::events::{FeedbackRequest, MOST_NAMES, PipelineInfo};
use crate::objects::{Objects, module_properties, pipeline_properties, shader_properties};

pub unsafe extern "system" fn create_module<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::ShaderModuleCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkCreateShaderModule>(handle, NEXT) };
    let stopwatch = Stopwatch::start(Topic::Compiles);
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, info, allocator, created) };
    let call = stopwatch.stop(device, NEXT, COMPILE, result);
    // SAFETY: a successful call has written one handle, and after a failure none is read.
    let created = unsafe { array(created, (result == vk::Result::SUCCESS).into()) };
    for &module in created {
        // SAFETY: Vulkan requires a valid info.
        device
            .objects()
            .add(module, || unsafe { module_properties(&*info) });
    }
    if let Some(call) = call {
        contain(|| device.events.compiles.hold(call, created, |_| None));
    }
    result
}

pub unsafe extern "system" fn create_shaders<const NEXT: usize>(
    handle: vk::Device,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::ShaderEXT,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkCreateShadersEXT>(handle, NEXT) };
    let stopwatch = Stopwatch::start(Topic::Compiles);
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, count, infos, allocator, created) };
    let call = stopwatch.stop(device, NEXT, COMPILE, result);
    // SAFETY: both arrays hold `count` items. A shader that could not be created is null.
    let (infos, created) = unsafe { (array(infos, count), array(created, count)) };
    for (info, &shader) in infos.iter().zip(created) {
        if !shader.is_null() && info.stage == vk::ShaderStageFlags::COMPUTE {
            // SAFETY: Vulkan requires a valid info.
            device
                .objects()
                .add(shader, || unsafe { shader_properties(info) });
        }
    }
    if let Some(call) = call {
        let name = |index| device.objects().name_of(created[index]);
        contain(|| device.events.compiles.hold(call, created, name));
    }
    result
}

/// The arguments that all commands which create pipelines have.
struct Creation<'a, I> {
    device: &'a Device,
    hook: usize,
    /// Unless this is null, the driver may go on using the arguments after the call.
    deferred_operation: vk::DeferredOperationKHR,
    count: u32,
    infos: *const I,
    created: *mut vk::Pipeline,
}

impl<I: PipelineInfo> Creation<'_, I> {
    /// Forwards the call, and lets `learn` look at the pipelines before the compile is named.
    ///
    /// # Safety
    /// The hook has been called with these arguments.
    unsafe fn compile(
        &self,
        forward: impl FnOnce(*const I) -> vk::Result,
        learn: impl FnOnce(),
    ) -> vk::Result {
        let device = self.device;
        let stopwatch = Stopwatch::start(Topic::Compiles);
        let is_deferred = !self.deferred_operation.is_null();
        // SAFETY: Vulkan requires `count` valid infos.
        let infos = unsafe { array(self.infos, self.count) };
        let mut feedback = None;
        if stopwatch.is_running()
            && device.info.gives_compile_feedback
            && !is_deferred
            && !infos.is_empty()
        {
            // SAFETY: the infos are valid, and the device gives feedback.
            feedback = contain(|| unsafe { FeedbackRequest::new(infos) });
        }
        let result = forward(
            feedback
                .as_ref()
                .map_or(self.infos, |feedback| feedback.infos.as_ptr()),
        );
        let call = contain(|| stopwatch.stop(device, self.hook, COMPILE, result)).flatten();
        learn();
        let Some((epoch, mut call)) = call else {
            return result;
        };
        contain(|| {
            let created = if is_deferred {
                &vec![vk::Pipeline::null(); infos.len()]
            } else {
                // SAFETY: a call that is not deferred has written `count` handles, null where it
                // failed.
                unsafe { array(self.created, self.count) }
            };
            // SAFETY: the driver has answered for each pipeline that is not null.
            let verdict = feedback.and_then(|feedback| unsafe { feedback.cache_verdict(created) });
            if let Some(verdict) = verdict {
                call.arguments.push(("cache", verdict.into()));
            }
            let name = |index: usize| {
                let own_name = device.objects().name_of(created[index]);
                // SAFETY: the program's infos stay valid until its call returns.
                own_name.or_else(|| unsafe { shader_names(device.objects(), &infos[index]) })
            };
            device.events.compiles.hold((epoch, call), created, name);
        });
        result
    }
}

/// # Safety
/// `info` is valid.
unsafe fn shader_names(objects: &Objects, info: &impl PipelineInfo) -> Option<String> {
    let (stages, count) = info.stages();
    // SAFETY: the stages of a valid info can be read if it has shaders. Otherwise they may dangle.
    let stages = unsafe { info.has_shaders().then(|| array(stages, count)) }?;
    let names = stages
        .iter()
        .filter_map(|stage| objects.name_of(stage.module));
    let names: Vec<_> = names.take(MOST_NAMES).collect();
    (!names.is_empty()).then(|| names.join(" + "))
}

pub unsafe extern "system" fn create_compute_pipelines<const NEXT: usize>(
    handle: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) =
        unsafe { Device::hooked::<vk::PFN_vkCreateComputePipelines>(handle, NEXT) };
    // SAFETY: the infos are the program's, or a copy that also asks for feedback.
    let forward = |infos| unsafe { next(handle, cache, count, infos, allocator, created) };
    let learn = || {
        let objects = device.objects();
        // SAFETY: both arrays hold `count` items. A pipeline that could not be created is null.
        let (infos, created) = unsafe { (array(infos, count), array(created, count)) };
        for (info, &pipeline) in infos.iter().zip(created) {
            if !pipeline.is_null() {
                // SAFETY: a valid info has a valid stage.
                objects.add(pipeline, || unsafe {
                    pipeline_properties(objects, &info.stage)
                });
            }
        }
    };
    let creation = Creation {
        device,
        hook: NEXT,
        deferred_operation: Default::default(),
        count,
        infos,
        created,
    };
    // SAFETY: these are the arguments of the call that is under way.
    unsafe { creation.compile(forward, learn) }
}

pub unsafe extern "system" fn graphics<const NEXT: usize>(
    handle: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::GraphicsPipelineCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) =
        unsafe { Device::hooked::<vk::PFN_vkCreateGraphicsPipelines>(handle, NEXT) };
    // SAFETY: the infos are the program's, or a copy that also asks for feedback.
    let forward = |infos| unsafe { next(handle, cache, count, infos, allocator, created) };
    let creation = Creation {
        device,
        hook: NEXT,
        deferred_operation: Default::default(),
        count,
        infos,
        created,
    };
    // SAFETY: these are the arguments of the call that is under way.
    unsafe { creation.compile(forward, || ()) }
}

pub unsafe extern "system" fn ray_tracing<const NEXT: usize>(
    handle: vk::Device,
    deferred_operation: vk::DeferredOperationKHR,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::RayTracingPipelineCreateInfoKHR,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) =
        unsafe { Device::hooked::<vk::PFN_vkCreateRayTracingPipelinesKHR>(handle, NEXT) };
    // SAFETY: the infos are the program's, or, unless deferred, a copy that also asks for feedback.
    let forward = |infos| unsafe {
        next(
            handle,
            deferred_operation,
            cache,
            count,
            infos,
            allocator,
            created,
        )
    };
    let creation = Creation {
        device,
        hook: NEXT,
        deferred_operation,
        count,
        infos,
        created,
    };
    // SAFETY: these are the arguments of the call that is under way.
    unsafe { creation.compile(forward, || ()) }
}

pub unsafe extern "system" fn ray_tracing_nv<const NEXT: usize>(
    handle: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::RayTracingPipelineCreateInfoNV,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) =
        unsafe { Device::hooked::<vk::PFN_vkCreateRayTracingPipelinesNV>(handle, NEXT) };
    // SAFETY: the infos are the program's, or a copy that also asks for feedback.
    let forward = |infos| unsafe { next(handle, cache, count, infos, allocator, created) };
    let creation = Creation {
        device,
        hook: NEXT,
        deferred_operation: Default::default(),
        count,
        infos,
        created,
    };
    // SAFETY: these are the arguments of the call that is under way.
    unsafe { creation.compile(forward, || ()) }
}
