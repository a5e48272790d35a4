//! The Perfetto producer: data sources, sessions, interning and packets. It knows no Vulkan.
//!
//! The SDK may stall whoever writes a packet for half a minute, so one thread of ours does all the
//! writing. Other threads only read the [`Demand`] and leave batches in a bounded outbox.

mod accounts;
mod counter_descriptor;
mod counter_labels;
mod counter_session;
mod counter_tracks;
mod delivery;
mod demand;
mod event_packets;
mod file;
mod identity;
mod label_frames;
pub mod ledger;
mod log;
mod outbox;
mod recorder_link;
mod sdk;
mod sequence;
mod session;
mod stage_packets;
mod startup;
mod track_packets;
mod wire;
mod writer;

use std::ops::Range;

pub use counter_descriptor::descriptor_of;
pub use delivery::{Extent, deliver};
pub use demand::{Demand, counter_request, demand, hang_timeout, tracing_since};
pub use file::{ForeignApi, ForeignStage, Slice, TraceFile, Track};
pub use identity::next_submission_id;
pub use log::log;
pub use outbox::{advertise_counters, count, count_lost_events, fire, publish, publish_event};
pub use startup::{give_up, settings, start, wait_for_session};
pub use track_packets::Opening;

use crate::timeline::{Batch, Census, Epoch};

/// Where batches come from. It is called on the writer thread, which lacks the process's file
/// descriptors and so must never enter a driver.
pub trait Source: Sync {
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
    pub open_labels: Vec<Batch>,
}
