//! What `check` and `compare` share: the rules with their waivers, and the verdict in its formats.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use stagelight_analysis::{Rules, Verdict};
use stagelight_format::text_file;

use crate::output::{ensure_no_input, replaced_by, write_text};
use crate::reading::Reading;
use crate::{say, stdout};

const FAILED: u8 = 1;
const UNDECIDED: u8 = 3;

#[derive(clap::Args)]
#[command(next_help_heading = "Waivers, which the rules can also give")]
pub struct Waivers {
    /// Accept traces in which stages were lost
    #[arg(long)]
    allow_loss: bool,
    /// Accept traces that end early, or whose program was killed
    #[arg(long)]
    allow_cut_off: bool,
    /// Accept a program that exited with a status other than 0
    #[arg(long)]
    allow_exit_status: bool,
    /// Accept a lost device
    #[arg(long)]
    allow_device_lost: bool,
    /// Accept a submission that never finished
    #[arg(long)]
    allow_hang: bool,
    /// Accept processes that could not be recorded
    #[arg(long)]
    allow_unrecorded: bool,
    /// Let limits hold although some stages could not be timed
    #[arg(long)]
    allow_untimed: bool,
    /// Pass growth above a limit that cannot be told from noise
    #[arg(long)]
    allow_undecided: bool,
    /// Compare runs of different devices, drivers or levels
    #[arg(long)]
    allow_different_setup: bool,
}

pub fn open_rules(path: &Path, waivers: &Waivers, reading: &Reading) -> Result<Rules> {
    let mut rules = Rules::open(path)?;
    rules.folds.extend_from_slice(&reading.folds);
    if let Some(warning) = rules.warning() {
        say(format_args!("warning: {warning}"));
    }
    rules.allow_loss |= waivers.allow_loss;
    rules.allow_cut_off |= waivers.allow_cut_off;
    rules.allow_exit_status |= waivers.allow_exit_status;
    rules.allow_device_lost |= waivers.allow_device_lost;
    rules.allow_hang |= waivers.allow_hang;
    rules.allow_unrecorded |= waivers.allow_unrecorded;
    rules.allow_untimed |= waivers.allow_untimed;
    rules.allow_undecided |= waivers.allow_undecided;
    rules.allow_different_setup |= waivers.allow_different_setup;
    Ok(rules)
}

#[derive(clap::Args)]
pub struct Formats {
    /// What to print
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// Also write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write Markdown to this file
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Markdown,
}

impl Formats {
    /// Fails if writing the verdict would destroy something.
    pub fn ensure_harmless(&self, inputs: &[&PathBuf]) -> Result<()> {
        let outputs = || self.junit.iter().chain(&self.markdown);
        for output in outputs() {
            ensure_replaceable(output, inputs, Contents::Verdict)?;
        }
        let files: Vec<_> = outputs().filter_map(|output| replaced_by(output)).collect();
        if let [junit, markdown] = &files[..] {
            ensure!(
                junit != markdown,
                "--junit and --markdown name the same file"
            );
        }
        Ok(())
    }

    /// Returns the status to exit with.
    pub fn give(&self, verdict: &Verdict) -> Result<u8> {
        stdout::print(&match self.format {
            Format::Text => verdict.to_string(),
            Format::Json => verdict.to_json(),
            Format::Junit => verdict.to_junit(),
            Format::Markdown => verdict.to_markdown(),
        })?;
        if let Some(path) = &self.junit {
            write_text(path, &verdict.to_junit())?;
        }
        if let Some(path) = &self.markdown {
            write_text(path, &verdict.to_markdown())?;
        }
        Ok(match (verdict.failures(), verdict.undecided()) {
            (0, 0) => 0,
            (0, _) => UNDECIDED,
            _ => FAILED,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Verdict,
    Baseline,
}

/// A flag whose value is forgotten takes the next word, which is usually a trace. So no output
/// replaces a file that could have been an input, unless it is of the same kind.
pub fn ensure_replaceable(output: &Path, inputs: &[&PathBuf], contents: Contents) -> Result<()> {
    const HEAD_BYTES: u64 = 4096;
    ensure_no_input(output, inputs)?;
    let mut head = Vec::new();
    if let Some(file) = replaced_by(output).and_then(|path| File::open(path).ok()) {
        _ = file.take(HEAD_BYTES).read_to_end(&mut head);
    }
    let text = text_file::decode(&head).text;
    let starts_a_line = |start| {
        text.lines()
            .any(|line| line.trim_start().starts_with(start))
    };
    let what = if !text_file::is_text(&head) || stagelight_atp::is_atp(&head) {
        "a trace or other data"
    } else if starts_a_line("[[rule]]") {
        "rules"
    } else if text.contains("\"stagelight.baseline\"") && contents != Contents::Baseline {
        "a baseline"
    } else {
        return Ok(());
    };
    bail!(
        "{} holds {what}, and will not be overwritten",
        output.display()
    )
}
