//! `stagelight diff` shows what changed between the runs of two builds.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use stagelight_analysis::{Comparison, Filter, Fold, FrameFigure, Profile, text};

use crate::filters::Filters;
use crate::reading::{Reading, Table};
use crate::{say, stdout};

/// Show what changed between two builds, and whether it is more than noise
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stagelight diff before.pftrace after.pftrace
  stagelight diff before.pftrace after.pftrace --format html > diff.html
  stagelight diff --old main/*.pftrace --new branch/*.pftrace")]
pub struct Arguments {
    /// One run of each build
    #[arg(num_args = 2, value_names = ["OLD", "NEW"], required_unless_present = "old", conflicts_with_all = ["old", "new"], action = clap::ArgAction::Set)]
    pair: Vec<PathBuf>,
    /// Several runs of the old build
    #[arg(long, num_args = 1.., value_name = "FILE", requires = "new")]
    old: Vec<PathBuf>,
    /// Several runs of the new build
    #[arg(long, num_args = 1.., value_name = "FILE", requires = "old")]
    new: Vec<PathBuf>,
    /// The figure of each stage to compare: mean, typical, p50, p95 or p99
    #[arg(long, value_name = "FIGURE", default_value_t)]
    of: FrameFigure,
    /// How much runs differ, for when there are fewer than six to measure it by [default: 2%]
    #[arg(long, value_name = "PERCENT", value_parser = text::parse_share)]
    noise: Option<f64>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    table: Table,
    /// Fold no names, even where labels seem to have been renumbered
    #[arg(long, conflicts_with = "folds")]
    no_fold: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    /// One page with old and new overlaid, which needs no network
    Html,
    /// Short enough for a comment on a pull request
    Markdown,
}

pub fn diff(arguments: Arguments) -> Result<u8> {
    let filter = arguments.filters.into_filter()?;
    let (old, new) = if arguments.pair.is_empty() {
        (&arguments.old[..], &arguments.new[..])
    } else {
        arguments.pair.split_at(1)
    };
    let noise = arguments.noise.unwrap_or(Comparison::DEFAULT_NOISE);
    let compare = |more_folds: &[Fold]| {
        let mut remarks = Remarks::default();
        let mut profile =
            |paths| profile(paths, &arguments.reading, more_folds, &filter, &mut remarks);
        let (old, new) = (profile(old)?, profile(new)?);
        let mut comparison = Comparison::of_figure(&old, &new, noise, arguments.of);
        comparison.warnings.splice(..0, remarks.warnings);
        comparison.notes.splice(..0, remarks.notes);
        Ok(comparison)
    };
    // A pipe cannot be read a second time.
    let may_fold = !arguments.no_fold && old.iter().chain(new).all(|path| path.is_file());
    let comparison = fold_if_renumbered(may_fold, compare)?;
    // The table begins with these itself.
    if arguments.format != Format::Table {
        for (word, sentences) in [
            ("warning", &comparison.warnings),
            ("note", &comparison.notes),
        ] {
            for sentence in sentences {
                say(format_args!("{word}: {}", text::printable(sentence)));
            }
        }
    }
    let title = format!("{} → {}", name_of_side(old), name_of_side(new));
    let layout = arguments.table.layout();
    stdout::print(&match arguments.format {
        Format::Table => comparison.to_table_with(layout),
        Format::Json => comparison.to_json(),
        Format::Html => comparison.to_html(&title, &filter, layout),
        Format::Markdown => comparison.to_markdown(&title, &filter, layout),
    })?;
    Ok(0)
}

fn name_of_side(paths: &[PathBuf]) -> String {
    match paths {
        [] => String::new(),
        [only] => only.display().to_string(),
        [first, others @ ..] => format!("{} and {} more", first.display(), others.len()),
    }
}

/// Once labels are renumbered, equal names are different work. So `compare` is then called again,
/// with a pattern to fold by.
pub fn fold_if_renumbered(
    may_fold: bool,
    compare: impl Fn(&[Fold]) -> Result<Comparison>,
) -> Result<Comparison> {
    let mut comparison = compare(&[])?;
    let Some(fold) = comparison.renumbering() else {
        return Ok(comparison);
    };
    if !may_fold {
        let warning = format!(
            "labels seem renumbered, so equal names may be different work: try --fold '{fold}'"
        );
        comparison.warnings.push(warning);
        return Ok(comparison);
    }
    drop(comparison);
    let mut comparison = compare(std::slice::from_ref(&fold))?;
    let note = format!("labels were renumbered, so their names are folded by \"{fold}\"");
    comparison.notes.push(note);
    Ok(comparison)
}

/// Collects what the traces say of themselves.
#[derive(Default)]
struct Remarks {
    warnings: Vec<String>,
    notes: Vec<String>,
}

/// Reads one trace at a time, so that many long runs take no more memory than one.
fn profile(
    paths: &[PathBuf],
    reading: &Reading,
    more_folds: &[Fold],
    filter: &Filter,
    remarks: &mut Remarks,
) -> Result<Profile> {
    let mut profile = Profile::default();
    for path in paths {
        let mut trace = reading.read(path)?;
        trace.fold(more_folds);
        let about_file = |sentence: String| format!("{}: {sentence}", path.display());
        ensure!(
            !trace.queues().is_empty() || !trace.pipelines().is_empty(),
            about_file("it holds no GPU render stages".into())
        );
        remarks
            .warnings
            .extend(trace.faults().into_iter().map(about_file));
        let notes = [trace.integrity().notes(), trace.counter_notes().sentences()];
        remarks
            .notes
            .extend(notes.into_iter().flatten().map(about_file));
        profile.add_run(&trace, filter);
    }
    Ok(profile)
}
