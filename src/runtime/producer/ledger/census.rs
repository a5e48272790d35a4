//! Keeps the sums for a census of memory: the bound resources by name, and what was never bound.
//!
//! A program's thread takes a census when it begins to release memory at a peak. So the sums are
//! kept up to date, and a census takes no longer for a million resources than for a hundred.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stagelight_format::facts::MemoryCensus;
use stagelight_format::facts::memory_census::Group;
use stagelight_format::limits;
use stagelight_format::timeline::Resource;

/// A smaller gap between two resources is padding, and counts as bound. That also bounds the number
/// of ranges in an allocation.
const LEAST_GAP: u64 = 4096;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct GroupKey {
    is_image: bool,
    name: Option<Arc<str>>,
}

/// Holds the parts of an allocation that have ever been bound.
struct Coverage {
    bytes: u64,
    /// This maps the start of each range to its end.
    ranges: BTreeMap<u64, u64>,
}

impl Coverage {
    fn covered(&self) -> u64 {
        self.ranges.iter().map(|(start, end)| end - start).sum()
    }

    /// Returns how many bytes are newly covered.
    fn cover(&mut self, range: Range<u64>) -> u64 {
        let (mut start, mut end) = (range.start.min(self.bytes), range.end.min(self.bytes));
        let mut covered_before = 0;
        while let Some((&other_start, &other_end)) = self
            .ranges
            .range(..end.saturating_add(LEAST_GAP))
            .next_back()
            && other_end.saturating_add(LEAST_GAP) > start
        {
            self.ranges.remove(&other_start);
            covered_before += other_end - other_start;
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        self.ranges.insert(start, end);
        end - start - covered_before
    }
}

/// The first part of each key is the device.
#[derive(Default)]
pub struct Sums {
    names: FxHashMap<(u64, Resource), Arc<str>>,
    /// Each group has its bytes and its number of resources.
    groups: FxHashMap<GroupKey, (u64, u64)>,
    by_size: BTreeSet<(u64, GroupKey)>,
    /// This has the allocations whose binds have all been seen, by the handle of the memory.
    followed: FxHashMap<(u64, u64), Coverage>,
    followed_bytes: u64,
    covered_bytes: u64,
    bound_bytes: u64,
    named_bytes: u64,
}

impl Sums {
    pub fn follow(&mut self, memory: (u64, u64), bytes: u64) {
        self.followed_bytes += bytes;
        self.followed.insert(
            memory,
            Coverage {
                bytes,
                ranges: BTreeMap::new(),
            },
        );
    }

    #[inline]
    pub fn free(&mut self, memory: (u64, u64)) {
        if !self.followed.is_empty()
            && let Some(coverage) = self.followed.remove(&memory)
        {
            self.followed_bytes -= coverage.bytes;
            self.covered_bytes -= coverage.covered();
        }
    }

    /// Something was bound unseen, and it could have been to any allocation.
    pub fn follow_nothing(&mut self) {
        self.followed.clear();
        (self.followed_bytes, self.covered_bytes) = (0, 0);
    }

    pub fn cover(&mut self, memory: (u64, u64), range: Range<u64>) {
        if let Some(coverage) = self.followed.get_mut(&memory) {
            self.covered_bytes += coverage.cover(range);
        }
    }

    pub fn add(&mut self, resource: (u64, Resource), bytes: u64) {
        self.change(resource, |sum| sum + bytes, |count| count + 1);
    }

    pub fn remove(&mut self, resource: (u64, Resource), bytes: u64) {
        self.change(resource, |sum| sum - bytes, |count| count - 1);
    }

    fn change(
        &mut self,
        resource: (u64, Resource),
        bytes: impl Fn(u64) -> u64,
        count: fn(u64) -> u64,
    ) {
        let key = GroupKey {
            is_image: matches!(resource, (_, Resource::Image(_))),
            name: self.names.get(&resource).cloned(),
        };
        self.bound_bytes = bytes(self.bound_bytes);
        if key.name.is_some() {
            self.named_bytes = bytes(self.named_bytes);
        }
        let (old_bytes, old_count) = self.groups.remove(&key).unwrap_or_default();
        self.by_size.remove(&(old_bytes, key.clone()));
        if count(old_count) > 0 {
            self.by_size.insert((bytes(old_bytes), key.clone()));
            self.groups
                .insert(key, (bytes(old_bytes), count(old_count)));
        }
    }

    /// The resource must not be among the added ones while its name changes.
    pub fn set_name(&mut self, resource: (u64, Resource), name: Option<&str>) {
        match name {
            Some(name) => self.names.insert(resource, name.into()),
            None => self.names.remove(&resource),
        };
    }

    pub fn forget_names(&mut self, device: u64) {
        self.names.retain(|&(owner, _), _| owner != device);
    }

    pub fn knows_no_resource(&self) -> bool {
        self.names.is_empty() && self.groups.is_empty()
    }

    /// The rank decides between two peaks of the same size: the higher one tells more.
    pub fn rank(&self) -> [u64; 3] {
        [self.bound_bytes, self.covered_bytes, self.named_bytes]
    }

    pub fn census(&self, allocated_bytes: u64) -> MemoryCensus {
        let largest = self
            .by_size
            .iter()
            .rev()
            .take(limits::RESOURCE_GROUPS_LISTED);
        let group = |(bytes, key): &(u64, GroupKey)| Group {
            is_image: key.is_image,
            name: key.name.as_deref().unwrap_or_default().into(),
            bytes: *bytes,
            count: self.groups[key].1,
        };
        MemoryCensus {
            allocated_bytes,
            never_bound_bytes: self.followed_bytes - self.covered_bytes,
            unknown_bytes: allocated_bytes - self.followed_bytes,
            groups: largest.map(group).collect(),
            is_cut: self.by_size.len() > limits::RESOURCE_GROUPS_LISTED,
            ..MemoryCensus::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_page_counts_once_however_binds_overlap(binds in prop::collection::vec((0..64u64, 1..20u64), 0..12)) {
            let mut sums = Sums::default();
            sums.follow((0, 0), 64 * LEAST_GAP);
            let mut pages = BTreeSet::new();
            for (first, count) in binds {
                sums.cover((0, 0), first * LEAST_GAP..(first + count) * LEAST_GAP);
                pages.extend(first..(first + count).min(64));
            }
            let never_bound = sums.census(64 * LEAST_GAP).never_bound_bytes;
            prop_assert_eq!(never_bound, (64 - pages.len() as u64) * LEAST_GAP);
            sums.free((0, 0));
            prop_assert_eq!(sums.census(0), MemoryCensus::default());
        }
    }
}
