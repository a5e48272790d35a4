//! Command pools and command buffers while they are recorded.
//!
//! Vulkan gives a pool and all its buffers to one thread at a time, so their state needs no lock.

mod bindings;
mod buffers;
mod context;
mod pool;
mod recording;
mod reset_buffer;
mod scope;
mod secondaries;
mod state;
mod timestamp_writer;
mod unknown;

pub use bindings::{Graphics, NAMING_STAGES};
pub use buffers::{CommandBuffer, CommandPools};
pub use context::{ProgramFeatures, RecordingContext};
pub use recording::{BufferSummary, Recording};
pub use scope::Scope;
pub use secondaries::execute_secondaries;
pub use state::CommandBufferState;
pub use unknown::{MOST_UNKNOWN_COMMANDS, UnknownCommands};
