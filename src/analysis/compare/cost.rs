//! Compares what a stage or a frame costs on average, with the loading at the start set apart.
//!
//! Loading varies far more than the rest of a run, and would drown it. So the steady part gives the
//! main figure. Nothing is dropped: a second figure puts the rest back in.

use serde::{Deserialize, Serialize};

use super::noise::{Method, Observation, Shift, mean};
use super::sample::{NOISE_OF_RARE_STAGES, Sample, assumed_noise, rounded};
use crate::distribution::Distribution;

/// The figure with the loading is a second chance of a false alarm, so it gets only this fraction
/// of the first one's.
const SECOND_LOOK_STRICTNESS: usize = 5;

/// Holds what one stage, or the frames of one track, cost in one run. Saved baselines have these
/// fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cost {
    pub count: u64,
    pub total_ns: u64,
    /// So many of the executions came after the loading, and within a frame if there are frames.
    steady_count: u64,
    steady_ns: u64,
    /// The steady executions ran in so many frames. It is 0 if the cost is not counted by frames.
    frames: u64,
    /// The loading lasted so many frames, or without frames so many executions.
    loading: u64,
    /// Executions also ran in so many frames before the loading, which have no frame time.
    #[serde(default)]
    pub(super) untimed_frames: u64,
    /// Going by this run alone, the steady mean differs by this share from run to run.
    noise: f64,
}

impl Cost {
    /// `steady` is a part of `all`.
    pub fn new(all: &[u64], steady: &[u64], frames: usize, loading: usize) -> Self {
        let times = Distribution::of(&mut steady.to_vec());
        // A single hiccup says little of the next run, however long it is.
        let hiccup = (times.max - times.p50) as f64 / times.total.max(1) as f64;
        let spread = if steady.is_empty() {
            0.0
        } else {
            Sample::of(steady).spread
        };
        Self {
            count: all.len() as u64,
            total_ns: all.iter().copied().fold(0, u64::saturating_add),
            steady_count: times.count,
            steady_ns: times.total,
            frames: frames as u64,
            loading: loading as u64,
            untimed_frames: 0,
            noise: rounded(assumed_noise(times.count, spread).max(hiccup)),
        }
    }

    /// Describes executions of which nothing else is known.
    pub fn of_total(count: u64, total_ns: u64) -> Self {
        Self {
            count,
            total_ns,
            steady_count: count,
            steady_ns: total_ns,
            noise: NOISE_OF_RARE_STAGES,
            ..Self::default()
        }
    }

    /// Returns the mean of a steady execution, or of any if none is steady.
    pub fn per_execution(&self) -> Observation {
        let (time, count) = match self.steady_count {
            0 => (self.total_ns, self.count),
            count => (self.steady_ns, count),
        };
        Observation {
            value: time as f64 / count.max(1) as f64,
            assumed_noise: self.noise,
        }
    }

    fn steady_units(&self, per_frame: bool) -> f64 {
        (if per_frame {
            self.frames
        } else {
            self.steady_count
        }) as f64
    }

    fn steady(&self, per_frame: bool) -> Observation {
        Observation {
            value: self.steady_ns as f64 / self.steady_units(per_frame).max(1.0),
            assumed_noise: self.noise,
        }
    }

    /// Returns the mean with the loading, as it would be if `units` steady frames or executions
    /// followed. Otherwise the shorter of two runs would seem the slower.
    fn whole(&self, per_frame: bool, units: f64) -> Observation {
        let apart = self.total_ns.saturating_sub(self.steady_ns) as f64;
        let total = apart + self.steady(per_frame).value * units;
        Observation {
            value: total,
            assumed_noise: self
                .noise
                .max(NOISE_OF_RARE_STAGES * apart / total.max(1.0)),
        }
    }
}

/// Says what a time is the time of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Per {
    Execution,
    Frame,
    Run,
}

/// Says how a mean has changed.
#[derive(Clone, Copy, Debug)]
pub struct CostShift {
    pub shift: Shift,
    pub per: Per,
    /// All executions belong to the loading, or lie outside the frames.
    pub is_startup: bool,
    /// This puts the loading back in, if any has been set apart.
    pub with_loading: Option<Shift>,
}

/// Each side must have at least one cost.
pub fn compare(old: &[Cost], new: &[Cost], method: Method) -> CostShift {
    let both = || old.iter().chain(new);
    let shift = |method: Method, observe: &dyn Fn(&Cost) -> Observation| {
        let [old, new] = [old, new].map(|side| Vec::from_iter(side.iter().map(observe)));
        method.shift(&old, &new)
    };
    let is_startup = both().all(|cost| cost.steady_count == 0);
    let per_frame = !is_startup && both().all(|cost| cost.frames > 0);
    let plain = |shift| CostShift {
        shift,
        per: if per_frame {
            Per::Frame
        } else {
            Per::Execution
        },
        is_startup,
        with_loading: None,
    };
    // What runs outside the frames does not grow with their number, so all of it counts.
    if is_startup && both().any(|cost| cost.count != old[0].count) {
        let total = |cost: &Cost| Observation {
            value: cost.total_ns as f64,
            assumed_noise: cost.noise,
        };
        return CostShift {
            per: Per::Run,
            ..plain(shift(method, &total))
        };
    }
    let has_gap = both().any(|cost| cost.steady_count == 0);
    if has_gap && !per_frame {
        return plain(shift(method, &Cost::per_execution));
    }

    let average =
        |figure: &dyn Fn(&Cost) -> f64| mean(Vec::from_iter(both().map(figure)).into_iter());
    let steady_units = average(&|cost| cost.steady_units(per_frame));
    let units_apart = |cost: &Cost| cost.loading.saturating_add(cost.untimed_frames) as f64;
    let all_units = steady_units + average(&units_apart);
    let whole = |method| {
        shift(method, &|cost| {
            let whole = cost.whole(per_frame, all_units - units_apart(cost));
            Observation {
                value: whole.value / all_units.max(1.0),
                ..whole
            }
        })
    };
    if has_gap || !load_alike(old, new) {
        return plain(whole(method));
    }
    let has_loading = both().any(|cost| cost.total_ns > cost.steady_ns);
    let second_look = Method {
        family: method.family.max(1) * SECOND_LOOK_STRICTNESS,
        ..method
    };
    CostShift {
        with_loading: has_loading.then(|| whole(second_look)),
        ..plain(shift(method, &|cost| cost.steady(per_frame)))
    }
}

/// A slow start that only one side has is no loading, but a change.
fn load_alike(old: &[Cost], new: &[Cost]) -> bool {
    /// A short loading varies by a few frames.
    const LEEWAY: f64 = 3.0;
    let [old, new] = [old, new].map(|side| mean(side.iter().map(|cost| cost.loading as f64)));
    let (shorter, longer) = (old.min(new), old.max(new));
    longer <= 1.5 * shorter + LEEWAY * shorter.min(1.0)
}
