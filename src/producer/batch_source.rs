//! What the producer needs of whoever publishes batches.

use std::ops::Range;

use crate::timeline::{Batch, Census, Epoch};

/// Where batches come from. It is called on the writer thread, which lacks the process's file
/// descriptors and so must never enter a driver.
pub trait BatchSource: Sync {
    /// Publishes all that the GPU has finished, without waiting for the rest.
    fn collect(&self);

    /// Calls `visit` with what is outstanding of the work submitted in `epochs`. Nothing is
    /// published meanwhile.
    fn outstanding(&self, epochs: Range<Epoch>, visit: &mut dyn FnMut(Outstanding));
}

/// What a trace that ended now would lack.
#[derive(Default)]
pub struct Outstanding {
    pub in_flight: Census,
    pub frames: u64,
    /// Frames that have been presented, and whose time on the screen is not known yet.
    pub vsyncs: u64,
    pub open_labels: Vec<Batch>,
}
