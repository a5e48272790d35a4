//! `stagelight record`.

mod config;
mod gather;
mod merge;
pub mod output;
mod report;
mod system;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use rustix::process::{Pid, Signal};
use tokio::time::{Instant, sleep_until};

use crate::layer::Layer;
use crate::options::LayerOptions;
use crate::program::{self, Children, CommandLine, Event};
use crate::say;
use config::Config;
use gather::Gatherer;
use output::Output;
use system::SystemSession;

/// How long a process that the program left behind may take to start using Vulkan.
const STRAGGLER_PATIENCE: Duration = Duration::from_secs(3);
/// How long a program gets to end by itself, at each step of asking it to.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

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
    options: LayerOptions,
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = humantime::parse_duration(text)
        .ok()
        .filter(|it| !it.is_zero());
    duration.ok_or("expected a time above zero with a unit, such as 500ms or 10s")
}

/// Why a recording ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    ProgramEnded,
    TimeUp,
    Signal(Signal),
    /// The trace can no longer be written.
    Failure,
}

pub async fn record(arguments: Arguments) -> Result<u8> {
    let config = Config::load(
        arguments.config.as_deref(),
        arguments.system,
        &arguments.options,
    )?;
    let layer = Layer::unpack()?;
    // From here on, a signal no longer ends us with a file left behind.
    let mut children = Children::new()?;
    let output = Output::create(&arguments.output)?;
    let mut gatherer = Gatherer::listen(&output, config.embedded())?;
    let system = match &config {
        Config::System(config) => Some(SystemSession::start(config, &output, &mut children)?),
        Config::Embedded(_) => None,
    };

    let mut command = arguments.program.command();
    layer.enable(&mut command, &arguments.options);
    command.env(stagelight::link::SOCKET_VARIABLE, gatherer.socket());
    // So that we know when the last process of the tree has ended.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let (program, _) = children.start(&mut command)?;

    let time_limit = arguments.duration.or(config.duration());
    let service = system.as_ref().map(SystemSession::pid);
    let ending = follow(program, service, time_limit, &mut children, &mut gatherer).await;
    let stopped = match system {
        Some(system) => system.stop(&mut children).await,
        None => gatherer.stop().await,
    };
    let code = end_program(program, ending, &mut children).await;
    let processes = gatherer.finish();

    let program_failed = code != 0 && ending == Ending::ProgramEnded;
    let outcome = report::Outcome {
        processes,
        system: arguments.system,
        failed: program_failed || stopped.is_err(),
    };
    let saved = report::save_and_report(output, &outcome, &layer);
    if stopped.and(saved)? && arguments.open {
        crate::open::show(&arguments.output, &arguments.ui, &mut children).await?;
    }
    Ok(code)
}

/// Gathers the trace until there is a reason to end it.
async fn follow(
    program: Pid,
    service: Option<Pid>,
    time_limit: Option<Duration>,
    children: &mut Children,
    gatherer: &mut Gatherer,
) -> Ending {
    let never = Instant::now() + Duration::from_secs(1 << 30);
    let deadline = time_limit.and_then(|limit| Instant::now().checked_add(limit));
    let (mut give_up_at, mut announced) = (never, false);
    loop {
        tokio::select! {
            biased;
            event = children.event() => if let Event::Signal(signal) = event {
                return Ending::Signal(signal);
            },
            () = sleep_until(deadline.unwrap_or(never)) => return Ending::TimeUp,
            written = gatherer.step() => if !written {
                return Ending::Failure;
            },
            () = sleep_until(give_up_at) => {
                say("the program left processes running; they are no longer recorded");
                return Ending::ProgramEnded;
            }
        }
        match service.and_then(|service| children.exit_code(service)) {
            Some(0) => return Ending::TimeUp,
            Some(_) => return Ending::Failure,
            None if children.exit_code(program).is_none() => continue,
            None => {}
        }
        let (others_left, connected) = (children.any_left(), gatherer.any_connected());
        if !others_left && !connected {
            return Ending::ProgramEnded;
        }
        if others_left && connected && !std::mem::replace(&mut announced, true) {
            say(
                "the program has ended, but not all that it started; recording until they do, or Ctrl-C",
            );
        }
        give_up_at = match connected {
            true => never,
            false => give_up_at.min(Instant::now() + STRAGGLER_PATIENCE),
        };
    }
}

/// Returns the status to exit with.
async fn end_program(program: Pid, ending: Ending, children: &mut Children) -> u8 {
    let first = match ending {
        Ending::Signal(signal) if program::came_from_terminal(signal) => None,
        Ending::Signal(signal) => Some(signal),
        Ending::ProgramEnded | Ending::TimeUp | Ending::Failure => Some(Signal::TERM),
    };
    let was_running = children.wait(program, Duration::ZERO).await.is_none();
    for signal in [first, Some(Signal::TERM), Some(Signal::KILL)] {
        if let Some(signal) = signal {
            children.signal(program, signal);
        }
        if let Some(code) = children.wait(program, EXIT_PATIENCE).await {
            // A program that we ended because its time was up has not failed.
            let by_us = [Signal::TERM, Signal::KILL]
                .map(|it| 128 + it.as_raw() as u8)
                .contains(&code);
            return if was_running && by_us && ending == Ending::TimeUp {
                0
            } else {
                code
            };
        }
    }
    128 + Signal::KILL.as_raw() as u8
}
