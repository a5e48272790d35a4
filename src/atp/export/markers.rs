//! Pairs a thread's begins and ends, which may be unbalanced.

use crate::session::{Marker, Times, Title};

/// At least one of the two is there. Each has its position among the thread's marker lines.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub begin: Option<(usize, &'a Title)>,
    pub end: Option<(usize, Option<&'a Title>)>,
}

/// A marker that never ends lasts until `latest`, and an end that closes nothing takes no time.
pub fn pair(markers: &[Marker], latest: u64) -> Vec<(Times, Pair<'_>)> {
    let (mut pairs, mut open) = (Vec::new(), Vec::new());
    for (index, marker) in markers.iter().enumerate() {
        let start = marker.time();
        match marker {
            Marker::Begin { title, .. } => {
                open.push(pairs.len());
                let (begin, end) = (Some((index, title)), None);
                pairs.push((Times { start, end: latest }, Pair { begin, end }));
            }
            Marker::End { time, new_title } => {
                let end = Some((index, new_title.as_ref()));
                match open.pop().map(|opened| &mut pairs[opened]) {
                    Some((times, pair)) => (times.end, pair.end) = (*time, end),
                    None => pairs.push((Times { start, end: start }, Pair { begin: None, end })),
                }
            }
        }
    }
    pairs
}
