//! `stagelight record`.

mod attach;
mod config;
mod config_file;
mod counter_source;
mod descriptors;
mod earlier;
mod flight;
mod gather;
mod join;
mod live;
mod marks;
mod merge;
mod notes;
mod orphans;
mod passes;
mod recording;
mod report;
mod rerun;
mod shaders;
mod silence;
mod splice;
mod stacks;
mod store;
mod system;
mod unrecorded;
mod wire;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::process::Signal;

use crate::layer::Layer;
use crate::options::LayerOptions;
use crate::output::{Output, ensure_no_input};
use crate::program::{Children, CommandLine, decline};
use config::{Config, Service};
use earlier::EarlierTrace;
use passes::Passes;
use recording::{Recording, Run};
use report::Saved;
use rerun::Reruns;
use shaders::Shaders;

/// `record` exits with this if it has no trace to show for a program that succeeded.
const NO_TRACE: u8 = 2;

/// Run a program and write one trace of all its processes' GPU work
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stagelight record -o cube.pftrace -- vkcube --c 300")]
#[command(mut_arg("words", |words| words.required(false).required_unless_present("system")))]
pub struct Arguments {
    /// The trace to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// End the trace, and then the program, after this long (such as 10s)
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Record through a running traced, with its `perfetto` command. Without a program, record
    /// whatever runs with the layer
    #[arg(long)]
    system: bool,
    /// A Perfetto config, as text or binary
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Write each pipeline's SPIR-V to this directory, and with --shader-stats the driver's assembly
    #[arg(long, value_name = "DIR")]
    dump_shaders: Option<PathBuf>,
    /// Show the trace in the Perfetto UI afterwards
    #[arg(long)]
    open: bool,
    /// Show no line of figures at the bottom of the terminal
    #[arg(long)]
    no_live_line: bool,
    #[command(flatten)]
    ui: crate::open::Ui,
    #[command(flatten)]
    program: CommandLine,
    #[command(flatten)]
    passes: passes::Arguments,
    #[command(flatten)]
    sampling: stacks::Arguments,
    #[command(flatten)]
    flight: flight::Arguments,
    #[command(flatten)]
    notes: notes::Arguments,
    #[command(flatten)]
    options: LayerOptions,
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match stagelight_analysis::text::parse_time(text)? {
        0 => Err("expected a time above zero, such as 500ms or 10s".into()),
        nanoseconds => Ok(Duration::from_nanos(nanoseconds)),
    }
}

impl Arguments {
    /// Returns the option, if any, that does nothing in a program without frames.
    fn option_for_frames(&self) -> Result<Option<&'static str>> {
        let settings = self.options.settings()?;
        let label = (!settings.frame_label.is_empty()).then_some("--frame-label");
        Ok(label.or((!settings.slow_frame.is_off()).then_some("--slow-frame")))
    }

    fn check(&self) -> Result<()> {
        ensure!(
            !self.system || self.flight.keep_last.is_none(),
            "--keep-last does not go with --system, where traced holds the ring: use `stagelight run` \
             and a config with triggers, such as examples/flight-recorder.pbtxt"
        );
        let settings = self.options.settings()?;
        let given = |flag| self.options.has(flag);
        for flag in ["frame-label", "slow-frame"] {
            ensure!(
                settings.frames || !given(flag),
                "--{flag} needs frames, which are switched off"
            );
        }
        ensure!(
            !given("slow-frame")
                || settings.slow_frame.is_off()
                || self.system
                || self.flight.keep_last.is_some(),
            "--slow-frame fires a trigger, which needs --keep-last or --system"
        );
        self.sampling.check()?;
        let words = self.program.words.iter().map(|word| word.as_os_str());
        let config = self.config.iter().map(|path| path.as_os_str());
        ensure_no_input(&self.output, words.chain(config).chain(self.passes.files()))
    }
}

pub async fn record(arguments: Arguments) -> Result<u8> {
    arguments.check()?;
    let notes = arguments.notes.collect(&arguments.program.words)?;
    if arguments.program.words.is_empty() {
        return attach::record(&arguments, &notes).await;
    }
    let option_for_frames = arguments.option_for_frames()?;
    let mut config = Config::load(
        arguments.config.as_deref(),
        if arguments.system {
            Service::System
        } else {
            Service::Embedded
        },
        &arguments.options,
    )?;
    let passes = Passes::plan(&arguments, &mut config)?;
    config.log();
    let mut recording = Recording {
        arguments: &arguments,
        config,
        notes,
        layer: Layer::provide()?,
        shaders: Shaders::new(arguments.dump_shaders.as_deref())?,
        // From here on, a signal no longer ends us with a file left behind.
        children: Children::new()?,
    };
    decline(
        Signal::USR2,
        "SIGUSR2 does nothing; with --keep-last, SIGUSR1 saves",
    )?;
    if arguments.flight.keep_last.is_none() {
        decline(
            Signal::USR1,
            "SIGUSR1 saves only with --keep-last; recording goes on",
        )?;
    }
    let mut output = Output::create(&arguments.output)?;
    let earlier = EarlierTrace::set_aside(output.destination())?;
    let mut run = recording.run(&mut output, None).await?;
    if let Some(passes) = passes {
        let recording = &mut recording;
        let reruns = Reruns { recording, passes };
        reruns.complete(&mut run, &mut output).await;
    }

    let saved = report::save_and_report(output, &run, &recording, option_for_frames);
    if matches!(saved, Ok(Saved::Trace)) && !run.failed() {
        earlier.discard();
    }
    let Run { written, code, .. } = run;
    let dumped = recording.shaders.finish();
    if written.and(saved)? == Saved::Nothing {
        return Ok(if code == 0 { NO_TRACE } else { code });
    }
    dumped?;
    if arguments.open {
        crate::open::show(
            &arguments.output,
            &arguments.ui,
            None,
            &mut recording.children,
        )
        .await?;
    }
    Ok(code)
}
