//! Describes a report or a comparison as a document, which is then written as HTML or as Markdown.
//!
//! A document holds plain text. Only the two writers escape, so no name can get past them.

mod chart;
mod comparison;
mod fit;
mod html;
mod icicle;
mod markdown;
mod report;

use super::table::Table;
use crate::select::Filter;
use crate::text::{self, printable};
use chart::Chart;
use icicle::Icicle;

/// A document has no more queues, tracks or processes of one kind than this.
const MOST_PARTS: usize = 8;
/// A name or a sentence from a trace is cut after so many characters.
const LONGEST_TEXT: usize = 600;

struct Document {
    title: Phrase,
    warnings: Vec<String>,
    notes: Vec<String>,
    conclusions: Vec<Phrase>,
    sections: Vec<Section>,
}

struct Section {
    title: &'static str,
    blocks: Vec<Block>,
}

enum Block {
    /// A subheading names a queue, a track or a process.
    Subheading(String),
    /// A paragraph holds only our own words.
    Paragraph(String),
    Table(Table),
    Chart(Chart),
    Icicle(Icicle),
    /// The caption says what the bars measure.
    Bars(String, Vec<BarPair>),
}

/// Holds a stage's old and new time.
struct BarPair {
    depth: usize,
    name: String,
    times: [u64; 2],
}

/// Keeps our own words apart from the trace's names, which Markdown must put into code spans.
#[derive(Default)]
struct Phrase(Vec<Span>);

enum Span {
    Words(String),
    Strong(String),
    Name(String),
}

impl Phrase {
    fn words(mut self, words: impl Into<String>) -> Self {
        self.0.push(Span::Words(words.into()));
        self
    }

    fn strong(mut self, words: impl Into<String>) -> Self {
        self.0.push(Span::Strong(words.into()));
        self
    }

    fn name(mut self, name: impl Into<String>) -> Self {
        self.0.push(Span::Name(name.into()));
        self
    }
}

impl Section {
    fn new(title: &'static str) -> Self {
        let blocks = Vec::new();
        Self { title, blocks }
    }

    fn subheading(&mut self, name: impl ToString) {
        self.blocks.push(Block::Subheading(name.to_string()));
    }

    fn paragraph(&mut self, words: String) {
        self.blocks.push(Block::Paragraph(words));
    }

    fn table(&mut self, table: Table) {
        if !table.is_empty() {
            self.blocks.push(Block::Table(table));
        }
    }

    fn chart(&mut self, chart: Option<Chart>) {
        self.blocks.extend(chart.map(Block::Chart));
    }

    /// Lets `add` describe the first few parts, and says how many others there are.
    fn parts<T>(&mut self, parts: impl IntoIterator<Item = T>, mut add: impl FnMut(&mut Self, T)) {
        let mut parts = parts.into_iter();
        for part in parts.by_ref().take(MOST_PARTS) {
            add(self, part);
        }
        if let left_out @ 1.. = parts.count() {
            self.paragraph(format!(
                "Left out: {left_out} more like these, which --format table lists."
            ));
        }
    }
}

/// Whoever is sent a document has not seen the command, so it must say that it shows only a part.
fn note_on(filter: &Filter) -> Option<String> {
    let patterns = [
        ("name", &filter.name),
        ("queue", &filter.queue),
        ("process", &filter.process),
        ("within", &filter.within),
    ];
    let patterns = patterns
        .into_iter()
        .filter_map(|(word, pattern)| Some(format!("{word} \"{}\"", pattern.as_ref()?.as_str())));
    let times = [("from", filter.from), ("to", filter.to)]
        .into_iter()
        .filter_map(|(word, time)| Some(format!("{word} {}", text::time(time?))));
    let kind = filter.kind.map(|kind| format!("kind {kind}"));
    let clauses = Vec::from_iter(patterns.chain(kind).chain(times));
    (!clauses.is_empty()).then(|| format!("a filter applies: {}", clauses.join(", ")))
}

/// Makes a text printable, and ends it with `…` if it is too long.
fn shortened(text: &str) -> String {
    let mut shown = printable(&String::from_iter(text.chars().take(LONGEST_TEXT + 1)));
    if let Some((end, _)) = shown.char_indices().nth(LONGEST_TEXT) {
        shown.replace_range(end.., "…");
    }
    shown
}
