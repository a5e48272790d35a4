//! Hooks that create shaders and pipelines. Each call becomes the slice of a compile.

use ash::vk::{self, Handle};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::Topic;
use stagelight_format::trace_names::category::COMPILE;
use stagelight_runtime::host::panic::contain;

use super::compile::{Creation, list_hashes};
use super::stopwatch::Stopwatch;
use crate::device::Device;
use crate::objects::{Pipeline, Properties, Shader, read_module};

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
        let read = || unsafe { read_module(&*info) };
        device
            .objects()
            .add(module, || Properties::Module(read().into()));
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
        if !shader.is_null() {
            device.objects().add(shader, || {
                let mut pipeline = Pipeline::default();
                // SAFETY: Vulkan requires a valid info.
                pipeline.add_shader(unsafe { Shader::of_object(info) });
                pipeline.facts.is_part = pipeline.kernel.is_none();
                Properties::Pipeline(pipeline.into())
            });
        }
    }
    if let Some((epoch, mut call)) = call {
        let name = |index| device.objects().name_of(created[index]);
        contain(|| {
            let hashes = created
                .iter()
                .filter_map(|&shader| device.objects().hash_of(shader));
            list_hashes(&mut call, hashes.collect());
            device.events.compiles.hold((epoch, call), created, name);
        });
    }
    result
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
    // SAFETY: the infos are the program's, or a copy that also asks for feedback and statistics.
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
    unsafe { creation.compile(forward) }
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
    // SAFETY: the infos are the program's, or a copy that also asks for feedback and statistics.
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
    unsafe { creation.compile(forward) }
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
    // SAFETY: the infos are the program's, or, unless deferred, a copy that also asks for more.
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
    unsafe { creation.compile(forward) }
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
    // SAFETY: the infos are the program's, or a copy that also asks for feedback and statistics.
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
    unsafe { creation.compile(forward) }
}
