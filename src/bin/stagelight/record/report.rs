//! Saves the trace, and says what it holds and what it lacks.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use anyhow::{Context, Result};
use prost::Message;
use stagelight_analysis::Summary;
use stagelight_analysis::text::count;
use stagelight_format::encode::about;
use stagelight_format::link::{self, Source};
use stagelight_protos::facts;
use stagelight_protos::perfetto::TracePacket;

use super::gather::Process;
use super::marks::{self, Origin};
use super::recording::{Ending, Recording, Run};
use super::wire;
use crate::doctor::Trouble;
use crate::output::Output;
use crate::{doctor, say};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Saved {
    Trace,
    /// The trace lacks the stages that its config asks for.
    EmptyTrace,
    Nothing,
}

/// `option_for_frames` is a flag that does nothing without frames.
pub fn save_and_report(
    output: Output,
    run: &Run,
    recording: &Recording,
    option_for_frames: Option<&str>,
) -> Result<Saved> {
    let name = output.name.display().to_string();
    if run.processes.is_empty() && run.facts.unrecorded.is_empty() {
        say(explain_silence(run, recording));
    }
    // Stacks alone are no trace of the GPU's work.
    let has_only_stacks = run.processes.is_empty() && !recording.arguments.system;
    if output.file()?.metadata()?.len() == 0 || has_only_stacks {
        explain_absence(run);
        return Ok(Saved::Nothing);
    }

    let arguments = recording.arguments;
    let may_be_a_ring = arguments.system || arguments.flight.keep_last.is_some();
    let told = append_facts(
        output.file()?,
        &run.facts,
        &recording.notes,
        recording.shaders.facts(may_be_a_ring),
    );
    let origin = if arguments.system {
        Origin::Traced
    } else {
        Origin::Record
    };
    let is_whole = told.is_ok() && run.written.is_ok();
    let summary = save(output, is_whole.then_some(origin))?;
    let integrity = &summary.integrity;
    let missing = [integrity.losses(), integrity.notes()].concat();
    let is_empty = summary.stages == 0 && recording.config.may_enable(Source::Stages);
    if is_empty && !run.processes.is_empty() && missing.is_empty() {
        say(explain_emptiness(run, recording));
    }
    if let Some(option) = option_for_frames.filter(|_| summary.frames == 0) {
        say(format_args!(
            "{option} had no effect: there was no present, frame boundary or label that matches --frame-label"
        ));
    }
    missing
        .iter()
        .chain(&summary.sensors_left_out)
        .for_each(say);
    run.processes.iter().for_each(warn_of_version);
    warn_of_abrupt_ends(run);
    told.with_context(|| format!("cannot write to {name} how the recording went"))?;
    Ok(if is_empty {
        Saved::EmptyTrace
    } else {
        Saved::Trace
    })
}

/// Saves the trace even if it cannot be read back. With an `origin`, it first marks the frames.
pub fn save(mut output: Output, origin: Option<Origin>) -> Result<Summary> {
    let summary = Summary::read(output.file()?);
    if let Some(origin) = origin
        && summary.as_ref().is_ok_and(|summary| summary.frames > 0)
    {
        marks::add(&mut output, origin);
    }
    let name = output.name.display().to_string();
    let bytes = output.file()?.metadata()?.len();
    output.save()?;
    let summary = summary.with_context(|| format!("wrote {name}, but cannot read it back"))?;
    say(format_args!(
        "wrote {name}: {}, {}",
        count(summary.stages, "stage"),
        size(bytes)
    ));
    Ok(summary)
}

/// If the disk is full, the trace loses its last byte, so that it cannot pass for whole.
pub fn append_facts(
    mut file: File,
    recording: &facts::Recording,
    notes: &[facts::about::Note],
    shaders: Vec<facts::Shaders>,
) -> io::Result<()> {
    let has_news = *recording != facts::Recording::default();
    let of_recording = has_news.then(|| wire::recording_packet(recording.clone()));
    let of_shaders = shaders.into_iter().map(|shaders| TracePacket {
        stagelight_shaders: Some(shaders),
        ..TracePacket::default()
    });
    let mut framed = Vec::new();
    wire::append_packet(&[&about::packet_of_notes(notes)], &mut framed);
    for packet in of_recording.into_iter().chain(of_shaders) {
        wire::append_packet(&[&packet.encode_to_vec()], &mut framed);
    }
    let length = file.seek(SeekFrom::End(0))?;
    file.write_all(&framed)
        .inspect_err(|_| _ = file.set_len(length - 1))
}

fn failure_of(run: &Run) -> Option<String> {
    let killed = |signal| format!("the program was killed by signal {signal}");
    let exited = |status| format!("the program exited with {status}");
    run.facts
        .fatal_signal
        .map(killed)
        .or(run.facts.exit_status.map(exited))
}

/// Says why no process has loaded the layer.
fn explain_silence(run: &Run, recording: &Recording) -> String {
    if let Some(Trouble { cause, remedy }) = doctor::obstacle(&recording.layer) {
        return format!("the layer did not load: {cause} ({remedy})");
    }
    let ending = match failure_of(run) {
        Some(failure) => Some(format!("{failure} before any process used Vulkan")),
        None => (run.ending == Ending::TimeUp)
            .then(|| "the time was up before any process used Vulkan".into()),
    };
    let cause = run
        .lookout
        .obstacle()
        .or(ending)
        .or_else(|| run.lookout.other_use_of_the_gpu());
    cause.unwrap_or_else(|| "no process used Vulkan".into())
}

/// Says why there is nothing to write.
fn explain_absence(run: &Run) {
    for facts::recording::Unrecorded { process, cause } in &run.facts.unrecorded {
        say(format_args!("{process} could not be recorded: {cause}"));
    }
    if !run.processes.is_empty() {
        if let Some(failure) = failure_of(run) {
            say(failure);
        }
        warn_of_abrupt_ends(run);
    }
    say("no trace was written");
}

/// Says why processes that loaded the layer have left no stage.
fn explain_emptiness(run: &Run, recording: &Recording) -> String {
    if recording.config.surely_lacks(Source::Stages) {
        let name = Source::Stages.stock_name();
        return format!("the config enables no source of Stagelight's stages: add {name:?}");
    }
    match failure_of(run) {
        Some(failure) => format!("{failure} before any of its GPU work was recorded"),
        None => "the layer was loaded, but the program submitted no GPU work".into(),
    }
}

fn warn_of_version(process: &Process) {
    if let (Some(hello), Some(who)) = (&process.hello, process.who())
        && hello.version != link::VERSION
    {
        say(format_args!(
            "{who} loaded another Stagelight layer, version {}",
            hello.version
        ));
    }
}

fn warn_of_abrupt_ends(run: &Run) {
    for who in &run.facts.ended_abruptly {
        say(format_args!(
            "{who} ended abruptly, so its last moments may be missing"
        ));
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
