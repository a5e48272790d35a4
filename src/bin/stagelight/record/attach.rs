//! `record --system` without a program: a session of `traced` for whatever runs with the layer.

use anyhow::{Result, bail, ensure};
use stagelight_protos::facts;
use tokio::time::{Instant, sleep_until};

use super::config::Config;
use super::earlier::EarlierTrace;
use super::live::LiveLine;
use super::marks::Origin;
use super::recording::{first_line, never};
use super::system::SystemSession;
use super::{Arguments, NO_TRACE, report};
use crate::output::Output;
use crate::program::{Children, Event};
use crate::say;

pub async fn record(arguments: &Arguments, notes: &[facts::about::Note]) -> Result<u8> {
    for (flag, is_given) in [
        ("--stacks", arguments.sampling.stacks),
        ("--counters", !arguments.passes.counters.is_empty()),
        ("--dump-shaders", arguments.dump_shaders.is_some()),
    ] {
        ensure!(!is_given, "{flag} needs a program for `record` to start");
    }
    if let Some(flag) = (arguments.config.as_ref()).and(arguments.options.flags().next()) {
        bail!(
            "{flag} cannot reach a program that already runs: put it into the config's legacy_config"
        );
    }
    let config = Config::for_running_programs(arguments.config.as_deref(), &arguments.options)?;
    let mut children = Children::new()?;
    let output = Output::create(&arguments.output)?;
    let earlier = EarlierTrace::set_aside(output.destination())?;

    let session = SystemSession::start(&config, &output, &mut children)?;
    say("recording the programs that run with the layer; Ctrl-C ends the trace");
    let deadline = (arguments.duration).and_then(|limit| Instant::now().checked_add(limit));
    let live = LiveLine::start(arguments, &output);
    while session.end(&children).is_none() {
        tokio::select! {
            event = children.event() => if let Event::Signal(_) = event { break },
            () = sleep_until(deadline.unwrap_or_else(never)) => break,
        }
    }
    drop(live);
    let stopped = session.stop(&mut children).await;
    if !output
        .partial_path()
        .metadata()
        .is_ok_and(|file| file.len() > 0)
    {
        stopped?;
        bail!("no trace was written");
    }

    let facts = facts::Recording {
        was_stopped: true,
        ended_early: stopped.as_ref().err().map(first_line),
        ..facts::Recording::default()
    };
    let told = report::append_facts(output.file()?, &facts, notes, Vec::new());
    let summary = report::save(output, told.is_ok().then_some(Origin::Traced))?;
    let integrity = &summary.integrity;
    let missing = [integrity.losses(), integrity.notes()].concat();
    missing
        .iter()
        .chain(&summary.sensors_left_out)
        .for_each(say);
    stopped?;
    told?;
    if summary.stages == 0 {
        say("no program with the layer did GPU work: start one with `stagelight run`");
        return Ok(NO_TRACE);
    }
    earlier.discard();
    if arguments.open {
        crate::open::show(&arguments.output, &arguments.ui, None, &mut children).await?;
    }
    Ok(0)
}
