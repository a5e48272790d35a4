//! Writes rules to start from.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use stagelight_format::counters::statistics;

use super::rule::Rules;
use crate::distribution::Distribution;
use crate::report::Report;
use crate::select::{Filter, Pattern};
use crate::text;
use crate::trace::{StageName, Trace};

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

impl Rules {
    /// Returns the text of a rules file to start from, which these runs pass. It returns `None` if
    /// no stage is in every run.
    pub fn suggest(runs: &[Trace]) -> Option<String> {
        let stages = stages_of_every_run(runs);
        let least_total = stages.first()?.total() as f64 * LEAST_SHARE;
        let reports: Vec<_> = runs
            .iter()
            .map(|run| Report::new(run, &Filter::default()))
            .collect();
        let stage_rules: String = stages
            .iter()
            .filter_map(|stage| stage_rule(stage, least_total, &reports))
            .take(MOST_RULES)
            .collect();
        if stage_rules.is_empty() {
            return None;
        }
        let frame_rule = frame_rule(&reports).unwrap_or_default();
        let memory_rule = memory_rule(&reports).unwrap_or_default();
        Some(format!("{PREAMBLE}{stage_rules}{frame_rule}{memory_rule}"))
    }
}

struct StageInRuns<'a> {
    name: &'a StageName,
    runs: Vec<Distribution>,
}

impl StageInRuns<'_> {
    fn total(&self) -> u64 {
        self.runs[0].total
    }
}

/// Returns the stages with the largest total first.
fn stages_of_every_run(traces: &[Trace]) -> Vec<StageInRuns<'_>> {
    let mut runs_by_name = BTreeMap::<&StageName, Vec<Distribution>>::new();
    for trace in traces {
        let stages = trace.queues().iter().flat_map(|queue| queue.stages());
        for (name, mut durations) in trace.durations_by_name(stages) {
            runs_by_name
                .entry(name)
                .or_default()
                .push(Distribution::of(&mut durations));
        }
    }
    let mut stages: Vec<_> = runs_by_name
        .into_iter()
        .map(|(name, runs)| StageInRuns { name, runs })
        .filter(|stage| stage.runs.len() == traces.len())
        .collect();
    stages.sort_by_key(|stage| Reverse(stage.total()));
    stages
}

fn stage_rule(stage: &StageInRuns, least_total: f64, reports: &[Report]) -> Option<String> {
    let name = quote(Pattern::exactly(&stage.name.name).ok()?.as_str());
    let kind = stage.name.kind;
    let fewest = stage.runs.iter().map(|run| run.count).min()?;
    let most = stage.runs.iter().map(|run| run.count).max()?;
    let p95 = time_limit(stage.runs.iter().map(|run| run.p95).max()?);
    let comment_sign = if (stage.total() as f64) < least_total {
        "# "
    } else {
        ""
    };
    let counters = counter_limits(stage.name, reports);
    Some(format!(
        "\n[[rule]]\n\
         stage = {name}\n\
         kind = \"{kind}\"\n\
         count = {{ min = {fewest}, max = {most} }}\n\
         {comment_sign}p95 = {{ max = \"{p95}\" }}\n\
         # regression = {{ max = \"10%\" }}\n\
         {counters}"
    ))
}

/// Limits each pipeline statistic that the stage has without a gap in every run, unless it is
/// always 0.
fn counter_limits(stage: &StageName, reports: &[Report]) -> String {
    let rows: Vec<_> = reports
        .iter()
        .flat_map(|report| &report.queues)
        .flat_map(|queue| &queue.stages)
        .filter(|row| row.stage == *stage)
        .collect();
    let limit = |counter: &str| {
        let mut min = f64::MAX;
        let mut max = 0.0f64;
        for row in &rows {
            let summary = row
                .counters
                .get(counter)
                .filter(|summary| summary.missing == 0)?;
            min = min.min(summary.min?);
            max = max.max(summary.max?);
        }
        let fits_toml = min >= 0.0 && max < i64::MAX as f64;
        (fits_toml && max > 0.0)
            .then(|| format!("counters.{counter} = {{ min = {min}, max = {max} }}\n"))
    };
    statistics::ALL
        .iter()
        .filter_map(|statistic| limit(statistic.name))
        .collect()
}

fn frame_rule(reports: &[Report]) -> Option<String> {
    let p95 = time_limit(highest(reports, |report| {
        report.frames.iter().map(|track| track.durations.p95).max()
    })?);
    Some(format!(
        "\n[[rule]]\n\
         kind = \"frame\"\n\
         p95 = {{ max = \"{p95}\" }}\n\
         # stutters = {{ max = \"1%\" }}\n"
    ))
}

fn memory_rule(reports: &[Report]) -> Option<String> {
    let bytes = highest(reports, |report| {
        let of_all_heaps = report.memory.iter().filter(|peak| peak.heap.is_none());
        of_all_heaps.map(|peak| peak.bytes).max()
    })?;
    let mebibytes = (bytes as f64 * HEADROOM / f64::from(1 << 20)).ceil();
    Some(format!(
        "\n[[rule]]\npeak_memory = {{ max = \"{mebibytes}MiB\" }}\n"
    ))
}

/// Returns the highest value of a figure, if every run has the figure.
fn highest(reports: &[Report], figure: impl Fn(&Report) -> Option<u64>) -> Option<u64> {
    reports
        .iter()
        .try_fold(0, |highest, report| Some(figure(report)?.max(highest)))
}

/// Adds the headroom to a time, rounds it up to two digits, and writes it in ASCII.
fn time_limit(time: u64) -> String {
    let limit = ((time as f64 * HEADROOM) as u64).max(1);
    let step = 10u64.pow(limit.max(10).ilog10() - 1);
    let Some(limit) = limit.checked_next_multiple_of(step) else {
        return format!("{}ns", u64::MAX);
    };
    let (unit, scale) = match limit {
        ..1_000 => return format!("{limit}ns"),
        1_000..1_000_000 => ("us", 1e3),
        1_000_000..1_000_000_000 => ("ms", 1e6),
        _ => ("s", 1e9),
    };
    let value = limit as f64 / scale;
    let decimals = usize::from(value < 10.0);
    format!("{value:.decimals$}{unit}")
}

/// Writes a TOML string that is safe to print, and in which no character is invisible.
fn quote(name: &str) -> String {
    let mut quoted = String::from('"');
    for character in name.chars() {
        if matches!(character, '"' | '\\') {
            quoted.extend(['\\', character]);
        } else if !text::needs_no_escape(character) {
            quoted += &format!("\\u{:04x}", character as u32);
        } else {
            quoted.push(character);
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_on_a_time_has_two_digits_and_stays_within_the_clock() {
        let limits = [0, 333, 1_000, 66_700, 1_333_000, 100_000_000_000].map(time_limit);
        assert_eq!(limits, ["1ns", "500ns", "1.5us", "110us", "2.0ms", "150s"]);
        assert_eq!(text::parse_time(&time_limit(u64::MAX - 1)), Ok(u64::MAX));
    }
}
