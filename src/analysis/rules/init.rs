//! Rules to start from.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::analysis::{Distribution, Pattern, StageName, Trace, format};

const MOST_RULES: usize = 12;
const HEADROOM: f64 = 1.5;

const PREAMBLE: &str = "\
# Rules for `stagelight check`, for the stages that took the most time. Counts are as they were,
# and times have half as much again to spare. Loosen the counts of a program whose length varies.

# warmup = \"1s\"
";

/// `None` if no stage is in every run.
pub fn suggest(runs: &[Trace]) -> Option<String> {
    let mut stages: BTreeMap<&StageName, Vec<Distribution>> = BTreeMap::new();
    for trace in runs {
        let mut durations = vec![Vec::new(); trace.names().len()];
        for stage in trace.queues().iter().flat_map(|queue| queue.stages()) {
            durations[stage.name as usize].push(stage.duration());
        }
        for (name, mut durations) in trace
            .names()
            .iter()
            .zip(durations)
            .filter(|it| !it.1.is_empty())
        {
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

    let rule = |(stage, runs): (&StageName, Vec<Distribution>)| {
        let counts = runs.iter().map(|run| run.count);
        let (fewest, most) = (counts.clone().min()?, counts.max()?);
        let limit = round_up((runs.iter().map(|run| run.p95).max()? as f64 * HEADROOM) as u64);
        let name = quote(Pattern::exactly(&stage.name).ok()?.as_str());
        Some(format!(
            "\n[[rule]]\nstage = {name}\nkind = \"{}\"\ncount = {{ min = {fewest}, max = {most} }}\n\
             p95 = {{ max = \"{}\" }}\n# regression = {{ max = \"10%\" }}\n",
            stage.kind,
            format::time_to(2, limit).replace(' ', "").replace('µ', "u"),
        ))
    };
    let rules: String = stages
        .into_iter()
        .filter_map(rule)
        .take(MOST_RULES)
        .collect();
    (!rules.is_empty()).then(|| format!("{PREAMBLE}{rules}"))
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
        let plain = format::is_printable(c) && !"\u{a0}\u{feff}".contains(c);
        _ = match c {
            '"' | '\\' => write!(quoted, "\\{c}"),
            _ if plain => write!(quoted, "{c}"),
            _ => write!(quoted, "\\u{:04x}", c as u32),
        };
    }
    quoted + "\""
}
