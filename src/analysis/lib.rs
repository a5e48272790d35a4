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
//! std::fs::write("gpu.xml", verdict.to_junit())?;
//! assert!(verdict.passed(), "{verdict}");
//! # Ok(())
//! # }
//! ```
//!
//! | To | Start from |
//! |---|---|
//! | look at single stages and frames | [`Trace`] and [`Filter`] |
//! | see where the time went | [`Report`], and [`csv`] for spreadsheets |
//! | list pipelines and their statistics | [`ShaderReport`] |
//! | compare two builds | [`Profile`] and [`Comparison`] |
//! | check limits | [`Rules`], [`Baseline`] and [`Verdict`] |
//!
//! The crate is plain Rust, and needs no GPU, no Vulkan and no particular operating system.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

// A module imports only from its own group and from the groups above it.

// These know nothing of traces.
mod distribution;
mod groups;
pub mod json;
mod loading;
mod numbered;
mod stretch;
mod sweep;
pub mod text;

// This holds a trace.
mod trace;

// These work on a trace's parts.
mod counters;
mod fold;
mod frames;
mod select;
mod tree;

// These make a trace, and the results of whole traces.
mod compare;
mod read;
mod report;

// This judges results.
mod rules;

// This writes results and verdicts out.
mod output;

pub use compare::{
    Change, Comparison, CounterChange, CounterVerdict, EnergyChange, Estimate, FrameChange,
    FrameFigure, MemoryChange, Profile, ShaderChange, StageChange, StatisticChange, TreeChange,
};
pub use counters::CounterSummary;
pub use distribution::Distribution;
pub use fold::Fold;
pub use frames::{
    Coincidence, FunctionTime, Iteration, Pace, SlowFrame, Slowness, StageGrowth, ThreadState,
};
pub use output::{Layout, csv};
pub use read::{Packets, ReadError, Summary};
pub use report::{
    CompileReport, FrameReport, IdleGap, LazyRows, PipelineReport, PipelineTime, QueueReport,
    Report, SensorReport, ShaderReport, StageReport, StageRows, TimedPipeline, TreeRow,
};
pub use rules::{
    Baseline, Finding, Measurement, Metric, RuleOutcome, Rules, RulesError, Status, Suggest, Unit,
    Verdict,
};
pub use select::{Filter, Pattern};
pub use stagelight_format::level::Kind;
pub use trace::{
    About, Breakdown, BudgetPeak, Cause, Census, Compile, CounterInfo, CounterNotes, CpuParts,
    Executable, Frame, FrameTrack, Hang, Integrity, KINDS, LongSubmission, Memory, MemoryPeak,
    Pipeline, Process, Queue, Resources, Shader, Stage, StageName, Trace, Unrecorded, Values,
};
