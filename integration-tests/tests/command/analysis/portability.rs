//! Someone who only asserts on traces builds plain Rust, which works on any system.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Returns the packages that `stagelight-analysis` reaches by these kinds of dependency.
fn dependencies(edges: &str) -> BTreeSet<String> {
    let mut command = Command::new(env!("CARGO"));
    command.args(["tree", "--locked", "--package=stagelight-analysis"]);
    command.args(["--prefix=none", "--edges", edges]);
    command.current_dir(workspace());
    let tree = crate::exits(0, command).stdout;
    let names = tree.lines().filter_map(|line| line.split(' ').next());
    names.map(str::to_owned).collect()
}

fn sources_in(directory: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            sources.extend(sources_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.push(path);
        }
    }
    sources
}

#[test]
fn the_analysis_compiles_no_cpp_vulkan_tokio_or_clap() {
    let compiled = dependencies("normal,build");
    for package in [
        "cc",
        "cmake",
        "bindgen",
        "perfetto-sdk-sys",
        "ash",
        "tokio",
        "clap",
    ] {
        assert!(!compiled.contains(package), "it compiles {package}");
    }
    let own: Vec<_> = compiled
        .iter()
        .filter(|name| name.starts_with("stagelight"))
        .collect();
    assert_eq!(
        own,
        [
            "stagelight-analysis",
            "stagelight-format",
            "stagelight-protos"
        ]
    );
}

#[test]
fn the_analysis_uses_nothing_of_unix_or_of_terminals() {
    let linked = dependencies("normal");
    assert!(linked.contains("prost"), "{linked:?}");
    for package in [
        "libc",
        "rustix",
        "nix",
        "console",
        "indicatif",
        "anstream",
        "terminal_size",
    ] {
        assert!(!linked.contains(package), "it links {package}");
    }
    for directory in ["src/analysis", "src/format", "protos"] {
        let sources = sources_in(&workspace().join(directory));
        assert!(!sources.is_empty(), "{directory} has moved");
        for path in sources {
            let source = fs::read_to_string(&path).unwrap();
            for word in ["os::unix", "os::linux", "os::fd", "cfg(unix)", "IsTerminal"] {
                assert!(!source.contains(word), "{} has {word}", path.display());
            }
        }
    }
}
