//! The readings of the cards' sensors.

use std::collections::BTreeMap;
use std::ops::Range;

use stagelight_format::counters::sensors::{self, Sensor};

use super::{Process, Trace};

/// Holds one sensor of one card, or of one process's use of it.
#[derive(Clone, Debug)]
pub(crate) struct SensorTrack {
    pub gpu: String,
    pub gpu_id: i32,
    pub process: Option<Process>,
    pub sensor: Sensor,
    pub period: u64,
    /// Each reading is a time and a finite value. They are in order.
    pub readings: Vec<(u64, f64)>,
}

impl SensorTrack {
    /// Returns the readings within a time, or else the nearest one, unless that is over a period
    /// away.
    pub fn during(&self, time: &Range<u64>) -> &[(u64, f64)] {
        let first = self.readings.partition_point(|&(at, _)| at < time.start);
        let end = self.readings.partition_point(|&(at, _)| at <= time.end);
        if first < end {
            return &self.readings[first..end];
        }
        let distance = |&index: &usize| {
            let (at, _) = self.readings[index];
            at.abs_diff(time.start).min(at.abs_diff(time.end))
        };
        let neighbours = first.saturating_sub(1)..self.readings.len().min(first + 1);
        let nearest = neighbours
            .min_by_key(distance)
            .filter(|index| distance(index) <= self.period);
        nearest.map_or(&[], |index| &self.readings[index..=index])
    }

    pub fn mean_during(&self, time: &Range<u64>) -> Option<f64> {
        let readings = self.during(time);
        let sum: f64 = readings.iter().map(|&(_, value)| value).sum();
        (!readings.is_empty()).then(|| sum / readings.len() as f64)
    }
}

/// Gives the first cause for which a card's sensor had no reading, by the card's name.
#[derive(Clone, Debug, Default)]
pub(crate) struct LeftOut(pub BTreeMap<String, BTreeMap<Sensor, String>>);

impl LeftOut {
    pub fn sentences(&self) -> Vec<String> {
        let of_card = |(gpu, causes): (&String, &BTreeMap<_, _>)| {
            let clauses = sensors::say_missing(causes.clone()).into_iter();
            Vec::from_iter(clauses.map(|clause| format!("{gpu} gave {clause}")))
        };
        self.0.iter().flat_map(of_card).collect()
    }

    pub fn causes(&self, sensor: Sensor) -> impl Iterator<Item = (&String, &String)> {
        self.0
            .iter()
            .filter_map(move |(gpu, causes)| Some((gpu, causes.get(&sensor)?)))
    }
}

impl Trace {
    /// Returns a sentence for each cause for which sensors of a card were left out.
    pub fn sensors_left_out(&self) -> Vec<String> {
        self.left_out.sentences()
    }

    pub(crate) fn sensor(&self, gpu_id: i32, sensor: Sensor) -> Option<&SensorTrack> {
        let mut tracks = self.sensors.iter();
        tracks.find(|track| track.gpu_id == gpu_id && track.sensor == sensor)
    }

    /// Returns the part of a window in which the GPU was at work. Sensors are read while a program
    /// loads too, and an idle card says little.
    pub(crate) fn at_work(&self, window: &Range<u64>) -> Range<u64> {
        if self.queues.is_empty() {
            return window.clone();
        }
        let start = window.start.max(self.span.start);
        start..window.end.min(self.span.end).max(start)
    }
}
