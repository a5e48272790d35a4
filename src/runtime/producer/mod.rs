//! The Perfetto producer: data sources, sessions, interning and packets. It knows no graphics API.
//!
//! The SDK may stall whoever writes a packet for half a minute, so one thread of ours does all the
//! writing. Other threads only read the [`Demand`] and leave batches in a bounded outbox.

mod delivery;
mod demand;
mod expectation;
pub mod ledger;
mod log;
mod message;
mod outbox;
mod process_settings;
mod recorder_link;
mod registry;
#[allow(unsafe_code, reason = "it is the boundary to the SDK")]
mod sdk;
mod session;
pub mod shader_code;
mod startup;
pub mod telemetry;
mod writer;

pub use delivery::deliver;
pub(crate) use delivery::delivery_polls;
pub use demand::{Demand, counter_request, demand, hang_timeout, tracing_since};
pub use expectation::wait_for_session;
pub use log::log;
pub use message::Extent;
pub use outbox::{count, count_lost_events, count_unknown_vsync, fire, publish, publish_event};
pub use process_settings::{configure, settings};
pub use registry::advertise_counters;
pub(crate) use startup::{give_up, start};
