//! Follows which pipeline or shader is bound, to name the work that runs it.

use ash::vk::{self, Handle, PipelineBindPoint, ShaderStageFlags};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Detail, Kind};

use super::instrumented;
use crate::objects::key;
use crate::record::{self, BindPoint, Bound, Recorder};
use crate::replay::Subject;

pub unsafe extern "system" fn bind_pipeline<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    point: PipelineBindPoint,
    pipeline: vk::Pipeline,
) {
    // SAFETY: valid usage.
    let (recorder, next) = unsafe { record::hooked::<vk::PFN_vkCmdBindPipeline>(buffer, NEXT) };
    instrumented(recorder, |recorder| {
        let point = match point {
            PipelineBindPoint::GRAPHICS => {
                recorder.bound[BindPoint::Vertex as usize] = Bound::Nothing;
                recorder.bound[BindPoint::Mesh as usize] = Bound::Nothing;
                BindPoint::Graphics
            }
            PipelineBindPoint::COMPUTE => BindPoint::Compute,
            PipelineBindPoint::RAY_TRACING_KHR => BindPoint::RayTracing,
            _ => return,
        };
        recorder.bound[point as usize] = Bound::Pipeline(pipeline);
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
    // SAFETY: valid usage, by which `shaders` may be null to unbind them all.
    let ((recorder, next), all_stages, all_shaders) = unsafe {
        let hooked = record::hooked::<vk::PFN_vkCmdBindShadersEXT>(buffer, NEXT);
        (hooked, array(stages, count), array(shaders, count))
    };
    instrumented(recorder, |recorder| {
        for (index, &stage) in all_stages.iter().enumerate() {
            let shader = all_shaders.get(index).copied().filter(|it| !it.is_null());
            let point = match stage {
                ShaderStageFlags::FRAGMENT => BindPoint::Graphics,
                ShaderStageFlags::COMPUTE => BindPoint::Compute,
                ShaderStageFlags::VERTEX => BindPoint::Vertex,
                ShaderStageFlags::MESH_EXT => BindPoint::Mesh,
                _ => continue,
            };
            recorder.bound[point as usize] = shader.map_or(Bound::Nothing, Bound::Shader);
        }
    });
    // SAFETY: the program's own call.
    unsafe { next(buffer, count, stages, shaders) };
}

/// Renames work after the pipeline or shader that it runs, if that has a name.
#[inline(always)]
pub fn name_after_program(recorder: &mut Recorder, command: &str, subject: &mut Subject) {
    let points: &[BindPoint] = match subject.kind {
        Kind::Draw => &[BindPoint::Graphics, BindPoint::Vertex, BindPoint::Mesh],
        Kind::Dispatch if command.starts_with("Dispatch") => &[BindPoint::Compute],
        Kind::RayTracing if command.starts_with("TraceRays") => &[BindPoint::RayTracing],
        _ => &[],
    };
    for &point in points {
        let program = recorder.program(match recorder.bound[point as usize] {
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
