//! Rules to start from.

use std::collections::BTreeMap;
use std::fmt::Write;

use stagelight_format::counters::statistics;

use crate::{Distribution, Filter, Pattern, Report, StageName, Trace, text};

const MOST_RULES: usize = 12;
const HEADROOM: f64 = 1.5;
/// A stage with less than this share of the greatest total is too brief for a limit on its time to
/// hold from run to run.
const LEAST_SHARE: f64 = 0.01;

const PREAMBLE: &str = "\
# Rules for `stagelight check`, for the stages that took the most time. Counts are as they were,
# and times and memory have half as much again to spare. Loosen the counts of a program whose
# length varies.

# warmup = \"1s\"
";

/// `None` if no stage is in every run.
pub fn suggest(runs: &[Trace]) -> Option<String> {
    let mut stages: BTreeMap<&StageName, Vec<Distribution>> = BTreeMap::new();
    for trace in runs {
        let all = trace.queues().iter().flat_map(|queue| queue.stages());
        for (name, mut durations) in trace.durations_by_name(all) {
            stages
                .entry(name)
                .or_default()
                .push(Distribution::of(&mut durations));
        }
    }
    let mut stages: Vec<_> = stages
        .into_iter()
        .filter(|it| it.1.len() == runs.len())
        .collect();
    stages.sort_by_key(|(_, runs)| std::cmp::Reverse(runs[0].total));

    let least_total = stages.first()?.1[0].total as f64 * LEAST_SHARE;
    let reports = Vec::from_iter(runs.iter().map(|it| Report::new(it, &Filter::default())));
    let rule = |(stage, runs): (&StageName, Vec<Distribution>)| {
        let counts = runs.iter().map(|run| run.count);
        let (fewest, most) = (counts.clone().min()?, counts.max()?);
        let limit = time_limit(runs.iter().map(|run| run.p95).max()?);
        let off = if (runs[0].total as f64) < least_total {
            "# "
        } else {
            ""
        };
        let name = quote(Pattern::exactly(&stage.name).ok()?.as_str());
        Some(format!(
            "\n[[rule]]\nstage = {name}\nkind = \"{}\"\ncount = {{ min = {fewest}, max = {most} }}\n\
             {off}p95 = {{ max = \"{limit}\" }}\n# regression = {{ max = \"10%\" }}\n{}",
            stage.kind,
            counter_limits(&reports, stage),
        ))
    };
    let rules: String = stages
        .into_iter()
        .filter_map(rule)
        .take(MOST_RULES)
        .collect();
    let more = String::from_iter(
        frame_rule(&reports)
            .into_iter()
            .chain(memory_rule(&reports)),
    );
    (!rules.is_empty()).then(|| format!("{PREAMBLE}{rules}{more}"))
}

/// The pipeline statistics that the stage has in full in every run, unless they are all 0.
fn counter_limits(runs: &[Report], stage: &StageName) -> String {
    let rows = runs
        .iter()
        .flat_map(|it| &it.queues)
        .flat_map(|it| &it.stages);
    let rows = Vec::from_iter(rows.filter(|it| it.stage == *stage));
    let limit = |counter: &str| {
        let (mut min, mut max) = (f64::MAX, 0.0f64);
        for row in &rows {
            let it = row.counters.get(counter).filter(|it| it.missing == 0)?;
            (min, max) = (min.min(it.min?), max.max(it.max?));
        }
        let is_plain = min >= 0.0 && max > 0.0 && max < i64::MAX as f64;
        is_plain.then(|| format!("counters.{counter} = {{ min = {min}, max = {max} }}\n"))
    };
    (statistics::ALL.iter().filter_map(|it| limit(it.name))).collect()
}

/// The highest of some figures, if every run has one.
fn highest<'a, I: Iterator<Item = u64>>(
    runs: &'a [Report],
    figures: impl Fn(&'a Report) -> I,
) -> Option<u64> {
    (runs.iter()).try_fold(0, |highest, run| Some(figures(run).max()?.max(highest)))
}

fn frame_rule(runs: &[Report]) -> Option<String> {
    let limit = time_limit(highest(runs, |it| {
        it.frames.iter().map(|it| it.durations.p95)
    })?);
    Some(format!(
        "\n[[rule]]\nkind = \"frame\"\np95 = {{ max = \"{limit}\" }}\n# stutters = {{ max = \"1%\" }}\n"
    ))
}

fn memory_rule(runs: &[Report]) -> Option<String> {
    let totals = |run: &Report| {
        let totals = run.memory.iter().filter(|it| it.heap.is_none());
        totals.map(|it| it.bytes).max().into_iter()
    };
    let mebibytes = (highest(runs, totals)? as f64 * HEADROOM / f64::from(1 << 20)).ceil();
    Some(format!(
        "\n[[rule]]\npeak_memory = {{ max = \"{mebibytes}MiB\" }}\n"
    ))
}

fn time_limit(time: u64) -> String {
    let limit = round_up((time as f64 * HEADROOM) as u64);
    text::time_with_digits(2, limit)
        .replace(' ', "")
        .replace('µ', "u")
}

/// To two digits.
fn round_up(time: u64) -> u64 {
    let step = 10u64.pow(time.max(10).ilog10() - 1);
    time.max(1).div_ceil(step).saturating_mul(step)
}

/// A TOML string that is safe to print, and that reading a rules file leaves as it is.
fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        let plain = text::is_printable(c) && !"\u{a0}\u{feff}".contains(c);
        _ = match c {
            '"' | '\\' => write!(quoted, "\\{c}"),
            _ if plain => write!(quoted, "{c}"),
            _ => write!(quoted, "\\u{:04x}", c as u32),
        };
    }
    quoted + "\""
}
