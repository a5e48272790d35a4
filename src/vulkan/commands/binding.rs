//! Follows which pipeline or shader is bound, to name the work that runs it.

use ash::vk::{self, Handle, PipelineBindPoint, ShaderStageFlags};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Detail, Kind};

use super::instrumented;
use crate::device;
use crate::objects::key;
use crate::record::{CommandBufferState, Graphics, NAMING_STAGES};
use crate::replay::Subject;

pub unsafe extern "system" fn bind_pipeline<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    point: PipelineBindPoint,
    pipeline: vk::Pipeline,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) = unsafe { device::hooked_buffer::<vk::PFN_vkCmdBindPipeline>(buffer, NEXT) };
    let Some(state) = state.filter(|state| state.level.is_some()) else {
        // SAFETY: the program's own call.
        return unsafe { next(buffer, point, pipeline) };
    };
    match point {
        PipelineBindPoint::GRAPHICS => {
            // SAFETY: as above.
            return unsafe { bind_graphics(buffer, state, pipeline, next) };
        }
        PipelineBindPoint::COMPUTE => state.bound.compute = Some(key(pipeline)),
        PipelineBindPoint::RAY_TRACING_KHR => state.bound.ray_tracing = Some(key(pipeline)),
        _ => {}
    }
    // SAFETY: the program's own call.
    unsafe { next(buffer, point, pipeline) };
}

/// This is a function of its own, so that the hook saves no register and ends in a jump.
///
/// # Safety
/// The program is binding this graphics pipeline, and `next` is the next layer's command.
#[inline(never)]
unsafe extern "system" fn bind_graphics(
    buffer: vk::CommandBuffer,
    state: &mut CommandBufferState,
    pipeline: vk::Pipeline,
    next: vk::PFN_vkCmdBindPipeline,
) {
    instrumented(Some(state), |state| {
        state.list_pipeline_of_draws();
        state.bound.graphics = Graphics::Pipeline(pipeline);
    });
    // SAFETY: the caller's promise.
    unsafe { next(buffer, PipelineBindPoint::GRAPHICS, pipeline) };
}

pub unsafe extern "system" fn bind_shaders<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    count: u32,
    stages: *const ShaderStageFlags,
    shaders: *const vk::ShaderEXT,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkCmdBindShadersEXT>(buffer, NEXT) };
    // SAFETY: both arrays hold `count` items, though `shaders` may be null to unbind them all.
    let (all_stages, all_shaders) = unsafe { (array(stages, count), array(shaders, count)) };
    instrumented(state, |state| {
        state.list_pipeline_of_draws();
        for (index, &stage) in all_stages.iter().enumerate() {
            let shader = all_shaders.get(index).copied().unwrap_or_default();
            if stage == ShaderStageFlags::COMPUTE {
                state.bound.compute = (!shader.is_null()).then(|| key(shader));
            } else {
                state.bound.graphics.bind_shader(stage, shader);
            }
        }
    });
    // SAFETY: the program's own call.
    unsafe { next(buffer, count, stages, shaders) };
}

/// Gives work the hash of the pipeline or shaders that it runs, and their name if they have one.
#[inline(always)]
pub fn name_after_program(state: &mut CommandBufferState, command: &str, subject: &mut Subject) {
    let bound = match subject.kind {
        Kind::Draw => match state.bound.graphics {
            Graphics::Pipeline(pipeline) => Some(key(pipeline)),
            Graphics::Shaders(shaders) => return name_after_shaders(state, &shaders, subject),
        },
        Kind::Dispatch if command.starts_with("Dispatch") => state.bound.compute,
        Kind::RayTracing if command.starts_with("TraceRays") => state.bound.ray_tracing,
        _ => None,
    };
    let Some(program) = bound.map(|key| state.program(key)) else {
        return;
    };
    if let Detail::Launch {
        workgroup,
        registers,
        ..
    } = &mut subject.detail
    {
        (*workgroup, *registers) = (program.workgroup, program.registers);
    }
    subject.pipeline = program.hash;
    subject.name = program.name.unwrap_or(subject.name);
}

#[inline(never)]
fn name_after_shaders(
    state: &mut CommandBufferState,
    shaders: &[vk::ShaderEXT],
    subject: &mut Subject,
) {
    let mut naming = shaders[..NAMING_STAGES]
        .iter()
        .filter(|shader| !shader.is_null());
    let name = naming.find_map(|&shader| state.program(key(shader)).name);
    subject.name = name.unwrap_or(subject.name);
    subject.pipeline = state.graphics_hash();
}
