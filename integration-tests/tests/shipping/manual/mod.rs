//! Keeps the README, `docs/`, `examples/` and the examples in `--help` true.
//!
//! To add to the manual, give each block its language. If a command needs a program or a file
//! that no earlier line of its page makes, or cannot be run, say so in `stand_ins.rs`.

mod blocks;
mod commands;
mod examples;
mod help;
mod pages;
mod recipes;
mod references;
mod shell;
mod stand_ins;

use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&std::fs::read(root().join(path)).unwrap()).into_owned()
}

/// Every file below `directory`. Paths are from the root.
fn files_in(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in root().join(&directory).read_dir().unwrap() {
        let path = directory.as_ref().join(entry.unwrap().file_name());
        match root().join(&path).is_dir() {
            true => files.extend(files_in(path)),
            false => files.push(path),
        }
    }
    files.sort();
    files
}

/// Fails with all the faults at once, since one change often makes several.
#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
