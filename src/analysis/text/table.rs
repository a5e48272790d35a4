//! Lays out text in aligned columns.

use unicode_width::UnicodeWidthStr;

use super::names::printable;

/// A cell that is wider than this makes only its own row longer, and not every row.
const WIDEST_COLUMN: usize = 48;

/// Lays out a heading and rows in columns, for a font of fixed width.
///
/// The first `text_columns` columns are aligned to the left, and the others to the right. Each cell
/// is made [`printable`].
pub fn table(
    heading: impl IntoIterator<Item: AsRef<str>>,
    text_columns: usize,
    rows: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>,
) -> String {
    let lines = table_lines(heading, text_columns, rows);
    lines.into_iter().map(|line| line + "\n").collect()
}

/// Returns the lines of a [`table`], without their line ends.
pub(crate) fn table_lines(
    heading: impl IntoIterator<Item: AsRef<str>>,
    text_columns: usize,
    rows: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>,
) -> Vec<String> {
    let mut cells = vec![printable_cells(heading)];
    cells.extend(rows.into_iter().map(printable_cells));

    let mut widths = vec![0; cells.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &cells {
        for (width, cell) in widths.iter_mut().zip(row) {
            if cell.width() <= WIDEST_COLUMN {
                *width = cell.width().max(*width);
            }
        }
    }
    let pad = |(column, cell): (usize, &String)| {
        let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
        if column < text_columns {
            format!("{cell}{padding}")
        } else {
            format!("{padding}{cell}")
        }
    };
    let line = |row: &Vec<String>| {
        let padded: Vec<_> = row.iter().enumerate().map(pad).collect();
        padded.join("  ").trim_end().to_owned()
    };
    cells.iter().map(line).collect()
}

fn printable_cells(row: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    row.into_iter()
        .map(|cell| printable(cell.as_ref()))
        .collect()
}
