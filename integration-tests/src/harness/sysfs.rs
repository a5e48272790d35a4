//! Made-up files of the kernel's for the simulated cards. The layer of a lab sees these alone.

use std::fs;
use std::path::PathBuf;

use super::Lab;

/// The directory of a card under `class/drm`.
pub struct CardFiles(PathBuf);

impl CardFiles {
    pub fn new(lab: &Lab, driver: &str, address: &str) -> Self {
        let files = Self(lab.path("sys/class/drm/card1"));
        files.set(
            "device/uevent",
            format!("DRIVER={driver}\nPCI_SLOT_NAME={address}\n"),
        );
        files.set("device/power/runtime_status", "active\n");
        files
    }

    /// Gives [`sim_driver::Card::discrete`] every sensor of amdgpu's.
    pub fn amdgpu(lab: &Lab) -> Self {
        let files = Self::new(lab, "amdgpu", "0000:03:00.0");
        for (name, value) in [
            ("gpu_busy_percent", 87_u64),
            ("mem_info_vram_used", 1 << 30),
            ("hwmon/hwmon4/freq1_input", 2_400_000_000),
            ("hwmon/hwmon4/freq2_input", 1_000_000_000),
            ("hwmon/hwmon4/power1_average", 150_500_000),
            ("hwmon/hwmon4/power1_cap", 200_000_000),
            ("hwmon/hwmon4/temp1_input", 61_000),
        ] {
            files.set(&format!("device/{name}"), format!("{value}\n"));
        }
        let mut metrics = [0; 120];
        metrics[..4].copy_from_slice(&[120, 0, 1, 3]);
        files.set("device/gpu_metrics", metrics);
        files
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn set(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }
}
