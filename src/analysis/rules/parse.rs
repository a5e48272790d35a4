//! Reads a rules file. Anything that could make a rule check less than it seems to is an error.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use serde::Deserialize;
use serde::de::{Deserializer, Error};
use stagelight_format::counters::sensors::Sensor;
use stagelight_format::level::Kind;
use stagelight_format::text_file::{self, line_at};
use toml::de::{DeTable, DeValue};
use toml::{Spanned, Value};

use super::error::RulesError;
use super::finding::Metric;
use super::layout;
use super::rule::{
    About, CompileStalls, CounterLimits, FrameRule, MemoryBudget, Overlap, PeakMemory, ProcessRule,
    Regression, Rule, Rules, ShaderRule, Statistic, StatisticLimits, Stutters,
};
use super::values::{Bounds, Share, Time, Warmup};
use crate::compare::{Comparison, FrameFigure};
use crate::distribution::Distribution;
use crate::fold::Fold;
use crate::select::{Filter, Pattern, parse_kind};

const MOST_RULES: usize = 10_000;
const FRAME_KEYS: &str = "a rule on frames selects with `track` and `process` alone, and has no \
                          `before`, `overlap` or `utilisation`";
const PROCESS_KEYS: &str = "`compile_stalls`, `peak_memory`, `memory_budget` and sensors need a \
    [[rule]] of their own, with at most `title`, `process` and `warmup`";

impl Rules {
    /// Reads a rules file of at most 1 MiB.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, RulesError> {
        let file = path.as_ref().display().to_string();
        let decoded = File::open(path)
            .and_then(|opened| text_file::read(opened, text_file::HANDWRITTEN_MIB))
            .map_err(|error| RulesError::new(&file, None, error))?;
        let mut rules = Self::parse(&file, &decoded.text)?;
        rules.warning = decoded.doubt.map(|doubt| format!("{file}: {doubt}"));
        Ok(rules)
    }

    /// Reads rules from text. Errors and verdicts name `file` as their source.
    pub fn parse(file: &str, text: &str) -> Result<Self, RulesError> {
        parse(file, &layout::with_plain_spacing(text))
    }

    /// Returns how much runs are assumed to differ at least, where they are too few to measure it.
    pub fn noise(&self) -> f64 {
        self.noise
    }

    /// Returns a warning if the file's encoding is in doubt, so that a name may have been misread.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }
}

fn parse(file: &str, text: &str) -> Result<Rules, RulesError> {
    let error_at =
        |offset, message: &str| RulesError::new(file, Some(line_at(text, offset)), message);
    let written: WrittenFile = read_document(text).map_err(|error| {
        // Serde speaks of fields, and people who write TOML speak of keys.
        let message = error.message().replace("unknown field", "unknown key");
        error_at(
            error.span().map_or(0, |span| span.start),
            message.trim_end(),
        )
    })?;
    if written.rule.is_empty() {
        let message =
            "there is no [[rule]]; `stagelight check TRACE --init` writes some to start from";
        return Err(error_at(0, message));
    }
    if written.rule.len() > MOST_RULES {
        return Err(error_at(
            0,
            &format!("there may be at most {MOST_RULES} rules"),
        ));
    }
    let mut rules = Vec::new();
    for rule in written.rule {
        let offset = rule.span().start;
        let rule = rule.into_inner().into_rule(text, offset, written.warmup);
        rules.push(rule.map_err(|message| error_at(offset, message))?);
    }
    Ok(Rules {
        file: file.to_owned(),
        rules,
        noise: written
            .noise
            .map_or(Comparison::DEFAULT_NOISE, |Share(noise)| noise),
        warning: None,
        folds: written
            .fold
            .into_iter()
            .map(|WrittenFold(fold)| fold)
            .collect(),
        allow_loss: written.allow_loss,
        allow_cut_off: written.allow_cut_off,
        allow_exit_status: written.allow_exit_status,
        allow_device_lost: written.allow_device_lost,
        allow_hang: written.allow_hang,
        allow_unrecorded: written.allow_unrecorded,
        allow_untimed: written.allow_untimed,
        allow_undecided: written.allow_undecided,
        allow_different_setup: written.allow_different_setup,
    })
}

/// Drivers name their statistics, so in a rule on shaders any key may be one. Those keys are moved
/// into a table of their own, and every other rule still refuses a key that it does not know.
fn read_document(text: &str) -> Result<WrittenFile, toml::de::Error> {
    let mut document = DeTable::parse(text)?;
    let rules = document.get_mut().get_mut("rule").map(Spanned::get_mut);
    if let Some(DeValue::Array(rules)) = rules {
        for rule in rules.iter_mut() {
            let span = rule.span();
            if let DeValue::Table(keys) = rule.get_mut()
                && keys.contains_key("shader")
            {
                let selects = |key: &str| matches!(key, "title" | "shader" | "shader_stage");
                let (selecting, statistics) = std::mem::take(keys)
                    .into_iter()
                    .partition(|(key, _)| selects(key.get_ref()));
                *keys = selecting;
                let key = Spanned::new(span.clone(), "statistics".into());
                keys.insert(key, Spanned::new(span, DeValue::Table(statistics)));
            }
        }
    }
    WrittenFile::deserialize(toml::Deserializer::from(document))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenFile {
    fold: Vec<WrittenFold>,
    rule: Vec<Spanned<WrittenRule>>,
    warmup: Option<Warmup>,
    noise: Option<Share>,
    allow_loss: bool,
    allow_cut_off: bool,
    allow_exit_status: bool,
    allow_device_lost: bool,
    allow_hang: bool,
    allow_unrecorded: bool,
    allow_untimed: bool,
    allow_undecided: bool,
    allow_different_setup: bool,
}

/// The keys of [`Selector`] are repeated here, because serde cannot refuse unknown keys in a
/// flattened struct.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[rule]]")]
struct WrittenRule {
    title: Option<String>,
    stage: Option<WrittenPattern>,
    kind: Option<WrittenKind>,
    queue: Option<WrittenPattern>,
    process: Option<WrittenPattern>,
    within: Option<WrittenPattern>,
    warmup: Option<Warmup>,
    count: Option<Bounds<u64>>,
    total: Option<Bounds<Time>>,
    mean: Option<Bounds<Time>>,
    p50: Option<Bounds<Time>>,
    p95: Option<Bounds<Time>>,
    p99: Option<Bounds<Time>>,
    max: Option<Bounds<Time>>,
    regression: Option<Spanned<WrittenRegression>>,
    before: Option<Partner>,
    overlap: Option<WrittenOverlap>,
    #[serde(alias = "utilization")]
    utilisation: Option<Bounds<Share>>,
    #[serde(default)]
    counters: BTreeMap<String, CounterLimits>,
    track: Option<WrittenPattern>,
    stutters: Option<Stutters>,
    compile_stalls: Option<CompileStalls>,
    peak_memory: Option<PeakMemory>,
    memory_budget: Option<MemoryBudget>,
    shader: Option<WrittenPattern>,
    shader_stage: Option<WrittenPattern>,
    statistics: Option<BTreeMap<String, StatisticLimits>>,
}

impl WrittenRule {
    /// The rule begins at `offset` in `text`.
    fn into_rule(
        mut self,
        text: &str,
        offset: usize,
        warmup_of_file: Option<Warmup>,
    ) -> Result<Rule, &'static str> {
        let times = self.limits_on_times();
        let about = self.take_about()?;
        let selector = Selector {
            stage: self.stage,
            kind: self.kind,
            queue: self.queue,
            process: self.process,
            within: self.within,
        };
        let filter = match about {
            About::Stages => selector.into_filter()?,
            About::Shaders(_) => Filter::default(),
            About::Frames(_) => selector.into_process_filter().ok_or(FRAME_KEYS)?,
            About::Processes(_) => selector.into_process_filter().ok_or(PROCESS_KEYS)?,
        };
        let rule = Rule {
            line: line_at(text, offset),
            title: self.title,
            about,
            filter,
            warmup: self.warmup.or(warmup_of_file),
            count: self.count,
            times,
            regression: self.regression.map(|regression| Regression {
                max: regression.get_ref().max,
                of: regression.get_ref().of,
                line: line_at(text, regression.span().start),
            }),
            counters: self.counters,
            before: self.before.map(|Partner(filter)| filter),
            overlap: self.overlap.map(WrittenOverlap::into_overlap).transpose()?,
            utilisation: self.utilisation,
        };
        ensure_limits_fit(&rule)?;
        Ok(rule)
    }

    fn limits_on_times(&self) -> Vec<(Statistic, Bounds<Time>)> {
        let limit =
            |bounds: Option<Bounds<Time>>, key, metric, value_in: fn(&Distribution) -> u64| {
                Some((
                    Statistic {
                        key,
                        metric,
                        value_in,
                    },
                    bounds?,
                ))
            };
        let limits = [
            limit(self.total, "total", Metric::Total, |times| times.total),
            limit(self.mean, "mean", Metric::Mean, |times| times.mean),
            limit(self.p50, "p50", Metric::P50, |times| times.p50),
            limit(self.p95, "p95", Metric::P95, |times| times.p95),
            limit(self.p99, "p99", Metric::P99, |times| times.p99),
            limit(self.max, "max", Metric::Max, |times| times.max),
        ];
        limits.into_iter().flatten().collect()
    }

    /// In a rule that selects stages, such a name may be that of a driver's own counter.
    fn take_sensors(&mut self) -> Result<Vec<(Sensor, CounterLimits)>, &'static str> {
        let selects_stages = self.stage.is_some()
            || self.kind.is_some()
            || self.queue.is_some()
            || self.within.is_some();
        let (sensors, others): (BTreeMap<_, _>, _) = std::mem::take(&mut self.counters)
            .into_iter()
            .partition(|(name, _)| !selects_stages && Sensor::named(name).is_some());
        self.counters = others;
        let sensors = sensors.into_iter();
        let sensors = Vec::from_iter(
            sensors.filter_map(|(name, limits)| Some((Sensor::named(&name)?, limits))),
        );
        if sensors
            .iter()
            .any(|(_, limits)| limits.total.is_some() || limits.drift.is_some())
        {
            return Err("a sensor takes `min`, `max` and `mean` alone");
        }
        Ok(sensors)
    }

    /// Takes out the keys that make this a rule on frames, processes or shaders.
    fn take_about(&mut self) -> Result<About, &'static str> {
        if let Some(pipeline) = self.shader.take() {
            let limits = self.statistics.take().filter(|limits| !limits.is_empty());
            return Ok(About::Shaders(ShaderRule {
                pipeline: pipeline.into(),
                stage: self.shader_stage.take().map(Pattern::from),
                limits: limits.ok_or(
                    "this rule checks nothing: add a limit such as `spills = { max = 0 }`",
                )?,
            }));
        }
        if self.shader_stage.is_some() || self.statistics.is_some() {
            return Err("a rule on shaders needs `shader`, such as shader = \"*\"");
        }
        let has_frame_kind = self
            .kind
            .take_if(|kind| *kind == WrittenKind(Kind::Frame))
            .is_some();
        let is_on_frames = has_frame_kind || self.track.is_some() || self.stutters.is_some();
        let sensors = if is_on_frames {
            Vec::new()
        } else {
            self.take_sensors()?
        };
        let is_on_processes = self.compile_stalls.is_some()
            || self.peak_memory.is_some()
            || self.memory_budget.is_some()
            || !sensors.is_empty();
        if is_on_frames && is_on_processes {
            Err(PROCESS_KEYS)
        } else if is_on_frames {
            Ok(About::Frames(FrameRule {
                track: self.track.take().map(Pattern::from),
                stutters: self.stutters.take(),
            }))
        } else if is_on_processes {
            Ok(About::Processes(ProcessRule {
                compile_stalls: self.compile_stalls.take(),
                peak_memory: self.peak_memory.take(),
                memory_budget: self.memory_budget.take(),
                sensors,
            }))
        } else {
            Ok(About::Stages)
        }
    }
}

/// Refuses a rule without limits, and limits that mean nothing for what the rule looks at.
fn ensure_limits_fit(rule: &Rule) -> Result<(), &'static str> {
    let has_relations =
        rule.before.is_some() || rule.overlap.is_some() || rule.utilisation.is_some();
    let has_limits =
        has_relations || rule.count.is_some() || !rule.counters.is_empty() || rule.judges_time();
    match rule.about {
        About::Processes(_) if has_limits => Err(PROCESS_KEYS),
        About::Frames(_) if has_relations => Err(FRAME_KEYS),
        About::Stages | About::Frames(_) if !has_limits => {
            Err("this rule checks nothing: add a limit such as `count` or `p95`")
        }
        _ => Ok(()),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a limit such as { max = \"10%\" }")]
struct WrittenRegression {
    max: Share,
    #[serde(default)]
    of: FrameFigure,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { with = \"compute*\", min = \"30%\" }"
)]
struct WrittenOverlap {
    with: Partner,
    min: Option<Share>,
    max: Option<Share>,
}

impl WrittenOverlap {
    fn into_overlap(self) -> Result<Overlap, &'static str> {
        let Partner(with) = self.with;
        let bounds = Bounds::new(self.min, self.max)?;
        Ok(Overlap { with, bounds })
    }
}

/// Holds the keys that select stages.
#[derive(Default, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a stage's name, or a table such as { stage = \"a\", queue = \"b\" }"
)]
struct Selector {
    stage: Option<WrittenPattern>,
    kind: Option<WrittenKind>,
    queue: Option<WrittenPattern>,
    process: Option<WrittenPattern>,
    within: Option<WrittenPattern>,
}

impl Selector {
    fn has_keys_for_stages(&self) -> bool {
        self.stage.is_some() || self.kind.is_some() || self.queue.is_some() || self.within.is_some()
    }

    /// Returns `None` if the selector has any key but `process`.
    fn into_process_filter(self) -> Option<Filter> {
        (!self.has_keys_for_stages()).then(|| Filter {
            process: self.process.map(Pattern::from),
            ..Filter::default()
        })
    }

    fn into_filter(self) -> Result<Filter, &'static str> {
        if !self.has_keys_for_stages() && self.process.is_none() {
            return Err(
                "say which stages are meant, with `stage`, `kind`, `queue`, `process` or `within`",
            );
        }
        if self.kind == Some(WrittenKind(Kind::Frame)) {
            return Err("frames have no order or overlap: name a stage");
        }
        Ok(Filter {
            name: self.stage.map(Pattern::from),
            kind: self.kind.map(|WrittenKind(kind)| kind.name()),
            queue: self.queue.map(Pattern::from),
            process: self.process.map(Pattern::from),
            within: self.within.map(Pattern::from),
            ..Filter::default()
        })
    }
}

/// Selects the other stages of `before` or `overlap`. It is written as a name or as a [`Selector`].
struct Partner(Filter);

impl<'de> Deserialize<'de> for Partner {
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
        selector.into_filter().map(Self).map_err(D::Error::custom)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct WrittenPattern(Pattern);

impl TryFrom<String> for WrittenPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

impl From<WrittenPattern> for Pattern {
    fn from(WrittenPattern(pattern): WrittenPattern) -> Self {
        pattern
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct WrittenFold(Fold);

impl TryFrom<String> for WrittenFold {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

/// A rule may name the kind `frame`, besides the kinds of stages.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct WrittenKind(Kind);

impl TryFrom<String> for WrittenKind {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let frame = Kind::Frame.name();
        if text.trim().eq_ignore_ascii_case(frame) {
            return Ok(Self(Kind::Frame));
        }
        parse_kind(&text)
            .map(Self)
            .map_err(|kinds| format!("{kinds}, {frame}"))
    }
}
