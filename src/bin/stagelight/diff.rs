//! `stagelight diff`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use stagelight_analysis::text::{self, change, count, share, time};
use stagelight_analysis::{
    Change, Comparison, CounterChange, CounterVerdict, Estimate, Filter, FrameChange, Profile,
    StageChange,
};

use crate::filters::Filters;
use crate::table::table;
use crate::{say, stdout, traces};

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
    #[arg(long, value_name = "PERCENT", value_parser = text::parse_share)]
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
    stdout::print(&match arguments.format {
        Format::Table => {
            as_table(&comparison)
                + &frames_table(&comparison.frames)
                + &counters_table(&comparison.counters)
        }
        Format::Json => stdout::json("diff", &comparison)?,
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
        for note in trace.counter_notes().sentences() {
            let note = format!("note: {}: {note}", path.display());
            say(text::printable(&note));
        }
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
    let [relative, interval] = estimate(it.relative);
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
        relative,
        interval,
    ]
}

/// The change and its interval.
fn estimate(relative: Option<Estimate>) -> [String; 2] {
    let interval = |it: Estimate| match it.low == it.high {
        true => "exact".into(),
        false => format!("[{}, {}]", change(it.low), change(it.high)),
    };
    (relative.map(|it| [change(it.value), interval(it)])).unwrap_or_default()
}

fn frames_table(frames: &[FrameChange]) -> String {
    let heading = [
        "frames", "time", "verdict", "old", "new", "change", "interval",
    ];
    let row = |it: &FrameChange| {
        let [old, new] = [(it.old_ns, Change::New), (it.new_ns, Change::Vanished)]
            .map(|(value, absent)| String::from_iter((it.change != absent).then(|| time(value))));
        let [relative, interval] = estimate(it.relative);
        let (name, figure) = (it.name.clone(), it.figure.to_string());
        [
            name,
            figure,
            verdict(it.change).into(),
            old,
            new,
            relative,
            interval,
        ]
    };
    match frames {
        [] => String::new(),
        _ => format!("\n{}", table(heading, 3, frames.iter().map(row))),
    }
}

/// Most counters are as they were, so only the others get a row.
fn counters_table(counters: &[CounterChange]) -> String {
    use CounterVerdict::{Higher, Lower, New, NoValue, Same, Vanished, WithinNoise};
    if counters.is_empty() {
        return String::new();
    }
    let verdicts = [
        (Higher, "higher"),
        (Lower, "lower"),
        (New, "new"),
        (Vanished, "vanished"),
        (NoValue, "without values"),
        (WithinNoise, "within noise"),
        (Same, "the same"),
    ];
    let has_gaps = |it: &CounterChange| it.old_missing > 0 || it.new_missing > 0;
    let (mut rows, mut tally) = (Vec::new(), Vec::new());
    for (verdict, words) in verdicts {
        let alike = || counters.iter().filter(|it| it.change == verdict);
        tally.extend((alike().count() > 0).then(|| format!("{} {words}", alike().count())));
        for it in alike().filter(|it| has_gaps(it) || !matches!(verdict, Same | WithinNoise)) {
            let [old, new] = [it.old, it.new].map(|it| it.map(text::number).unwrap_or_default());
            let [relative, interval] = estimate(it.relative);
            let gaps = has_gaps(it).then(|| format!("{} → {}", it.old_missing, it.new_missing));
            rows.push([
                it.stage.name.clone(),
                it.stage.kind.into(),
                it.counter.clone(),
                words.into(),
                old,
                new,
                relative,
                interval,
                gaps.unwrap_or_default(),
            ]);
        }
    }
    let heading = [
        "stage", "kind", "counter", "verdict", "old", "new", "change", "interval", "no value",
    ];
    let rows = (!rows.is_empty()).then(|| table(heading, 4, rows) + "\n");
    format!(
        "\n{}Counters: {}.\n",
        rows.unwrap_or_default(),
        tally.join(", ")
    )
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
