//! A process's device memory: how much it has allocated, what is in that, and the heaps' budgets.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use serde::Serialize;

use super::Process;
use crate::stretch::shared;
use crate::text;

/// Follows the device memory that one process had allocated, over time.
#[derive(Clone, Debug)]
pub struct Memory {
    /// This process allocated the memory.
    pub process: Process,
    /// A heap has a name such as `heap 0 · Radeon`. `None` stands for all heaps together.
    pub heap: Option<String>,
    /// The device knows the heap by this index.
    pub(crate) heap_index: Option<u32>,
    /// Each pair is a time, and the bytes that were allocated from then on.
    pub(crate) levels: Vec<(u64, u64)>,
}

/// Describes the highest point of a [`Memory`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MemoryPeak {
    /// This process allocated the memory.
    #[serde(flatten)]
    pub process: Process,
    /// A heap has a name such as `heap 0 · Radeon`. `None` stands for all heaps together.
    pub heap: Option<String>,
    /// So many bytes were allocated at the peak.
    #[serde(rename = "peak_bytes")]
    pub bytes: u64,
    /// The peak was first reached at this time on the trace's clock.
    #[serde(rename = "time_ns")]
    pub time: u64,
}

impl Memory {
    /// Returns the peak within a window on the trace's clock. Memory that was allocated earlier
    /// and is still held counts too.
    pub fn peak(&self, window: Range<u64>) -> Option<MemoryPeak> {
        let earlier = self
            .levels
            .partition_point(|&(time, _)| time < window.start);
        let &(time, bytes) = self.levels[earlier.saturating_sub(1)..]
            .iter()
            .take_while(|&&(time, _)| time < window.end)
            .min_by_key(|&&(_, bytes)| Reverse(bytes))?;
        Some(MemoryPeak {
            process: self.process.clone(),
            heap: self.heap.clone(),
            bytes,
            time,
        })
    }
}

/// The driver gave these figures of a heap from this time on. The budget is above 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BudgetLevel {
    pub time: u64,
    pub usage: u64,
    pub budget: u64,
}

/// Follows one process's usage of one heap, which includes what the driver allocates for it.
#[derive(Clone, Debug)]
pub(crate) struct Budget {
    pub process: Process,
    pub heap: String,
    pub heap_index: u32,
    pub levels: Vec<BudgetLevel>,
}

/// Describes the moment at which a heap was fullest for its budget. It displays as
/// `game 4242 used 9.0 GiB of a budget of 8.0 GiB on heap 0 · Radeon`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BudgetPeak {
    /// The driver gave the figures for this process.
    #[serde(flatten)]
    pub process: Process,
    /// A heap has a name such as `heap 0 · Radeon`.
    pub heap: String,
    /// So many bytes were in use, with those that the driver had allocated by itself.
    #[serde(rename = "usage_bytes")]
    pub usage: u64,
    /// The process could count on so many bytes.
    #[serde(rename = "budget_bytes")]
    pub budget: u64,
    /// The driver said so at this time on the trace's clock.
    #[serde(rename = "time_ns")]
    pub time: u64,
    /// The heap was over its budget for this long in all.
    #[serde(rename = "over_ns")]
    pub over: u64,
}

impl BudgetPeak {
    /// Returns the usage as a share of the budget, where 1 is all of it.
    pub fn share(&self) -> f64 {
        self.usage as f64 / self.budget as f64
    }

    /// Tells whether the heap went over its budget.
    pub fn is_over(&self) -> bool {
        self.usage > self.budget
    }
}

impl fmt::Display for BudgetPeak {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [usage, budget] = [self.usage, self.budget].map(text::bytes);
        write!(
            f,
            "{} used {usage} of a budget of {budget} on {}",
            self.process, self.heap
        )
    }
}

impl Budget {
    /// The layer repeats the levels when its process ends, so the last one lasts no time.
    pub fn peak(&self, window: &Range<u64>) -> Option<BudgetPeak> {
        let first = self
            .levels
            .partition_point(|level| level.time <= window.start);
        let end = self.levels.partition_point(|level| level.time < window.end);
        let levels = self.levels.get(first.saturating_sub(1)..end)?;
        let share = |level: &BudgetLevel| level.usage as f64 / level.budget as f64;
        let fullest = levels
            .iter()
            .rev()
            .max_by(|a, b| share(a).total_cmp(&share(b)))?;
        let ends = self.levels[first.max(1)..].iter().map(|next| next.time);
        let over = levels
            .iter()
            .zip(ends)
            .filter(|(level, _)| level.usage > level.budget);
        Some(BudgetPeak {
            process: self.process.clone(),
            heap: self.heap.clone(),
            usage: fullest.usage,
            budget: fullest.budget,
            time: fullest.time,
            over: over
                .map(|(level, end)| shared(&(level.time..end), window))
                .sum(),
        })
    }
}

/// Says what was in a process's device memory at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Census {
    /// This process had allocated the memory.
    #[serde(flatten)]
    pub process: Process,
    /// The census was taken at this time on the trace's clock.
    #[serde(rename = "time_ns")]
    pub time: u64,
    /// So many bytes were allocated.
    #[serde(rename = "allocated_bytes")]
    pub allocated: u64,
    /// No buffer or image had ever been bound to so many of them.
    #[serde(rename = "never_bound_bytes")]
    pub never_bound: u64,
    /// So many of them were allocated before the trace began, and may hold anything.
    #[serde(rename = "unknown_bytes")]
    pub unknown: u64,
    /// The largest come first.
    pub resources: Vec<Resources>,
    /// This is true if smaller resources are left out.
    pub cut: bool,
}

/// Describes all the buffers, or all the images, that have one debug name or none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Resources {
    /// The kind is `buffer` or `image`.
    pub kind: &'static str,
    /// The program gave them this name.
    pub name: Option<String>,
    /// Together they take so many bytes.
    pub bytes: u64,
    /// There are so many.
    pub count: u64,
}

impl Census {
    /// Returns each process's census of the most memory within a window. Of several, that with the
    /// most resources tells most, and then the latest.
    pub(crate) fn at_peaks<'a>(
        all: &'a [Self],
        window: &Range<u64>,
    ) -> impl Iterator<Item = &'a Self> {
        let rank = |census: &&Self| {
            let sizes = census.resources.iter().map(|resources| resources.bytes);
            (census.allocated, sizes.fold(0, u64::saturating_add))
        };
        all.chunk_by(|a, b| a.process == b.process)
            .filter_map(move |of_process| {
                let within = of_process
                    .iter()
                    .filter(|census| window.contains(&census.time));
                within.max_by_key(rank)
            })
    }
}
