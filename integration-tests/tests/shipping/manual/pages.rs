//! The manual's Markdown, taken apart.

use std::mem::take;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{files_in, read};

pub static PAGES: LazyLock<Vec<Page>> = LazyLock::new(|| {
    let paths = files_in("docs").into_iter().chain(["README.md".into()]);
    let names = paths.map(|it| it.display().to_string());
    let pages = names.filter(|it| it.ends_with(".md"));
    pages.map(Page::read).collect()
});

#[derive(Default)]
pub struct Page {
    /// Its path from the root.
    pub name: String,
    pub blocks: Vec<Block>,
    /// Inline code.
    pub spans: Vec<String>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
    /// The text of each cell, in all tables.
    pub rows: Vec<Vec<String>>,
}

pub struct Block {
    pub language: String,
    pub text: String,
}

pub fn page(name: &str) -> Option<&'static Page> {
    PAGES.iter().find(|it| it.name == name)
}

/// With the name of its page. There must be some.
pub fn blocks_in(language: &str) -> Vec<(&'static str, &'static str)> {
    let mut found = Vec::new();
    for page in PAGES.iter() {
        found.extend(page.blocks_in(language).map(|text| (&*page.name, text)));
    }
    assert!(!found.is_empty(), "no block is in {language}");
    found
}

impl Page {
    fn read(name: String) -> Self {
        let markdown = read(&name);
        let mut page = Self {
            name,
            ..Self::default()
        };
        let (mut text, mut language, mut row) = (String::new(), String::new(), Vec::new());
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Text(more) => text += &more,
                Event::Code(span) => {
                    text += &span;
                    page.spans.push(span.into_string());
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. } | Tag::TableCell) => text = String::new(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text = String::new();
                    if let CodeBlockKind::Fenced(name) = kind {
                        language = name.into_string();
                    }
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block {
                    language: take(&mut language),
                    text: take(&mut text),
                }),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::TableCell) => row.push(take(&mut text)),
                Event::End(TagEnd::TableRow | TagEnd::TableHead) => {
                    page.rows.push(take(&mut row));
                }
                _ => {}
            }
        }
        page
    }

    pub fn blocks_in(&self, language: &str) -> impl Iterator<Item = &str> {
        let blocks = self.blocks.iter().filter(move |it| it.language == language);
        blocks.map(|it| &*it.text)
    }
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|c| c.is_alphanumeric() || "-_".contains(c));
    anchor
}
