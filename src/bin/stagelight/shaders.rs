//! `stagelight shaders` lists the pipelines of a trace.

use std::path::PathBuf;

use anyhow::Result;
use stagelight_analysis::{Pattern, ShaderReport, csv};

use crate::filters::Filters;
use crate::{say, stdout, traces};

/// List pipelines by their GPU time, with their sizes, compile times and statistics
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stagelight shaders game.pftrace
  stagelight shaders game.pftrace 'cull*' --format json")]
pub struct Arguments {
    /// A trace that Stagelight has recorded
    file: PathBuf,
    /// Only pipelines whose hash, name, source file, entry point or resource fits this
    glob: Option<Pattern>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

pub fn shaders(arguments: Arguments) -> Result<u8> {
    let filter = arguments.filters.into_filter()?;
    let trace = traces::read(&arguments.file, None)?;
    traces::warn_of_faults(&arguments.file, &trace);
    let report = ShaderReport::new(&trace, arguments.glob.as_ref(), &filter);
    match arguments.format {
        Format::Table if report.pipelines.is_empty() => {}
        Format::Table => stdout::print(&report.to_table())?,
        Format::Json => stdout::print(&report.to_json())?,
        Format::Csv => _ = stdout::stream(|output| csv::write_shaders(&report, output))?,
    }
    if trace.pipelines().is_empty() {
        say(
            "the trace describes no pipeline: the program has none, or an earlier version recorded it",
        );
    } else if report.pipelines.is_empty() {
        say("no pipeline fits the glob");
    }
    Ok(0)
}
