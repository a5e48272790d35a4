//! What the manual names must exist: pages, anchors, flags, options, variables and files.

use std::path::Path;

use stagelight_format::settings::{OPTIONS, Settings};

use super::help::{COMMANDS, check_usage, flags_in};
use super::pages::{PAGES, Page, page};
use super::{assert_none, files_in, read, root};

/// Other programs' flags that the manual names by themselves.
const FOREIGN_FLAGS: &[&str] = &["--release", "--workspace"];

const DIRECTORIES: &[&str] = &[
    ".ci",
    "docs",
    "examples",
    "integration-tests",
    "protos",
    "scripts",
    "src",
    "tools",
];

/// Whether `word` reads as one path in the repository, and is none.
pub fn is_missing_path(word: &str) -> bool {
    let directory = word.split_once('/').unwrap_or_default().0;
    let is_pattern = word.contains(['*', '{', '<']);
    DIRECTORIES.contains(&directory) && !is_pattern && !root().join(word).exists()
}

fn assert_no_page_has(faults: impl Fn(&Page) -> Vec<String>) {
    assert_none(PAGES.iter().flat_map(|page| {
        let faults = faults(page).into_iter();
        faults.map(|fault| format!("{}: {fault}", page.name))
    }));
}

/// The text of all the code, scripts and examples.
fn sources() -> String {
    let directories = DIRECTORIES.iter().filter(|&&it| it != "docs");
    directories.flat_map(files_in).map(read).collect()
}

#[test]
fn links_and_their_anchors_resolve() {
    let resolves = |from: &Page, link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let mut path = root().join(&from.name);
        if !file.is_empty() {
            path.set_file_name(file);
        }
        let Ok(path) = path.canonicalize() else {
            return false;
        };
        let is_target = |it: &&Page| root().join(&it.name).canonicalize().unwrap() == path;
        let target = PAGES.iter().find(is_target);
        anchor.is_empty() || target.is_some_and(|it| it.anchors.iter().any(|it| it == anchor))
    };
    assert_no_page_has(|page| {
        let relative = page.links.iter().filter(|it| !it.contains("://"));
        relative.filter(|it| !resolves(page, it)).cloned().collect()
    });
}

#[test]
fn the_readme_lists_every_page_and_the_docs_every_example() {
    let readme = page("README.md").unwrap();
    let unlisted = PAGES.iter().map(|it| it.name.clone());
    assert_none(unlisted.filter(|it| *it != readme.name && !readme.links.contains(it)));

    let is_linked = |example: &Path| {
        let mut links = PAGES.iter().flat_map(|it| &it.links);
        links.any(|it| Path::new(it).ends_with(example))
    };
    let unlinked = files_in("examples").into_iter().filter(|it| !is_linked(it));
    assert_none(unlinked.map(|it| it.display().to_string()));
}

#[test]
fn flags_outside_shell_blocks_exist() {
    let check = |code: &str| {
        let words = Vec::from_iter(code.split_whitespace());
        let after_name = words.iter().position(|&it| it == "stagelight");
        match &words[after_name.map_or(0, |at| at + 1)..] {
            usage @ [command, ..] if COMMANDS.contains_key(*command) => check_usage(usage).err(),
            // A line of YAML may start with a dash too.
            flags @ [first, ..] if first.starts_with('-') && *first != "-" => {
                let is_ours = |flag| COMMANDS.values().any(|it| it.has(flag));
                let unknown =
                    flags_in(flags).find(|it| !is_ours(it) && !FOREIGN_FLAGS.contains(it));
                unknown.map(|it| format!("no command has {it}"))
            }
            _ => None,
        }
    };
    assert_no_page_has(|page| {
        let lines = page.blocks_in("yaml").flat_map(str::lines);
        let code = page.spans.iter().map(String::as_str).chain(lines);
        let faults = code.filter_map(|code| Some(format!("`{code}`: {}", check(code)?)));
        faults.collect()
    });
}

#[test]
fn paths_and_variables_exist() {
    let sources = sources();
    let is_missing_variable = |name: &str| {
        let is_option = OPTIONS.iter().any(|it| it.variable() == name);
        name.starts_with("STAGELIGHT_") && !is_option && !sources.contains(name)
    };
    assert_no_page_has(|page| {
        let code = page.spans.iter().map(String::as_str);
        let code = code.chain(page.blocks_in("sh"));
        let words = code.flat_map(|it| it.split([' ', '\n', '=']));
        let missing = words.filter(|it| is_missing_path(it) || is_missing_variable(it));
        missing.map(String::from).collect()
    });
}

#[test]
fn the_pages_that_the_code_names_exist() {
    let sources = sources();
    let words = sources.split(|c: char| !c.is_alphanumeric() && !"/.-_".contains(c));
    let pages = words.map(|it| it.trim_end_matches('.'));
    let missing = pages.filter(|it| it.ends_with(".md") && is_missing_path(it));
    assert_none(missing.map(String::from));
}

#[test]
fn the_table_of_options_has_each_with_its_default() {
    let rows = &page("docs/configuration.md").unwrap().rows;
    let rows = Vec::from_iter(rows.iter().filter(|it| it[0].starts_with("--")));
    assert_eq!(
        Vec::from_iter(rows.iter().map(|it| it[0].clone())),
        Vec::from_iter(OPTIONS.iter().map(|it| format!("--{}", it.flag())))
    );
    for (option, row) in OPTIONS.iter().zip(rows) {
        let (mut settings, default) = (Settings::default(), row[1].split(',').next().unwrap());
        option.apply(&mut settings, option.key, default).unwrap();
        assert_eq!(settings, Settings::default(), "{row:?}");
    }
}
