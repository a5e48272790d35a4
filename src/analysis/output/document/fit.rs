//! Writes a document within a format's limit on size.
//!
//! Long tables give way first, so that every section keeps its first rows. Only then is the end
//! cut off. The warnings and the conclusions have room of their own.

use super::{Block, Document, Phrase};
use crate::output::MOST_STAGE_ROWS;

const FEWEST_ROWS: usize = 3;
/// This much is set aside for the markup that ends a section and the document.
const CLOSING_BYTES: usize = 500;
const CUT_OFF: &str = "The rest is left out for its size. --format json has it all.";

#[derive(Clone, Copy)]
pub(super) enum List {
    Warnings,
    Notes,
    Conclusions,
}

pub(super) trait Format {
    const MOST_BYTES: usize;
    const SECTION_END: &str;
    const END: &str;

    fn start(title: &Phrase) -> String;
    fn phrase(phrase: &Phrase) -> String;
    /// The items have been through [`Self::phrase`], and there is at least one.
    fn list(list: List, items: &[String]) -> String;
    fn section_start(title: &str, is_first: bool) -> String;
    fn block(block: &Block, most_rows: usize) -> String;
}

pub(super) fn write<F: Format>(document: &Document) -> String {
    let sentences = |sentences: &[String]| {
        Vec::from_iter(sentences.iter().map(|text| Phrase::default().name(text)))
    };
    let head = [
        F::start(&document.title),
        list::<F>(List::Warnings, &sentences(&document.warnings)),
        list::<F>(List::Notes, &sentences(&document.notes)),
        list::<F>(List::Conclusions, &document.conclusions),
    ]
    .concat();
    let mut most_rows = MOST_STAGE_ROWS;
    loop {
        let mut text = head.clone();
        if add_sections::<F>(&mut text, document, most_rows) {
            return text + F::END;
        }
        if most_rows <= FEWEST_ROWS {
            return text + &F::block(&Block::Paragraph(CUT_OFF.into()), 0) + F::END;
        }
        most_rows = most_rows * 3 / 4;
    }
}

fn list<F: Format>(list: List, phrases: &[Phrase]) -> String {
    let mut items = Vec::new();
    let mut bytes = 0;
    for item in phrases.iter().map(F::phrase) {
        // The markup around an item is shorter than this.
        bytes += item.len() + 40;
        if bytes > F::MOST_BYTES / 5 {
            let left_out = phrases.len() - items.len();
            items.push(format!("and {left_out} more, which --format table lists"));
            break;
        }
        items.push(item);
    }
    if items.is_empty() {
        return String::new();
    }
    F::list(list, &items)
}

/// Returns whether every block has found room.
fn add_sections<F: Format>(text: &mut String, document: &Document, most_rows: usize) -> bool {
    let mut is_first = true;
    for section in &document.sections {
        let blocks = section
            .blocks
            .iter()
            .map(|block| F::block(block, most_rows));
        let mut blocks = blocks.filter(|block| !block.is_empty()).peekable();
        if blocks.peek().is_none() {
            continue;
        }
        *text += &F::section_start(section.title, std::mem::take(&mut is_first));
        for block in blocks {
            if text.len() + block.len() + CLOSING_BYTES > F::MOST_BYTES {
                *text += F::SECTION_END;
                return false;
            }
            *text += &block;
        }
        *text += F::SECTION_END;
    }
    true
}
