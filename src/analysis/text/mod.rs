//! Reads and writes quantities, names and tables, in the forms that people use.
//!
//! Reports, findings and the command's messages all go through these functions, so a quantity
//! looks the same wherever it appears.

mod names;
mod quantities;
mod table;

pub(crate) use names::needs_no_escape;
pub use names::printable;
pub use quantities::{
    bytes, change, count, number, parse_bytes, parse_share, parse_time, share, time,
};
pub(crate) use quantities::{bytes_with_decimals, time_with_digits};
pub use table::table;
pub(crate) use table::table_lines;
