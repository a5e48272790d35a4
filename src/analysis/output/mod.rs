//! Writes reports, comparisons and verdicts as tables, JSON, CSV, JUnit XML, Markdown and HTML.
//!
//! Names come from the traced program, so each format takes care that they stay text.

mod comparison;
pub mod csv;
mod document;
mod report;
mod resources;
mod shaders;
mod table;
mod tree;
mod verdict;

/// Says how a table shows stages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// If this is true, there is one row for each name, and otherwise a tree.
    pub flat: bool,
    /// Only so many of the largest stages get a row. The default is 40 in a tree, and else 1,000.
    pub top: Option<usize>,
}

impl Layout {
    fn most_rows(self) -> usize {
        self.top.unwrap_or(if self.flat {
            MOST_STAGE_ROWS
        } else {
            MOST_TREE_ROWS
        })
    }
}

const MOST_TREE_ROWS: usize = 40;
/// A table lists no more stages than this, because a program may use a fresh label in every frame.
const MOST_STAGE_ROWS: usize = 1000;

/// Returns the line below a table that has been cut short, or nothing if it is whole.
fn rows_left_out(rows: usize) -> String {
    match rows {
        0 => String::new(),
        _ => format!("and {rows} more, which --top or --format json lists\n"),
    }
}

/// Lists what a reader must know before they trust the figures.
fn preface(warnings: &[String], notes: &[String]) -> String {
    let line = |word, sentence: &String| format!("{word}: {}\n", crate::text::printable(sentence));
    let warnings = warnings.iter().map(|warning| line("warning", warning));
    warnings
        .chain(notes.iter().map(|note| line("note", note)))
        .collect()
}
