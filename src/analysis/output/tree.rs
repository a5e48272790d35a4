//! Lays out the rows of a tree, with the figures first, because its names may be of any length.

use std::cmp::Reverse;

use crate::text::{printable, table_lines};
use crate::trace::StageName;

/// Holds one row's figures, its name, and what is to be said below it.
pub struct Line {
    pub depth: usize,
    pub cells: Vec<String>,
    pub name: String,
    pub remarks: Vec<String>,
}

/// Returns the stage's name with its pipeline's hash, which the name of a kernel may hold already.
pub fn name_with_hash(stage: &StageName, pipeline: Option<&str>) -> String {
    match pipeline {
        Some(hash) => format!("{} {hash}", stage.stem()),
        None => stage.name.clone(),
    }
}

/// Tells which rows to show: the `most` largest, those that are `needed`, and their ancestors.
pub fn choose(
    depths: &[usize],
    most: usize,
    size: impl Fn(usize) -> u64,
    is_needed: impl Fn(usize) -> bool,
) -> Vec<bool> {
    let mut is_shown: Vec<_> = (0..depths.len()).map(is_needed).collect();
    let mut by_size: Vec<_> = (0..depths.len()).collect();
    by_size.sort_by_key(|&row| Reverse(size(row)));
    by_size
        .iter()
        .take(most)
        .for_each(|&row| is_shown[row] = true);
    // Going backwards, each row that is above one that is shown is its next ancestor.
    let mut shown_depth = 0;
    for (is_shown, &depth) in is_shown.iter_mut().zip(depths).rev() {
        *is_shown |= depth < shown_depth;
        if *is_shown {
            shown_depth = depth;
        }
    }
    is_shown
}

/// The first `text_columns` columns are aligned to the left.
pub fn lay_out(heading: &[&str], text_columns: usize, lines: &[Line]) -> String {
    // A last column that is never empty keeps all rows equally long.
    let close = |cells: Vec<String>| cells.into_iter().chain(["|".to_owned()]);
    let heading = close(heading.iter().map(|&word| word.into()).collect());
    let rows = table_lines(
        heading,
        text_columns,
        lines.iter().map(|line| close(line.cells.clone())),
    );
    let mut rows = rows.iter().map(|row| row.trim_end_matches('|'));
    let start = rows.next().unwrap_or_default();
    let mut text = format!("{start}stage\n");
    for (figures, line) in rows.zip(lines) {
        let indent = "  ".repeat(line.depth);
        text += &format!("{figures}{indent}{}\n", printable(&line.name));
        for remark in &line.remarks {
            text += &format!("{:1$}{indent}  ↳ {2}\n", "", start.len(), printable(remark));
        }
    }
    text
}
