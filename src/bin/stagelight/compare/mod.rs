//! `stagelight compare` records two builds in turn, until the rules are decided.

mod schedule;
mod side;

use std::ffi::OsString;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use stagelight_analysis::{Baseline, Comparison, Rules, Verdict, text};

use crate::diff::fold_if_renumbered;
use crate::gate::{self, Format, Formats, Waivers};
use crate::options::LayerOptions;
use crate::program::Children;
use crate::reading::Reading;
use crate::record::parse_duration;
use crate::{say, stdout};
use schedule::Schedule;
use side::{Recorder, Side};

/// Record two builds in turn until the rules are decided, and exit as `check` does
#[derive(clap::Args)]
#[command(after_help = "Example:
  stagelight compare --rules gpu.toml --old 'main/game --benchmark' --new './game --benchmark'")]
pub struct Arguments {
    /// The rules, in TOML
    #[arg(long, value_name = "RULES.toml")]
    rules: PathBuf,
    /// The shell command that runs the known build
    #[arg(long, value_name = "CMD")]
    old: OsString,
    /// The shell command that runs the build to check
    #[arg(long, value_name = "CMD")]
    new: OsString,
    /// Run each build at most this often
    #[arg(long, value_name = "N", default_value_t = 40, value_parser = clap::value_parser!(u16).range(1..))]
    max_runs: u16,
    /// Begin no further pair of runs after this long
    #[arg(long, value_name = "TIME", default_value = "30min", value_parser = parse_duration)]
    max_time: Duration,
    /// Keep the traces in this directory, which must be new or empty
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// End each run after this long (such as 10s)
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// GPU counters, as for `record`
    #[arg(long, value_name = "LIST")]
    counters: Vec<String>,
    #[command(flatten)]
    formats: Formats,
    #[command(flatten)]
    waivers: Waivers,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    options: LayerOptions,
}

pub async fn compare(arguments: Arguments) -> Result<u8> {
    let rules = gate::open_rules(&arguments.rules, &arguments.waivers, &arguments.reading)?;
    arguments.formats.ensure_harmless(&[&arguments.rules])?;
    arguments.options.settings()?;
    let scratch = tempfile::tempdir().context("cannot create a temporary directory")?;
    let directory = match &arguments.output {
        Some(directory) => prepare(directory)?,
        None => scratch.path(),
    };
    let mut trial = Trial {
        recorder: Recorder {
            arguments: &arguments,
            directory,
            children: Children::new()?,
        },
        rules: &rules,
        old: Side::new("old", &arguments.old),
        new: Side::new("new", &arguments.new),
    };
    let verdict = match trial.run(&arguments).await? {
        Continue(verdict) => verdict,
        Break(code) => return Ok(code),
    };
    if arguments.formats.format == Format::Text {
        let comparison = fold_if_renumbered(true, |more_folds| {
            let folds = [&rules.folds, more_folds].concat();
            let [old, new] = [&trial.old, &trial.new].map(|side| side.profile(&folds));
            Ok(Comparison::new(&old, &new, rules.noise()))
        })?;
        stdout::print(&(comparison.to_table() + "\n"))?;
    }
    arguments.formats.give(&verdict)
}

/// Traces of an earlier comparison would be mixed up with ours.
fn prepare(directory: &Path) -> Result<&Path> {
    let first_entry = std::fs::create_dir_all(directory)
        .and_then(|()| Ok(directory.read_dir()?.next()))
        .with_context(|| format!("cannot write to {}", directory.display()))?;
    ensure!(
        first_entry.is_none(),
        "{} is not empty",
        directory.display()
    );
    Ok(directory)
}

struct Trial<'a> {
    recorder: Recorder<'a>,
    rules: &'a Rules,
    old: Side<'a>,
    new: Side<'a>,
}

impl Trial<'_> {
    /// Gives the status to exit with, if a signal has come.
    async fn run(&mut self, arguments: &Arguments) -> Result<ControlFlow<u8, Verdict>> {
        let schedule = Schedule::up_to(arguments.max_runs.into());
        let start = Instant::now();
        let mut pairs = 0;
        loop {
            pairs += 1;
            if let Break(code) = self.record_pair(pairs).await? {
                return Ok(Break(code));
            }
            let is_spent = schedule.is_last(pairs) || start.elapsed() >= arguments.max_time;
            let is_broken = self.new.objection(self.rules).is_some();
            let progress = format!("{} of each build", text::count(pairs as u64, "run"));
            if !schedule.looks_after(pairs) && !is_spent && !is_broken {
                say(progress);
                continue;
            }

            let baseline = Baseline::measure(self.rules, &self.old.runs);
            let verdict =
                self.rules
                    .check_as_one_of(schedule.looks(), &self.new.runs, Some(&baseline))?;
            let open = verdict
                .outcomes
                .iter()
                .filter(|outcome| !outcome.is_settled())
                .count();
            let rules_open = format!("{} still open", text::count(open as u64, "rule"));
            say(match open {
                _ if is_broken => format!("{progress}: the last run of the new build went wrong"),
                0 => format!("{progress}: every rule is decided"),
                _ if is_spent => {
                    format!("{progress}: {rules_open}; --max-runs and --max-time allow more")
                }
                _ => format!("{progress}: {rules_open}"),
            });
            if is_broken {
                self.new.show_output();
            }
            if open == 0 || is_spent || is_broken {
                return Ok(Continue(verdict));
            }
        }
    }

    /// The builds take turns at going first, so that neither always finds the machine warm.
    async fn record_pair(&mut self, number: usize) -> Result<ControlFlow<u8>> {
        let mut sides = [&mut self.old, &mut self.new];
        sides.rotate_left((number + 1) % 2);
        for side in sides {
            if let Break(code) = self.recorder.record(side).await? {
                return Ok(Break(code));
            }
        }
        if let Some(fault) = self.old.objection(self.rules) {
            self.old.show_output();
            bail!("run {number} of the old build cannot be a baseline: {fault}");
        }
        Ok(Continue(()))
    }
}
