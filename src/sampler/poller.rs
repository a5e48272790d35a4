//! Reads some of a card's sensors, again and again.

use stagelight_format::counters::sensors::{Sensor, Sensors};

use crate::card::{Card, Driver};
use crate::kept_file::KeptFile;
use crate::{fdinfo, gpu_metrics, nvml, sysfs};

/// A sensor has a value, or a clause that says why not.
pub type Reading = (Sensor, Result<f64, String>);

/// Gives one or more sensors.
pub(crate) trait Source {
    /// A rate gives nothing until its second poll. `now` is in nanoseconds.
    fn read(&mut self, now: u64, readings: &mut Vec<Reading>);

    /// The card sleeps, so the next rate must not count from the last poll.
    fn pause(&mut self) {}
}

/// These sensors will never have a value.
pub(crate) struct Missing(pub Sensors, pub String);

impl Source for Missing {
    fn read(&mut self, _: u64, readings: &mut Vec<Reading>) {
        readings.extend(self.0.iter().map(|sensor| (sensor, Err(self.1.clone()))));
    }
}

pub struct Poller {
    sensors: Sensors,
    /// A kernel without power management has no such file.
    runtime_status: Option<Result<KeptFile, String>>,
    sources: Vec<Box<dyn Source>>,
}

impl Poller {
    /// Opens the files, which does not wake the card.
    pub fn new(card: &Card, sensors: Sensors) -> Self {
        let mut sources = Vec::<Box<dyn Source>>::new();
        let (mut throttles, mut of_process) = (Vec::new(), Vec::new());
        for sensor in sensors.iter().filter(|_| card.driver != Driver::Nvidia) {
            if sensor.is_per_process() {
                of_process.push(sensor);
            } else if card.driver == Driver::Amdgpu && Sensor::THROTTLES.contains(&sensor) {
                throttles.push(sensor);
            } else {
                sources.push(sysfs::source(card, sensor));
            }
        }
        if !throttles.is_empty() {
            sources.push(gpu_metrics::source(card));
        }
        if !of_process.is_empty() {
            sources.push(fdinfo::source(card));
        }
        if card.driver == Driver::Nvidia {
            sources.push(nvml::source(card, sensors));
        }
        let status = card.device.join("power/runtime_status");
        Self {
            sensors,
            runtime_status: status.exists().then(|| KeptFile::open(&status)),
            sources,
        }
    }

    /// Returns nothing while the card sleeps. `now` is in nanoseconds.
    pub fn poll(&mut self, now: u64) -> Vec<Reading> {
        let mut readings = Vec::new();
        match self.is_awake() {
            Ok(true) => self
                .sources
                .iter_mut()
                .for_each(|source| source.read(now, &mut readings)),
            Ok(false) => self.sources.iter_mut().for_each(|source| source.pause()),
            Err(cause) => Missing(self.sensors, cause).read(now, &mut readings),
        }
        readings.retain(|&(sensor, _)| self.sensors.has(sensor));
        readings
    }

    fn is_awake(&self) -> Result<bool, String> {
        let Some(file) = &self.runtime_status else {
            return Ok(true);
        };
        let status = file.as_ref().map_err(String::clone)?.text()?;
        Ok(matches!(&*status, "active" | "unsupported"))
    }
}
