//! What `--help` says of each visible command.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::LazyLock;

use integration_tests::harness::{Running, built};

pub static COMMANDS: LazyLock<BTreeMap<String, Help>> = LazyLock::new(|| {
    let top = Help::of(&[]);
    // A description that is wrapped goes on further in.
    let rows = top.section("Commands").filter(|it| !it.starts_with(' '));
    let names = rows.filter_map(|it| it.split(' ').next());
    let names = names.filter(|&it| it != "help");
    names.map(|it| (it.into(), Help::of(&[it]))).collect()
});

pub struct Help(String);

impl Help {
    pub fn of(command: &[&str]) -> Self {
        let mut asking = Command::new(built("stagelight"));
        asking.args(command).arg("--help").env("COLUMNS", "1000");
        Self(Running::start(asking).finish_cleanly().stdout)
    }

    /// The lines under the heading that starts with `title`, without their indentation.
    pub fn section(&self, title: &str) -> impl Iterator<Item = &str> {
        let from_heading = self.0.lines().skip_while(move |it| !it.starts_with(title));
        from_heading.skip(1).map_while(|it| it.strip_prefix("  "))
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.lines().any(|line| {
            let words = line.split([' ', ',', '[']).filter(|it| !it.is_empty());
            let mut spellings = words.take_while(|it| it.starts_with('-'));
            spellings.any(|it| it == flag)
        })
    }
}

/// The flags among `words`, up to the program that they would run.
pub fn flags_in<'a>(words: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let own = words.iter().take_while(|it| !["--", "|"].contains(it));
    let bare = own.map(|it| it.trim_matches(['[', ']', ',']).split('=').next().unwrap());
    bare.filter(|it| {
        let name = it.trim_start_matches('-');
        name.len() < it.len() && name.starts_with(char::is_alphabetic)
    })
}

/// What is wrong with `stagelight ARGUMENTS`, as far as `--help` tells.
pub fn check_usage(arguments: &[&str]) -> Result<(), String> {
    let top;
    let help = match arguments.first().filter(|it| !it.starts_with('-')) {
        Some(&"help") => return check_usage(&arguments[1..]),
        Some(&name) => (COMMANDS.get(name)).ok_or(format!("there is no command {name}"))?,
        None => {
            top = Help::of(&[]);
            &top
        }
    };
    match flags_in(arguments).find(|flag| !help.has(flag)) {
        Some(flag) => Err(format!("--help has no {flag}")),
        None => Ok(()),
    }
}

#[test]
fn wrong_usage_is_told_from_right() {
    let check = |line: &str| check_usage(&Vec::from_iter(line.split(' ')));
    assert_eq!(check("record -o x --calls=false -- game --fast"), Ok(()));
    assert_eq!(check("run -o x"), Err("--help has no -o".into()));
    assert_eq!(check("record --call"), Err("--help has no --call".into()));
    assert_eq!(check("recrod"), Err("there is no command recrod".into()));
}
