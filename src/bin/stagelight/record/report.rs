//! Saves the trace, and says what it holds and what it lacks.

use anyhow::{Context, Result};
use stagelight_analysis::Summary;
use stagelight_analysis::text::count;
use stagelight_format::link;

use super::gather::Process;
use super::recording::Ending;
use crate::doctor::Trouble;
use crate::layer::Layer;
use crate::output::Output;
use crate::{doctor, say};

pub struct Outcome {
    pub processes: Vec<Process>,
    pub system: bool,
    pub failed: bool,
    pub ending: Ending,
    pub wants_stages: bool,
    pub option_for_frames: Option<&'static str>,
}

/// Returns whether there was a trace to save.
pub fn save_and_report(output: Output, outcome: &Outcome, layer: &Layer) -> Result<bool> {
    let name = output.name.display().to_string();
    let file = output.file()?;
    let bytes = file.metadata()?.len();
    if outcome.processes.is_empty() {
        explain_silence(layer, outcome.ending);
    }
    if bytes == 0 {
        if !outcome.processes.is_empty() {
            say("the program ended before its trace began");
        }
        if output.replaces_a_file() {
            say(format_args!(
                "no trace was written; {name} is from an earlier run"
            ));
        } else {
            say("no trace was written");
        }
        return Ok(false);
    }

    let summary = Summary::read(file);
    let empty = summary
        .as_ref()
        .map_or(true, |summary| summary.stages == 0 && outcome.wants_stages);
    if let Some(earlier) = output.save(outcome.failed || empty)? {
        say(format_args!(
            "this run did not succeed, so the earlier trace is kept as {}",
            earlier.display()
        ));
    }
    let summary = summary.with_context(|| format!("wrote {name}, but cannot read it back"))?;
    say(format_args!(
        "wrote {name}: {}, {}",
        count(summary.stages, "stage"),
        size(bytes)
    ));
    let integrity = &summary.integrity;
    let missing = [integrity.losses(), integrity.notes()].concat();
    if empty && !outcome.processes.is_empty() && missing.is_empty() {
        say("the layer was loaded, but the program submitted no GPU work");
    }
    if let Some(option) = outcome.option_for_frames.filter(|_| summary.frames == 0) {
        say(format_args!(
            "{option} had no effect: there was no present, frame boundary or label that matches --frame-label"
        ));
    }
    missing.iter().for_each(say);
    // Under traced, what a process wrote survives it.
    for process in outcome.processes.iter().filter(|_| !outcome.system) {
        warn_about(process);
    }
    Ok(true)
}

fn explain_silence(layer: &Layer, ending: Ending) {
    say(match doctor::obstacle(layer) {
        Some(Trouble { cause, remedy }) => format!("the layer did not load: {cause} ({remedy})"),
        None if ending == Ending::TimeUp => "the time was up before any process used Vulkan".into(),
        None => "no process used Vulkan. The layer does load here, so if one did, it is 32-bit, \
                 runs in a sandbox or was started with a clean environment"
            .into(),
    });
}

fn warn_about(process: &Process) {
    let (Some(hello), Some(who)) = (&process.hello, process.who()) else {
        return;
    };
    if hello.version != link::VERSION {
        say(format_args!(
            "{who} loaded another Stagelight layer, version {}",
            hello.version
        ));
    }
    if !process.complete {
        say(format_args!(
            "{who} ended abruptly, so its last moments may be missing"
        ));
    }
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
