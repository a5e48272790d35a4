//! Works with the values of GPU counters: finds their gaps, adds them up over frames, and
//! summarises them.
//!
//! A missing value must never pass for 0, so each figure counts the stages that should have had
//! one.

mod frame_sums;
mod gaps;
mod summary;

pub(crate) use frame_sums::sum_over_frames;
pub(crate) use gaps::{applies_to, count_unplaced, for_each_reading};
pub use summary::CounterSummary;
pub(crate) use summary::{Tally, summarise_frames, summarise_queue};
