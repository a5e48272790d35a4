//! Stagelight's life in another program's process: start, exit, the worker, clocks, sessions and
//! the Perfetto producer. It knows no graphics API.
//!
//! A front end, such as the one for Vulkan, calls [`start`] with a [`FrontEnd`]. Its hooks read
//! what the sessions want from [`producer::demand`], and call [`worker::wake`] once they have put
//! work in flight. The worker then polls the front end, which publishes what has finished.
//!
//! | module | job |
//! |---|---|
//! | `sys` | Every system call, behind safe functions |
//! | [`host`] | Threads, stderr, descriptors, panics, forks and exit, as a guest must handle them |
//! | [`clock`] | GPU ticks as times on the host's clock |
//! | [`producer`] | Data sources and sessions, and the writer thread |
//! | [`worker`] | The thread that polls the front ends |

#![deny(unsafe_code)]

pub mod clock;
mod front_end;
pub mod host;
mod lifecycle;
pub mod producer;
#[allow(unsafe_code, reason = "it is the boundary to the system")]
mod sys;
pub mod worker;

pub use front_end::{FrontEnd, Outstanding, Progress, Urgency};
pub use lifecycle::start;
