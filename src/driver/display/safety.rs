//! Which sources of VSync times we may add to a program that has not asked for them.
//!
//! A fault in presentation freezes or crashes a game, so a driver gets only what is known to work.

use ash::vk::{DriverId, PhysicalDeviceType};

use crate::physical_device::PhysicalDevice;

/// These drivers share Mesa's code for presentation.
const MESA_DRIVERS: [DriverId; 9] = [
    DriverId::MESA_RADV,
    DriverId::INTEL_OPEN_SOURCE_MESA,
    DriverId::MESA_LLVMPIPE,
    DriverId::MESA_TURNIP,
    DriverId::MESA_V3DV,
    DriverId::MESA_PANVK,
    DriverId::MESA_VENUS,
    DriverId::MESA_NVK,
    DriverId::MESA_AGXV,
];

/// vkd3d-proton keeps present timing, present id 2 and present wait 2 off before this release.
const FIRST_SOUND_NVIDIA: u32 = 595;

#[derive(Clone, Copy, Debug, Default)]
pub struct SafeSources {
    pub present_timing: bool,
    pub display_timing: bool,
    pub wait: bool,
    pub wait2: bool,
}

impl SafeSources {
    pub const ALL: Self = Self {
        present_timing: true,
        display_timing: true,
        wait: true,
        wait2: true,
    };

    pub fn on(physical: &PhysicalDevice) -> Self {
        // Gamescope's layer does the presenting, and display timing is the source that it
        // implements. Present wait has frozen NVIDIA's driver there.
        if std::env::var_os("GAMESCOPE_WAYLAND_DISPLAY").is_some() {
            return Self {
                display_timing: true,
                ..Self::default()
            };
        }
        match physical.driver_id {
            Some(driver) if MESA_DRIVERS.contains(&driver) => {
                // Once either kind of timing is on, Mesa 26.2 divides by the pixel clock of the
                // screen's mode. That is 0 on Xvfb, which can only be presented to in software.
                let has_real_screen = !presents_in_software(physical);
                Self {
                    present_timing: has_real_screen,
                    display_timing: has_real_screen,
                    ..Self::ALL
                }
            }
            Some(DriverId::NVIDIA_PROPRIETARY) => {
                let release = physical.properties.driver_version >> 22;
                Self {
                    present_timing: release >= FIRST_SOUND_NVIDIA,
                    display_timing: false,
                    wait: true,
                    wait2: release >= FIRST_SOUND_NVIDIA,
                }
            }
            _ => Self::default(),
        }
    }
}

fn presents_in_software(physical: &PhysicalDevice) -> bool {
    let options = std::env::var("MESA_VK_WSI_DEBUG").unwrap_or_default();
    physical.properties.device_type == PhysicalDeviceType::CPU
        || options
            .split([',', ' '])
            .any(|option| matches!(option, "sw" | "all"))
}
