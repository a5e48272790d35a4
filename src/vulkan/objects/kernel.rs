//! Gives each compute pipeline and shader a stable name and its workgroup size.

use std::ffi::{CStr, c_char};

use ash::vk;
use stagelight_driver::chain;
use stagelight_driver::ffi::array;
use stagelight_format::timeline::clean_name;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::spirv::Module;
use super::{Objects, Properties, key};
use crate::names::given_name;

/// # Safety
/// `info` is valid.
pub unsafe fn module_properties(info: &vk::ShaderModuleCreateInfo) -> Properties {
    // SAFETY: the caller guarantees a valid info.
    let code = unsafe { code_of(info) };
    Module::parse(code).map_or(Properties::None, |module| Properties::Module(module.into()))
}

/// # Safety
/// `info` is valid, and describes a compute shader.
pub unsafe fn shader_properties(info: &vk::ShaderCreateInfoEXT) -> Properties {
    // SAFETY: a valid info points to `code_size` bytes of code.
    let code = unsafe { std::slice::from_raw_parts(info.p_code.cast(), info.code_size) };
    if info.code_type != vk::ShaderCodeTypeEXT::SPIRV {
        return opaque_kernel(code);
    }
    let module = Module::parse(code);
    // SAFETY: with SPIR-V, a valid info has a terminated entry point, and null or valid constants.
    unsafe {
        kernel(
            module.as_ref(),
            None,
            info.p_name,
            info.p_specialization_info,
        )
    }
}

/// # Safety
/// `info` is valid.
unsafe fn code_of<'a>(info: &vk::ShaderModuleCreateInfo) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(info.p_code.cast(), info.code_size) }
}

/// # Safety
/// `stage` is valid.
pub unsafe fn pipeline_properties(
    objects: &Objects,
    stage: &vk::PipelineShaderStageCreateInfo,
) -> Properties {
    type Identifier<'a> = vk::PipelineShaderStageModuleIdentifierCreateInfoEXT<'a>;
    let (entry_point, constants) = (stage.p_name, stage.p_specialization_info);
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(object) = objects.find(key(stage.module))
            && let Properties::Module(module) = &object.properties
        {
            kernel(Some(module), object.name.as_deref(), entry_point, constants)
        } else if let Some(inline) = chain::find::<vk::ShaderModuleCreateInfo>(stage.p_next) {
            // It has no handle to name later, so its name is in the same chain.
            let name = chain::find::<vk::DebugUtilsObjectNameInfoEXT>(stage.p_next)
                .and_then(|info| given_name(info.p_object_name));
            let module = Module::parse(code_of(inline));
            kernel(module.as_ref(), name.as_deref(), entry_point, constants)
        } else if let Some(identifier) = chain::find::<Identifier>(stage.p_next) {
            let bytes = array(identifier.p_identifier, identifier.identifier_size);
            opaque_kernel(&[bytes, &hash_constants(0, constants).to_le_bytes()].concat())
        } else {
            Properties::None
        }
    }
}

/// Describes a kernel. It is named like `blur 3fa2c1d0`, after the module or the entry point, and
/// else `Dispatch 3fa2c1d0`.
///
/// # Safety
/// `entry_point` is terminated, and `constants` is null or valid.
unsafe fn kernel(
    module: Option<&Module>,
    module_name: Option<&str>,
    entry_point: *const c_char,
    constants: *const vk::SpecializationInfo,
) -> Properties {
    let Some(module) = module else {
        return Properties::None;
    };
    // SAFETY: the caller's promise.
    let (entry_point, values) =
        unsafe { (CStr::from_ptr(entry_point).to_bytes(), values_of(constants)) };
    // SAFETY: the caller guarantees that `constants` is null or valid.
    let hash = unsafe { hash_constants(xxh3_64_with_seed(entry_point, module.hash), constants) };
    let stem = match (module_name, entry_point) {
        (Some(name), b"main") => name.into(),
        (None, b"main") => "Dispatch".into(),
        (_, other) => clean_name(other),
    };
    let specialised = |wanted| {
        let (_, bytes) = values.iter().find(|(id, _)| *id == wanted)?;
        Some(u32::from_ne_bytes((*bytes).try_into().ok()?))
    };
    Properties::Kernel {
        derived_name: format!("{stem} {:08x}", hash as u32).into(),
        workgroup: module.workgroup(entry_point, specialised),
    }
}

fn opaque_kernel(code: &[u8]) -> Properties {
    Properties::Kernel {
        derived_name: format!("Dispatch {:08x}", xxh3_64_with_seed(code, 0) as u32).into(),
        workgroup: None,
    }
}

/// Hashes the values alone, because the bytes between them may differ from run to run.
///
/// # Safety
/// `constants` is null or valid.
unsafe fn hash_constants(seed: u64, constants: *const vk::SpecializationInfo) -> u64 {
    // SAFETY: the caller's promise.
    let values = unsafe { values_of(constants) };
    values.iter().fold(seed, |hash, &(id, bytes)| {
        xxh3_64_with_seed(bytes, hash ^ u64::from(id))
    })
}

/// Returns each specialisation constant's id and bytes, by id.
///
/// # Safety
/// `constants` is null or valid.
unsafe fn values_of<'a>(constants: *const vk::SpecializationInfo) -> Vec<(u32, &'a [u8])> {
    // SAFETY: the caller's promise, by which each entry lies within the data.
    let mut values: Vec<_> = unsafe {
        let Some(info) = constants.as_ref() else {
            return Vec::new();
        };
        let entries = array(info.p_map_entries, info.map_entry_count).iter();
        let bytes = |at: u32, size| {
            array(
                info.p_data.cast::<u8>().wrapping_add(at as usize),
                size as u32,
            )
        };
        entries
            .map(|entry| (entry.constant_id, bytes(entry.offset, entry.size)))
            .collect()
    };
    values.sort_unstable();
    values
}
