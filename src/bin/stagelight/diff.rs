//! `stagelight diff`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use stagelight::analysis::format::{self, change, count, share, time};
use stagelight::analysis::{Change, Comparison, Filter, Profile, StageChange};

use crate::table::table;
use crate::traces::{self, Filters};

/// Show what changed between two builds, and whether it is more than noise
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stagelight diff before.pftrace after.pftrace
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
    /// How much runs differ, for when there are fewer than six to measure it by [default: 2%]
    #[arg(long, value_name = "PERCENT", value_parser = format::parse_share)]
    noise: Option<f64>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub fn diff(arguments: Arguments) -> Result<u8> {
    let filter = arguments.filters.filter()?;
    let (old, new) = match arguments.pair.is_empty() {
        true => (&arguments.old[..], &arguments.new[..]),
        false => arguments.pair.split_at(1),
    };
    let noise = arguments.noise.unwrap_or(Comparison::DEFAULT_NOISE);
    let comparison = Comparison::new(&profile(old, &filter)?, &profile(new, &filter)?, noise);
    traces::print(&match arguments.format {
        Format::Table => as_table(&comparison),
        Format::Json => traces::json("diff", &comparison)?,
    })?;
    Ok(0)
}

fn profile(paths: &[PathBuf], filter: &Filter) -> Result<Profile> {
    let mut profile = Profile::default();
    for path in paths {
        let trace = traces::read(path)?;
        ensure!(
            !trace.queues().is_empty(),
            "{}: it holds no GPU render stages",
            path.display()
        );
        traces::warn_of_faults(path, &trace);
        profile.add_run(&trace, filter);
    }
    Ok(profile)
}

fn as_table(comparison: &Comparison) -> String {
    let heading = [
        "stage", "kind", "verdict", "total", "count", "old", "new", "change", "interval",
    ];
    let tally = [
        Change::Slower,
        Change::Faster,
        Change::New,
        Change::Vanished,
        Change::WithinNoise,
    ]
    .map(|change| {
        let stages = comparison.stages.iter().filter(|it| it.change == change);
        format!("{} {}", stages.count(), verdict(change))
    });
    let runs = [comparison.old_runs, comparison.new_runs].map(|runs| count(runs as u64, "run"));
    let caveat = comparison.assumed_noise.map(|noise| {
        let noise = share(noise);
        format!("That is too few to measure how much runs differ, so {noise} or more is assumed. Record more, old and new in turn.\n")
    });
    format!(
        "{}\n{}, from {} against {}{}.\n{}",
        table(heading, 3, comparison.stages.iter().map(row)),
        tally.join(", "),
        runs[0],
        runs[1],
        if comparison.paired {
            ", pair by pair"
        } else {
            ""
        },
        caveat.unwrap_or_default()
    )
}

fn row(it: &StageChange) -> [String; 9] {
    let total = it.total_change_ns.value;
    let counts =
        [it.old_count, it.new_count].map(|count| ((count * 10.0).round() / 10.0).to_string());
    let typical = |count: f64, typical| {
        if count > 0.0 {
            time(typical)
        } else {
            String::new()
        }
    };
    [
        it.stage.name.clone(),
        it.stage.kind.into(),
        verdict(it.change).into(),
        format!(
            "{}{}",
            if total < 0.0 { "-" } else { "+" },
            time(total.abs() as u64)
        ),
        if counts[0] == counts[1] {
            counts[0].clone()
        } else {
            counts.join(" → ")
        },
        typical(it.old_count, it.old_ns),
        typical(it.new_count, it.new_ns),
        it.relative.map(|it| change(it.value)).unwrap_or_default(),
        it.relative
            .map(|it| format!("[{}, {}]", change(it.low), change(it.high)))
            .unwrap_or_default(),
    ]
}

fn verdict(change: Change) -> &'static str {
    match change {
        Change::Slower => "slower",
        Change::Faster => "faster",
        Change::WithinNoise => "within noise",
        Change::New => "new",
        Change::Vanished => "vanished",
    }
}
