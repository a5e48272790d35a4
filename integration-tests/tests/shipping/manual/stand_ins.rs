//! What the manual's commands take for granted, and which of them cannot be run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::LazyLock;

use integration_tests::harness::{Lab, Running, built};
use sim_driver::{Card, Counter, CounterScope, Extension};

use super::root;

/// The reader's own programs. Each is `workloads/game`.
pub const GAMES: &[&str] = &["./game", "main/game", "vkcube"];

/// The other programs that are run. `export` holds for the rest of its page.
pub const PROGRAMS: &[&str] = &["stagelight", "perfetto", "export"];

/// A line that has these words in a row is not run. Its flags and paths are still checked.
pub const NOT_RUN: &[&str] = &[
    // They change the machine, or take minutes.
    "sudo",
    "cargo",
    "scripts/demo",
    "scripts/test",
    "scripts/package",
    // They wait for a browser.
    "stagelight open",
    "--open",
    // Debian's Perfetto lacks it, and it is meant for several machines.
    "tracebox",
    // It takes 2 GB, so only `scripts/programs` runs it.
    "wine",
];

/// On a page, the first line that has this text gets these files, made by [`make`].
pub const GIVEN: &[(&str, &str, &[&str])] = &[
    ("docs/atp.md", "convert", &["session.atp"]),
    ("docs/ci.md", "work.toml", &["work.toml"]),
    ("docs/comparing.md", "compare", BUILDS),
    (
        "docs/comparing.md",
        "diff",
        &["before.pftrace", "after.pftrace"],
    ),
    ("docs/counters.md", "@nightly", &["nightly.txt"]),
    ("docs/tasks.md", "compare", &["gpu.toml"]),
    (
        "docs/tasks.md",
        "slow-frame-1",
        &["game.slow-frame-1.pftrace"],
    ),
    ("examples/rules.toml", "check", &["example.pftrace"]),
    ("check --help", "--init", &["frame.pftrace"]),
    ("check --help", "main/*", BUILDS),
    ("compare --help", "compare", &["gpu.toml"]),
    ("convert --help", "convert", &["session.atp"]),
    ("diff --help", "diff", &["before.pftrace", "after.pftrace"]),
    ("diff --help", "main/*", BUILDS),
    ("open --help", "open", &["cube.pftrace"]),
    ("report --help", "report", &["cube.pftrace", "game.pftrace"]),
    ("shaders --help", "shaders", &["game.pftrace"]),
];

const BUILDS: &[&str] = &["main/1.pftrace", "branch/1.pftrace", "gpu.toml"];

/// They hold under any load.
const RULES: &str = r#"
[[rule]]
stage = "cull"
regression = { max = "10%" }
"#;
const COUNTER_LIMIT: &str = "counters.compute_invocations = { min = 32, max = 32 }";

pub fn make(lab: &Lab, name: &str) {
    static TRACE: LazyLock<Vec<u8>> = LazyLock::new(|| recording(&[&built("game")]));
    let contents = match name.rsplit_once('.').unwrap() {
        ("example", "pftrace") => recording(&[&built("workload"), "example"]),
        (_, "pftrace") => TRACE.clone(),
        ("work", "toml") => [RULES, COUNTER_LIMIT].concat().into(),
        (_, "toml") => RULES.into(),
        (_, "txt") => "# What to count\nstatistics\nCache cycles\n".into(),
        (_, "atp") => include_bytes!("../../command/atp/files/hsa.atp").into(),
        _ => panic!("nothing stands in for {name}"),
    };
    write(&lab.path(name), contents);
}

fn recording(program: &[&str]) -> Vec<u8> {
    let lab = lab();
    Running::start(lab.record(&["--counters=statistics"], program)).finish_cleanly();
    fs::read(lab.path("trace.pftrace")).unwrap()
}

fn write(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// With a card that has all that the manual speaks of.
pub fn lab() -> Lab {
    let card = Card::discrete().with_display(1_000_000);
    let mut card = card.with(&[Extension::DisplayTiming]);
    let mut counter = Counter::new("Bytes read", CounterScope::Command, 1);
    counter.category = "memory".into();
    card.counters.push(counter);
    Lab::simulated([card]).without_truth()
}

/// Puts the programs and `examples/` into the lab. Those without a path go into `bin/`.
pub fn furnish(lab: &Lab) {
    fs::create_dir(lab.path("bin")).unwrap();
    symlink(built("stagelight"), lab.path("bin/stagelight")).unwrap();
    symlink(root().join("examples"), lab.path("examples")).unwrap();
    for &game in GAMES {
        let directory = if game.contains('/') { "" } else { "bin" };
        let path = lab.path(directory).join(game);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        symlink(built("game"), path).unwrap();
    }
}
