//! Arithmetic on stretches of time.

use std::ops::Range;

/// Returns the length of a stretch, which is 0 if it runs backwards.
pub fn length(time: &Range<u64>) -> u64 {
    time.end.saturating_sub(time.start)
}

/// Returns how much time two stretches share.
#[inline]
pub fn shared(a: &Range<u64>, b: &Range<u64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

/// Returns the items that reach into `time`. Both their starts and their ends must be in order.
pub fn overlapping<'a, T>(
    items: &'a [T],
    time_of: fn(&T) -> &Range<u64>,
    time: &Range<u64>,
) -> &'a [T] {
    let items = &items[items.partition_point(|item| time_of(item).end <= time.start)..];
    &items[..items.partition_point(|item| time_of(item).start < time.end)]
}

/// Collects the parts of some time that lie inside given stretches, and those that lie outside.
#[derive(Default)]
pub struct Split {
    pub inside: Vec<Range<u64>>,
    pub outside: Vec<Range<u64>>,
}

impl Split {
    /// Adds the parts of `whole`. The `stretches` must be in order, and must not overlap.
    pub fn add(&mut self, whole: Range<u64>, stretches: &[Range<u64>]) {
        let ended = stretches.partition_point(|stretch| stretch.end <= whole.start);
        let mut now = whole.start;
        for stretch in stretches[ended..]
            .iter()
            .take_while(|stretch| stretch.start < whole.end)
        {
            let part = stretch.start.max(now)..stretch.end.min(whole.end);
            self.outside.push(now..part.start);
            now = part.end;
            self.inside.push(part);
        }
        self.outside.push(now..whole.end);
    }
}
