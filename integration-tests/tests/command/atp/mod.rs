//! `convert`, and the other commands on `.atp` files. The files are ours, written from a
//! description of the format.

mod commands;
mod damage;
mod generate;
mod layouts;
mod round_trip;
mod traces;

use integration_tests::harness::{Finished, Lab, Running, built};
use proptest::test_runner::{Config, RngSeed};
use stagelight_atp::Session;

const HSA: &str = include_str!("files/hsa.atp");
const OPENCL: &str = include_str!("files/opencl.atp");

/// A directory of files to run `stagelight` on.
struct Folder(Lab);

impl Folder {
    fn with<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Self {
        let folder = Self(Lab::default().with_validation(false));
        files.iter().for_each(|file| folder.write(file.0, &file.1));
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path(name)).unwrap()
    }

    /// The command must exit with `code`.
    #[track_caller]
    fn run(&self, code: i32, arguments: &str) -> Finished {
        let mut command = self.0.command(built("stagelight"));
        command.args(arguments.split(' '));
        let finished = Running::start(command).finish();
        assert_eq!(finished.status.code(), Some(code), "{finished}");
        finished
    }
}

/// The file must give no warning.
#[track_caller]
fn parse(text: impl AsRef<[u8]>) -> Session {
    let loaded = Session::parse("test.atp", text.as_ref()).unwrap();
    assert_eq!(loaded.warnings, [""; 0]);
    loaded.session
}

fn as_trace(session: &Session) -> Vec<u8> {
    let mut trace = Vec::new();
    session.write_trace(&mut trace).unwrap();
    trace
}

fn as_text(session: &Session) -> String {
    let mut text = Vec::new();
    session.write_atp(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer campaign of it.
fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Replaces text that must be there.
#[track_caller]
fn edit(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "no {from:?} to replace");
    text.replace(from, to)
}

#[track_caller]
fn assert_says(finished: &Finished, words: &str) {
    assert!(finished.stderr.contains(words), "no {words:?}: {finished}");
}
