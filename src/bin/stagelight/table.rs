//! Aligned columns for a terminal.

use stagelight::analysis::format::printable;
use unicode_width::UnicodeWidthStr;

/// A longer name makes its own row longer, and not every row.
const WIDEST_COLUMN: usize = 48;

/// The first `text_columns` are aligned left, and the rest right.
pub fn table<const N: usize>(
    heading: [&str; N],
    text_columns: usize,
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = std::iter::once(heading.map(String::from)).chain(rows);
    let rows: Vec<_> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].width())
            .filter(|&it| it <= WIDEST_COLUMN)
            .max()
    };
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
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
