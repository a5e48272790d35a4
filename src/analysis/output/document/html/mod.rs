//! Writes a document as one page of HTML, which has no script and loads nothing.

mod axis;
mod plot;
mod theme;
mod tree;

use super::chart::Ink;
use super::fit::{Format, List};
use super::{Block, Phrase, Span, shortened};
use crate::output::rows_left_out;
use crate::output::table::{Row, Table};
use crate::output::verdict::xml_text;

/// Even a name that got past the escapes could then neither run nor fetch anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// Deeper rows of a tree are indented no further.
const DEEPEST: usize = 16;

pub(super) struct Html;

impl Format for Html {
    const MOST_BYTES: usize = 1_900_000;
    const SECTION_END: &str = "</section>\n";
    const END: &str = "</main></body></html>\n";

    fn start(title: &Phrase) -> String {
        let plain = title.0.iter().map(|span| {
            let (Span::Words(text) | Span::Strong(text) | Span::Name(text)) = span;
            escaped(text)
        });
        format!(
            r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>
{}{}</style></head><body><main>
<h1>{}</h1>
"#,
            String::from_iter(plain),
            include_str!("style.css"),
            theme::css(),
            Self::phrase(title),
        )
    }

    fn phrase(phrase: &Phrase) -> String {
        let span = |span: &Span| match span {
            Span::Words(words) => escaped(words),
            Span::Strong(words) => format!("<strong{}>{}</strong>", tone(words), escaped(words)),
            Span::Name(name) => format!("<bdi>{}</bdi>", escaped(name)),
        };
        phrase.0.iter().map(span).collect()
    }

    fn list(list: List, items: &[String]) -> String {
        let (class, word) = match list {
            List::Warnings => ("warnings", "<strong>Warning:</strong> "),
            List::Notes => ("notes", "Note: "),
            List::Conclusions => ("conclusions", ""),
        };
        let items = items.iter().map(|item| format!("<li>{word}{item}</li>\n"));
        format!(
            "<ul class=\"{class}\">\n{}</ul>\n",
            String::from_iter(items)
        )
    }

    fn section_start(title: &str, _: bool) -> String {
        format!("<section><h2>{title}</h2>\n")
    }

    fn block(block: &Block, most_rows: usize) -> String {
        match block {
            Block::Subheading(name) => format!("<h3>{}</h3>\n", escaped(name)),
            Block::Paragraph(words) => format!("<p>{}</p>\n", escaped(words)),
            Block::Table(cells) => table(cells, most_rows),
            Block::Chart(chart) => plot::chart(chart, most_rows),
            Block::Icicle(icicle) => tree::icicle(icicle, most_rows),
            Block::Bars(caption, pairs) => tree::bars(caption, pairs, most_rows),
        }
    }
}

/// Makes a text safe between tags, and in an attribute within double quotes.
fn escaped(text: &str) -> String {
    xml_text(&shortened(text))
}

/// Returns the attribute that colours a verdict.
fn tone(words: &str) -> &'static str {
    match words {
        "slower" => r#" class="worse""#,
        "faster" => r#" class="better""#,
        _ => "",
    }
}

fn figure(caption: &str, legend: &[(Ink, &str)], picture: &str) -> String {
    let keys = legend.iter().map(|&(ink, words)| {
        let colour = theme::variable(ink);
        format!(r#"<span class="key"><i style="background:{colour}"></i>{words}</span>"#)
    });
    format!(
        "<figure><figcaption><span>{}</span>{}</figcaption>\n{picture}</figure>\n",
        escaped(caption),
        String::from_iter(keys)
    )
}

fn indentation(depth: usize) -> String {
    match depth.min(DEEPEST) {
        0 => String::new(),
        depth => format!(r#" style="padding-left:{depth}.5em""#),
    }
}

fn row(table: &Table, row: &Row) -> String {
    let cell = |(column, cell): (usize, &String)| {
        let text = escaped(cell);
        if !table.holds_text(column) {
            return format!("<td{}>{text}</td>", tone(cell));
        }
        if column > 0 {
            return format!(r#"<td class="text"><span{}>{text}</span></td>"#, tone(cell));
        }
        let remarks = row.remarks.iter();
        let remarks = remarks.map(|remark| format!("<small>↳ {}</small>", escaped(remark)));
        let (indentation, remarks) = (indentation(row.depth), String::from_iter(remarks));
        format!(r#"<td class="text"{indentation}>{text}{remarks}</td>"#)
    };
    let cells = row.cells.iter().enumerate().map(cell);
    format!("<tr>{}</tr>\n", String::from_iter(cells))
}

fn table(table: &Table, most_rows: usize) -> String {
    let mut html = String::new();
    if !table.rows.is_empty() {
        let heading = table.heading.iter().enumerate().map(|(column, word)| {
            let class = if table.holds_text(column) {
                r#" class="text""#
            } else {
                ""
            };
            format!("<th{class}>{}</th>", escaped(word))
        });
        let rows = table
            .rows
            .iter()
            .take(most_rows)
            .map(|cells| row(table, cells));
        html = format!(
            "<div class=\"table\"><table><thead><tr>{}</tr></thead><tbody>\n{}</tbody></table></div>\n",
            String::from_iter(heading),
            String::from_iter(rows)
        );
    }
    let left_out = rows_left_out(table.left_out + table.rows.len().saturating_sub(most_rows));
    let footnotes = table.footnotes.iter().map(String::as_str);
    for footnote in left_out.lines().chain(footnotes) {
        html += &format!("<p class=\"footnote\">{}</p>\n", escaped(footnote));
    }
    html
}
