//! Perfetto wants the slices of a track to nest. Those of a file may cross.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::session::Times;

/// Perfetto drops slices some hundreds deep, as markers that never end would be. Calls get the
/// room below the deepest marker.
const DEEPEST_MARKER: usize = 64;
const DEEPEST_CALL: usize = 128;

pub struct Span<T> {
    pub times: Times,
    pub is_call: bool,
    /// 0 is the thread's own track. Slices on the others do not overlap at all.
    pub lane: u32,
    pub subject: T,
}

/// Sorts by start, parents first, and gives each a lane. Where a marker crosses a call, the call
/// keeps the thread's track.
pub fn arrange<T>(spans: &mut [Span<T>]) {
    spans.sort_by_key(|span| (span.times.start, Reverse(span.times.end), span.is_call));
    let mut open: Vec<usize> = Vec::new();
    for index in 0..spans.len() {
        let (times, is_call) = (spans[index].times, spans[index].is_call);
        let mut nests = true;
        while let Some(parent) = open.last().map(|&parent| &mut spans[parent]) {
            if parent.times.end > times.start {
                nests = times.end <= parent.times.end;
                if nests || parent.is_call || !is_call {
                    break;
                }
                (parent.lane, nests) = (1, true);
            }
            open.pop();
        }
        let deepest = if is_call {
            DEEPEST_CALL
        } else {
            DEEPEST_MARKER
        };
        if nests && open.len() < deepest {
            open.push(index)
        } else {
            spans[index].lane = 1
        }
    }

    let mut free_from = BinaryHeap::new();
    for span in spans.iter_mut().filter(|span| span.lane != 0) {
        span.lane = match free_from.peek() {
            Some(&Reverse((time, lane))) if time <= span.times.start => {
                free_from.pop();
                lane
            }
            _ => free_from.len() as u32 + 1,
        };
        free_from.push(Reverse((span.times.end, span.lane)));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_two_slices_of_a_lane_cross(
            shapes in prop::collection::vec((0..30u64, 0..12u64, any::<bool>()), 0..40)
        ) {
            let span = |&(start, length, is_call)| Span {
                times: Times { start, end: start + length },
                is_call,
                lane: 0,
                subject: (),
            };
            let mut spans: Vec<_> = shapes.iter().map(span).collect();
            arrange(&mut spans);
            for (index, first) in spans.iter().enumerate() {
                for second in spans[index + 1..].iter().filter(|other| other.lane == first.lane) {
                    let (first, second) = (first.times, second.times);
                    prop_assert!(first.end <= second.start || second.end <= first.end);
                }
            }
        }
    }
}
