//! Arithmetic on stretches of time.

use std::ops::Range;

/// 0 for one that runs backwards.
pub fn length(time: &Range<u64>) -> u64 {
    time.end.saturating_sub(time.start)
}

/// How much time two stretches share.
#[inline]
pub fn shared(a: &Range<u64>, b: &Range<u64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

/// Sorts the parts of `whole` into those inside `stretches` and those outside.
pub fn split(
    whole: Range<u64>,
    stretches: &[Range<u64>],
    inside: &mut Vec<Range<u64>>,
    outside: &mut Vec<Range<u64>>,
) {
    let first = stretches.partition_point(|it| it.end <= whole.start);
    let mut at = whole.start;
    for stretch in stretches[first..]
        .iter()
        .take_while(|it| it.start < whole.end)
    {
        let part = stretch.start.max(at)..stretch.end.min(whole.end);
        outside.push(at..part.start);
        at = part.end;
        inside.push(part);
    }
    outside.push(at..whole.end);
}
