//! Holds the cells of a table, so that every format shows the same figures.

use super::rows_left_out;
use super::tree::Line;
use crate::text::{self, printable};

#[derive(Default)]
pub struct Table {
    pub heading: Vec<String>,
    /// So many columns at the left hold text from the trace. The others hold figures.
    pub text_columns: usize,
    /// If this is true, the last column holds text from the trace too.
    pub ends_in_text: bool,
    pub rows: Vec<Row>,
    /// So many more rows exist.
    pub left_out: usize,
    /// These lines follow the table, and may hold names.
    pub footnotes: Vec<String>,
}

#[derive(Default)]
pub struct Row {
    pub cells: Vec<String>,
    /// In a tree, the first cell is indented by this many steps.
    pub depth: usize,
    /// In a tree, these lines stand below the first cell.
    pub remarks: Vec<String>,
}

impl Table {
    pub fn new(
        heading: impl IntoIterator<Item: AsRef<str>>,
        text_columns: usize,
        rows: impl IntoIterator<Item: IntoIterator<Item = String>>,
    ) -> Self {
        let rows = rows.into_iter().map(|cells| Row {
            cells: cells.into_iter().collect(),
            ..Row::default()
        });
        Self {
            heading: Vec::from_iter(heading.into_iter().map(|word| word.as_ref().into())),
            text_columns,
            rows: rows.collect(),
            ..Self::default()
        }
    }

    /// Puts the names first, for formats that can wrap them. The tree has `all_rows` rows.
    pub fn of_tree((heading, lines): (&[&str], Vec<Line>), all_rows: usize) -> Self {
        let row = |line: Line| Row {
            cells: [line.name].into_iter().chain(line.cells).collect(),
            depth: line.depth,
            remarks: line.remarks,
        };
        let heading = ["stage"].iter().chain(heading);
        Self {
            heading: heading.map(ToString::to_string).collect(),
            text_columns: 1,
            left_out: all_rows - lines.len(),
            rows: lines.into_iter().map(row).collect(),
            ..Self::default()
        }
    }

    pub fn leaving_out(self, left_out: usize) -> Self {
        Self { left_out, ..self }
    }

    pub fn noting(mut self, footnote: Option<String>) -> Self {
        self.footnotes.extend(footnote);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.left_out == 0 && self.footnotes.is_empty()
    }

    pub fn holds_text(&self, column: usize) -> bool {
        column < self.text_columns || (self.ends_in_text && column + 1 == self.heading.len())
    }

    /// Lays the table out for a terminal. A table that has nothing to list has no heading either.
    pub fn to_text<'a>(&'a self) -> String {
        let mut lines = String::new();
        if !self.rows.is_empty() || self.left_out > 0 {
            // A text at the end may be too long for a column, so it follows its row without being aligned.
            let aligned =
                |cells: &'a [String]| cells.split_at(cells.len() - usize::from(self.ends_in_text));
            let rows = self.rows.iter().map(|row| aligned(&row.cells));
            let (heading, last) = aligned(&self.heading);
            let ends = [last].into_iter().chain(rows.clone().map(|(_, end)| end));
            let starts =
                text::table_lines(heading, self.text_columns, rows.map(|(start, _)| start));
            for (start, end) in starts.into_iter().zip(ends) {
                lines += &start;
                lines.extend(end.iter().map(|text| format!("  {}", printable(text))));
                lines += "\n";
            }
        }
        lines += &rows_left_out(self.left_out);
        for footnote in &self.footnotes {
            lines += &(printable(footnote) + "\n");
        }
        lines
    }
}
