//! Gives each shader a hash that is the same in every run, and a compute shader its name.

use std::ffi::{CStr, c_char};

use ash::vk::{self, ShaderStageFlags as Stages};
use stagelight_driver::chain;
use stagelight_driver::ffi::array;
use stagelight_format::facts::pipeline::{self, Constant};
use stagelight_format::shaders::{ShortHash, hash_constants};
use stagelight_format::timeline::{Topic, clean_name};
use stagelight_runtime::producer::{self, shader_code};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::spirv::{self, Module};
use crate::names::given_name;

/// Describes one stage of a pipeline, or a shader object.
pub struct Shader {
    pub facts: pipeline::Shader,
    pub kernel: Option<Kernel>,
}

/// Holds what dispatches show of a compute shader.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// This is like `blur 3fa2c1d0`, after the module or the entry point, or `Dispatch 3fa2c1d0`.
    pub derived_name: Box<str>,
    pub workgroup: Option<[u32; 3]>,
}

/// # Safety
/// `info` is valid.
pub unsafe fn read_module(info: &vk::ShaderModuleCreateInfo) -> Module {
    // SAFETY: a valid info points to `code_size` bytes of code.
    read_code(unsafe { std::slice::from_raw_parts(info.p_code.cast(), info.code_size) })
}

/// Going through every instruction takes several times as long as the hash, so it needs a session.
fn read_code(code: &[u8]) -> Module {
    let mut module = Module::parse(code);
    if producer::demand().topics.has(Topic::Pipelines) {
        let (declared, instructions) = spirv::measure(code);
        module.instructions = Some(instructions);
        shader_code::publish_module(module.hash, code, declared);
    }
    module
}

impl Shader {
    /// # Safety
    /// `info` is valid.
    pub unsafe fn of_object(info: &vk::ShaderCreateInfoEXT) -> Self {
        // SAFETY: a valid info points to `code_size` bytes of code.
        let code = unsafe { std::slice::from_raw_parts(info.p_code.cast(), info.code_size) };
        if info.code_type != vk::ShaderCodeTypeEXT::SPIRV {
            return Self::opaque(info.stage, code);
        }
        let (entry_point, constants) = (info.p_name, info.p_specialization_info);
        // SAFETY: with SPIR-V, a valid info has a terminated entry point, and null or valid constants.
        unsafe { Self::new(info.stage, &read_code(code), None, entry_point, constants) }
    }

    /// `module` is the stage's module with its name, if it has one that we know. Returns `None` if
    /// nothing tells the stage's code.
    ///
    /// # Safety
    /// `info` is valid.
    pub unsafe fn of_stage(
        info: &vk::PipelineShaderStageCreateInfo,
        module: Option<(&Module, Option<&str>)>,
    ) -> Option<Self> {
        type Identifier<'a> = vk::PipelineShaderStageModuleIdentifierCreateInfoEXT<'a>;
        let constants = info.p_specialization_info;
        // SAFETY: a valid stage has a terminated entry point, and null or valid constants.
        let new =
            |module, name| unsafe { Self::new(info.stage, module, name, info.p_name, constants) };
        if let Some((module, name)) = module {
            return Some(new(module, name));
        }
        // SAFETY: a valid stage has a valid chain, whose structures point to what they count.
        unsafe {
            if let Some(inline) = chain::find::<vk::ShaderModuleCreateInfo>(info.p_next) {
                // It has no handle to name later, so its name is in the same chain.
                let name = chain::find::<vk::DebugUtilsObjectNameInfoEXT>(info.p_next)
                    .and_then(|info| given_name(info.p_object_name));
                return Some(new(&read_module(inline), name.as_deref()));
            }
            let identifier = chain::find::<Identifier>(info.p_next)?;
            let bytes = array(identifier.p_identifier, identifier.identifier_size);
            let constants = hash_constants(0, &values_of(constants)).to_le_bytes();
            let entry_point = CStr::from_ptr(info.p_name).to_bytes();
            let entry_point = entry_point.strip_prefix(b"main").unwrap_or(entry_point);
            Some(Self::opaque(
                info.stage,
                &[bytes, &constants, entry_point].concat(),
            ))
        }
    }

    /// # Safety
    /// `entry_point` is terminated, and `constants` is null or valid.
    unsafe fn new(
        stage: Stages,
        module: &Module,
        module_name: Option<&str>,
        entry_point: *const c_char,
        constants: *const vk::SpecializationInfo,
    ) -> Self {
        // SAFETY: the caller's promise.
        let (entry_point, constants) =
            unsafe { (CStr::from_ptr(entry_point).to_bytes(), values_of(constants)) };
        let seed = xxh3_64_with_seed(entry_point, module.hash ^ seed_of(stage));
        let hash = hash_constants(seed, &constants);
        let kernel = (stage == Stages::COMPUTE).then(|| {
            let stem = match (module_name, entry_point) {
                (Some(name), b"main") => name.into(),
                (None, b"main") => "Dispatch".into(),
                (_, other) => clean_name(other),
            };
            let specialised = |wanted| {
                let constant = constants.iter().find(|constant| constant.id == wanted)?;
                Some(u32::from_ne_bytes(constant.value[..].try_into().ok()?))
            };
            Kernel::new(&stem, hash, module.workgroup(entry_point, specialised))
        });
        let facts = pipeline::Shader {
            hash,
            module: module.hash,
            stage: stage_names(stage).collect(),
            entry_point: clean_name(entry_point).into(),
            name: module_name.unwrap_or_default().into(),
            spirv_bytes: Some(module.bytes),
            spirv_instructions: module.instructions,
            constants,
        };
        Self { facts, kernel }
    }

    fn opaque(stage: Stages, code: &[u8]) -> Self {
        let hash = xxh3_64_with_seed(code, seed_of(stage));
        Self {
            facts: pipeline::Shader {
                hash,
                stage: stage_names(stage).collect(),
                ..pipeline::Shader::default()
            },
            kernel: (stage == Stages::COMPUTE).then(|| Kernel::new("Dispatch", hash, None)),
        }
    }
}

impl Kernel {
    fn new(stem: &str, hash: u64, workgroup: Option<[u32; 3]>) -> Self {
        Self {
            derived_name: format!("{stem} {}", ShortHash(hash)).into(),
            workgroup,
        }
    }
}

/// Returns the names of these stages, in the order in which they run.
pub fn stage_names(stages: Stages) -> impl Iterator<Item = &'static str> {
    const NAMES: [(Stages, &str); 14] = [
        (Stages::TASK_EXT, "task"),
        (Stages::MESH_EXT, "mesh"),
        (Stages::VERTEX, "vertex"),
        (Stages::TESSELLATION_CONTROL, "tessellation control"),
        (Stages::TESSELLATION_EVALUATION, "tessellation evaluation"),
        (Stages::GEOMETRY, "geometry"),
        (Stages::FRAGMENT, "fragment"),
        (Stages::COMPUTE, "compute"),
        (Stages::RAYGEN_KHR, "ray generation"),
        (Stages::INTERSECTION_KHR, "intersection"),
        (Stages::ANY_HIT_KHR, "any hit"),
        (Stages::CLOSEST_HIT_KHR, "closest hit"),
        (Stages::MISS_KHR, "miss"),
        (Stages::CALLABLE_KHR, "callable"),
    ];
    let present = NAMES
        .iter()
        .filter(move |(stage, _)| stages.contains(*stage));
    present.map(|&(_, name)| name)
}

/// A module may have one name for the entry points of several stages. A compute shader's seed is 0,
/// because rules match the hash in its name.
fn seed_of(stage: Stages) -> u64 {
    (stage & !Stages::COMPUTE).as_raw().into()
}

/// Returns the specialisation constants, by id.
///
/// # Safety
/// `constants` is null or valid.
unsafe fn values_of(constants: *const vk::SpecializationInfo) -> Vec<Constant> {
    // SAFETY: the caller's promise.
    let Some(info) = (unsafe { constants.as_ref() }) else {
        return Vec::new();
    };
    let constant = |entry: &vk::SpecializationMapEntry| {
        let start = info.p_data.cast::<u8>().wrapping_add(entry.offset as usize);
        Constant {
            id: entry.constant_id,
            // SAFETY: each entry of a valid info lies within its data.
            value: unsafe { array(start, entry.size as u32) }.into(),
        }
    };
    // SAFETY: a valid info has as many entries as its count says.
    let entries = unsafe { array(info.p_map_entries, info.map_entry_count) };
    let mut values: Vec<_> = entries.iter().map(constant).collect();
    values.sort_unstable_by_key(|constant| constant.id);
    values
}
