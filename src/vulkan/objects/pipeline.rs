//! Describes pipelines and shader objects, and tells sessions of them.
//!
//! A pipeline's hash is the sum of its shaders' hashes. So the same shaders have the same hash,
//! whether they were built in one piece, linked from libraries, or bound as shader objects.

use stagelight_format::facts;
use stagelight_format::shaders::{REGISTERS, UNKNOWN_PIPELINE};
use stagelight_format::timeline::{Epoch, Event, Topic};
use stagelight_runtime::{host, producer};

use super::shader::{Kernel, Shader};

#[derive(Debug, Default)]
pub struct Pipeline {
    /// The name is not set here, because it may change.
    pub facts: facts::Pipeline,
    pub kernel: Option<Kernel>,
}

impl Pipeline {
    pub fn unknown() -> Self {
        let mut pipeline = Self::default();
        pipeline.facts.hash = UNKNOWN_PIPELINE;
        pipeline
    }

    pub fn is_known(&self) -> bool {
        self.facts.hash != UNKNOWN_PIPELINE
    }

    pub fn add_shader(&mut self, shader: Shader) {
        self.kernel = shader.kernel;
        self.add_facts(shader.facts);
    }

    /// Takes in the shaders of a library or of a shader object.
    pub fn add_part(&mut self, part: &Self) {
        for shader in &part.facts.shaders {
            self.add_facts(shader.clone());
        }
    }

    fn add_facts(&mut self, shader: facts::pipeline::Shader) {
        self.facts.hash = self.facts.hash.wrapping_add(shader.hash);
        self.facts.shaders.push(shader);
    }

    /// Returns the registers of a compute shader, if the driver has told.
    pub fn registers(&self) -> Option<u16> {
        self.kernel.as_ref()?;
        Some(REGISTERS.of(self.facts.executables.first()?)? as u16)
    }

    /// Returns the epoch whose sessions have been told, if there are any.
    pub fn announce(&self, name: Option<&str>) -> Option<Epoch> {
        let demand = producer::demand();
        demand.topics.has(Topic::Pipelines).then(|| {
            // A library may have no shader, and the unknown pipelines have no name in common.
            if self.facts.hash == 0 {
                return demand.epoch;
            }
            let name = name.filter(|_| self.is_known());
            let facts = facts::Pipeline {
                name: name.unwrap_or_default().into(),
                ..self.facts.clone()
            };
            let event = Event::Pipeline(host::boot_time(), facts.into());
            producer::publish_event(demand.epoch, Topic::Pipelines, event);
            demand.epoch
        })
    }
}
