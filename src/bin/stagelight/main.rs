//! The `stagelight` command.

#![deny(unsafe_code)]

mod check;
mod compare;
mod convert;
mod counters;
mod diagnostics;
mod diff;
mod doctor;
mod filters;
mod gate;
mod install;
mod internal;
mod layer;
mod open;
mod options;
mod output;
mod program;
mod reading;
mod record;
mod report;
mod run;
mod shaders;
mod signals;
mod stdout;
mod text;
mod traces;
mod trigger;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Puts any Vulkan program's GPU work on a Perfetto timeline.
#[derive(Parser)]
#[command(
    version,
    arg = options::verbose_flag(),
    after_help = "Example:
  stagelight record -o cube.pftrace -- vkcube --c 300
  stagelight report cube.pftrace"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Record(record::Arguments),
    Run(run::Arguments),
    Report(report::Arguments),
    Shaders(shaders::Arguments),
    Diff(diff::Arguments),
    Check(check::Arguments),
    Compare(compare::Arguments),
    Open(open::Arguments),
    Convert(convert::Arguments),
    Counters(counters::Arguments),
    Install(install::Install),
    Uninstall(install::Uninstall),
    Doctor(doctor::Arguments),
}

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1).peekable();
    let outcome = if arguments
        .peek()
        .is_some_and(|first| first == internal::NAME)
    {
        internal::serve(internal::Request::parse_from(arguments))
    } else {
        let matches = Cli::command().get_matches();
        diagnostics::show(options::diagnostics_level(&matches));
        let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        execute(cli.command)
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        say(format_args!("error: {error:#}"));
        2
    }))
}

fn execute(command: Command) -> anyhow::Result<u8> {
    match command {
        Command::Record(arguments) => block_on(record::record(arguments)),
        Command::Run(arguments) => block_on(run::run(arguments)),
        Command::Report(arguments) => report::report(arguments),
        Command::Shaders(arguments) => shaders::shaders(arguments),
        Command::Diff(arguments) => diff::diff(arguments),
        Command::Check(arguments) => check::check(arguments),
        Command::Compare(arguments) => block_on(compare::compare(arguments)),
        Command::Open(arguments) => block_on(open::open(arguments)),
        Command::Convert(arguments) => block_on(convert::convert(arguments)),
        Command::Counters(arguments) => counters::counters(arguments),
        Command::Install(arguments) => install::install(arguments),
        Command::Uninstall(arguments) => install::uninstall(arguments),
        Command::Doctor(arguments) => doctor::doctor(arguments),
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<u8>>) -> anyhow::Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(command)
}

/// Prints to stderr, without the control characters that a name may hold.
fn say(message: impl std::fmt::Display) {
    use std::io::Write;
    let message = message.to_string();
    let lines: Vec<_> = message
        .split('\n')
        .map(stagelight_analysis::text::printable)
        .collect();
    let message = lines.join("\n");
    _ = writeln!(std::io::stderr(), "stagelight: {message}");
}
