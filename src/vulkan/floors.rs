//! Holds the modules to the order in which `lib.rs` declares them, by reading their source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn read_code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    let without_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = without_tests
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    lines.collect::<Vec<_>>().join("\n")
}

fn declared_modules(code: &str) -> Vec<&str> {
    let lines = code.lines().map(|line| line.trim_start_matches("pub "));
    lines
        .filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'))
        .collect()
}

/// Returns the first name of each path that begins with `prefix`, also within `prefix{a, b::c}`.
fn names_after<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let first_name = |path: &'a str| {
        let mut words = path
            .trim_start()
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.next().unwrap()
    };
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        match rest.strip_prefix('{') {
            Some(group) => {
                names.extend(group.split(';').next().unwrap().split(',').map(first_name))
            }
            None => names.push(first_name(rest)),
        }
    }
    names
}

/// Returns a module's files, each with the number of `super::` that leads from it to `directory`.
fn files_of(directory: &Path, module: &str) -> Vec<(PathBuf, usize)> {
    let own_directory = directory.join(module);
    if !own_directory.is_dir() {
        return vec![(own_directory.with_extension("rs"), 1)];
    }
    let root = own_directory.join("mod.rs");
    let mut files = vec![(root.clone(), 1)];
    for child in declared_modules(&read_code(&root)) {
        let nested = files_of(&own_directory, child).into_iter();
        files.extend(nested.map(|(file, depth)| (file, depth + 1)));
    }
    files
}

/// Maps each module that `root` declares to those of its siblings that it uses. `path` is how the
/// crate names `root`.
fn imports(root: &Path, path: &str) -> BTreeMap<String, BTreeSet<String>> {
    let code = read_code(root);
    let modules = declared_modules(&code);
    let owner_of = |name: &str| {
        let owns = |module: &&&str| {
            **module == name || names_after(&code, &format!("use {module}::")).contains(&name)
        };
        modules.iter().find(owns).map(|module| module.to_string())
    };
    let mut imports = BTreeMap::new();
    for &module in &modules {
        let mut used = BTreeSet::new();
        for (file, depth) in files_of(root.parent().unwrap(), module) {
            let code = read_code(&file);
            for prefix in [format!("{path}::"), "super::".repeat(depth)] {
                used.extend(names_after(&code, &prefix).into_iter().filter_map(owner_of));
            }
        }
        used.remove(module);
        imports.insert(module.to_owned(), used);
    }
    imports
}

fn lib() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("lib.rs")
}

#[test]
fn a_module_uses_only_those_that_are_declared_before_it() {
    let code = read_code(&lib());
    let order = declared_modules(&code);
    let imports = imports(&lib(), "crate");
    assert!(
        imports["hooks"].contains("device"),
        "the imports were not found"
    );
    for (floor, &module) in order
        .iter()
        .enumerate()
        .filter(|(_, module)| **module != "floors")
    {
        for used in &imports[module] {
            assert!(
                order[..floor].contains(&used.as_str()),
                "{module} uses {used}, which is above it"
            );
        }
    }
}

fn assert_no_circle_within(root: &Path, path: &str) {
    let mut remaining = imports(root, path);
    for module in remaining.keys() {
        let child = root.with_file_name(module).join("mod.rs");
        if child.exists() {
            assert_no_circle_within(&child, &format!("{path}::{module}"));
        }
    }
    while !remaining.is_empty() {
        let is_lowest =
            |used: &BTreeSet<String>| used.iter().all(|module| !remaining.contains_key(module));
        let Some((lowest, _)) = remaining.iter().find(|(_, used)| is_lowest(used)) else {
            panic!("{path} has a circle among {remaining:?}");
        };
        remaining.remove(&lowest.clone());
    }
}

#[test]
fn the_files_of_a_module_use_each_other_in_no_circle() {
    assert_no_circle_within(&lib(), "crate");
}
