//! Debug-utils messages from drivers and validation, for `gpu.log`.
//!
//! The validation layer prints its messages only while nobody listens. So as long as ours is the
//! only messenger, we print them in its place.

use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::sync::atomic::{AtomicI64, Ordering};

use ash::vk::{
    self, DebugUtilsMessageSeverityFlagsEXT as Severities, DebugUtilsMessageTypeFlagsEXT as Types,
    Handle,
};
use stagelight_driver::ffi::{array, cast};
use stagelight_driver::{ExtensionList, InstanceFunctions};
use stagelight_format::limits;
use stagelight_format::timeline::{Severity, clean_text};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::{host, producer};

use crate::log::debug_once;
use crate::names::given_name;

const DEVICE_COMMANDS: [&CStr; 8] = [
    c"vkCmdBeginDebugUtilsLabelEXT",
    c"vkCmdEndDebugUtilsLabelEXT",
    c"vkCmdInsertDebugUtilsLabelEXT",
    c"vkQueueBeginDebugUtilsLabelEXT",
    c"vkQueueEndDebugUtilsLabelEXT",
    c"vkQueueInsertDebugUtilsLabelEXT",
    c"vkSetDebugUtilsObjectNameEXT",
    c"vkSetDebugUtilsObjectTagEXT",
];

/// The commands with which the program listens, which are looked up when the instance is created.
pub const COMMANDS: [&CStr; 4] = [
    c"vkCreateDebugUtilsMessengerEXT",
    c"vkDestroyDebugUtilsMessengerEXT",
    c"vkCreateDebugReportCallbackEXT",
    c"vkDestroyDebugReportCallbackEXT",
];

/// Older validation layers begin each message with it, and with the id.
const HEADING: &[u8] = b"Validation ";

pub struct Messenger {
    handle: vk::DebugUtilsMessengerEXT,
    above_validation: bool,
    /// The program's messengers and report callbacks.
    others: AtomicI64,
}

impl Messenger {
    /// Newer loaders show the program an instance extension that we add. So it is added only for
    /// those who validate, or ask for it.
    pub fn plan(above_validation: bool, extensions: &mut ExtensionList) -> Option<Box<Self>> {
        let settings = producer::settings();
        if settings.log && (above_validation || settings.debug_utils) {
            extensions.add(ash::ext::debug_utils::NAME, &DEVICE_COMMANDS);
        }
        (settings.log && extensions.contains(ash::ext::debug_utils::NAME)).then(|| {
            Box::new(Self {
                handle: Default::default(),
                above_validation,
                others: AtomicI64::new(0),
            })
        })
    }
}

/// Everyone who listens to an instance's messages: our messenger, and the program's.
pub struct Listeners {
    /// These are the next layer's functions for [`COMMANDS`].
    next: [vk::PFN_vkVoidFunction; COMMANDS.len()],
    messenger: Option<Box<Messenger>>,
}

impl Listeners {
    /// Creates our messenger, if one was planned.
    ///
    /// # Safety
    /// The instance has just been created, with the extensions that [`Messenger::plan`] added.
    pub unsafe fn new(instance: &InstanceFunctions, mut messenger: Option<Box<Messenger>>) -> Self {
        let next = COMMANDS.map(|name| instance.function(name));
        let [create, ..] = next;
        if let Some((messenger, create)) = messenger.as_deref_mut().zip(create) {
            let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(Severities::INFO | Severities::WARNING | Severities::ERROR)
                .message_type(Types::GENERAL | Types::VALIDATION | Types::PERFORMANCE)
                .pfn_user_callback(Some(on_message))
                .user_data((&raw mut *messenger).cast());
            // SAFETY: the function was found by the name of this type.
            let create: vk::PFN_vkCreateDebugUtilsMessengerEXT = unsafe { cast(create) };
            let mut created = Default::default();
            // SAFETY: the extension is enabled, and the box behind the user data outlives the
            // messenger.
            let result =
                unsafe { create(instance.vk.handle(), &info, std::ptr::null(), &mut created) };
            if let Err(error) = result.result() {
                debug_once!(?error, "our debug messenger could not be created");
            }
            messenger.handle = result.result_with_success(created).unwrap_or_default();
        }
        Self { next, messenger }
    }

    /// # Safety
    /// `instance` is the one that we listen to, and is about to be destroyed.
    pub unsafe fn destroy_messenger(&self, instance: vk::Instance) {
        let [_, destroy, ..] = self.next;
        if let Some((messenger, destroy)) = self.messenger.as_ref().zip(destroy)
            && !messenger.handle.is_null()
        {
            // SAFETY: the function was found by the name of this type.
            let destroy: vk::PFN_vkDestroyDebugUtilsMessengerEXT = unsafe { cast(destroy) };
            // SAFETY: we created the messenger on this instance, with no allocator.
            unsafe { destroy(instance, messenger.handle, std::ptr::null()) };
        }
    }

    /// Returns the next layer's function for the command at this index of [`COMMANDS`].
    pub fn next(&self, command: usize) -> vk::PFN_vkVoidFunction {
        self.next[command]
    }

    /// Notes that the program has created or destroyed listeners of its own.
    pub fn count_programs(&self, change: i64) {
        if let Some(messenger) = &self.messenger {
            messenger.others.fetch_add(change, Ordering::Relaxed);
        }
    }
}

unsafe extern "system" fn on_message(
    severity: Severities,
    types: Types,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    messenger: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the data is valid during the call, and `messenger` is what `listen` gave.
    let (messenger, id, text) = unsafe {
        let bytes = |text: *const c_char| {
            if text.is_null() {
                &[]
            } else {
                CStr::from_ptr(text).to_bytes()
            }
        };
        let messenger = &*messenger.cast::<Messenger>();
        (
            messenger,
            bytes((*data).p_message_id_name),
            bytes((*data).p_message),
        )
    };
    let severity = match severity {
        Severities::ERROR => Severity::Error,
        Severities::WARNING => Severity::Warning,
        _ => Severity::Info,
    };
    let tag = match id {
        b"Loader Message" if severity == Severity::Info => return vk::FALSE,
        b"Loader Message" => "loader",
        _ if types.contains(Types::VALIDATION) => "validation",
        _ if types.contains(Types::PERFORMANCE) => "performance",
        _ => "driver",
    };
    contain(|| {
        // Newer validation layers leave the id out of the text.
        let has_id = id.is_empty() || tag == "loader" || text.starts_with(HEADING);
        let line = || {
            if has_id {
                text.to_vec()
            } else {
                [b"[ ", id, b" ] ", text].concat()
            }
        };
        producer::log(severity, tag, || {
            clean_text(&line(), limits::LOG_LINE_BYTES).into_owned()
        });
        let unheard = messenger.above_validation && messenger.others.load(Ordering::Relaxed) == 0;
        if unheard && tag == "validation" && severity != Severity::Info {
            // SAFETY: the data is valid during the call.
            unsafe { print_as_validation_would(&*data, severity, id, text) };
        }
    });
    vk::FALSE
}

/// # Safety
/// `data` is valid.
unsafe fn print_as_validation_would(
    data: &vk::DebugUtilsMessengerCallbackDataEXT,
    severity: Severity,
    id: &[u8],
    text: &[u8],
) {
    let mut lines = Vec::new();
    if !text.starts_with(HEADING) {
        let (id, number) = (id.escape_ascii(), data.message_id_number);
        _ = writeln!(
            lines,
            "Validation {severity:?}: [ {id} ] | MessageID = {number:#x}"
        );
    }
    lines.extend(text.trim_ascii_end());
    // SAFETY: valid data has as many objects as its count says, with null or terminated names.
    unsafe {
        let objects = array(data.p_objects, data.object_count);
        _ = writeln!(lines, "\n    Objects: {}", objects.len());
        for (index, object) in objects.iter().enumerate() {
            let (handle, kind) = (object.object_handle, object.object_type.as_raw());
            let name = given_name(object.p_object_name).unwrap_or("NULL".into());
            _ = writeln!(
                lines,
                "        [{index}] {handle:#x}, type: {kind}, name: {name}"
            );
        }
    }
    host::write_stdout(&lines);
}
