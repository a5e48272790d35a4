//! The shape of a rules file. Anything that could make a rule check less than it seems to is an error.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{Deserializer, Error};
use stagelight_format::text_file::line_at;
use toml::{Spanned, Value};

use super::counters;
use super::frames::{FrameRule, Stutters};
use super::limits::Statistic;
use super::processes::{CompileStalls, PeakMemory, ProcessRule};
use super::rule::{About, Regression, Rule};
use super::values::{Bounds, Ends, Share, Time, Warmup};
use super::{Rules, RulesError};
use crate::{Comparison, Filter, FrameFigure, Pattern};

const FRAME: &str = crate::Kind::Frame.name();
const MOST_RULES: usize = 10_000;
const FRAME_KEYS: &str = "a rule on frames selects with `track` and `process` alone, and has no `before`, \
                          `overlap` or `utilisation`";
const PROCESS_KEYS: &str = "`compile_stalls` and `peak_memory` need a [[rule]] of their own, with at most \
                            `title`, `process` and `warmup`";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    rule: Vec<Spanned<WrittenRule>>,
    warmup: Option<Warmup>,
    noise: Option<Share>,
    #[serde(default)]
    allow_loss: bool,
    #[serde(default)]
    allow_cut_off: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[rule]]")]
struct WrittenRule {
    title: Option<String>,
    stage: Option<Glob>,
    kind: Option<Kind>,
    queue: Option<Glob>,
    process: Option<Glob>,
    within: Option<Glob>,
    warmup: Option<Warmup>,
    count: Option<Bounds<u64>>,
    total: Option<Bounds<Time>>,
    mean: Option<Bounds<Time>>,
    p50: Option<Bounds<Time>>,
    p95: Option<Bounds<Time>>,
    p99: Option<Bounds<Time>>,
    max: Option<Bounds<Time>>,
    regression: Option<Spanned<WrittenRegression>>,
    before: Option<Others>,
    overlap: Option<Overlap>,
    #[serde(alias = "utilization")]
    utilisation: Option<Bounds<Share>>,
    #[serde(default)]
    counters: BTreeMap<String, counters::Limits>,
    track: Option<Glob>,
    stutters: Option<Stutters>,
    compile_stalls: Option<CompileStalls>,
    peak_memory: Option<PeakMemory>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a limit such as { max = \"10%\" }")]
struct WrittenRegression {
    max: Share,
    of: Option<FrameFigure>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { with = \"compute*\", min = \"30%\" }"
)]
struct Overlap {
    with: Others,
    min: Option<Share>,
    max: Option<Share>,
}

#[derive(Default, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a stage's name, or a table such as { stage = \"a\", queue = \"b\" }"
)]
struct Selector {
    stage: Option<Glob>,
    kind: Option<Kind>,
    queue: Option<Glob>,
    process: Option<Glob>,
    within: Option<Glob>,
}

impl Selector {
    /// For a rule that is not about stages.
    fn process_alone(self, error: &'static str) -> Result<Filter, &'static str> {
        let globs = [self.stage, self.queue, self.within];
        match globs.iter().all(Option::is_none) && self.kind.is_none() {
            true => Ok(Filter {
                process: self.process.map(|it| it.0),
                ..Filter::default()
            }),
            false => Err(error),
        }
    }

    fn filter(self) -> Result<Filter, &'static str> {
        let [name, queue, process, within] =
            [self.stage, self.queue, self.process, self.within].map(|it| Some(it?.0));
        if self.kind.is_none()
            && [&name, &queue, &process, &within]
                .iter()
                .all(|it| it.is_none())
        {
            return Err(
                "say which stages are meant, with `stage`, `kind`, `queue`, `process` or `within`",
            );
        }
        if self.kind == Some(Kind(FRAME)) {
            return Err("frames have no order or overlap: name a stage");
        }
        Ok(Filter {
            name,
            kind: self.kind.map(|kind| kind.0),
            queue,
            process,
            within,
            ..Filter::default()
        })
    }
}

/// The second party of a rule about two: a name, or a selector.
struct Others(Filter);

impl<'de> Deserialize<'de> for Others {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let selector = match Value::deserialize(input)? {
            Value::String(name) => Selector {
                stage: Some(name.try_into().map_err(D::Error::custom)?),
                ..Selector::default()
            },
            other => {
                Selector::deserialize(other).map_err(|error| D::Error::custom(error.message()))?
            }
        };
        selector.filter().map(Self).map_err(D::Error::custom)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Glob(Pattern);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Kind(&'static str);

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        if text.trim().eq_ignore_ascii_case(FRAME) {
            return Ok(Self(FRAME));
        }
        let kind = Filter::parse_kind(&text).map(Self);
        kind.map_err(|error| D::Error::custom(format!("{error}, {FRAME}")))
    }
}

pub fn rules(file: &str, text: &str) -> Result<Rules, RulesError> {
    let error = |offset, message: &str| RulesError::new(file, Some(line_at(text, offset)), message);
    if text.matches("[[").count() > MOST_RULES {
        return Err(error(0, "there may be at most 10000 rules"));
    }
    let written: File = toml::from_str(text).map_err(|it| {
        let message = it.message().replace("unknown field", "unknown key");
        error(it.span().map_or(0, |span| span.start), message.trim_end())
    })?;
    if written.rule.is_empty() {
        return Err(error(
            0,
            "there is no [[rule]]; `stagelight check TRACE --init` writes some to start from",
        ));
    }
    let rule = |rule: Spanned<WrittenRule>| {
        let offset = rule.span().start;
        rule.into_inner()
            .finish(text, offset, written.warmup)
            .map_err(|message| error(offset, message))
    };
    Ok(Rules {
        file: file.to_owned(),
        rules: written
            .rule
            .into_iter()
            .map(rule)
            .collect::<Result<_, _>>()?,
        noise: written
            .noise
            .map_or(Comparison::DEFAULT_NOISE, |noise| noise.0),
        allow_loss: written.allow_loss,
        allow_cut_off: written.allow_cut_off,
    })
}

impl WrittenRule {
    fn finish(
        self,
        text: &str,
        offset: usize,
        warmup: Option<Warmup>,
    ) -> Result<Rule, &'static str> {
        use Statistic::{Max, Mean, P50, P95, P99, Total};
        let mut selector = Selector {
            stage: self.stage,
            kind: self.kind,
            queue: self.queue,
            process: self.process,
            within: self.within,
        };
        let times = [
            (Total, self.total),
            (Mean, self.mean),
            (P50, self.p50),
            (P95, self.p95),
            (P99, self.p99),
            (Max, self.max),
        ];
        let overlap = |Overlap { with, min, max }| {
            Ends { min, max }.try_into().map(|bounds| (with.0, bounds))
        };
        let says_frames = selector.kind.take_if(|it| it.0 == FRAME).is_some();
        let frames = FrameRule {
            track: self.track.map(|it| it.0),
            stutters: self.stutters,
        };
        let processes = ProcessRule {
            compile_stalls: self.compile_stalls,
            peak_memory: self.peak_memory,
        };
        let is_of_frames = says_frames || frames.track.is_some() || frames.stutters.is_some();
        let is_of_processes = processes.compile_stalls.is_some() || processes.peak_memory.is_some();
        let (about, filter) = match (is_of_frames, is_of_processes) {
            (false, false) => (About::Stages, selector.filter()?),
            (true, false) => (About::Frames(frames), selector.process_alone(FRAME_KEYS)?),
            (false, true) => (
                About::Processes(processes),
                selector.process_alone(PROCESS_KEYS)?,
            ),
            (true, true) => return Err(PROCESS_KEYS),
        };
        if !is_of_frames && (self.regression.as_ref()).is_some_and(|it| it.get_ref().of.is_some()) {
            return Err("`of` is for rules on frames, which have kind = \"frame\"");
        }
        let rule = Rule {
            line: line_at(text, offset),
            title: self.title,
            about,
            filter,
            warmup: self.warmup.or(warmup),
            count: self.count,
            times: times
                .into_iter()
                .filter_map(|(statistic, bounds)| Some((statistic, bounds?)))
                .collect(),
            regression: self.regression.map(|it| Regression {
                most: it.get_ref().max,
                of: it.get_ref().of.unwrap_or(FrameFigure::Typical),
                line: line_at(text, it.span().start),
            }),
            counters: self.counters.into_iter().collect(),
            before: self.before.map(|others| others.0),
            overlap: self.overlap.map(overlap).transpose()?,
            utilisation: self.utilisation,
        };
        let relations =
            rule.before.is_some() || rule.overlap.is_some() || rule.utilisation.is_some();
        let limits = rule.count.is_some() || !rule.counters.is_empty() || rule.judges_time();
        match rule.about {
            About::Processes(_) if relations || limits => Err(PROCESS_KEYS),
            About::Processes(_) => Ok(rule),
            About::Frames(_) if relations => Err(FRAME_KEYS),
            _ if relations || limits => Ok(rule),
            _ => Err("this rule checks nothing: add a limit such as `count` or `p95`"),
        }
    }
}
