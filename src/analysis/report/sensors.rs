//! The statistics of the cards' sensors.

use std::ops::Range;

use serde::Serialize;

use crate::json;
use crate::trace::{Process, SensorTrack};

/// Summarises one sensor, from the first stage to the last.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SensorReport {
    /// The card goes by its product name.
    pub gpu: String,
    /// The card's queues have the same id.
    pub gpu_id: i32,
    /// The sensor is of this process's use of the card. With `None`, it is of the whole card.
    #[serde(flatten)]
    pub process: Option<Process>,
    /// The sensor has this name in the catalogue of counters.
    pub name: &'static str,
    /// The catalogue gives the sensor this unit, such as `megahertz`.
    pub unit: &'static str,
    /// There are so many readings, and at least one.
    pub count: u64,
    /// This is the mean of the readings.
    #[serde(serialize_with = "json::number")]
    pub mean: f64,
    /// This is the lowest reading.
    #[serde(serialize_with = "json::number")]
    pub min: f64,
    /// This is the highest reading.
    #[serde(serialize_with = "json::number")]
    pub max: f64,
}

impl SensorReport {
    pub(crate) fn of(track: &SensorTrack, time: &Range<u64>) -> Option<Self> {
        let values = || track.during(time).iter().map(|&(_, value)| value);
        Some(Self {
            gpu: track.gpu.clone(),
            gpu_id: track.gpu_id,
            process: track.process.clone(),
            name: track.sensor.name(),
            unit: track.sensor.unit().name(),
            count: values().len() as u64,
            mean: track.mean_during(time)?,
            min: values().reduce(f64::min)?,
            max: values().reduce(f64::max)?,
        })
    }

    /// Returns the card's name, and the process's if the sensor is about one.
    pub(crate) fn owner(&self) -> String {
        match &self.process {
            Some(process) => format!("{} · {process}", self.gpu),
            None => self.gpu.clone(),
        }
    }
}
