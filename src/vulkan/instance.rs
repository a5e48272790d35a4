//! Instances, and what they tell of physical devices.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk::{self, Handle};
use stagelight_driver::ffi::cast;
use stagelight_driver::{ExtensionList, InstanceFunctions};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::{host, producer};

use crate::handle_map::HandleMap;
use crate::loader::{self, InstanceLink};
use crate::messages::{Listeners, Messenger};
use crate::validation::Validation;
use crate::{collector, layer_settings};

static INSTANCES: HandleMap<Instance, 16> = HandleMap::new();

pub struct Instance {
    pub functions: InstanceFunctions,
    /// Whether the program asked for Vulkan 1.0, and we for 1.1.
    pub version_raised: bool,
    /// These are the device commands of extensions that we enabled and the program did not.
    pub hidden: Vec<&'static CStr>,
    pub listeners: Listeners,
    /// Whether the instance has what we need to learn when frames are shown.
    pub watches_surfaces: bool,
    pub validation: Option<Validation>,
}

impl Instance {
    /// # Safety
    /// `handle` is a live instance or physical device, and stays so while the result is in use.
    pub unsafe fn of<'a>(handle: impl Handle) -> Option<&'a Self> {
        // SAFETY: the handle is live, and an entry is removed only when its instance is destroyed.
        unsafe { INSTANCES.get(loader::dispatch_key(handle)) }
    }
}

/// Adds what the newer sources of display timing need of an instance, and returns whether it has
/// that.
///
/// An added instance extension usually shows, but loaders hand out this one's commands to every
/// program that has surfaces. They also keep it from drivers that lack it.
fn enable_surface_queries(extensions: &mut ExtensionList) -> bool {
    let wanted = producer::settings().vsync && extensions.contains(ash::khr::surface::NAME);
    if wanted {
        extensions.add(ash::khr::get_surface_capabilities2::NAME, &[]);
    }
    wanted
}

pub unsafe extern "system" fn create(
    info: *const vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: Vulkan requires a valid info.
    let mut info = unsafe { *info };
    // SAFETY: this is the chain that the loader has passed to the creation.
    let Some(link) = (unsafe { loader::take_link::<InstanceLink>(info.p_next) }) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let name = c"vkCreateInstance".as_ptr();
    // SAFETY: the next layer hands out this command without an instance.
    let Some(next) = (unsafe { (link.get_instance_proc_addr)(vk::Instance::null(), name) }) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    // SAFETY: the function was found by the name of this type.
    let next: vk::PFN_vkCreateInstance = unsafe { cast(next) };
    contain(|| {
        // SAFETY: Vulkan requires a chain of valid structures.
        producer::configure(&unsafe { layer_settings::given(info.p_next) });
        collector::start_once();
    });

    // SAFETY: a valid info has this many terminated names, which outlive the call.
    let mut extensions = unsafe {
        ExtensionList::new(
            info.pp_enabled_extension_names,
            info.enabled_extension_count,
        )
    };
    // SAFETY: a valid info has a null or valid application info.
    let application = unsafe { info.p_application_info.as_ref() };
    // An added instance extension would do too, but the loader would show it to the program.
    let mut application = application.copied().unwrap_or_default();
    let version_raised = application.api_version < vk::API_VERSION_1_1;
    if version_raised {
        application.api_version = vk::API_VERSION_1_1;
        info.p_application_info = &application;
    }

    let watches_surfaces = contain(|| enable_surface_queries(&mut extensions)).unwrap_or(false);
    // SAFETY: the link is the loader's, and the instance is being created.
    let validation = contain(|| unsafe { Validation::below(&link) }).flatten();
    let messenger = contain(|| Messenger::plan(validation.is_some(), &mut extensions)).flatten();
    info.enabled_extension_count = extensions.as_raw().len() as u32;
    info.pp_enabled_extension_names = extensions.as_raw().as_ptr();

    // SAFETY: the program's arguments, but for the version and what every loader supports.
    let result = unsafe { next(&info, allocator, created) };
    if !host::exit::is_forked() {
        let api_version = stagelight_driver::version_text(application.api_version);
        contain(|| {
            tracing::info!(
                ?result,
                %api_version,
                version_raised,
                added_extensions = ?extensions.added(),
                listens_to_messages = messenger.is_some(),
                "vkCreateInstance"
            );
        });
    }
    if result == vk::Result::SUCCESS {
        // SAFETY: the call has succeeded, so it has written the handle.
        let handle = unsafe { *created };
        let version = application.api_version;
        // SAFETY: the instance was created through this link, and `destroy` drops the table.
        let functions = unsafe {
            InstanceFunctions::new(link.get_instance_proc_addr, handle, version, |name| {
                extensions.contains(name)
            })
        };
        // SAFETY: the instance was created with the extensions that the messenger's plan added.
        let listeners = unsafe { Listeners::new(&functions, messenger) };
        let instance = Instance {
            functions,
            version_raised,
            hidden: extensions.hidden,
            listeners,
            watches_surfaces,
            validation,
        };
        // SAFETY: the instance is live.
        INSTANCES.insert(unsafe { loader::dispatch_key(handle) }, Arc::new(instance));
    }
    result
}

pub unsafe extern "system" fn destroy(
    handle: vk::Instance,
    allocator: *const vk::AllocationCallbacks,
) {
    if handle.is_null() {
        return;
    }
    // SAFETY: Vulkan requires a handle that is not null to be a live instance.
    let Some(instance) = INSTANCES.remove(unsafe { loader::dispatch_key(handle) }) else {
        return;
    };
    // SAFETY: the instance is still live, and nothing else uses it during its destruction.
    unsafe { instance.listeners.destroy_messenger(handle) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { (instance.functions.vk.fp_v1_0().destroy_instance)(handle, allocator) };
}
