//! Joins all that a trace says about each pipeline.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_format::facts::{self, ModuleSource};
use stagelight_format::shaders::{COMMON_STATISTICS, ShortHash, hash_constants};

use crate::trace::{Device, Executable, Pipeline, Shader, Trace};

/// A description names this many resources.
const RESOURCES_NAMED: usize = 4;

#[derive(Default)]
pub struct Pipelines {
    described: BTreeMap<u64, Described>,
    sources: FxHashMap<u64, ModuleSource>,
    compilers: BTreeSet<Device>,
}

struct Described {
    facts: facts::Pipeline,
    executables: Vec<Executable>,
}

impl Pipelines {
    pub fn add(&mut self, shaders: &facts::Shaders) {
        let sources = shaders.modules.iter();
        self.sources
            .extend(sources.map(|source| (source.module, source.clone())));
        for facts in &shaders.pipelines {
            let known = self
                .described
                .entry(facts.hash)
                .or_insert_with(|| Described {
                    facts: facts::Pipeline {
                        executables: Vec::new(),
                        ..facts.clone()
                    },
                    executables: Vec::new(),
                });
            known.facts.is_part &= facts.is_part;
            // Of several names, the same one must win in every run.
            if known.facts.name.is_empty()
                || (!facts.name.is_empty() && facts.name < known.facts.name)
            {
                known.facts.name = facts.name.clone();
            }
            merge_executables(&mut known.executables, &facts.executables);
            if !facts.executables.is_empty() {
                self.compilers.insert(Device {
                    model: facts.model.clone(),
                    driver: Some(facts.driver.clone()).filter(|driver| !driver.is_empty()),
                });
            }
        }
    }

    pub fn finish(self, trace: &mut Trace) {
        let compile_times = compile_times(trace);
        let time_of = |hash| {
            compile_times
                .get(ShortHash(hash).to_string().as_str())
                .copied()
        };
        let details = trace.details.iter();
        let used: FxHashSet<u64> = details
            .flat_map(|detail| detail.drew_with.iter().copied().chain([detail.pipeline]))
            .filter(|&hash| hash != 0)
            .collect();
        let (parts, wholes): (Vec<_>, Vec<_>) = self.described.values().partition(|described| {
            described.facts.is_part && !used.contains(&described.facts.hash)
        });

        // A part is found by its first shader, and is left out if a whole has taken it in.
        let mut parts_by_shader = FxHashMap::<u64, Vec<&facts::Pipeline>>::default();
        for part in &parts {
            let first = part.facts.shaders.first().map_or(0, |shader| shader.hash);
            parts_by_shader.entry(first).or_default().push(&part.facts);
        }
        let mut taken_in = FxHashSet::default();
        let mut pipelines = Vec::new();
        for whole in wholes {
            let hashes: FxHashSet<_> = whole
                .facts
                .shaders
                .iter()
                .map(|shader| shader.hash)
                .collect();
            let candidates = hashes
                .iter()
                .filter_map(|hash| parts_by_shader.get(hash))
                .flatten();
            let own = candidates.filter(|part| {
                part.shaders
                    .iter()
                    .all(|shader| hashes.contains(&shader.hash))
            });
            let own: Vec<_> = own.map(|part| part.hash).collect();
            let times = own
                .iter()
                .chain([&whole.facts.hash])
                .filter_map(|&hash| time_of(hash));
            pipelines.push(self.pipeline(whole, times.reduce(u64::saturating_add)));
            taken_in.extend(own);
        }
        for part in parts
            .iter()
            .filter(|part| !taken_in.contains(&part.facts.hash))
        {
            pipelines.push(self.pipeline(part, time_of(part.facts.hash)));
        }
        let undescribed = used
            .iter()
            .filter(|hash| !self.described.contains_key(hash));
        pipelines.extend(undescribed.map(|&hash| Pipeline::undescribed(hash)));
        pipelines.sort_unstable_by_key(|pipeline| pipeline.hash);
        describe(&mut pipelines);
        trace.pipelines = pipelines;
        trace.compilers = self.compilers;
    }

    fn pipeline(&self, described: &Described, compile_time: Option<u64>) -> Pipeline {
        let facts = &described.facts;
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let module_names: Vec<_> = facts
            .shaders
            .iter()
            .filter_map(|shader| given(&shader.name))
            .collect();
        let shader = |shader: &facts::pipeline::Shader| {
            let source = self.sources.get(&shader.module);
            Shader {
                stage: shader.stage.clone(),
                hash: shader.hash,
                module: shader.module,
                entry_point: shader.entry_point.clone(),
                spirv_bytes: shader.spirv_bytes,
                spirv_instructions: shader.spirv_instructions,
                file: source.and_then(|source| given(&source.file)),
                resources: source
                    .map(|source| source.resources.clone())
                    .unwrap_or_default(),
                constants: hash_constants(0, &shader.constants),
            }
        };
        Pipeline {
            name: given(&facts.name).or_else(|| given(&module_names.join(" + "))),
            shaders: facts.shaders.iter().map(shader).collect(),
            executables: described.executables.clone(),
            compile_time,
            ..Pipeline::undescribed(facts.hash)
        }
    }
}

/// The nth executable of a name is the same program, and its highest values count.
fn merge_executables(known: &mut Vec<Executable>, more: &[facts::pipeline::Executable]) {
    let mut uses = FxHashMap::<&str, usize>::default();
    let mut places = FxHashMap::<String, Vec<usize>>::default();
    for (index, executable) in known.iter().enumerate() {
        places
            .entry(executable.name.clone())
            .or_default()
            .push(index);
    }
    for facts in more {
        let nth = uses.entry(&facts.name).or_default();
        let place = places
            .get(&facts.name)
            .and_then(|places| places.get(*nth))
            .copied();
        *nth += 1;
        let place = place.unwrap_or_else(|| {
            known.push(Executable {
                name: facts.name.clone(),
                stages: facts.stages.clone(),
                statistics: BTreeMap::new(),
            });
            known.len() - 1
        });
        let own = facts
            .statistics
            .iter()
            .map(|statistic| (&*statistic.name, statistic.value));
        let common = COMMON_STATISTICS
            .iter()
            .filter_map(|common| Some((common.name, common.of(facts)?)));
        for (name, value) in own.chain(common).filter(|(_, value)| value.is_finite()) {
            let highest = known[place].statistics.entry(name.into()).or_insert(value);
            *highest = value.max(*highest);
        }
    }
}

/// Returns the time of each pipeline's compiles, by its short hash.
fn compile_times(trace: &Trace) -> FxHashMap<String, u64> {
    let mut times = FxHashMap::<String, u64>::default();
    for compile in trace.compiles() {
        for hash in &compile.pipelines {
            let time = times.entry(hash.clone()).or_default();
            *time = time.saturating_add(compile.duration / compile.pipelines.len() as u64);
        }
    }
    times
}

/// An engine's shaders share most of their resources, so the rarest tell the most.
fn describe(pipelines: &mut [Pipeline]) {
    let mut modules_with = FxHashMap::<String, FxHashSet<u64>>::default();
    for shader in pipelines.iter().flat_map(|pipeline| &pipeline.shaders) {
        for resource in &shader.resources {
            modules_with
                .entry(resource.clone())
                .or_default()
                .insert(shader.module);
        }
    }
    for pipeline in pipelines {
        if pipeline.shaders.is_empty() {
            pipeline.description = "unknown shaders".into();
            continue;
        }
        let shaders = || pipeline.shaders.iter();
        let files = shaders().filter_map(|shader| shader.file_name());
        let entry_points = shaders().map(|shader| &*shader.entry_point);
        let origin =
            distinct(files.chain(entry_points.filter(|name| !matches!(*name, "main" | ""))));
        // The last shader is the fragment shader, which is what a material changes.
        let mut resources = distinct(
            shaders()
                .rev()
                .flat_map(|shader| &shader.resources)
                .map(String::as_str),
        );
        resources.sort_by_key(|&resource| modules_with[resource].len());
        if resources.len() > RESOURCES_NAMED {
            resources.truncate(RESOURCES_NAMED);
            resources.push("…");
        }
        let parts = [origin.join(" + "), resources.join(", ")];
        pipeline.description =
            Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ");
    }
}

fn distinct<'a>(words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = FxHashSet::default();
    words.filter(|&word| seen.insert(word)).collect()
}
