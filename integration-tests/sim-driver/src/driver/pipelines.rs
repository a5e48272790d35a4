//! Shader modules and pipelines: how long they take to make, and whether a cache had them.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use ash::vk::{self, Handle, PipelineCreationFeedbackFlags as Flags};

use super::device::Device;
use super::executables::Pipeline;
use super::ffi::{self, Chain, Out, Unused};
use super::objects::{self, Objects};
use crate::Extension;

const CALL: &str = "vkCreate*Pipelines";
/// This is the tag of `VkPipelineBinaryInfoKHR`, with which the code of the stages is ignored.
const PIPELINE_BINARY_INFO: i32 = 1_000_483_002;

/// The hash of its code, and its bytes.
struct ShaderModule(u64, usize);

/// The hashes of the pipelines that were made with it.
#[derive(Default)]
struct PipelineCache(BTreeSet<u64>);

fn compile(device: &Device) {
    let ns = device.gpu.lock().faults.compile_ns;
    std::thread::sleep(Duration::from_nanos(ns));
}

/// # Safety
/// `info` must meet Vulkan's contract.
unsafe fn hash_code(info: &vk::ShaderModuleCreateInfo) -> u64 {
    let mut hasher = DefaultHasher::new();
    // SAFETY: the caller's promise.
    unsafe { ffi::slice(info.p_code, (info.code_size / 4) as u32) }.hash(&mut hasher);
    hasher.finish()
}

pub unsafe extern "system" fn create_module(
    device: &Device,
    info: &vk::ShaderModuleCreateInfo,
    _: Unused,
    out: Out<vk::ShaderModule>,
) -> vk::Result {
    compile(device);
    // SAFETY: Vulkan's contract.
    objects::create_with(
        device,
        ShaderModule(unsafe { hash_code(info) }, info.code_size),
        out,
    )
}

pub extern "system" fn create_cache(
    device: &Device,
    _info: Unused,
    _: Unused,
    out: Out<vk::PipelineCache>,
) -> vk::Result {
    objects::create_with(device, PipelineCache::default(), out)
}

/// Two pipelines are the same if their code, entry points and specialization constants are.
///
/// # Safety
/// `stages` must meet Vulkan's contract.
unsafe fn identity(stages: &[vk::PipelineShaderStageCreateInfo], objects: &Objects) -> u64 {
    let mut hasher = DefaultHasher::new();
    for stage in stages {
        let module = objects.peek::<ShaderModule>(stage.module.as_raw());
        // SAFETY: the caller's promise.
        unsafe {
            let inline = Chain::new(stage.p_next).get().map(|it| hash_code(it));
            let constants = stage.p_specialization_info.as_ref();
            let constants =
                constants.map(|it| ffi::slice(it.p_data.cast::<u8>(), it.data_size as u32));
            let code = module.map(|it| it.0).or(inline);
            (code, ffi::string(stage.p_name), constants).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// # Safety
/// `chain` and `stages` must meet Vulkan's contract.
unsafe fn create_one(
    device: &Device,
    cache: vk::PipelineCache,
    flags: vk::PipelineCreateFlags,
    chain: Chain,
    stages: &[vk::PipelineShaderStageCreateInfo],
) -> vk::Pipeline {
    let began = Instant::now();
    let is_from_binaries = chain.raw_types().contains(&PIPELINE_BINARY_INFO);
    let readable = if is_from_binaries { &[] } else { stages };
    let mut state = device.lock(CALL);
    // SAFETY: the caller's promise.
    let identity = unsafe { identity(readable, &state.objects) };
    let cache = state.objects.find::<PipelineCache>(cache);
    let hit = cache.is_some_and(|cache| !cache.0.insert(identity));
    let size = |stage: &vk::PipelineShaderStageCreateInfo| {
        let module = state.objects.peek::<ShaderModule>(stage.module.as_raw());
        (stage.stage, module.map_or(0, |it| it.1))
    };
    let sizes = stages.iter().map(size).collect();
    let pipeline = state.objects.insert(Pipeline {
        flags,
        stages: sizes,
    });
    drop(state);
    if !hit {
        compile(device);
    }

    let Some(asked) = chain.get::<vk::PipelineCreationFeedbackCreateInfo>() else {
        return pipeline;
    };
    if device.enabled.api_version < vk::API_VERSION_1_3 {
        (device.enabled).require_extension(Extension::PipelineCreationFeedback, CALL);
    }
    let stage_count = asked.pipeline_stage_creation_feedback_count as usize;
    let kind = vk::StructureType::PIPELINE_CREATION_FEEDBACK_CREATE_INFO;
    require!(
        [0, stages.len()].contains(&stage_count) && chain.filter(|it| it.0 == kind).count() == 1,
        "{CALL}: feedback is asked for twice, or for the wrong number of stages"
    );
    let mut feedback = vk::PipelineCreationFeedback::default();
    // SAFETY: the caller's promise gives room for these.
    unsafe {
        for index in 0..stage_count {
            let place = asked.p_pipeline_stage_creation_feedbacks.add(index);
            place.write(feedback);
        }
        if device.gpu.card.has(Extension::PipelineCreationFeedback) {
            feedback.duration = began.elapsed().as_nanos() as u64;
            feedback.flags = match hit {
                true => Flags::VALID | Flags::APPLICATION_PIPELINE_CACHE_HIT,
                false => Flags::VALID,
            };
        }
        asked.p_pipeline_creation_feedback.write(feedback);
    }
    pipeline
}

pub unsafe extern "system" fn create_compute(
    device: &Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo,
    _: Unused,
    out: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: Vulkan's contract, which also gives room for `count` handles.
    unsafe {
        for (index, info) in ffi::slice(infos, count).iter().enumerate() {
            let pipeline = create_one(
                device,
                cache,
                info.flags,
                Chain::new(info.p_next),
                &[info.stage],
            );
            out.add(index).write(pipeline);
        }
    }
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn create_graphics(
    device: &Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::GraphicsPipelineCreateInfo,
    _: Unused,
    out: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: Vulkan's contract, which also gives room for `count` handles.
    unsafe {
        for (index, info) in ffi::slice(infos, count).iter().enumerate() {
            let stages = ffi::slice(info.p_stages, info.stage_count);
            let pipeline = create_one(device, cache, info.flags, Chain::new(info.p_next), stages);
            out.add(index).write(pipeline);
        }
    }
    vk::Result::SUCCESS
}
