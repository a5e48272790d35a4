//! Gathers the program's pipelines and shader code, describes them in the trace, and dumps them.

mod dump;
mod source;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;

use anyhow::Result;
use stagelight_protos::facts::{self, ModuleSource, Pipeline};
use stagelight_protos::stagelight::Delivery;

use dump::Dump;

/// A packet describes this many pipelines or modules, which keeps it far below what readers take.
const ITEMS_PER_PACKET: usize = 64;

#[derive(Default)]
pub struct Shaders {
    /// Pipelines with one hash may differ in their statistics, so each hash has a list.
    pipelines: BTreeMap<u64, Vec<Pipeline>>,
    sources: BTreeMap<u64, ModuleSource>,
    dump: Option<Dump>,
}

impl Shaders {
    pub fn new(dump_directory: Option<&Path>) -> Result<Self> {
        Ok(Self {
            dump: dump_directory.map(Dump::new).transpose()?,
            ..Self::default()
        })
    }

    pub fn is_dumped(&self) -> bool {
        self.dump.is_some()
    }

    /// Returns false if the delivery is not about shaders.
    pub fn take_from(&mut self, delivery: &mut Delivery) -> bool {
        if let Some(pipeline) = delivery.pipeline.take() {
            self.add_pipeline(pipeline);
        } else if let Some(module) = &delivery.module {
            if let Entry::Vacant(entry) = self.sources.entry(module.hash) {
                entry.insert(source::describe(module.hash, &module.code));
                self.dump
                    .iter_mut()
                    .for_each(|dump| dump.add_module(module));
            }
        } else if let Some(assembly) = &delivery.assembly {
            self.dump
                .iter_mut()
                .for_each(|dump| dump.add_assembly(assembly));
        } else {
            return false;
        }
        true
    }

    fn add_pipeline(&mut self, mut pipeline: Pipeline) {
        let variants = self.pipelines.entry(pipeline.hash).or_default();
        let is_alike = |known: &&mut Pipeline| {
            known.executables == pipeline.executables && known.is_part == pipeline.is_part
        };
        match variants.iter_mut().find(is_alike) {
            Some(known) if known.name.is_empty() => known.name = std::mem::take(&mut pipeline.name),
            Some(_) => {}
            None => variants.push(pipeline),
        }
    }

    /// Returns what a trace is to be told. It has the pipelines already, unless it is a ring's.
    pub fn facts(&self, with_pipelines: bool) -> Vec<facts::Shaders> {
        let tells =
            |source: &&ModuleSource| !source.file.is_empty() || !source.resources.is_empty();
        let modules: Vec<_> = self.sources.values().filter(tells).cloned().collect();
        let pipelines = self.pipelines.values().flatten().filter(|_| with_pipelines);
        let pipelines: Vec<_> = pipelines.cloned().collect();
        let of_modules = modules
            .chunks(ITEMS_PER_PACKET)
            .map(|modules| facts::Shaders {
                modules: modules.into(),
                pipelines: Vec::new(),
            });
        let of_pipelines = pipelines
            .chunks(ITEMS_PER_PACKET)
            .map(|pipelines| facts::Shaders {
                modules: Vec::new(),
                pipelines: pipelines.into(),
            });
        of_modules.chain(of_pipelines).collect()
    }

    /// Writes the dump, if one is wanted.
    pub fn finish(self) -> Result<()> {
        let pipelines = self
            .pipelines
            .values()
            .filter_map(|variants| variants.first());
        self.dump.map_or(Ok(()), |dump| dump.write(pipelines))
    }
}
