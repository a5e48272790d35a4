//! Pipelines, their shaders, and what the driver has compiled those to.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use stagelight_format::shaders::ShortHash;

use crate::json;

/// Describes the pipelines that have the same shaders, with the same specialisation constants.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pipeline {
    /// The hash is the same in every run. Slices and JSON show its last eight hexadecimal digits.
    #[serde(serialize_with = "short_hash")]
    pub hash: u64,
    /// The program has given this name to the pipeline, or else to its modules.
    pub name: Option<String>,
    /// This tells the pipeline from the trace's others by its source files and resources.
    pub description: String,
    /// The shaders are missing if the trace has lost the pipeline's description.
    pub shaders: Vec<Shader>,
    /// There are executables if the trace was recorded with `--shader-stats`.
    pub executables: Vec<Executable>,
    /// The calls that built it took this long. A call that built several is shared out evenly.
    #[serde(rename = "compile_ns")]
    pub compile_time: Option<u64>,
}

/// Describes one stage of a pipeline.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Shader {
    /// The stage has a name such as `fragment`.
    pub stage: String,
    /// The hash covers the code, the entry point and the specialisation constants.
    #[serde(serialize_with = "short_hash")]
    pub hash: u64,
    /// This hash covers the code alone.
    #[serde(serialize_with = "short_hash")]
    pub module: u64,
    /// The shader begins at the function with this name.
    pub entry_point: String,
    /// The SPIR-V has this size, if the program gave any.
    pub spirv_bytes: Option<u64>,
    /// The functions of the SPIR-V have so many instructions, if a session saw its module created.
    pub spirv_instructions: Option<u64>,
    /// The SPIR-V names this source file.
    pub file: Option<String>,
    /// The SPIR-V names these resources, and members of small blocks.
    pub resources: Vec<String>,
    /// This is a hash of the specialisation constants alone.
    #[serde(skip)]
    pub(crate) constants: u64,
}

/// Describes a program that the driver has made of one or more shaders.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Executable {
    /// The driver calls it this.
    pub name: String,
    /// It holds the shaders of these stages.
    pub stages: Vec<String>,
    /// These are the driver's statistics, and `registers`, `spills` and `instructions` where it has
    /// such. Pipelines with one hash may differ in other state, and then the highest value counts.
    #[serde(serialize_with = "numbers")]
    pub statistics: BTreeMap<String, f64>,
}

/// Holds the figures of one shader or executable.
pub(crate) type Figures = BTreeMap<String, f64>;

pub(crate) const SPIRV_BYTES: &str = "spirv_bytes";
pub(crate) const SPIRV_INSTRUCTIONS: &str = "spirv_instructions";

impl Shader {
    /// Returns the source file without its directory, which may be one of Windows.
    pub(crate) fn file_name(&self) -> Option<&str> {
        self.file.as_deref()?.rsplit(['/', '\\']).next()
    }
}

impl Pipeline {
    pub(crate) fn undescribed(hash: u64) -> Self {
        Self {
            hash,
            name: None,
            description: String::new(),
            shaders: Vec::new(),
            executables: Vec::new(),
            compile_time: None,
        }
    }

    /// Returns the hash as slices show it.
    pub fn short_hash(&self) -> String {
        ShortHash(self.hash).to_string()
    }

    /// Returns the name, or else the description.
    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.description)
    }

    /// Returns all that is known to describe it: hash, name, source files, entry points and resources.
    pub(crate) fn words(&self) -> impl Iterator<Item = String> {
        let of_shaders = self.shaders.iter().flat_map(|shader| {
            let origin = [
                shader.file.as_deref(),
                shader.file_name(),
                Some(&shader.entry_point),
            ];
            origin
                .into_iter()
                .flatten()
                .chain(shader.resources.iter().map(String::as_str))
        });
        let words = self
            .name
            .as_deref()
            .into_iter()
            .chain(of_shaders)
            .map(String::from);
        words.chain([self.short_hash()])
    }

    /// Returns the figures of each part, by a name such as `fragment`. A shader and its executable
    /// are one part.
    pub(crate) fn parts(&self) -> BTreeMap<String, Figures> {
        let mut parts = BTreeMap::<String, Figures>::new();
        let stages = self.shaders.iter().map(|shader| shader.stage.clone());
        for (part, shader) in numbered(stages).zip(&self.shaders) {
            let sizes = [
                (SPIRV_BYTES, shader.spirv_bytes),
                (SPIRV_INSTRUCTIONS, shader.spirv_instructions),
            ];
            let known = sizes
                .into_iter()
                .filter_map(|(name, size)| Some((name.into(), size? as f64)));
            parts.entry(part).or_default().extend(known);
        }
        let stages = self
            .executables
            .iter()
            .map(|executable| executable.stages.join("+"));
        for (part, executable) in numbered(stages).zip(&self.executables) {
            parts
                .entry(part)
                .or_default()
                .extend(executable.statistics.clone());
        }
        parts
    }
}

/// Adds a number to each name that has come before.
fn numbered(names: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let mut uses = BTreeMap::<String, u32>::new();
    names.map(move |name| {
        let uses = uses.entry(name.clone()).or_default();
        *uses += 1;
        match *uses {
            1 => name,
            nth => format!("{name} {nth}"),
        }
    })
}

fn short_hash<S: Serializer>(hash: &u64, output: S) -> Result<S::Ok, S::Error> {
    output.collect_str(&ShortHash(*hash))
}

pub(crate) fn numbers<S: Serializer>(figures: &Figures, output: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Number(#[serde(serialize_with = "json::number")] f64);
    output.collect_map(figures.iter().map(|(name, &value)| (name, Number(value))))
}
