//! Finds out whether a Vulkan program would load the layer, by being one.

use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ash::vk;
use stagelight::link;

use crate::layer::Layer;
use crate::options::LayerOptions;

#[derive(clap::Args)]
pub struct Arguments {
    library: PathBuf,
}

/// Why the layer does not load, or `None` if it does. Drivers can crash, so a child finds out.
pub fn obstacle(layer: &Layer) -> Option<String> {
    let run = || {
        let mut command = Command::new(std::env::current_exe()?);
        layer.enable(
            command.arg("probe").arg(layer.library()),
            &LayerOptions::default(),
        );
        command
            .env_remove(link::SOCKET_VARIABLE)
            .stdin(Stdio::null())
            .output()
    };
    match run() {
        Ok(output) if output.status.success() => None,
        Ok(output) if output.stdout.is_empty() => {
            Some(format!("a test program ended with {}", output.status))
        }
        Ok(output) => Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        Err(error) => Some(format!("a test program could not be run: {error}")),
    }
}

pub fn probe(arguments: &Arguments) -> u8 {
    let outcome = load_layer(&arguments.library);
    outcome
        .inspect_err(|reason| println!("{reason}"))
        .is_err()
        .into()
}

/// The caller destroys the instance, and keeps the entry until then.
pub fn open_vulkan(version: u32) -> Result<(ash::Entry, ash::Instance), String> {
    // SAFETY: loading the system's Vulkan loader is what any Vulkan program does.
    let entry = unsafe { ash::Entry::load() };
    let entry = entry
        .map_err(|error| format!("there is no Vulkan loader (install libvulkan1): {error}"))?;
    let application = vk::ApplicationInfo::default().api_version(version);
    let info = vk::InstanceCreateInfo::default().application_info(&application);
    // SAFETY: the create info is valid.
    match unsafe { entry.create_instance(&info, None) } {
        Ok(instance) => Ok((entry, instance)),
        Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => Err(
            "the Vulkan loader finds no driver (without a GPU, install mesa-vulkan-drivers)".into(),
        ),
        Err(error) => Err(format!("vkCreateInstance fails: {error}")),
    }
}

fn load_layer(library: &Path) -> Result<(), String> {
    let (_entry, instance) = open_vulkan(vk::API_VERSION_1_0)?;
    // SAFETY: the instance is not used again.
    unsafe { instance.destroy_instance(None) };

    let path =
        CString::new(library.as_os_str().as_encoded_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: the library is our own, and `dlerror` has a message after a failed `dlopen`.
    unsafe {
        if !libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).is_null() {
            return Ok(());
        }
        if libc::dlopen(path.as_ptr(), libc::RTLD_NOW).is_null() {
            return Err(CStr::from_ptr(libc::dlerror())
                .to_string_lossy()
                .into_owned());
        }
    }
    let switches = ["STAGELIGHT_DISABLE", "VK_LOADER_LAYERS_DISABLE"];
    Err(
        match switches
            .iter()
            .find(|name| std::env::var_os(name).is_some())
        {
            Some(name) => format!("{name} is set, and turns it off"),
            None => "the Vulkan loader passes it over; VK_LOADER_DEBUG=layer shows why".into(),
        },
    )
}
