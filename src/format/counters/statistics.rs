//! The pipeline statistics of core Vulkan.

use super::{BackEnd, Counter, Scope, Unit, ValueType};

const GROUP: &str = "statistics";

pub struct Statistic {
    pub name: &'static str,
    unit: Unit,
    description: &'static str,
}

/// These stand in the order of Vulkan's flag bits. A statistic's id is its place here, from 1.
#[rustfmt::skip]
pub const ALL: [Statistic; 11] = [
    statistic("input_vertices", Unit::Vertices, "Vertices that input assembly read"),
    statistic("input_primitives", Unit::Primitives, "Primitives that input assembly made"),
    statistic("vertex_invocations", Unit::Count, "Runs of a vertex shader"),
    statistic("geometry_invocations", Unit::Count, "Runs of a geometry shader"),
    statistic("geometry_primitives", Unit::Primitives, "Primitives that geometry shaders emitted"),
    statistic("clipping_invocations", Unit::Primitives, "Primitives that reached clipping"),
    statistic("clipping_primitives", Unit::Primitives, "Primitives that came out of clipping"),
    statistic("fragment_invocations", Unit::Fragments, "Runs of a fragment shader"),
    statistic("tess_control_patches", Unit::Count, "Patches that tessellation control shaders took"),
    statistic("tess_evaluation_invocations", Unit::Count, "Runs of a tessellation evaluation shader"),
    statistic("compute_invocations", Unit::Count, "Runs of a compute shader"),
];

/// The id of the only statistic that needs no graphics queue.
pub const COMPUTE_INVOCATIONS: u32 = 11;

/// Statistics count work, and so do not vary with the machine's load.
pub fn is_statistic(name: &str) -> bool {
    ALL.iter().any(|statistic| statistic.name == name)
}

const fn statistic(name: &'static str, unit: Unit, description: &'static str) -> Statistic {
    Statistic {
        name,
        unit,
        description,
    }
}

/// Returns the statistics of a device whose queue families for graphics and for compute are these.
pub fn counters(graphics: &[u32], compute: &[u32]) -> Vec<Counter> {
    let counter = |(id, statistic): (u32, &Statistic)| Counter {
        id,
        name: statistic.name.into(),
        group: GROUP.into(),
        description: statistic.description.into(),
        unit: statistic.unit,
        value_type: ValueType::Uint64,
        scope: Scope::Command,
        back_end: BackEnd::Statistics,
        sums: true,
        queue_families: match id {
            COMPUTE_INVOCATIONS => compute.to_vec(),
            _ => graphics.to_vec(),
        },
    };
    let all = (1..).zip(&ALL).map(counter);
    all.filter(|counter| !counter.queue_families.is_empty())
        .collect()
}
