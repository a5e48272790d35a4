//! The manual's rules, Perfetto configs and queries, given to what reads them.

use std::fs;

use integration_tests::harness::{Running, Traced, built, sql};
use stagelight_analysis::Rules;

use super::pages::{PAGES, blocks_in};
use super::{assert_none, stand_ins};

const TESTED: &[&str] = &["sh", "toml", "pbtxt", "sql", "yaml"];
/// Output, other programs' files, and code that no test here can run.
const UNTESTED: &[&str] = &["text", "ini", "python", "rust"];

#[test]
fn every_block_says_what_it_is() {
    assert_none(PAGES.iter().flat_map(|page| {
        let is_known = |language| TESTED.contains(&language) || UNTESTED.contains(&language);
        let unknown = page.blocks.iter().filter(move |it| !is_known(&it.language));
        unknown.map(|it| format!("{}: ```{}\n{}", page.name, it.language, it.text))
    }));
}

#[test]
fn rules_parse() {
    let lab = stand_ins::lab();
    assert_none(blocks_in("toml").into_iter().filter_map(|(page, rules)| {
        fs::write(lab.path("rules.toml"), rules).unwrap();
        let error = Rules::open(lab.path("rules.toml")).err()?;
        Some(format!("{page}: {error}"))
    }));
}

#[test]
fn configs_record_with_and_without_traced() {
    let lab = stand_ins::lab();
    let _traced = Traced::start(&lab);
    for (page, config) in blocks_in("pbtxt") {
        let config = format!("buffers {{ size_kb: 4096 }}\n{config}");
        fs::write(lab.path("config"), config).unwrap();
        for flags in [&["-c", "config", "--system"][..], &["-c", "config"]] {
            let finished = Running::start(lab.record(flags, &[&built("game")])).finish();
            let is_clean = finished.status.success() && !finished.stderr.contains("warning");
            let needs_traced = !flags.contains(&"--system") && finished.stderr.contains("--system");
            assert!(
                is_clean || needs_traced,
                "{page}, with {flags:?}: {finished}"
            );
        }
    }
}

#[test]
fn queries_find_something() {
    let lab = stand_ins::lab();
    stand_ins::make(&lab, "game.pftrace");
    let (pages, queries): (Vec<_>, Vec<_>) = blocks_in("sql").into_iter().unzip();
    let tables = sql(&lab.path("game.pftrace"), &queries);
    for ((page, query), rows) in pages.iter().zip(queries).zip(tables) {
        let is_whole = |row: &serde_json::Value| {
            let mut cells = row.as_object().unwrap().values();
            cells.all(|it| !it.is_null())
        };
        assert!(rows.iter().any(is_whole), "{page}: {query}gave {rows:?}");
    }
}
