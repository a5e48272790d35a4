//! Writes rules to start from, which further runs of the same build must pass too.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use stagelight_format::counters::statistics;

use super::check::may_hide;
use super::rule::Rules;
use crate::compare::ENOUGH_EXECUTIONS;
use crate::distribution::Distribution;
use crate::fold::{Fold, folded};
use crate::groups::Groups;
use crate::loading::loading_length;
use crate::report::Report;
use crate::select::{Filter, Pattern};
use crate::text;
use crate::trace::{Frame, FrameTrack, StageName, Trace};

const MOST_RULES: usize = 12;
/// The stages that get rules are chosen from so many of the first run's largest.
const MOST_CANDIDATES: usize = 1000;
const HEADROOM: f64 = 1.5;
/// With so many runs, their own spread says how much room a limit needs.
const RUNS_FOR_A_SPREAD: usize = 3;
/// A stage with less than this share of the greatest total is too brief for a limit on its time to
/// hold from run to run.
const LEAST_SHARE: f64 = 0.02;
/// A stage that has ended for good within this share of a run without frames ran only at start-up.
const START_UP: f64 = 0.1;

const PREAMBLE: &str = "\
# Rules for `stagelight check`, for the stages that took the most time. Each skips what ran while
# the program was loading. Loosen the counts of a program whose length varies.
";
const ALLOW_UNTIMED: &str = "
# Some stages ran where Vulkan allows no timestamp, and no limit holds for those.
allow_untimed = true
";

/// Says what [`Rules::suggest_with`] puts limits on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Suggest {
    /// Times get limits too, unless reading counters has disturbed them.
    Everything,
    /// Only counts, counters and memory get limits, which hold on any machine under any load.
    NoTimes,
}

impl Rules {
    /// Returns the text of a rules file to start from, which these runs pass. It returns `None` if
    /// no stage is in every run.
    pub fn suggest(runs: &[Trace]) -> Option<String> {
        Self::suggest_with(runs, Suggest::Everything, &[])
    }

    /// Does what [`Self::suggest`] does, with a choice of limits, and with patterns to fold by.
    pub fn suggest_with(runs: &[Trace], what: Suggest, folds: &[Fold]) -> Option<String> {
        let runs = &*folded(runs, folds);
        let mut fingerprints: Vec<_> = runs.iter().map(Trace::fingerprint).collect();
        fingerprints.sort_unstable();
        fingerprints.dedup();
        let is_disturbed = |run: &Trace| run.has_counters() || run.counter_notes().disturbs_timing;
        let writer = RuleWriter {
            runs,
            knows_spread: fingerprints.len() >= RUNS_FOR_A_SPREAD,
            limits_times: what == Suggest::Everything && !runs.iter().any(is_disturbed),
        };
        let stages = stages_of_every_run(runs);
        let least_total = stages.first()?.total() as f64 * LEAST_SHARE;
        let rules = stages
            .iter()
            .filter_map(|stage| writer.stage_rule(stage, least_total));
        let stage_rules: String = rules.take(MOST_RULES).collect();
        if stage_rules.is_empty() {
            return None;
        }
        let mut causes = runs.iter().flat_map(|run| run.integrity().untimed.keys());
        let has_untimed = causes.any(|cause| may_hide(cause, None));
        let waiver = if has_untimed { ALLOW_UNTIMED } else { "" };
        let frame_rule = writer.frame_rule().unwrap_or_default();
        let memory_rule = memory_rule(runs).unwrap_or_default();
        let patterns = Vec::from_iter(folds.iter().map(|fold| quote(fold.as_str()))).join(", ");
        let fold = if folds.is_empty() {
            patterns
        } else {
            format!("\nfold = [{patterns}]\n")
        };
        Some(format!(
            "{PREAMBLE}{fold}{waiver}{stage_rules}{frame_rule}{memory_rule}"
        ))
    }
}

/// Holds the durations of a stage or of frames in each run.
#[derive(Default)]
struct Durations {
    runs: Vec<Vec<u64>>,
    /// No run spent more executions or frames than this on loading.
    loading: usize,
    is_startup: bool,
}

impl Durations {
    /// Returns how many to skip, which leaves some in every run.
    fn warmup(&self) -> usize {
        let is_all = self.runs.iter().any(|run| run.len() <= self.loading);
        if is_all || self.is_startup {
            0
        } else {
            self.loading
        }
    }

    fn warm_runs(&self) -> impl Iterator<Item = Distribution> {
        let runs = self.runs.iter();
        runs.map(|run| Distribution::of(&mut run[self.warmup()..].to_vec()))
    }

    fn can_be_limited(&self) -> bool {
        let is_enough = |run: &Vec<u64>| run.len() >= self.loading + ENOUGH_EXECUTIONS as usize;
        !self.is_startup && self.runs.iter().all(is_enough)
    }

    fn warmup_line(&self) -> String {
        match self.warmup() {
            0 => String::new(),
            count => format!("warmup = {{ count = {count} }}\n"),
        }
    }
}

struct StageInRuns<'a> {
    name: &'a StageName,
    durations: Durations,
}

impl StageInRuns<'_> {
    fn total(&self) -> u64 {
        self.durations.warm_runs().next().map_or(0, |run| run.total)
    }
}

/// Returns the stages that run again and again first, and among those the largest total first.
fn stages_of_every_run(traces: &[Trace]) -> Vec<StageInRuns<'_>> {
    let mut by_name = FxHashMap::<&StageName, Durations>::default();
    for (index, trace) in traces.iter().enumerate() {
        let groups = Groups::new(trace.names().len(), || {
            let stages = trace.queues().iter().flat_map(|queue| queue.stages());
            stages.map(|stage| (stage.name, (stage.start(), stage.duration())))
        });
        let mut names: Vec<_> = groups.occupied().collect();
        if index == 0 {
            let total = |&name: &u32| {
                groups
                    .get(name)
                    .iter()
                    .map(|&(_, time)| u128::from(time))
                    .sum::<u128>()
            };
            names.sort_by_cached_key(|name| Reverse(total(name)));
            names.truncate(MOST_CANDIDATES);
            by_name.extend(
                names
                    .iter()
                    .map(|&name| (&trace.names()[name as usize], Durations::default())),
            );
        }
        let loaded = end_of_loading(trace);
        for name in names {
            if let Some(stage) = by_name.get_mut(&trace.names()[name as usize]) {
                add_run(stage, groups.get(name).to_vec(), loaded, trace);
            }
        }
    }
    let mut stages: Vec<_> = by_name
        .into_iter()
        .map(|(name, durations)| StageInRuns { name, durations })
        .filter(|stage| stage.durations.runs.len() == traces.len())
        .collect();
    stages.sort_by_cached_key(|stage| {
        (
            !stage.durations.can_be_limited(),
            Reverse(stage.total()),
            stage.name,
        )
    });
    stages
}

/// Each execution is a start and a duration.
fn add_run(
    stage: &mut Durations,
    mut executions: Vec<(u64, u64)>,
    loaded: Option<u64>,
    trace: &Trace,
) {
    executions.sort_by_key(|&(start, _)| start);
    let durations: Vec<_> = executions.iter().map(|&(_, duration)| duration).collect();
    let span = trace.span();
    let early = span.start + ((span.end - span.start) as f64 * START_UP) as u64;
    let started_before = |time| executions.partition_point(|&(start, _)| start < time);
    let loading = loaded.map_or_else(|| loading_length(&durations), started_before);
    stage.is_startup |= started_before(loaded.unwrap_or(early)) == executions.len();
    stage.loading = stage.loading.max(loading);
    stage.runs.push(durations);
}

fn longest_track(trace: &Trace) -> Option<&FrameTrack> {
    trace
        .frame_tracks()
        .iter()
        .max_by_key(|track| track.frames().len())
}

fn frame_times(track: &FrameTrack) -> Vec<u64> {
    track.frames().iter().map(Frame::duration).collect()
}

/// Returns when the first frame after the loading began, if there are frames.
fn end_of_loading(trace: &Trace) -> Option<u64> {
    let track = longest_track(trace)?;
    Some(track.frames()[loading_length(&frame_times(track))].start())
}

struct RuleWriter<'a> {
    runs: &'a [Trace],
    knows_spread: bool,
    limits_times: bool,
}

impl RuleWriter<'_> {
    fn stage_rule(&self, stage: &StageInRuns, least_total: f64) -> Option<String> {
        let pattern = Pattern::exactly(&stage.name.name).ok()?;
        let (name, kind) = (quote(pattern.as_str()), stage.name.kind);
        let durations = &stage.durations;
        let (warmup, count) = (durations.warmup_line(), self.count_limits(durations)?);
        let is_large = stage.total() as f64 >= least_total;
        let times = self
            .time_limits(durations)
            .filter(|_| is_large)
            .unwrap_or_default();
        let counters = counter_limits(stage.name, pattern, self.runs);
        Some(format!(
            "\n[[rule]]\nstage = {name}\nkind = \"{kind}\"\n{warmup}count = {{ {count} }}\n{times}{counters}"
        ))
    }

    /// Counts that differ between the runs get as much room again on each side.
    fn count_limits(&self, durations: &Durations) -> Option<String> {
        if self.runs.iter().any(|run| run.was_stopped) {
            return Some("min = 1".into());
        }
        let fewest = durations.warm_runs().map(|run| run.count).min()?;
        let most = durations.warm_runs().map(|run| run.count).max()?;
        let spread = most - fewest;
        Some(format!(
            "min = {}, max = {}",
            fewest.saturating_sub(spread).max(1),
            most + spread
        ))
    }

    /// The executions of one run differ less than runs do, so without a spread of the runs the
    /// mean gets its room above the 95th percentile.
    fn time_limits(&self, durations: &Durations) -> Option<String> {
        if !self.limits_times || !durations.can_be_limited() {
            return None;
        }
        let best = durations.warm_runs().map(|run| run.mean).min()?;
        let worst = durations.warm_runs().map(|run| run.mean).max()?;
        let mut usual = worst as f64 * (worst as f64 / best.max(1) as f64);
        if !self.knows_spread {
            usual = usual.max(durations.warm_runs().map(|run| run.p95).max()? as f64);
        }
        let mean = time_limit(usual as u64);
        Some(format!(
            "mean = {{ max = \"{mean}\" }}\n# regression = {{ max = \"10%\" }}\n"
        ))
    }

    fn frame_rule(&self) -> Option<String> {
        let mut durations = Durations::default();
        let track = longest_track(self.runs.first()?)?;
        for run in self.runs {
            let alike = run
                .frame_tracks()
                .iter()
                .filter(|other| other.name == track.name);
            let runs_before = durations.runs.len();
            for times in alike.map(frame_times) {
                durations.loading = durations.loading.max(loading_length(&times));
                durations.runs.push(times);
            }
            if durations.runs.len() == runs_before {
                return None;
            }
        }
        let name = quote(Pattern::exactly(&track.name).ok()?.as_str());
        let (warmup, times) = (durations.warmup_line(), self.time_limits(&durations)?);
        Some(format!(
            "\n[[rule]]\nkind = \"frame\"\ntrack = {name}\n{warmup}{times}# stutters = {{ max = \"1%\" }}\n"
        ))
    }
}

/// Limits each pipeline statistic that the stage has without a gap in every run, unless it is
/// always 0.
fn counter_limits(stage: &StageName, pattern: Pattern, runs: &[Trace]) -> String {
    if !runs.iter().all(Trace::has_counters) {
        return String::new();
    }
    let filter = Filter {
        name: Some(pattern),
        ..Filter::default()
    };
    let reports: Vec<_> = runs.iter().map(|run| Report::new(run, &filter)).collect();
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

fn memory_rule(runs: &[Trace]) -> Option<String> {
    let peak = |run: &Trace| {
        let of_all_heaps = run.memory().iter().filter(|memory| memory.heap.is_none());
        of_all_heaps
            .filter_map(|memory| Some(memory.peak(0..u64::MAX)?.bytes))
            .max()
    };
    let bytes = runs
        .iter()
        .try_fold(0, |highest, run| Some(peak(run)?.max(highest)))?;
    let mebibytes = (bytes as f64 * HEADROOM / f64::from(1 << 20)).ceil();
    Some(format!(
        "\n[[rule]]\npeak_memory = {{ max = \"{mebibytes}MiB\" }}\n"
    ))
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
