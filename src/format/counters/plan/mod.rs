//! Divides counters among passes, because hardware takes only some of them together.

mod packing;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;

use super::{BackEnd, Counter};

#[derive(Debug, PartialEq)]
pub struct Plan<'a> {
    /// The largest first. Each holds all the statistics and sensors, and is in the order of the ids.
    pub passes: Vec<Vec<&'a Counter>>,
    /// These need several passes even alone, and work is never executed twice.
    pub impossible: Vec<&'a Counter>,
}

/// `fits_one_pass` gets the ids of hardware counters. The plan depends on nothing but the
/// counters and its answers, so the layer and the command reach the same one.
pub fn plan<'a>(
    counters: &[&'a Counter],
    mut fits_one_pass: impl FnMut(&[u32]) -> bool,
) -> Plan<'a> {
    let (free, hardware): (Vec<&Counter>, Vec<_>) = counters
        .iter()
        .partition(|counter| counter.back_end != BackEnd::Hardware);
    let (mut sets, impossible) = packing::pack(hardware.len(), |set| {
        fits_one_pass(&Vec::from_iter(set.iter().map(|&index| hardware[index].id)))
    });
    if sets.is_empty() && !free.is_empty() {
        sets.push(Vec::new());
    }
    let pass = |set: Vec<usize>| {
        let mut pass = free.clone();
        pass.extend(set.into_iter().map(|index| hardware[index]));
        pass.sort_by_key(|counter| counter.id);
        pass
    };
    Plan {
        passes: sets.into_iter().map(pass).collect(),
        impossible: impossible
            .into_iter()
            .map(|index| hardware[index])
            .collect(),
    }
}

impl<'a> Plan<'a> {
    /// The counters of other passes that the pass at `index`, from 0, does not have.
    pub fn left_out_of(&self, index: usize) -> Vec<&'a Counter> {
        let mut counters = left_out(&self.passes, index..index + 1, |counter| counter.id);
        counters.sort_by_key(|counter| counter.id);
        counters
    }
}

/// The counters that only passes outside `collected`, counted from 0, have.
pub fn left_out<T: Copy>(passes: &[Vec<T>], collected: Range<usize>, id: fn(T) -> u32) -> Vec<T> {
    let inside = passes.iter().take(collected.end).skip(collected.start);
    let mut seen: HashSet<_> = inside.flatten().copied().map(id).collect();
    let all = passes.iter().flatten().copied();
    all.filter(|&item| seen.insert(id(item))).collect()
}
