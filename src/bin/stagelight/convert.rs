//! `stagelight convert`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stagelight::atp::{self, Session};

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

pub fn convert(arguments: Arguments) -> Result<u8> {
    let (path, name) = (&arguments.file, &arguments.output);
    let input = Input::open(path)?;
    let from_atp = input.is_atp();
    let markers = from_atp.then(|| atp::marker_file(path));
    ensure!(
        !markers
            .iter()
            .chain([path])
            .any(|it| is_same_file(it, name)),
        "{} is an input, and will not be overwritten",
        name.display()
    );
    let (format, wrong_extensions): (_, &[_]) = match from_atp {
        true => ("a Perfetto trace", &["atp"]),
        false => ("an .atp file", &["pftrace", "perfetto-trace"]),
    };
    let extension = name.extension().unwrap_or_default();
    let is_misnamed = (wrong_extensions.iter()).any(|it| extension.eq_ignore_ascii_case(it));
    let output = Output::create(name)?;

    let mut session = traces::warn_of_gaps(match from_atp {
        true => Session::read(path, input)?,
        false => Session::from_trace(&path.display().to_string(), input)?,
    });
    ensure!(
        !is_misnamed,
        "{} converts to {format}, so {} would be misnamed",
        path.display(),
        name.display()
    );
    if from_atp && !arguments.keep_environment {
        session.drop_environment();
    }
    let written = output.file().and_then(|file| match from_atp {
        true => session.write_trace(file),
        false => session.write_atp(file),
    });
    written.with_context(|| format!("cannot write {}", name.display()))?;
    output.save(false)?;
    say(format_args!(
        "wrote {}: {}",
        name.display(),
        session.contents()
    ));
    Ok(0)
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
