//! `stagelight record`.

mod config;
mod counter_source;
mod flight;
mod gather;
mod join;
mod merge;
mod passes;
mod recording;
mod report;
mod rerun;
mod store;
mod system;
mod wire;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::layer::Layer;
use crate::options::LayerOptions;
use crate::output::Output;
use crate::program::{Children, CommandLine};
use config::Config;
use passes::Passes;
use recording::Recording;
use rerun::Reruns;

/// Run a program and write one trace of all its processes' GPU work
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stagelight record -o cube.pftrace -- vkcube --c 300")]
pub struct Arguments {
    /// The trace to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// End the trace, and then the program, after this long (such as 10s)
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Record through a running traced, with its `perfetto` command
    #[arg(long)]
    system: bool,
    /// A Perfetto config, as text or binary
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Show the trace in the Perfetto UI afterwards
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    ui: crate::open::Ui,
    #[command(flatten)]
    program: CommandLine,
    #[command(flatten)]
    passes: passes::Arguments,
    #[command(flatten)]
    flight: flight::Arguments,
    #[command(flatten)]
    options: LayerOptions,
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = humantime::parse_duration(text)
        .ok()
        .filter(|it| !it.is_zero());
    duration.ok_or("expected a time above zero with a unit, such as 500ms or 10s")
}

pub async fn record(arguments: Arguments) -> Result<u8> {
    ensure!(
        !arguments.system || arguments.flight.keep_last.is_none(),
        "--keep-last does not go with --system, where traced holds the ring: use `stagelight run` \
         and a config with triggers, such as examples/flight-recorder.pbtxt"
    );
    let mut config = Config::load(
        arguments.config.as_deref(),
        arguments.system,
        &arguments.options,
    )?;
    let passes = Passes::plan(&arguments.passes, &mut config, &arguments.options)?;
    let mut recording = Recording {
        arguments: &arguments,
        config,
        layer: Layer::unpack()?,
        // From here on, a signal no longer ends us with a file left behind.
        children: Children::new()?,
    };
    let mut output = Output::create(&arguments.output)?;
    let mut run = recording.run(&output, None).await?;
    if let Some(passes) = passes {
        let recording = &mut recording;
        let reruns = Reruns { recording, passes };
        reruns.complete(&mut run, &mut output).await;
    }

    let outcome = report::Outcome {
        failed: run.failed(),
        processes: run.processes,
        system: arguments.system,
    };
    let saved = report::save_and_report(output, &outcome, &recording.layer);
    if run.written.and(saved)? && arguments.open {
        crate::open::show(&arguments.output, &arguments.ui, &mut recording.children).await?;
    }
    Ok(run.code)
}
