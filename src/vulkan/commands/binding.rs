//! Follows which pipeline or shader is bound, to name the work that runs it.

use ash::vk::{self, Handle, PipelineBindPoint, ShaderStageFlags};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Detail, Kind};

use super::instrumented;
use crate::device;
use crate::objects::key;
use crate::record::{BindPoint, Bound, CommandBufferState};
use crate::replay::Subject;

pub unsafe extern "system" fn bind_pipeline<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    point: PipelineBindPoint,
    pipeline: vk::Pipeline,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) = unsafe { device::hooked_buffer::<vk::PFN_vkCmdBindPipeline>(buffer, NEXT) };
    instrumented(state, |state| {
        let point = match point {
            PipelineBindPoint::GRAPHICS => {
                state.bound[BindPoint::Vertex as usize] = Bound::Nothing;
                state.bound[BindPoint::Mesh as usize] = Bound::Nothing;
                BindPoint::Graphics
            }
            PipelineBindPoint::COMPUTE => BindPoint::Compute,
            PipelineBindPoint::RAY_TRACING_KHR => BindPoint::RayTracing,
            _ => return,
        };
        state.bound[point as usize] = Bound::Pipeline(pipeline);
    });
    // SAFETY: the program's own call.
    unsafe { next(buffer, point, pipeline) };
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
        for (index, &stage) in all_stages.iter().enumerate() {
            let shader = all_shaders
                .get(index)
                .copied()
                .filter(|shader| !shader.is_null());
            let point = match stage {
                ShaderStageFlags::FRAGMENT => BindPoint::Graphics,
                ShaderStageFlags::COMPUTE => BindPoint::Compute,
                ShaderStageFlags::VERTEX => BindPoint::Vertex,
                ShaderStageFlags::MESH_EXT => BindPoint::Mesh,
                _ => continue,
            };
            state.bound[point as usize] = shader.map_or(Bound::Nothing, Bound::Shader);
        }
    });
    // SAFETY: the program's own call.
    unsafe { next(buffer, count, stages, shaders) };
}

/// Renames work after the pipeline or shader that it runs, if that has a name.
#[inline(always)]
pub fn name_after_program(state: &mut CommandBufferState, command: &str, subject: &mut Subject) {
    let points: &[BindPoint] = match subject.kind {
        Kind::Draw => &[BindPoint::Graphics, BindPoint::Vertex, BindPoint::Mesh],
        Kind::Dispatch if command.starts_with("Dispatch") => &[BindPoint::Compute],
        Kind::RayTracing if command.starts_with("TraceRays") => &[BindPoint::RayTracing],
        _ => &[],
    };
    for &point in points {
        let program = state.program(match state.bound[point as usize] {
            Bound::Nothing => continue,
            Bound::Pipeline(pipeline) => key(pipeline),
            Bound::Shader(shader) => key(shader),
        });
        if let Detail::Launch { workgroup, .. } = &mut subject.detail {
            *workgroup = program.workgroup;
        }
        if let Some(name) = program.name {
            subject.name = name;
            return;
        }
    }
}
