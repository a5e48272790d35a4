//! Records one build, by running `stagelight record`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use stagelight_analysis::{Filter, Fold, Profile, Rules, Trace};

use super::Arguments;
use crate::program::{Children, Event, killed_by};
use crate::{say, signals};

/// So much of the end of a run's output is shown when the run goes wrong.
const OUTPUT_SHOWN_BYTES: u64 = 4096;

/// Holds one build and its runs so far.
pub struct Side<'a> {
    name: &'static str,
    command: &'a OsStr,
    pub runs: Vec<Trace>,
    /// The latest run ended with this output.
    output: String,
}

impl<'a> Side<'a> {
    pub fn new(name: &'static str, command: &'a OsStr) -> Self {
        Self {
            name,
            command,
            runs: Vec::new(),
            output: String::new(),
        }
    }

    /// Says why the rules do not accept the latest run, if they do not.
    pub fn objection(&self, rules: &Rules) -> Option<String> {
        rules.objection_to(self.runs.last()?)
    }

    pub fn show_output(&self) {
        let (name, output) = (self.name, self.output.trim_end());
        say(format_args!(
            "the {name} build's last run printed:\n{output}"
        ));
    }

    pub fn profile(&self, folds: &[Fold]) -> Profile {
        let mut profile = Profile::default();
        for run in &self.runs {
            let mut run = run.clone();
            run.fold(folds);
            profile.add_run(&run, &Filter::default());
        }
        profile
    }
}

pub struct Recorder<'a> {
    pub arguments: &'a Arguments,
    pub directory: &'a Path,
    pub children: Children,
}

impl Recorder<'_> {
    /// Adds a run to the side. Gives the status to exit with, if a signal has come.
    pub async fn record(&mut self, side: &mut Side<'_>) -> Result<ControlFlow<u8>> {
        let number = side.runs.len() + 1;
        // The zeros make a glob give the runs in order, which pairing needs.
        let path = self
            .directory
            .join(format!("{}-{number:03}.pftrace", side.name));
        let log = tempfile::tempfile()?;
        let mut command = self.command(&path, side.command)?;
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        let (recorder, _) = self.children.start(&mut command)?;
        let mut interruption = None;
        while self.children.exit_code(recorder).is_none() {
            if let Event::Signal(signal) = self.children.event().await {
                interruption = Some(killed_by(signal));
                if !signals::came_from_terminal(signal) {
                    self.children.signal(recorder, signal);
                }
            }
        }
        if let Some(code) = interruption {
            return Ok(Break(code));
        }

        side.output = end_of(log)?;
        if !path.exists() {
            side.show_output();
            bail!("run {number} of the {} build left no trace", side.name);
        }
        side.runs.push(self.arguments.reading.read_unfolded(&path)?);
        if self.arguments.output.is_none() {
            std::fs::remove_file(&path)?;
        }
        Ok(Continue(()))
    }

    fn command(&self, trace: &Path, shell_command: &OsStr) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["record", "--output"])
            .arg(std::path::absolute(trace)?);
        let duration = self.arguments.duration.iter();
        command.args(duration.map(|time| format!("--duration={}ns", time.as_nanos())));
        let counters = self.arguments.counters.iter();
        command.args(counters.map(|list| format!("--counters={list}")));
        command.args(self.arguments.options.flags());
        command.args(["--", "sh", "-c"]).arg(shell_command);
        signals::pass_on_inherited(&mut command);
        Ok(command)
    }
}

fn end_of(mut log: File) -> Result<String> {
    let start = log.metadata()?.len().saturating_sub(OUTPUT_SHOWN_BYTES);
    log.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    log.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
