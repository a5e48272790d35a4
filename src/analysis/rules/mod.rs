//! Checks assertions on traces, which are written in TOML. `docs/ci.md` describes the format.
//!
//! [`parse`] turns a file into the plain data of [`rule`], and [`check`] holds traces to that. Each
//! limit gives a [`Finding`], and all of them together give a [`Verdict`].

mod baseline;
mod check;
mod error;
mod finding;
mod layout;
mod parse;
mod rule;
mod suggest;
mod values;
mod verdict;

pub use baseline::Baseline;
pub use error::RulesError;
pub use finding::{Finding, Measurement, Metric, Status, Unit};
pub use rule::Rules;
pub use suggest::Suggest;
pub use verdict::{RuleOutcome, Verdict};
