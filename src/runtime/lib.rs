//! Stagelight's life in another program's process: start, exit, the worker, clocks, sessions and
//! the Perfetto producer. It knows no graphics API.
//!
//! A front end, such as the one for Vulkan, calls [`start`] with a [`FrontEnd`]. Its hooks read
//! what the sessions want from [`producer::demand`], and call [`worker::wake`] once they have put
//! work in flight. The worker then polls the front end, which publishes what has finished.

#![deny(unsafe_code)]

pub mod clock;
mod front_end;
#[allow(unsafe_code, reason = "it is the boundary to the system")]
pub mod host;
mod lifecycle;
pub mod producer;
pub mod worker;

pub use front_end::{FrontEnd, Outstanding, Progress, Urgency};
pub use lifecycle::start;
