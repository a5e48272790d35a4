//! The validation layer, if it stands below us.

use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ash::vk;
use stagelight_runtime::host::LoadedLibrary;

use crate::loader::InstanceLink;

/// Later releases report an error for a reset on the host while any other query of the same pool is
/// pending, although Vulkan allows that.
const LAST_TO_ALLOW_HOST_RESETS: u32 = vk::make_api_version(0, 1, 4, 357);

#[derive(Clone, Copy)]
pub struct Validation {
    release: Option<u32>,
}

impl Validation {
    /// # Safety
    /// The link is from the loader, and the instance is being created.
    pub unsafe fn below(link: &InstanceLink) -> Option<Self> {
        let is_validation = |path: &Path| Some(path.file_name()?.to_str()?.contains("validation"));
        // SAFETY: the caller's promise.
        let library = unsafe { link.libraries() }.find(|path| is_validation(path) == Some(true))?;
        Some(Self {
            release: release_of(&library),
        })
    }

    pub fn objects_to_host_resets(self) -> bool {
        self.release
            .is_none_or(|release| release > LAST_TO_ALLOW_HOST_RESETS)
    }
}

fn release_of(layer: &Path) -> Option<u32> {
    let library = LoadedLibrary::named(&CString::new(layer.as_os_str().as_bytes()).ok()?)?;
    let function = library.symbol(c"vkEnumerateInstanceLayerProperties")?;
    let (mut count, mut properties) = (1, vk::LayerProperties::default());
    // SAFETY: a layer's function of this name has this type, and there is room for `count`.
    let result = unsafe {
        let list = std::mem::transmute::<*mut c_void, vk::PFN_vkEnumerateInstanceLayerProperties>(
            function.as_ptr(),
        );
        list(&mut count, &mut properties)
    };
    (result == vk::Result::SUCCESS && count == 1).then_some(properties.spec_version)
}
