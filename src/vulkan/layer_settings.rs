//! `VK_EXT_layer_settings`: the options that a program gives to `vkCreateInstance`.

use std::ffi::{CStr, c_char, c_void};

use ash::vk::{self, LayerSettingTypeEXT as Type, TaggedStructure};
use stagelight_driver::chain;
use stagelight_driver::ffi::array;
use stagelight_format::settings::LAYER_NAME;
use stagelight_runtime::host::LoadedLibrary;
use stagelight_runtime::host::panic::contain;

/// Older loaders list the extension when a manifest has it, and then refuse to enable it.
const FIRST_LOADER: u32 = vk::make_api_version(0, 1, 3, 272);

/// Returns each of our settings in the chain, with its value as text. Of two with one name, the
/// first.
///
/// # Safety
/// `head` is the chain of a valid `vkCreateInstance`.
pub unsafe fn given(head: *const c_void) -> Vec<(String, String)> {
    type Info<'a> = vk::LayerSettingsCreateInfoEXT<'a>;
    let mut pairs: Vec<(String, String)> = Vec::new();
    // SAFETY: the caller's promise, and a link's tag tells its type.
    unsafe {
        for link in chain::links(head).filter(|&link| (*link).s_type == Info::STRUCTURE_TYPE) {
            let info = &*link.cast::<Info>();
            for setting in array(info.p_settings, info.setting_count) {
                let key = text(setting.p_setting_name);
                let ours = setting.value_count > 0 && text(setting.p_layer_name) == LAYER_NAME;
                if ours && pairs.iter().all(|(known, _)| *known != key) {
                    pairs.push((key, values(setting).join(",")));
                }
            }
        }
    }
    pairs
}

/// # Safety
/// The setting is valid.
unsafe fn values(setting: &vk::LayerSettingEXT) -> Vec<String> {
    // SAFETY: the caller's promise: the values are of the type that the setting names.
    unsafe {
        macro_rules! each {
            ($type:ty, $show:expr) => {
                Vec::from_iter(
                    array::<$type>(setting.p_values.cast(), setting.value_count)
                        .iter()
                        .map($show),
                )
            };
        }
        match setting.ty {
            Type::BOOL32 => each!(vk::Bool32, |&value| (value != vk::FALSE).to_string()),
            Type::INT32 => each!(i32, ToString::to_string),
            Type::INT64 => each!(i64, ToString::to_string),
            Type::UINT32 => each!(u32, ToString::to_string),
            Type::UINT64 => each!(u64, ToString::to_string),
            Type::FLOAT32 => each!(f32, ToString::to_string),
            Type::FLOAT64 => each!(f64, ToString::to_string),
            Type::STRING => each!(*const c_char, |&value| text(value)),
            _ => Vec::new(),
        }
    }
}

/// # Safety
/// `pointer` is null or terminated.
unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        String::new()
    } else {
        // SAFETY: the caller's promise.
        unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into()
    }
}

/// The loader's `VkEnumerateInstanceExtensionPropertiesChain`.
#[repr(C)]
pub struct ListingChain {
    header: [u32; 3],
    next: unsafe extern "system" fn(
        *const ListingChain,
        *const c_char,
        *mut u32,
        *mut vk::ExtensionProperties,
    ) -> vk::Result,
    next_link: *const ListingChain,
}

/// Stands in `vkEnumerateInstanceExtensionProperties`, so that a program which enables the
/// extension wherever it is listed still starts under an older loader. The manifest names it.
///
/// # Safety
/// `chain` is the loader's, and the rest is valid usage.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn stagelight_list_instance_extensions(
    chain: *const ListingChain,
    layer: *const c_char,
    count: *mut u32,
    listed: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the caller's promise, and `all` has the room that `total` says.
    unsafe {
        let next = |count, listed| ((*chain).next)((*chain).next_link, layer, count, listed);
        let without_ours = || {
            let has_ours = layer.is_null() || ["", LAYER_NAME].contains(&&*text(layer));
            if !has_ours || loader_version() >= Some(FIRST_LOADER) {
                return None;
            }
            let mut total = 0;
            next(&raw mut total, std::ptr::null_mut()).result().ok()?;
            let mut all = vec![vk::ExtensionProperties::default(); total as usize];
            next(&raw mut total, all.as_mut_ptr()).result().ok()?;
            all.truncate(total as usize);
            all.retain(|extension| {
                extension.extension_name_as_c_str() != Ok(ash::ext::layer_settings::NAME)
            });
            Some(all)
        };
        let Some(all) = contain(without_ours).flatten() else {
            return next(count, listed);
        };
        if listed.is_null() {
            *count = all.len() as u32;
            return vk::Result::SUCCESS;
        }
        *count = (*count).min(all.len() as u32);
        listed.copy_from_nonoverlapping(all.as_ptr(), *count as usize);
        if *count as usize == all.len() {
            vk::Result::SUCCESS
        } else {
            vk::Result::INCOMPLETE
        }
    }
}

/// Returns the version of the loader that is in this process.
fn loader_version() -> Option<u32> {
    let loader = LoadedLibrary::named(c"libvulkan.so.1")?;
    let symbol = loader.symbol(c"vkEnumerateInstanceVersion")?;
    // SAFETY: the function was found by the name of this type.
    let enumerate: vk::PFN_vkEnumerateInstanceVersion = unsafe { std::mem::transmute(symbol) };
    let mut version = 0;
    // SAFETY: the loader holds no lock while it calls the functions that come before an instance.
    let result = unsafe { enumerate(&mut version) };
    result.result_with_success(version).ok()
}
