//! Finds what was different about the card during a slow frame.

use std::fmt;
use std::ops::Range;

use serde::Serialize;
use stagelight_format::counters::sensors::Sensor;

use crate::distribution::median;
use crate::trace::{Frame, FrameTrack, SensorTrack, Trace};

/// A clock has fallen if it is below this share of its usual rate.
const FALLEN: f64 = 0.9;
const PERIODS_AROUND: u64 = 3;

/// Describes something that coincided with a slow frame, and not with most of its peers. It displays
/// as a clause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Coincidence {
    /// A clock of the card had fallen by a tenth or more.
    ClockFell {
        /// The sensor is `gpu_clock` or `memory_clock`.
        sensor: &'static str,
        /// The clock ran at this rate.
        mhz: u64,
        /// The clock ran at this rate in the peers, as a median.
        usual_mhz: u64,
    },
    /// The card was throttling.
    Throttled {
        /// The sensor is `throttle_power`, `throttle_thermal` or `throttle_other`.
        sensor: &'static str,
    },
    /// A heap was over its budget.
    OverBudget {
        /// A heap has a name such as `heap 0 · Radeon`.
        heap: String,
    },
}

/// Says what a card does while one of [`Sensor::THROTTLES`] is 1.
pub fn throttling(sensor: Option<Sensor>) -> &'static str {
    match sensor {
        Some(Sensor::ThrottlePower) => "throttled by its power limit",
        Some(Sensor::ThrottleThermal) => "throttled by heat",
        _ => "throttled",
    }
}

impl fmt::Display for Coincidence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ClockFell {
                sensor,
                mhz,
                usual_mhz,
            } => write!(f, "{sensor} fell from {usual_mhz} to {mhz} MHz"),
            Self::Throttled { sensor } => {
                write!(f, "the card was {}", throttling(Sensor::named(sensor)))
            }
            Self::OverBudget { heap } => write!(f, "{heap} was over its budget"),
        }
    }
}

/// A card slows down when it is left idle, so its sensors count only if `gpu_grew`.
pub fn coincidences(
    trace: &Trace,
    track: &FrameTrack,
    frame: &Frame,
    peers: &[Range<u64>],
    gpu_grew: bool,
) -> Vec<Coincidence> {
    let are_few = |peers_alike: usize| peers_alike * 2 <= peers.len();
    // Readings are sparse, and the one nearest to a peer may be the slow frame's. So a peer's reach
    // goes further on its far side.
    let around_peers = |track: &SensorTrack| {
        let reach = track.period.saturating_mul(PERIODS_AROUND);
        peers.iter().map(move |peer| {
            if peer.start < frame.start() {
                peer.start.saturating_sub(reach)..peer.end
            } else {
                peer.start..peer.end.saturating_add(reach)
            }
        })
    };
    let gpu_id = frame
        .queue
        .filter(|_| gpu_grew)
        .map(|queue| trace.queues[queue as usize].gpu_id);
    let readings = |sensor| trace.sensor(gpu_id?, sensor);
    let fall = |sensor: Sensor| {
        let clock = readings(sensor)?;
        // A GPU that dozes at the moment of the reading has a clock of 0.
        let mhz_during = |time: &Range<u64>| {
            let rates = clock
                .during(time)
                .iter()
                .map(|&(_, mhz)| mhz.round() as u64);
            Some(median(rates.filter(|&mhz| mhz > 0))).filter(|&mhz| mhz > 0)
        };
        let (mhz, usual_mhz) = (
            mhz_during(&frame.time)?,
            median(around_peers(clock).filter_map(|time| mhz_during(&time))),
        );
        (mhz as f64 <= usual_mhz as f64 * FALLEN).then_some(Coincidence::ClockFell {
            sensor: sensor.name(),
            mhz,
            usual_mhz,
        })
    };
    let throttle = |sensor: Sensor| {
        let flag = readings(sensor)?;
        let share = |time: &Range<u64>| flag.mean_during(time).unwrap_or(0.0);
        let throttled_peers = around_peers(flag).filter(|time| share(time) > 0.5).count();
        (share(&frame.time) > 0.0 && are_few(throttled_peers)).then_some(Coincidence::Throttled {
            sensor: sensor.name(),
        })
    };
    let budgets = trace
        .budgets
        .iter()
        .filter(|budget| budget.process.pid == track.process.pid);
    let over = budgets.filter(|budget| {
        let is_over = |time: &&Range<u64>| budget.peak(time).is_some_and(|peak| peak.is_over());
        is_over(&&frame.time) && are_few(peers.iter().filter(is_over).count())
    });
    let falls = [Sensor::Clock, Sensor::MemoryClock]
        .into_iter()
        .filter_map(fall);
    falls
        .chain(Sensor::THROTTLES.into_iter().filter_map(throttle))
        .chain(over.map(|budget| Coincidence::OverBudget {
            heap: budget.heap.clone(),
        }))
        .collect()
}
