//! A simulated Vulkan driver for tests: it sits behind the real loader, renders nothing, runs
//! command buffers at exactly known costs, and reports usage that Vulkan forbids.
//!
//! Software drivers all have one queue and a 64-bit nanosecond clock, so they hide most of the
//! mistakes that a timestamp layer can make. This one takes on the traits of real cards.
//!
//! ```no_run
//! use sim_driver::{Card, Config, Extension, Record};
//! # fn main() -> std::io::Result<()> {
//! let directory = std::path::Path::new("scratch");
//! let card = Card::integrated().without(&[Extension::HostQueryReset]);
//! let config = Config::new([card]).recording_to(directory.join("record.jsonl"));
//! std::process::Command::new("workload")
//!     .envs(config.environment(directory)?)
//!     .status()?;
//!
//! let record = Record::load(directory.join("record.jsonl"))?;
//! assert_eq!(record.violations, [""; 0]);
//! for dispatch in record.commands_named("vkCmdDispatch") {
//!     println!("{} to {}", dispatch.start_ns, dispatch.end_ns);
//! }
//! # Ok(()) }
//! ```
//!
//! | to | see |
//! |---|---|
//! | choose the hardware | [`Config`], [`Card`] |
//! | present frames | [`Card::with_display`], [`presentation`] |
//! | know what a command costs | [`cost`] |
//! | know what a statistic or counter reads | [`counters`] |
//! | break something, at the start or while running | [`Fault`] |
//! | learn what ran, when, and what was forbidden | [`Record`] |
//! | call a command that no layer knows | [`future_work`] |
//!
//! # Time
//!
//! A card's counter follows `CLOCK_BOOTTIME`: `start_ticks + elapsed * (1 + drift) / period`, cut
//! to the family's valid bits. A batch starts once [`cost::LAUNCH_LATENCY_NS`] have passed since
//! its submission, its queue is free and its semaphore waits are met. Its commands then run back to
//! back, with secondaries inline. All its effects (queries, memory, events, semaphores, the fence)
//! appear together, once the real clock has passed its end. Until then, a query that it resets
//! still shows its old result.
//!
//! # Violations
//!
//! Each goes to stderr as `sim-driver: violation: ...` and into the record, and the driver carries
//! on as well as it can. The checks cover what a layer that adds queries and command buffers can
//! get wrong, above all at execution time, where the validation layer sees little.
//!
//! # Not simulated
//!
//! - Images have no contents, and shaders never run.
//! - Presents have no target times, and each swapchain has a screen to itself.
//! - Barriers are not needed for results to be right, and `vkCmdWaitEvents` never blocks.
//! - Indirect parameters are read when the batch starts, before its own writes.
//! - A device group runs everything once, on the card that the device was created from.
//! - An occlusion query gives the ticks that it encloses.

mod card;
mod config;
pub mod cost;
pub mod counters;
mod display;
mod driver;
mod fault;
pub mod future_work;
pub mod presentation;
pub mod record;

pub use card::{Card, Extension, Family, HostClock, PciAddress};
pub use config::{CONFIG_VARIABLE, Config, write_manifest};
pub use counters::{Counter, CounterScope};
pub use display::Display;
pub use fault::Fault;
pub use record::Record;
