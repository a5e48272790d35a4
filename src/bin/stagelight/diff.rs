//! `stagelight diff` shows what changed between the runs of two builds.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use stagelight_analysis::{Comparison, Filter, Profile, text};

use crate::filters::Filters;
use crate::{say, stdout, traces};

/// Show what changed between two builds, and whether it is more than noise
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stagelight diff before.pftrace after.pftrace
  stagelight diff --old main/*.pftrace --new branch/*.pftrace")]
pub struct Arguments {
    /// One run of each build
    #[arg(num_args = 2, value_names = ["OLD", "NEW"], required_unless_present = "old", conflicts_with_all = ["old", "new"], action = clap::ArgAction::Set)]
    pair: Vec<PathBuf>,
    /// Several runs of the old build
    #[arg(long, num_args = 1.., value_name = "FILE", requires = "new")]
    old: Vec<PathBuf>,
    /// Several runs of the new build
    #[arg(long, num_args = 1.., value_name = "FILE", requires = "old")]
    new: Vec<PathBuf>,
    /// How much runs differ, for when there are fewer than six to measure it by [default: 2%]
    #[arg(long, value_name = "PERCENT", value_parser = text::parse_share)]
    noise: Option<f64>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub fn diff(arguments: Arguments) -> Result<u8> {
    let filter = arguments.filters.into_filter()?;
    let (old, new) = if arguments.pair.is_empty() {
        (&arguments.old[..], &arguments.new[..])
    } else {
        arguments.pair.split_at(1)
    };
    let noise = arguments.noise.unwrap_or(Comparison::DEFAULT_NOISE);
    let comparison = Comparison::new(&profile(old, &filter)?, &profile(new, &filter)?, noise);
    stdout::print(&match arguments.format {
        Format::Table => comparison.to_table(),
        Format::Json => comparison.to_json(),
    })?;
    Ok(0)
}

/// Reads one trace at a time, so that many long runs take no more memory than one.
fn profile(paths: &[PathBuf], filter: &Filter) -> Result<Profile> {
    let mut profile = Profile::default();
    for path in paths {
        let trace = traces::read(path)?;
        ensure!(
            !trace.queues().is_empty(),
            "{}: it holds no GPU render stages",
            path.display()
        );
        traces::warn_of_faults(path, &trace);
        for note in trace.counter_notes().sentences() {
            say(text::printable(&format!(
                "note: {}: {note}",
                path.display()
            )));
        }
        profile.add_run(&trace, filter);
    }
    Ok(profile)
}
