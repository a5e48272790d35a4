//! `stagelight check` holds traces to rules, and writes rules and baselines.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use stagelight_analysis::{Baseline, ReadError, Rules, Summary, Trace};
use stagelight_format::text_file;

use crate::output::ensure_no_input;
use crate::{say, stdout, traces};

/// Check rules on a trace: exit 0 if all hold, and 1 if one fails
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stagelight check frame.pftrace --init --rules gpu.toml
  stagelight check main/*.pftrace --rules gpu.toml --save-baseline gpu-baseline.json
  stagelight check branch/*.pftrace --rules gpu.toml --baseline gpu-baseline.json")]
pub struct Arguments {
    /// One or more runs of the build to check
    #[arg(required = true, value_name = "FILE")]
    runs: Vec<PathBuf>,
    /// The rules, in TOML
    #[arg(long, value_name = "RULES.toml", required_unless_present = "init")]
    rules: Option<PathBuf>,
    /// What `regression` compares with: a saved baseline, or one or more traces
    #[arg(long, num_args = 1.., value_name = "FILE")]
    baseline: Vec<PathBuf>,
    /// Check nothing, and write rules to start from to --rules or else to stdout
    #[arg(long, conflicts_with_all = ["baseline", "save_baseline", "junit", "markdown", "format"])]
    init: bool,
    /// Check nothing, and save these runs as a small JSON baseline for these rules
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "junit", "markdown", "format"])]
    save_baseline: Option<PathBuf>,
    /// Accept traces in which stages were lost
    #[arg(long)]
    allow_loss: bool,
    /// Accept traces that end early
    #[arg(long)]
    allow_cut_off: bool,
    /// What to print
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Also write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write Markdown to this file
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
    Markdown,
}

pub fn check(arguments: Arguments) -> Result<u8> {
    let mut rules = match &arguments.rules {
        Some(path) if !arguments.init => Rules::open(path)?,
        path => return init(&arguments.runs, path.as_deref()).map(|()| 0),
    };
    if let Some(warning) = rules.warning() {
        say(format_args!("warning: {warning}"));
    }
    rules.allow_loss |= arguments.allow_loss;
    rules.allow_cut_off |= arguments.allow_cut_off;
    let outputs = [
        &arguments.save_baseline,
        &arguments.junit,
        &arguments.markdown,
    ];
    for output in outputs.into_iter().flatten() {
        let inputs = arguments
            .runs
            .iter()
            .chain(&arguments.baseline)
            .chain(&arguments.rules);
        ensure_no_input(output, inputs)?;
    }
    if let Some(path) = &arguments.save_baseline {
        write(path, &measure_baseline(&rules, &arguments.runs)?.to_json())?;
        say(format_args!("wrote {}", path.display()));
        return Ok(0);
    }

    let baseline = load_baseline(&rules, &arguments.baseline)?;
    let verdict = rules.check(&read_all(&arguments.runs)?, baseline.as_ref())?;
    tracing::debug!(
        rules = verdict.file,
        outcomes = verdict.outcomes.len(),
        failures = verdict.failures(),
        baseline = ?arguments.baseline,
        "checked the rules"
    );
    stdout::print(&match arguments.format {
        Format::Text => verdict.to_string(),
        Format::Json => verdict.to_json(),
        Format::Junit => verdict.to_junit(),
        Format::Markdown => verdict.to_markdown(),
    })?;
    if let Some(path) = &arguments.junit {
        write(path, &verdict.to_junit())?;
    }
    if let Some(path) = &arguments.markdown {
        write(path, &verdict.to_markdown())?;
    }
    Ok(u8::from(!verdict.passed()))
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<Trace>> {
    paths.iter().map(|path| traces::read(path)).collect()
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

fn init(paths: &[PathBuf], output: Option<&Path>) -> Result<()> {
    let runs = read_all(paths)?;
    for (path, trace) in paths.iter().zip(&runs) {
        traces::warn_of_faults(path, trace);
    }
    let text = Rules::suggest(&runs)
        .context("no GPU stage is in every trace, so there is nothing to write rules for")?;
    let Some(output) = output else {
        return stdout::print(&text);
    };
    let written = File::create_new(output).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", output.display()))?;
    say(format_args!("wrote {}", output.display()));
    Ok(())
}

fn load_baseline(rules: &Rules, paths: &[PathBuf]) -> Result<Option<Baseline>> {
    match paths {
        [] => Ok(None),
        [path] if path.is_file() && is_json(path) => {
            let name = path.display().to_string();
            let bytes = fs::read(path).context(name.clone())?;
            let baseline = Baseline::from_json(&name, &bytes)?;
            crate::text::warn_of_doubt(path, text_file::decode(&bytes).doubt);
            Ok(Some(baseline))
        }
        _ => measure_baseline(rules, paths).map(Some),
    }
}

/// A trace can start with a line break and a brace too, so the trace reader has the last word.
fn is_json(path: &Path) -> bool {
    let mut head = Vec::new();
    _ = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head));
    let starts_with_brace = text_file::decode(&head).text.trim_start().starts_with('{');
    starts_with_brace && matches!(Summary::read(&head[..]), Err(ReadError::NotATrace(_)))
}

/// A baseline has to be as whole as what is checked against it.
fn measure_baseline(rules: &Rules, paths: &[PathBuf]) -> Result<Baseline> {
    let runs = read_all(paths)?;
    for (path, trace) in paths.iter().zip(&runs) {
        if let Some(fault) = rules.objection_to(trace) {
            bail!("{} cannot be a baseline: {fault}", path.display());
        }
    }
    Ok(Baseline::measure(rules, &runs))
}
