//! `stagelight check` holds traces to rules, and writes rules and baselines.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use stagelight_analysis::{Baseline, ReadError, Rules, Suggest, Summary, Trace};
use stagelight_format::text_file;

use crate::gate::{self, Contents, Formats, Waivers};
use crate::output::{write_new_text, write_text};
use crate::reading::Reading;
use crate::{say, stdout, traces};

/// Check rules on a trace: exit 0 if all hold, 1 if one fails, and 3 if one needs more runs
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
    /// With --init, put no limit on any time
    #[arg(long, requires = "init")]
    no_times: bool,
    /// Check nothing, and save these runs as a small JSON baseline for these rules
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "junit", "markdown", "format"])]
    save_baseline: Option<PathBuf>,
    #[command(flatten)]
    formats: Formats,
    #[command(flatten)]
    waivers: Waivers,
    #[command(flatten)]
    reading: Reading,
}

pub fn check(arguments: Arguments) -> Result<u8> {
    let reading = &arguments.reading;
    let rules = match &arguments.rules {
        Some(path) if !arguments.init => gate::open_rules(path, &arguments.waivers, reading)?,
        _ => return init(&arguments).map(|()| 0),
    };
    let traces = arguments.runs.iter().chain(&arguments.baseline);
    let inputs: Vec<_> = traces.chain(&arguments.rules).collect();
    if let Some(path) = &arguments.save_baseline {
        gate::ensure_replaceable(path, &inputs, Contents::Baseline)?;
        write_text(
            path,
            &measure_baseline(&rules, &arguments.runs, reading)?.to_json(),
        )?;
        say(format_args!("wrote {}", path.display()));
        return Ok(0);
    }
    arguments.formats.ensure_harmless(&inputs)?;

    let baseline = load_baseline(&rules, &arguments.baseline, reading)?;
    let verdict = rules.check(&read_all(&arguments.runs, reading)?, baseline.as_ref())?;
    tracing::debug!(
        rules = verdict.file,
        outcomes = verdict.outcomes.len(),
        failures = verdict.failures(),
        baseline = ?arguments.baseline,
        "checked the rules"
    );
    arguments.formats.give(&verdict)
}

fn read_all(paths: &[PathBuf], reading: &Reading) -> Result<Vec<Trace>> {
    paths
        .iter()
        .map(|path| reading.read_unfolded(path))
        .collect()
}

fn init(arguments: &Arguments) -> Result<()> {
    let runs = read_all(&arguments.runs, &arguments.reading)?;
    for (path, trace) in arguments.runs.iter().zip(&runs) {
        traces::warn_of_faults(path, trace);
    }
    let limits = if arguments.no_times {
        Suggest::NoTimes
    } else {
        Suggest::Everything
    };
    let text = Rules::suggest_with(&runs, limits, &arguments.reading.folds)
        .context("no GPU stage is in every trace, so there is nothing to write rules for")?;
    let Some(output) = &arguments.rules else {
        return stdout::print(&text);
    };
    write_new_text(output, &text)?;
    say(format_args!("wrote {}", output.display()));
    Ok(())
}

fn load_baseline(rules: &Rules, paths: &[PathBuf], reading: &Reading) -> Result<Option<Baseline>> {
    match paths {
        [] => Ok(None),
        [path] if path.is_file() && is_json(path) => {
            let name = path.display().to_string();
            let bytes = fs::read(path).context(name.clone())?;
            let baseline = Baseline::from_json(&name, &bytes)?;
            crate::text::warn_of_doubt(path, text_file::decode(&bytes).doubt);
            Ok(Some(baseline))
        }
        _ => measure_baseline(rules, paths, reading).map(Some),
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
fn measure_baseline(rules: &Rules, paths: &[PathBuf], reading: &Reading) -> Result<Baseline> {
    let runs = read_all(paths, reading)?;
    for (path, trace) in paths.iter().zip(&runs) {
        if let Some(fault) = rules.objection_to(trace) {
            bail!("{} cannot be a baseline: {fault}", path.display());
        }
    }
    Ok(Baseline::measure(rules, &runs))
}
