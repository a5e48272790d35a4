//! Finds a GPU's kernel driver, and says which sensors that driver has.

use std::ffi::OsString;
use std::path::PathBuf;

use stagelight_format::counters::Counter;
use stagelight_format::counters::sensors::{Sensor, SensorRequest, Sensors};
use stagelight_format::timeline::{GpuIdentity, PciAddress};

use crate::kept_file::KeptFile;
use crate::poller::Poller;

const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10de;

/// Says where the kernel's files are.
#[derive(Clone, Debug)]
pub struct Roots {
    pub sysfs: PathBuf,
    /// This directory describes each of the process's descriptors.
    pub fdinfo: PathBuf,
}

impl Roots {
    /// `variable` looks up an environment variable.
    pub fn from_environment(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        Self {
            sysfs: variable("STAGELIGHT_SYSFS").unwrap_or("/sys".into()).into(),
            fdinfo: "/proc/self/fdinfo".into(),
        }
    }

    /// Tells whether [`Card::find`] could succeed. This opens no file.
    pub fn may_know(&self, gpu: &GpuIdentity) -> bool {
        let has_drm = || self.sysfs.join("class/drm").exists();
        gpu.pci.is_some()
            && (gpu.vendor_id == NVIDIA || [AMD, INTEL].contains(&gpu.vendor_id) && has_drm())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Driver {
    Amdgpu,
    I915,
    Xe,
    Nvidia,
}

/// A GPU whose kernel driver we can read.
pub struct Card {
    pub(crate) driver: Driver,
    /// The kernel spells the address as `0000:03:00.0`.
    pub(crate) address: String,
    /// This is the card's directory under `class/drm`. NVIDIA's driver may have none.
    pub(crate) drm: PathBuf,
    /// This is the directory of the PCI device.
    pub(crate) device: PathBuf,
    pub(crate) fdinfo: PathBuf,
    /// Intel's integrated GPUs are on the first bus, and its cards never are.
    pub(crate) is_integrated: bool,
}

impl Card {
    /// An error is a clause that says why the GPU has no sensors.
    pub fn find(gpu: &GpuIdentity, roots: &Roots) -> Result<Self, String> {
        let PciAddress {
            domain,
            bus,
            device,
            function,
        } = gpu.pci.ok_or("the device has no PCI address")?;
        let address = format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}");
        let card = |driver, drm, device| Self {
            driver,
            address: address.clone(),
            drm,
            device,
            fdinfo: roots.fdinfo.clone(),
            is_integrated: bus == 0,
        };
        if gpu.vendor_id == NVIDIA {
            let device = roots.sysfs.join("bus/pci/devices").join(&address);
            return Ok(card(Driver::Nvidia, PathBuf::new(), device));
        }
        let class = roots.sysfs.join("class/drm");
        let is_card = |name: &str| {
            name.strip_prefix("card")
                .is_some_and(|number| number.parse::<u32>().is_ok())
        };
        let entries = class.read_dir().into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().to_str().is_some_and(is_card)) {
            let device = entry.path().join("device");
            let uevent = KeptFile::open(&device.join("uevent")).and_then(|file| file.text());
            let uevent = uevent.unwrap_or_default();
            let value = |key| uevent.lines().find_map(|line| line.strip_prefix(key));
            if value("PCI_SLOT_NAME=") == Some(&address) {
                let driver = match value("DRIVER=").unwrap_or_default() {
                    "amdgpu" => Driver::Amdgpu,
                    "i915" => Driver::I915,
                    "xe" => Driver::Xe,
                    other => return Err(format!("the kernel driver {other:?} is not supported")),
                };
                return Ok(card(driver, entry.path(), device));
            }
        }
        Err(format!("{} has no card at {address}", class.display()))
    }

    /// Tells whether cards of this kind have the sensor.
    fn should_have(&self, sensor: Sensor) -> bool {
        use Sensor::{Busy, MemoryClock, Power, PowerLimit, ProcessVram, Temperature, Vram};
        match (self.driver, sensor) {
            (Driver::Amdgpu, _) => true,
            (Driver::Nvidia, _) => !sensor.is_per_process(),
            (_, Busy | MemoryClock | Vram) => false,
            (_, Power | PowerLimit | Temperature | ProcessVram) => !self.is_integrated,
            _ => true,
        }
    }

    /// NVML can hold the driver's lock for milliseconds. To fill fdinfo, amdgpu may walk all of the
    /// process's buffers under the lock that a submission needs.
    fn is_harmless(&self, sensor: Sensor) -> bool {
        match self.driver {
            Driver::Nvidia => false,
            Driver::Amdgpu => !sensor.is_per_process(),
            Driver::I915 | Driver::Xe => true,
        }
    }

    /// Returns the sensors to poll for a request.
    pub fn sensors_for(&self, request: &SensorRequest) -> Sensors {
        let is_wanted = |&sensor: &Sensor| {
            let is_asked =
                request.selected.has(sensor) || request.harmless && self.is_harmless(sensor);
            request.required.has(sensor) || is_asked && self.should_have(sensor)
        };
        Sensor::ALL.iter().copied().filter(is_wanted).collect()
    }

    fn expected(&self) -> Sensors {
        Sensor::ALL
            .iter()
            .copied()
            .filter(|&sensor| self.should_have(sensor))
            .collect()
    }

    /// Returns the counters that such a card should have. It reads none of them.
    pub fn counters(&self) -> Vec<Counter> {
        self.expected().iter().map(Sensor::counter).collect()
    }

    /// Reads each sensor once, and returns why some are missing. A card that sleeps is taken to have
    /// them all.
    pub fn missing(&self) -> Vec<(Sensor, String)> {
        // Only a process with a device has anything in its fdinfo.
        let of_card = self
            .expected()
            .iter()
            .filter(|sensor| !sensor.is_per_process());
        let readings = Poller::new(self, of_card.collect()).poll(0).into_iter();
        readings
            .filter_map(|(sensor, value)| Some((sensor, value.err()?)))
            .collect()
    }
}
