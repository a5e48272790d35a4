//! The layer between a program, other layers and the driver.

mod creation;
mod lifetimes;
mod neighbours;
mod queues;

use std::collections::BTreeMap;

use integration_tests::harness::Trace;

/// The names of the command buffers on each track.
fn buffers_by_track(trace: &Trace) -> BTreeMap<&str, Vec<&str>> {
    let mut tracks: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for slice in trace.slices.iter().filter(|it| it.kind == "command_buffer") {
        tracks.entry(&*slice.track).or_default().push(&*slice.name);
    }
    tracks
}
