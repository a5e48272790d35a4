//! Writes reports, comparisons and verdicts as tables, JSON, CSV, JUnit XML and Markdown.
//!
//! Names come from the traced program, so each format takes care that they stay text.

mod comparison;
pub mod csv;
mod report;
mod verdict;
