//! Runs the command lines of each page in order, as its reader would.

use std::process::Command;

use integration_tests::harness::{Lab, Running, Traced, eventually};

use super::help::{COMMANDS, Help, check_usage};
use super::pages::PAGES;
use super::references::is_missing_path;
use super::shell::{self, Line};
use super::stand_ins::{self, GAMES, GIVEN, NOT_RUN, PROGRAMS};
use super::{assert_none, files_in, read};

/// The text of each page's `sh` blocks, each example's opening comment, and each `--help` example.
fn scripts() -> Vec<(String, String)> {
    let mut scripts = Vec::new();
    for page in PAGES.iter() {
        scripts.push((page.name.clone(), page.blocks_in("sh").collect()));
    }
    for example in files_in("examples") {
        let text = read(&example);
        let lines = text.split_inclusive('\n');
        let lines = lines.filter_map(|it| it.strip_prefix("#   "));
        scripts.push((example.display().to_string(), lines.collect()));
    }
    let top = Help::of(&[]);
    for (name, help) in COMMANDS.iter().chain([(&String::new(), &top)]) {
        let example = Vec::from_iter(help.section("Example")).join("\n");
        let shows_it = example.contains(&format!("stagelight {name}"));
        assert!(shows_it, "{name} --help has no example");
        scripts.push((format!("{name} --help"), example));
    }
    scripts.retain(|(_, text)| !text.is_empty());
    scripts
}

#[test]
fn every_command_line_ends_as_its_page_says() {
    let scripts = scripts();
    let is_used = |page, text| (scripts.iter()).any(|it| it.0 == page && it.1.contains(text));
    let unused = GIVEN.iter().filter(|it| !is_used(it.0, it.1));
    assert_none(unused.map(|it| format!("no line needs {it:?}")));

    // All at once, because several sit through a session of five seconds.
    std::thread::scope(|threads| {
        let runs = scripts.iter();
        let runs = Vec::from_iter(runs.map(|(page, text)| threads.spawn(|| run(page, text))));
        assert_none(runs.into_iter().filter_map(|it| it.join().unwrap().err()));
    });
}

#[test]
fn a_line_that_is_untrue_or_unknown_is_a_fault() {
    for (script, fault) in [
        ("stagelight report nothing.pftrace", "exit status: 2"),
        ("stagelight --version    # exits with 1", "exit status: 0"),
        ("stagelight open nothing.pftrace", "no earlier line makes"),
        ("sudo stagelight record --fast", "--help has no --fast"),
        ("sudo scripts/nothing", "there is no scripts/nothing"),
        ("./racer", "./racer is not in stand_ins.rs"),
        ("stagelight report /nothing", "outside the scratch"),
        ("./game &", "the layer did not register"),
    ] {
        let found = run("page", script).unwrap_err();
        assert!(found.contains(fault), "{found}");
    }
}

fn run(page: &str, script: &str) -> Result<(), String> {
    let lab = stand_ins::lab();
    stand_ins::furnish(&lab);
    let mut reader = Reader {
        lab: &lab,
        traced: Traced::start(&lab),
        exports: String::new(),
        jobs: Vec::new(),
    };
    let mut given = Vec::from_iter(GIVEN.iter().filter(|it| it.0 == page));
    for line in shell::lines(script) {
        for (_, _, files) in given.extract_if(.., |it| line.text.contains(it.1)) {
            files.iter().for_each(|name| stand_ins::make(&lab, name));
        }
        let outcome = reader.follow(&line);
        outcome.map_err(|fault| format!("{page}: {}\n{fault}", line.text))?;
    }
    for mut job in reader.jobs {
        if job.status().is_some_and(|it| !it.success()) {
            return Err(format!("{page}: in the background: {}", job.finish()));
        }
    }
    Ok(())
}

struct Reader<'a> {
    lab: &'a Lab,
    traced: Traced<'a>,
    exports: String,
    jobs: Vec<Running>,
}

impl Reader<'_> {
    fn follow(&mut self, line: &Line) -> Result<(), String> {
        let words = format!(" {} ", line.words().join(" "));
        if NOT_RUN.iter().any(|it| words.contains(&format!(" {it} "))) {
            return self.check_unrun(line);
        }
        check_is_contained(line)?;
        if line.is_in_background() {
            return self.start_job(line);
        }
        let finished = Running::start(self.shell(&line.text)).finish();
        let has_status = finished.status.code() == Some(line.expected_status());
        if !has_status || !finished.complaints().is_empty() {
            return Err(finished.to_string());
        }
        if line.words()[0] == "export" {
            self.exports += &format!("{}\n", line.text);
        }
        Ok(())
    }

    fn check_unrun(&self, line: &Line) -> Result<(), String> {
        if let Some(path) = line.words().into_iter().find(|it| is_missing_path(it)) {
            return Err(format!("there is no {path}"));
        }
        for command in line.commands() {
            if let ["stagelight", "open", file, ..] = command[..]
                && !self.lab.path(file).exists()
            {
                return Err(format!("no earlier line makes {file}"));
            }
            if command[0].rsplit('/').next() == Some("stagelight") {
                check_usage(&command[1..])?;
            }
        }
        Ok(())
    }

    /// A real game would still be running when the next line starts a session. Ours waits for it.
    fn start_job(&mut self, line: &Line) -> Result<(), String> {
        let mut command = self.shell(&format!("{}\nwait $!", line.text));
        command.env("STAGELIGHT_WAIT_FOR_SESSION", "3min");
        let mut job = Running::start(command);
        let has_game = line.words().iter().any(|it| GAMES.contains(it));
        let settled = || match self.traced.has_producer() {
            true => Some(true),
            false => job.status().map(|_| false),
        };
        if has_game && !eventually("the game to start", settled) {
            return Err(format!("the layer did not register: {}", job.finish()));
        }
        self.jobs.push(job);
        Ok(())
    }

    fn shell(&self, text: &str) -> Command {
        let script = format!("PATH=$PWD/bin:$PATH\n{}{text}", self.exports);
        let mut command = self.lab.bare(&["bash", "-eo", "pipefail", "-c", &script]);
        for name in ["BROWSER", "DISPLAY", "WAYLAND_DISPLAY"] {
            command.env_remove(name);
        }
        let home = self.lab.path("home");
        std::fs::create_dir_all(&home).unwrap();
        command
            .env("XDG_DATA_HOME", home.join(".local/share"))
            .env("XDG_CONFIG_HOME", home.join(".config"))
            .env("HOME", home);
        command
    }
}

/// Nothing is run that could reach the real machine.
fn check_is_contained(line: &Line) -> Result<(), String> {
    let is_known = |program: &&str| GAMES.contains(program) || PROGRAMS.contains(program);
    let mut programs = line.commands().into_iter().map(|it| it[0]);
    if let Some(program) = programs.find(|it| !is_known(it)) {
        return Err(format!("{program} is not in stand_ins.rs"));
    }
    let leaves = |word: &&str| {
        let value = word.rsplit(['=', '>']).next().unwrap();
        let is_outside = value.starts_with('/') && value != "/dev/null" || value.contains("../");
        is_outside || word.starts_with("PERFETTO_")
    };
    match line.words().into_iter().find(leaves) {
        Some(word) => Err(format!("{word} is outside the scratch directory")),
        None => Ok(()),
    }
}
