//! `stagelight convert`.

use std::fs::File;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stagelight::atp::{self, Session};

use crate::program::{Children, Event};
use crate::record::output::Output;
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
    ensure!(
        !inputs.iter().any(|input| is_same_file(input, &name)),
        "{} is an input, and will not be overwritten",
        name.display()
    );
    let mut children = Children::new()?;
    let output = Output::create(&name)?;
    let file = output.file()?;
    let contents = match until_signal(&mut children, move || transcribe(&arguments, file)).await? {
        Continue(contents) => contents,
        Break(code) => return Ok(code),
    };
    output.save(false)?;
    say(format_args!("wrote {}: {contents}", name.display()));
    Ok(0)
}

/// Returns what the trace holds.
fn transcribe(arguments: &Arguments, output: File) -> Result<String> {
    let (path, name) = (&arguments.file, &arguments.output);
    let input = Input::open(path)?;
    let from_atp = input.is_atp();
    let mut session = traces::warn_of_gaps(match from_atp {
        true => Session::read(path, input)?,
        false => Session::from_trace(&path.display().to_string(), input)?,
    });
    let (format, wrong_extensions): (_, &[_]) = match from_atp {
        true => ("a Perfetto trace", &["atp"]),
        false => ("an .atp file", &["pftrace", "perfetto-trace"]),
    };
    let extension = name.extension().unwrap_or_default();
    ensure!(
        !(wrong_extensions.iter()).any(|it| extension.eq_ignore_ascii_case(it)),
        "{} converts to {format}, so {} would be misnamed",
        path.display(),
        name.display()
    );
    if from_atp && !arguments.keep_environment {
        session.drop_environment();
    }
    let written = match from_atp {
        true => session.write_trace(output),
        false => session.write_atp(output),
    };
    written.with_context(|| format!("cannot write {}", name.display()))?;
    Ok(session.contents())
}

/// Runs `work` on another thread. On a signal it gives the exit code at once, so that the caller
/// can remove a half-written file.
pub async fn until_signal<T: Send + 'static>(
    children: &mut Children,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<ControlFlow<u8, T>> {
    let (sender, mut outcome) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || _ = sender.send(work()))?;
    loop {
        tokio::select! {
            outcome = &mut outcome => return outcome?.map(Continue),
            event = children.event() => if let Event::Signal(signal) = event {
                return Ok(Break(128 + signal.as_raw() as u8));
            },
        }
    }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
