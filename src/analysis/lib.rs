//! Reads GPU render stages, frames and counters from Perfetto traces, and checks rules on them.
//!
//! This is what `stagelight report`, `diff` and `check` are built on. It reads Stagelight's traces
//! and those of any other producer of render stages. All times are in nanoseconds.
//!
//! ```no_run
//! use stagelight_analysis::{Rules, Trace};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let trace = Trace::open("frame.pftrace")?;
//! let rules = Rules::parse("budget", r#"
//!     [[rule]]
//!     stage = "shadow*"
//!     p95 = { max = "2ms" }
//! "#)?;
//! let verdict = rules.check(&[trace], None)?;
//! assert!(verdict.passed(), "{verdict}");
//! # Ok(())
//! # }
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod compare;
mod counters;
mod distribution;
#[doc(hidden)]
pub mod format;
mod frames;
mod integrity;
mod noise;
mod process;
mod read;
mod report;
mod rules;
mod select;
mod stretch;
mod sweep;
mod trace;

pub use compare::{Change, Comparison, Estimate, Profile, StageChange};
pub use counters::{
    CounterChange, CounterInfo, CounterNotes, CounterSummary, CounterVerdict, Values,
};
pub use distribution::Distribution;
pub use frames::{
    Breakdown, Cause, Frame, FrameChange, FrameFigure, FrameReport, FrameTrack, Pace, SlowFrame,
    Slowness, StageGrowth,
};
pub use integrity::Integrity;
pub use process::{Compile, CompileReport, Hang, Memory, MemoryPeak, Process};
#[doc(hidden)]
pub use read::Packets;
pub use read::{ReadError, Summary};
pub use report::{QueueReport, Report, StageReport};
pub use rules::{Baseline, Finding, RuleOutcome, Rules, RulesError, Status, Verdict};
pub use select::{Filter, Pattern};
pub use trace::{KINDS, Queue, Stage, StageName, Trace};
