//! `stagelight convert`.

use std::fs::File;
use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use stagelight_atp as atp;
use stagelight_atp::Session;

use crate::output::{Output, ensure_no_input};
use crate::program::Children;
use crate::say;
use crate::traces::{self, Input};

/// Convert an AMD .atp trace to a Perfetto trace, or such a trace back
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stagelight convert session.atp -o session.pftrace
  stagelight convert session.pftrace -o again.atp")]
pub struct Arguments {
    /// An .atp file, or a Perfetto trace that was made from one
    file: PathBuf,
    /// Where to write the other format
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Put the .atp file's environment variables into the trace. They may hold secrets
    #[arg(long)]
    keep_environment: bool,
}

pub async fn convert(arguments: Arguments) -> Result<u8> {
    let name = arguments.output.clone();
    let inputs = [&arguments.file, &atp::marker_file(&arguments.file)];
    ensure_no_input(&name, inputs)?;
    let mut children = Children::new()?;
    let output = Output::create(&name)?;
    let file = output.file()?;
    let transcribe = move || transcribe(&arguments, file);
    let contents = match children.until_signal(transcribe).await? {
        Continue(contents) => contents,
        Break(code) => return Ok(code),
    };
    output.save()?;
    say(format_args!("wrote {}: {contents}", name.display()));
    Ok(0)
}

/// Returns what the trace holds.
fn transcribe(arguments: &Arguments, output: File) -> Result<String> {
    let (path, name) = (&arguments.file, &arguments.output);
    let input = Input::open(path)?;
    let cannot_write = || format!("cannot write {}", name.display());
    let session = if input.is_atp() {
        let mut session = traces::warn_of_gaps(Session::read(path, input)?);
        ensure_not_misnamed(arguments, "a Perfetto trace", &["atp"])?;
        if !arguments.keep_environment {
            session.drop_environment();
        }
        session.write_trace(output).with_context(cannot_write)?;
        session
    } else {
        let loaded = Session::from_trace(&path.display().to_string(), input)?;
        let session = traces::warn_of_gaps(loaded);
        ensure_not_misnamed(arguments, "an .atp file", &["pftrace", "perfetto-trace"])?;
        session.write_atp(output).with_context(cannot_write)?;
        session
    };
    Ok(session.contents())
}

fn ensure_not_misnamed(
    arguments: &Arguments,
    format: &str,
    wrong_extensions: &[&str],
) -> Result<()> {
    let extension = arguments.output.extension().unwrap_or_default();
    ensure!(
        !wrong_extensions
            .iter()
            .any(|wrong| extension.eq_ignore_ascii_case(wrong)),
        "{} converts to {format}, so {} would be misnamed",
        arguments.file.display(),
        arguments.output.display()
    );
    Ok(())
}
