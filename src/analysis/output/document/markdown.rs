//! Writes a document as GitHub's Markdown, without its pictures.

use super::fit::{Format, List};
use super::{Block, Phrase, Span, shortened};
use crate::output::rows_left_out;
use crate::output::table::{Row, Table};
use crate::output::verdict::code_span;

/// Deeper rows of a tree are indented no further.
const DEEPEST: usize = 12;

pub(super) struct Markdown;

impl Format for Markdown {
    /// GitHub takes 65,536 characters in a comment, and a job may add some lines of its own.
    const MOST_BYTES: usize = 60_000;
    const SECTION_END: &str = "</details>\n\n";
    const END: &str = "";

    fn start(title: &Phrase) -> String {
        format!("### {}\n\n", Self::phrase(title))
    }

    fn phrase(phrase: &Phrase) -> String {
        let span = |span: &Span| match span {
            Span::Words(words) => words.clone(),
            Span::Strong(words) => format!("**{words}**"),
            Span::Name(text) => name(text),
        };
        phrase.0.iter().map(span).collect()
    }

    fn list(list: List, items: &[String]) -> String {
        let bullet = match list {
            List::Warnings => "> - ⚠️ **warning:**",
            List::Notes => "> - note:",
            List::Conclusions => "-",
        };
        String::from_iter(items.iter().map(|item| format!("{bullet} {item}\n"))) + "\n"
    }

    fn section_start(title: &str, is_first: bool) -> String {
        let open = if is_first { " open" } else { "" };
        format!("<details{open}><summary>{title}</summary>\n\n")
    }

    fn block(block: &Block, most_rows: usize) -> String {
        match block {
            Block::Subheading(text) => format!("#### {}\n\n", name(text)),
            Block::Paragraph(words) => format!("{words}\n\n"),
            Block::Table(cells) => table(cells, most_rows),
            Block::Chart(_) | Block::Icicle(_) | Block::Bars(..) => String::new(),
        }
    }
}

fn name(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    code_span(&shortened(text))
}

/// A bar would end the cell even within a code span.
fn name_in_cell(text: &str) -> String {
    name(text).replace('|', "\\|")
}

/// A column may be headed by the name of a counter.
fn heading_cell(text: &str) -> String {
    let is_inert = |character: char| character.is_ascii_alphanumeric() || " '".contains(character);
    if text.chars().all(is_inert) {
        shortened(text)
    } else {
        name_in_cell(text)
    }
}

fn line(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", Vec::from_iter(cells).join(" | "))
}

fn row(table: &Table, row: &Row) -> String {
    line(row.cells.iter().enumerate().map(|(column, cell)| {
        if !table.holds_text(column) {
            // A figure must not wrap between its number and its unit.
            return cell.replace(' ', "\u{a0}");
        }
        if column > 0 {
            return name_in_cell(cell);
        }
        let indent = "&emsp;".repeat(row.depth.min(DEEPEST));
        let remarks = row.remarks.iter();
        let remarks = remarks.map(|remark| format!("<br>{indent}↳ {}", name_in_cell(remark)));
        format!(
            "{indent}{}{}",
            name_in_cell(cell),
            String::from_iter(remarks)
        )
    }))
}

fn table(table: &Table, most_rows: usize) -> String {
    let mut text = String::new();
    if !table.rows.is_empty() {
        let alignment = |column| {
            if table.holds_text(column) {
                ":--"
            } else {
                "--:"
            }
            .to_owned()
        };
        text += &line(table.heading.iter().map(|cell| heading_cell(cell)));
        text += &line((0..table.heading.len()).map(alignment));
        text.extend(
            table
                .rows
                .iter()
                .take(most_rows)
                .map(|cells| row(table, cells)),
        );
        text += "\n";
    }
    if let left_out @ 1.. = table.left_out + table.rows.len().saturating_sub(most_rows) {
        text += &(rows_left_out(left_out) + "\n");
    }
    text.extend(table.footnotes.iter().map(|note| name(note) + "\n\n"));
    text
}
