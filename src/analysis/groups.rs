//! Sorts many items into many groups, in a time that grows in proportion to both.

use std::ops::Range;

/// Holds items group by group. Within a group they keep their order.
pub struct Groups<T> {
    items: Vec<T>,
    /// Each group ends at this index of `items`, where the next begins.
    ends: Vec<u32>,
}

impl<T: Copy + Default> Groups<T> {
    /// `items` is called twice, and gives each item with the number of its group.
    pub fn new<I: Iterator<Item = (u32, T)>>(groups: usize, items: impl Fn() -> I) -> Self {
        let mut ends = vec![0u32; groups];
        items().for_each(|(group, _)| ends[group as usize] += 1);
        let mut count = 0;
        for end in &mut ends {
            count += std::mem::replace(end, count);
        }
        let mut sorted = vec![T::default(); count as usize];
        for (group, item) in items() {
            let end = &mut ends[group as usize];
            sorted[*end as usize] = item;
            *end += 1;
        }
        Self {
            items: sorted,
            ends,
        }
    }

    pub fn get(&self, group: u32) -> &[T] {
        &self.items[self.range(group)]
    }

    /// Returns the numbers of the groups that have items.
    pub fn occupied(&self) -> impl Iterator<Item = u32> {
        (0..self.ends.len() as u32).filter(|&group| !self.range(group).is_empty())
    }

    fn range(&self, group: u32) -> Range<usize> {
        let start = group
            .checked_sub(1)
            .map_or(0, |before| self.ends[before as usize]);
        start as usize..self.ends[group as usize] as usize
    }
}
