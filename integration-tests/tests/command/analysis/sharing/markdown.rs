//! The Markdown, as a parser with GitHub's tables reads it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use stagelight_analysis::text::printable;

use super::super::assert_has;
use super::super::build::Builder;
use super::*;

const COMMENT_LIMIT: usize = 65_536;

/// Returns each row of each table, with its cells' text joined by `¦`.
fn rows(markdown: &str) -> Vec<String> {
    let mut rows = Vec::new();
    let mut row = String::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::TableRow) => row.clear(),
            Event::Text(text) | Event::Code(text) => row += &text.replace('\u{a0}', " "),
            Event::End(TagEnd::TableCell) => row += "¦",
            Event::End(TagEnd::TableRow) => rows.push(row.clone()),
            _ => {}
        }
    }
    rows
}

#[test]
fn a_report_gives_warnings_then_conclusions_then_tables() {
    let trace = game(8).account(Subject::StagesLost, "x", 1).bytes();
    let markdown = output(&[], &trace, "report new --format markdown");
    let order = [
        "**warning:**",
        "**38 frames, 2 stutters**",
        "<summary>Frames",
    ];
    assert_in_order(&markdown, &order);
    assert_in_order(
        &rows(&markdown).join("\n"),
        &[
            "26¦0.270 s¦50.0 ms¦10.0 ms¦held by a compile +40.0 ms",
            "\npost¦8.53 ms¦100.0%¦324 ms¦38¦",
            "\n\u{2003}blur¦8.53 ms¦100.0%¦324 ms¦38¦",
            "game 42¦all¦192.0 MiB¦",
            "¦1500 MHz¦2400 MHz¦38¦",
        ],
    );
}

#[test]
fn a_diff_names_what_changed_and_has_no_section_without_a_table() {
    let [old, new] = [8, 28].map(|blur| game(blur).bytes());
    let markdown = output(&old, &new, "diff old new --format markdown --flat");
    assert_in_order(
        &markdown,
        &[
            "` Frames 0 `: **slower**",
            "` blur `: **slower**",
            "<details",
        ],
    );
    assert_has(
        &rows(&markdown).join("\n"),
        "Frames 0¦p50¦slower¦10.0 ms¦30.0 ms¦+200.0%¦",
    );
    assert_eq!(markdown.matches("<details").count(), 2, "{markdown}");
}

#[test]
fn names_stay_in_code_spans_and_in_their_cells() {
    let [old, new] = [2, 4].map(|time| with_names(&HOSTILE_NAMES, time));
    for command in ["report new", "diff old new"] {
        let markdown = output(&old, &new, &format!("{command} --format markdown"));
        let rows = rows(&markdown);
        for name in HOSTILE_NAMES {
            let cell = printable(name) + "¦";
            assert!(
                rows.iter().any(|row| row.starts_with(&cell)),
                "{cell} {rows:#?}"
            );
        }
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            if let Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) = event {
                let leaks = ["script", "img", "@team", "link", "big"];
                assert!(!leaks.iter().any(|part| text.contains(part)), "{text}");
            }
        }
    }
}

#[test]
fn long_tables_are_cut_to_fit_a_comment() {
    let [old, new] = [1, 2].map(|time| with_names(&many_long_names(), time));
    for command in ["report new", "diff old new"] {
        let markdown = output(
            &old,
            &new,
            &format!("{command} --format markdown --top 5000"),
        );
        assert!(markdown.len() < COMMENT_LIMIT, "{}", markdown.len());
        let rows = rows(&markdown);
        let listed = rows
            .iter()
            .filter(|row| row.starts_with(|c: char| c.is_ascii_digit()));
        let listed = listed
            .filter(|row| row.split('¦').next().unwrap().ends_with('…'))
            .count();
        assert!(listed > 10, "{listed}");
        assert_has(&markdown, &format!("and {} more, which", 1500 - listed));
    }
}

#[test]
fn the_end_is_cut_off_when_even_short_tables_do_not_fit() {
    let mut builder = Builder::default();
    let backticks = "`".repeat(1000);
    for index in 0..40 {
        let queue = format!("{}{backticks}", index % 8);
        builder.stage(
            &queue,
            "label",
            &format!("{index}{backticks}"),
            index * MS,
            MS,
        );
    }
    builder.account(Subject::StagesLost, "x", 1);
    let markdown = output(&[], &builder.bytes(), "report new --format markdown");
    assert!(markdown.len() < COMMENT_LIMIT, "{}", markdown.len());
    let order = [
        "**warning:**",
        "more, which --format table lists",
        "</details>",
        "The rest is left out",
    ];
    assert_in_order(&markdown, &order);
}
