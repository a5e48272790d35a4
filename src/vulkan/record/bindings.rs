//! The pipelines and shader objects that a command buffer has bound.

use ash::vk::{self, ShaderStageFlags};

use crate::objects::Key;

/// The first stages give a draw their name, if they have one.
const GRAPHICS_STAGES: [ShaderStageFlags; 7] = [
    ShaderStageFlags::FRAGMENT,
    ShaderStageFlags::VERTEX,
    ShaderStageFlags::MESH_EXT,
    ShaderStageFlags::TASK_EXT,
    ShaderStageFlags::TESSELLATION_CONTROL,
    ShaderStageFlags::TESSELLATION_EVALUATION,
    ShaderStageFlags::GEOMETRY,
];
pub const NAMING_STAGES: usize = 3;

#[derive(Default)]
pub struct Bindings {
    pub graphics: Graphics,
    pub compute: Option<Key>,
    pub ray_tracing: Option<Key>,
}

pub enum Graphics {
    Pipeline(vk::Pipeline),
    /// Each of [`GRAPHICS_STAGES`] has its shader here, or null.
    Shaders([vk::ShaderEXT; GRAPHICS_STAGES.len()]),
}

impl Default for Graphics {
    fn default() -> Self {
        Self::Shaders(Default::default())
    }
}

impl Graphics {
    pub fn bind_shader(&mut self, stage: ShaderStageFlags, shader: vk::ShaderEXT) {
        let Some(index) = GRAPHICS_STAGES.iter().position(|&known| known == stage) else {
            return;
        };
        if let Self::Pipeline(_) = self {
            *self = Self::default();
        }
        if let Self::Shaders(shaders) = self {
            shaders[index] = shader;
        }
    }
}
