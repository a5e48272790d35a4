//! Compares what two sets of runs had in their device memory at the peak.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::distribution::median;
use crate::select::Filter;
use crate::trace::{Census, Trace};

const ALLOCATED: &str = "allocated";
const NEVER_BOUND: &str = "never_bound";

/// Says how a part of the memory at the peak has changed. Each size is the median of the runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MemoryChange {
    /// The kind is `allocated` for all memory, `never_bound`, `buffer` or `image`.
    pub kind: &'static str,
    /// The buffers or images have this debug name.
    pub name: Option<String>,
    /// The old runs had so many bytes. It is `None` if their lists may have left the part out.
    pub old_bytes: Option<u64>,
    /// The new runs had so many bytes. It is `None` if their lists may have left the part out.
    pub new_bytes: Option<u64>,
}

type Part = (&'static str, Option<String>);

/// Holds the parts of one run, with all its processes together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemorySample {
    bytes: BTreeMap<Part, u64>,
    /// A part that is not listed has less than this, if the list is cut.
    unlisted_below: u64,
}

impl MemorySample {
    /// A trace that began after its program does not know what is in its memory, and has no sample.
    pub fn of(trace: &Trace, filter: &Filter) -> Option<Self> {
        let mut sample = Self::default();
        for census in Census::at_peaks(&trace.censuses, &filter.window(trace)) {
            if !filter.takes_process(&census.process) {
                continue;
            }
            if census.unknown > 0 {
                return None;
            }
            let totals = [
                ((ALLOCATED, None), census.allocated),
                ((NEVER_BOUND, None), census.never_bound),
            ];
            let resources = census
                .resources
                .iter()
                .map(|group| ((group.kind, group.name.clone()), group.bytes));
            for (part, bytes) in resources.chain(totals) {
                let sum = sample.bytes.entry(part).or_default();
                *sum = sum.saturating_add(bytes);
            }
            let smallest = census.resources.last().filter(|_| census.cut);
            sample.unlisted_below = sample
                .unlisted_below
                .max(smallest.map_or(0, |group| group.bytes));
        }
        (!sample.bytes.is_empty()).then_some(sample)
    }
}

/// Returns the least and the most that the part can have had.
fn bounds(runs: &[MemorySample], part: &Part) -> [u64; 2] {
    let sizes = |unlisted: fn(&MemorySample) -> u64| {
        median(
            runs.iter()
                .map(|run| run.bytes.get(part).copied().unwrap_or(unlisted(run))),
        )
    };
    [sizes(|_| 0), sizes(|run| run.unlisted_below)]
}

/// Lists the totals first, and then the resources with the largest growth first.
pub fn compare(old: &[MemorySample], new: &[MemorySample]) -> Vec<MemoryChange> {
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let parts = BTreeSet::from_iter(old.iter().chain(new).flat_map(|run| run.bytes.keys()));
    let mut changes = Vec::new();
    for part in parts {
        let ([old_least, old_most], [new_least, new_most]) = (bounds(old, part), bounds(new, part));
        if new_least > old_most || new_most < old_least {
            let (kind, name) = part.clone();
            changes.push(MemoryChange {
                kind,
                name,
                old_bytes: (old_least == old_most).then_some(old_least),
                new_bytes: (new_least == new_most).then_some(new_least),
            });
        }
    }
    changes.sort_by_key(|change| {
        let [old, new] =
            [change.old_bytes, change.new_bytes].map(|bytes| i128::from(bytes.unwrap_or(0)));
        (
            change.kind != ALLOCATED,
            change.kind != NEVER_BOUND,
            Reverse(new - old),
        )
    });
    changes
}
