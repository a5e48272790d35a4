//! Aligned columns for a terminal.

use stagelight_analysis::text::printable;
use unicode_width::UnicodeWidthStr;

/// A longer name makes its own row longer, and not every row.
const WIDEST_COLUMN: usize = 48;

/// The first `text_columns` are aligned left, and the rest right.
pub fn table<const N: usize>(
    heading: [&str; N],
    text_columns: usize,
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    wide_table(
        heading.map(String::from).into(),
        text_columns,
        rows.into_iter().map(Vec::from),
    )
}

/// The same, for a number of columns that depends on the data. Each row has as many as the heading.
pub fn wide_table(
    heading: Vec<String>,
    text_columns: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let rows = std::iter::once(heading).chain(rows);
    let rows = rows.map(|row| Vec::from_iter(row.iter().map(|cell| printable(cell))));
    let rows: Vec<_> = rows.collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].width())
            .filter(|&it| it <= WIDEST_COLUMN)
            .max()
    };
    let widths = Vec::from_iter((0..rows[0].len()).map(|column| width(column).unwrap_or(0)));
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .enumerate()
            .map(|(column, (cell, width))| {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                match column < text_columns {
                    true => format!("{cell}{padding}"),
                    false => format!("{padding}{cell}"),
                }
            });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
