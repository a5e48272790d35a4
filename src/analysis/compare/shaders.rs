//! Finds which pipeline of a new build stands for which of an old one, and what has changed in it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use stagelight_format::shaders::{COMMON_STATISTICS, ShortHash};
use xxhash_rust::xxh3::xxh3_64;

use crate::text;
use crate::trace::{Figures, Pipeline, SPIRV_BYTES, SPIRV_INSTRUCTIONS};

/// Each changed pipeline is held against each vanished one, so only so many of either are paired.
const MOST_PAIRED: usize = 3000;

/// Each pipeline goes by its hash, as slices show it.
pub type PipelineSamples = BTreeMap<String, PipelineSample>;

/// Holds what is compared of a pipeline. Saved baselines have these fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PipelineSample {
    pub title: String,
    is_named: bool,
    shaders: Vec<ShaderSample>,
    pub parts: BTreeMap<String, Figures>,
}

/// Each of these hashes is a sign that two shaders are one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ShaderSample {
    stage: String,
    hash: String,
    module: String,
    constants: String,
    /// This covers the source file, the entry point and the resources.
    source: String,
}

impl PipelineSample {
    pub fn of(pipeline: &Pipeline) -> Self {
        let short = |hash| ShortHash(hash).to_string();
        let shaders = pipeline.shaders.iter().map(|shader| {
            let words = shader
                .file
                .iter()
                .chain([&shader.entry_point])
                .chain(&shader.resources);
            ShaderSample {
                stage: shader.stage.clone(),
                hash: short(shader.hash),
                module: short(shader.module),
                constants: short(shader.constants),
                source: short(xxh3_64(
                    Vec::from_iter(words.map(String::as_str))
                        .join("\n")
                        .as_bytes(),
                )),
            }
        });
        let mut shaders: Vec<_> = shaders.collect();
        shaders.sort_by(|a, b| a.stage.cmp(&b.stage));
        Self {
            title: pipeline.title().into(),
            is_named: pipeline.name.is_some(),
            shaders,
            parts: pipeline.parts(),
        }
    }

    fn size(&self) -> u64 {
        let sizes = self
            .parts
            .values()
            .filter_map(|figures| figures.get(SPIRV_BYTES));
        sizes.sum::<f64>() as u64
    }

    /// Returns how much speaks for the two being one, or `None` if they have different stages.
    fn likeness(&self, other: &Self) -> Option<(bool, usize)> {
        let pairs = self.shaders.iter().zip(&other.shaders);
        let signs = pairs.map(|(a, b)| {
            let signs = [
                a.hash == b.hash,
                a.module == b.module,
                a.source == b.source,
                a.constants == b.constants,
            ];
            signs.into_iter().filter(|&sign| sign).count()
        });
        let has_one_name = self.is_named && other.is_named && self.title == other.title;
        let has_same_stages = self
            .shaders
            .iter()
            .map(|shader| &shader.stage)
            .eq(other.shaders.iter().map(|shader| &shader.stage));
        (has_same_stages && !self.shaders.is_empty()).then(|| (has_one_name, signs.sum()))
    }
}

/// Says what became of one pipeline.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShaderChange {
    /// This is the pipeline's name, or else its description.
    pub title: String,
    /// The pipeline had this hash in the old runs. It is `None` for a new one.
    pub old_hash: Option<String>,
    /// The pipeline has this hash in the new runs. It is `None` for one that has vanished.
    pub new_hash: Option<String>,
    /// The code or the constants of these stages have changed.
    pub changed_stages: Vec<String>,
    /// These figures have changed.
    pub statistics: Vec<StatisticChange>,
}

/// Says how one figure of one shader has changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StatisticChange {
    /// The shader is of this stage, such as `fragment`.
    pub stage: String,
    /// The figure has this name.
    pub name: String,
    /// The figure had this value in the old runs.
    pub old: f64,
    /// The figure has this value in the new runs.
    pub new: f64,
}

impl ShaderChange {
    /// Returns a clause for each stage, such as `fragment shader changed: 48 → 96 registers`.
    pub fn clauses(&self) -> Vec<String> {
        let with_figures = self.statistics.iter().map(|change| &change.stage);
        let stages: BTreeSet<_> = self.changed_stages.iter().chain(with_figures).collect();
        let clause = |stage: &String| {
            let figure = |name: &str| {
                let mut changes = self.statistics.iter();
                let change =
                    changes.find(|change| change.stage == *stage && change.name == name)?;
                let unit = name.replace("spirv_", "SPIR-V ");
                Some(format!(
                    "{} → {} {unit}",
                    text::number(change.old),
                    text::number(change.new)
                ))
            };
            let mut figures: Vec<_> = COMMON_STATISTICS
                .iter()
                .filter_map(|common| figure(common.name))
                .collect();
            if figures.is_empty() {
                let own = self
                    .statistics
                    .iter()
                    .filter(|change| change.stage == *stage);
                let names = [SPIRV_INSTRUCTIONS]
                    .into_iter()
                    .chain(own.map(|change| &*change.name));
                figures.extend(names.filter_map(figure).next());
            }
            let colon = if figures.is_empty() { "" } else { ": " };
            format!("{stage} shader changed{colon}{}", figures.join(", "))
        };
        stages.into_iter().map(clause).collect()
    }
}

/// Returns the hash of each new pipeline's counterpart among the old, if it has one.
pub fn pair<'a>(old: &'a PipelineSamples, new: &'a PipelineSamples) -> BTreeMap<&'a str, &'a str> {
    let only_in = |one: &'a PipelineSamples, other: &PipelineSamples| {
        let own = one.iter().filter(|(hash, _)| !other.contains_key(*hash));
        Vec::from_iter(
            own.take(MOST_PAIRED)
                .map(|(hash, sample)| (hash.as_str(), sample, sample.size())),
        )
    };
    let (vanished, added) = (only_in(old, new), only_in(new, old));
    let mut candidates = Vec::new();
    for (new_index, (_, new, new_size)) in (0u32..).zip(&added) {
        for (old_index, (_, old, old_size)) in (0u32..).zip(&vanished) {
            if let Some((has_one_name, signs)) = new.likeness(old) {
                let distance = new_size.abs_diff(*old_size).min(u32::MAX.into()) as u32;
                candidates.push((
                    Reverse((has_one_name, signs as u16)),
                    distance,
                    new_index,
                    old_index,
                ));
            }
        }
    }
    candidates.sort_unstable();
    let kept = new.keys().filter(|hash| old.contains_key(*hash));
    let mut pairs: BTreeMap<_, _> = kept.map(|hash| (hash.as_str(), hash.as_str())).collect();
    let (mut has_successor, mut has_predecessor) =
        (vec![false; vanished.len()], vec![false; added.len()]);
    for (_, _, new, old) in candidates {
        let (new, old) = (new as usize, old as usize);
        if !has_successor[old] && !has_predecessor[new] {
            (has_successor[old], has_predecessor[new]) = (true, true);
            pairs.insert(added[new].0, vanished[old].0);
        }
    }
    pairs
}

/// Lists the pipelines that have changed, are new or have vanished. `pairs` comes from [`pair`].
pub fn compare(
    old: &PipelineSamples,
    new: &PipelineSamples,
    pairs: &BTreeMap<&str, &str>,
) -> Vec<ShaderChange> {
    let unpaired =
        |sample: &PipelineSample, old_hash: Option<&str>, new_hash: Option<&str>| ShaderChange {
            title: sample.title.clone(),
            old_hash: old_hash.map(String::from),
            new_hash: new_hash.map(String::from),
            changed_stages: Vec::new(),
            statistics: Vec::new(),
        };
    let mut changes = Vec::new();
    for (hash, sample) in new {
        let old_hash = pairs.get(hash.as_str()).copied();
        let mut change = unpaired(sample, old_hash, Some(hash));
        if let Some(before) = old_hash.map(|hash| &old[hash]) {
            let shaders = before.shaders.iter().zip(&sample.shaders);
            let changed = shaders.filter(|(old, new)| old.hash != new.hash);
            change.changed_stages = changed.map(|(_, new)| new.stage.clone()).collect();
            change.statistics = changed_statistics(before, sample).collect();
        }
        if old_hash != Some(hash) || !change.statistics.is_empty() {
            changes.push(change);
        }
    }
    let paired: BTreeSet<_> = pairs.values().collect();
    let vanished = old
        .iter()
        .filter(|(hash, _)| !paired.contains(&hash.as_str()));
    changes.extend(vanished.map(|(hash, sample)| unpaired(sample, Some(hash), None)));
    changes
}

fn changed_statistics(
    old: &PipelineSample,
    new: &PipelineSample,
) -> impl Iterator<Item = StatisticChange> {
    let figures = new
        .parts
        .iter()
        .flat_map(|(stage, figures)| figures.iter().map(move |figure| (stage, figure)));
    figures.filter_map(|(stage, (name, &new))| {
        let &old = old.parts.get(stage)?.get(name)?;
        (old != new).then(|| StatisticChange {
            stage: stage.clone(),
            name: name.clone(),
            old,
            new,
        })
    })
}
