//! The sensors that sysfs gives as one number in each file.

use std::path::PathBuf;

use stagelight_format::counters::sensors::Sensor;

use crate::card::{Card, Driver};
use crate::kept_file::KeptFile;
use crate::poller::{Missing, Reading, Source};

const MICRO: f64 = 1e6;
const MILLI: f64 = 1e3;

/// Says how a sensor's value comes from its files.
#[derive(Clone, Copy)]
enum Conversion {
    /// The first file that can be read has the value, times this.
    Divided(f64),
    /// The first file that can be read counts microjoules.
    Energy,
    /// The value is 1 if any file that can be read says so.
    AnyFlag,
}

pub fn source(card: &Card, sensor: Sensor) -> Box<dyn Source> {
    let missing = |cause| Box::new(Missing([sensor].into_iter().collect(), cause));
    let Some((paths, conversion)) = files_of(card, sensor) else {
        return missing("the kernel driver does not have it".into());
    };
    let (opened, failed): (Vec<_>, Vec<_>) = paths
        .iter()
        .map(|path| KeptFile::open(path))
        .partition(Result::is_ok);
    if let (true, Some(Err(cause))) = (opened.is_empty(), failed.into_iter().next()) {
        return missing(cause);
    }
    Box::new(Attribute {
        sensor,
        files: opened.into_iter().flatten().collect(),
        conversion,
        last_energy: None,
    })
}

fn files_of(card: &Card, sensor: Sensor) -> Option<(Vec<PathBuf>, Conversion)> {
    use Conversion::{AnyFlag, Divided, Energy};
    use Driver::{Amdgpu, I915, Xe};
    let monitors = card.device.join("hwmon");
    let mut entries = monitors.read_dir().into_iter().flatten().flatten();
    let hwmon = entries.next().map_or(monitors, |entry| entry.path());
    let in_hwmon = |names: &[&str]| Vec::from_iter(names.iter().map(|name| hwmon.join(name)));
    let in_device = |name: &str| vec![card.device.join(name)];
    let reasons = |names: &[&str]| {
        let path = |name| match card.driver {
            Xe => card
                .device
                .join(format!("tile0/gt0/freq0/throttle/reason_{name}")),
            _ => card.drm.join(format!("gt/gt0/throttle_reason_{name}")),
        };
        (names.iter().map(path).collect(), AnyFlag)
    };
    Some(match (card.driver, sensor) {
        (Amdgpu, Sensor::Busy) => (in_device("gpu_busy_percent"), Divided(1.0)),
        (Amdgpu, Sensor::Clock) => (in_hwmon(&["freq1_input"]), Divided(MICRO)),
        (Amdgpu, Sensor::MemoryClock) => (in_hwmon(&["freq2_input"]), Divided(MICRO)),
        (Amdgpu, Sensor::Power) => (
            in_hwmon(&["power1_average", "power1_input"]),
            Divided(MICRO),
        ),
        (Amdgpu, Sensor::PowerLimit) => (in_hwmon(&["power1_cap"]), Divided(MICRO)),
        (Amdgpu, Sensor::Temperature) => (in_hwmon(&["temp1_input"]), Divided(MILLI)),
        (Amdgpu, Sensor::Vram) => (in_device("mem_info_vram_used"), Divided(1.0)),

        (I915, Sensor::Clock) => {
            let names = ["gt/gt0/rps_act_freq_mhz", "gt_act_freq_mhz"];
            (names.map(|name| card.drm.join(name)).into(), Divided(1.0))
        }
        (Xe, Sensor::Clock) => (in_device("tile0/gt0/freq0/act_freq"), Divided(1.0)),
        // On xe, the first channel is the card and the second is its package.
        (I915 | Xe, Sensor::Power) => (in_hwmon(&["energy1_input", "energy2_input"]), Energy),
        (I915 | Xe, Sensor::PowerLimit) => (
            in_hwmon(&["power1_max", "power1_cap", "power2_max"]),
            Divided(MICRO),
        ),
        (I915 | Xe, Sensor::Temperature) => {
            (in_hwmon(&["temp1_input", "temp2_input"]), Divided(MILLI))
        }
        (I915 | Xe, Sensor::ThrottlePower) => reasons(&["pl1", "pl2", "pl4", "vr_tdc"]),
        (I915 | Xe, Sensor::ThrottleThermal) => reasons(&["thermal", "ratl", "vr_thermalert"]),
        (I915 | Xe, Sensor::ThrottleOther) => reasons(&["prochot"]),
        _ => return None,
    })
}

struct Attribute {
    sensor: Sensor,
    /// There is at least one.
    files: Vec<KeptFile>,
    conversion: Conversion,
    /// The last poll was at this time, and found so many microjoules.
    last_energy: Option<(u64, f64)>,
}

impl Attribute {
    /// A driver may offer a file that fails on some of its cards.
    fn first_number(&self) -> Result<f64, String> {
        let readable = self.files.iter().find_map(|file| file.number().ok());
        readable.map_or_else(|| self.files[0].number(), Ok)
    }

    fn value(&mut self, now: u64) -> Result<Option<f64>, String> {
        Ok(match self.conversion {
            Conversion::Divided(divisor) => Some(self.first_number()? / divisor),
            Conversion::AnyFlag => {
                let highest = self
                    .files
                    .iter()
                    .filter_map(|file| file.number().ok())
                    .reduce(f64::max);
                Some(highest.map_or_else(|| self.first_number(), Ok)?.min(1.0))
            }
            Conversion::Energy => {
                let energy = self.first_number()?;
                let last = self.last_energy.replace((now, energy));
                let last = last.filter(|&(time, earlier)| time < now && earlier <= energy);
                // A microjoule in each nanosecond is a kilowatt.
                last.map(|(time, earlier)| (energy - earlier) / (now - time) as f64 * 1e3)
            }
        })
    }
}

impl Source for Attribute {
    fn read(&mut self, now: u64, readings: &mut Vec<Reading>) {
        // Intel's drivers give a limit that is switched off as 0.
        let value = match self.value(now) {
            Ok(Some(0.0)) if self.sensor == Sensor::PowerLimit => {
                Err("the card has no limit set".into())
            }
            value => value,
        };
        readings.extend(value.transpose().map(|value| (self.sensor, value)));
    }

    fn pause(&mut self) {
        self.last_energy = None;
    }
}
