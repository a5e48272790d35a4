//! Compares the clocks at which two sets of runs ran, and the energy that they took.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use stagelight_format::counters::sensors::Sensor;

use super::noise::{mean, on_both_sides};
use crate::stretch::length;
use crate::text;
use crate::trace::{Frame, FrameTrack, Trace};

/// Clocks that differ by more than this share get a warning.
const CLOCK_TOLERANCE: f64 = 0.03;
/// With fewer readings of power, a run has no figure of energy.
const FEWEST_READINGS: usize = 3;

/// Says how much energy the whole card took for each frame of one track. It has no verdict, because
/// a card's own meter is rough.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EnergyChange {
    /// The track has this name.
    pub name: String,
    /// A frame of the old runs took so many joules, as a mean.
    pub old_joules: f64,
    /// A frame of the new runs took so many joules, as a mean.
    pub new_joules: f64,
}

/// Each track of frames has, under its name, the joules for a frame of each run.
pub type Energies = BTreeMap<String, Vec<f64>>;

/// Returns the mean clock at which the run's work ran, in MHz. An idle card's clock does not count.
pub fn working_clock(trace: &Trace) -> Option<u64> {
    let (mut cycles, mut time) = (0.0, 0.0);
    for queue in trace.queues() {
        let Some(clock) = trace.sensor(queue.gpu_id, Sensor::Clock) else {
            continue;
        };
        for busy in queue.busy_stretches() {
            let readings = clock.during(&busy);
            let weight = length(&busy) as f64 / readings.len() as f64;
            for &(_, mhz) in readings.iter().filter(|&&(_, mhz)| mhz > 0.0) {
                cycles += mhz * weight;
                time += weight;
            }
        }
    }
    (time > 0.0).then(|| (cycles / time).round() as u64)
}

/// Each side has the clock of each run that has one.
pub fn difference_in_clocks(old: &[u64], new: &[u64]) -> Option<String> {
    let [old, new] = [old, new].map(|runs| mean(runs.iter().map(|&mhz| mhz as f64)));
    let differ = old > 0.0 && new > 0.0 && (new / old - 1.0).abs() > CLOCK_TOLERANCE;
    differ.then(|| {
        let change = text::change(new / old - 1.0);
        format!("the GPU ran at different clocks: {old:.0} MHz, and {new:.0} MHz ({change}); that alone changes its times")
    })
}

pub fn add_energy(
    energies: &mut Energies,
    trace: &Trace,
    track: &FrameTrack,
    indices: Range<usize>,
) {
    let joules = || {
        let frames = &track.frames()[indices];
        let frames = &frames[frames.iter().position(Frame::has_frame_time)?..];
        let time = frames.first()?.start()..frames.last()?.end();
        let gpu_id = trace.queues()[frames[0].queue? as usize].gpu_id;
        let power = trace.sensor(gpu_id, Sensor::Power)?;
        let watts = power
            .mean_during(&time)
            .filter(|_| power.during(&time).len() >= FEWEST_READINGS)?;
        Some(watts * length(&time) as f64 / 1e9 / frames.len() as f64)
    };
    if let Some(joules) = joules() {
        energies.entry(track.name.clone()).or_default().push(joules);
    }
}

pub fn compare_energy(old: &Energies, new: &Energies) -> Vec<EnergyChange> {
    let change = |name: &String| {
        let [old_joules, new_joules] = [old, new].map(|side| mean(side[name].iter().copied()));
        EnergyChange {
            name: name.clone(),
            old_joules,
            new_joules,
        }
    };
    on_both_sides(old, new).map(change).collect()
}
