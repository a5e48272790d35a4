//! What a GPU can count, and which of that a trace asks for. Plain safe Rust, shared by the layer
//! and the command.

mod catalogue;
mod plan;
pub mod readings;
pub mod request;
pub mod sampling;
mod selection;
pub mod sensors;
pub mod statistics;

use serde::{Deserialize, Serialize};

pub use catalogue::{Catalogue, CatalogueError, Device, PlannedIds};
pub use plan::{Plan, plan};
pub use selection::{Selection, Unknown};

/// The counters of one physical device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceCounters {
    pub device: String,
    pub gpu_id: i32,
    /// The counters stand in the order of their ids.
    pub counters: Vec<Counter>,
    /// If the driver offers no hardware counters, this says why, and what would turn them on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_hardware_counters: Option<String>,
    /// Each of these sentences says why some of the card's sensors, or all, cannot be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_sensors: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    /// An id is the same in every run on one device and driver. Statistics have theirs on all
    /// devices.
    pub id: u32,
    /// A name is unique on its device, whatever the letter case.
    pub name: String,
    pub group: String,
    pub description: String,
    pub unit: Unit,
    #[serde(rename = "type")]
    pub value_type: ValueType,
    pub scope: Scope,
    pub back_end: BackEnd,
    /// Whether the value of a whole is the sum of its parts' values. A rate's is not.
    pub sums: bool,
    /// The indices of the queue families that have it.
    pub queue_families: Vec<u32>,
}

macro_rules! named {
    ($(#[$about:meta])* $type:ident { $($(#[$doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $type { $($(#[$doc])* #[serde(rename = $name)] $variant,)* }

        impl $type {
            /// Returns the name as in a saved catalogue.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.pad(self.name())
            }
        }
    };
}

named! {
    Unit {
        Count = "count",
        Vertices = "vertices",
        Primitives = "primitives",
        Fragments = "fragments",
        Percent = "percent",
        Nanoseconds = "nanoseconds",
        Bytes = "bytes",
        BytesPerSecond = "bytes_per_second",
        Kelvin = "kelvin",
        Watts = "watts",
        Volts = "volts",
        Amperes = "amperes",
        Hertz = "hertz",
        Cycles = "cycles",
        Megahertz = "megahertz",
        Celsius = "celsius",
    }
}

named! {
    /// Says how the driver stores a value.
    ValueType {
        Int32 = "int32",
        Int64 = "int64",
        Uint32 = "uint32",
        Uint64 = "uint64",
        Float32 = "float32",
        Float64 = "float64",
    }
}

named! {
    /// The smallest piece of work around which a counter can be read.
    Scope {
        /// Any command, also within a render pass.
        Command = "command",
        /// Any commands outside a render pass, or whole render passes.
        RenderPass = "render_pass",
        CommandBuffer = "command_buffer",
        /// No piece of work: the counter is sampled.
        Device = "device",
    }
}

named! {
    BackEnd {
        /// Pipeline statistics queries. These are free: they go into every pass.
        Statistics = "statistics",
        /// `VK_KHR_performance_query`.
        Hardware = "hardware",
        /// A sensor of the card, which is polled. It puts nothing into command buffers.
        Sampled = "sampled",
    }
}

impl BackEnd {
    /// These back ends count with queries in command buffers.
    pub const QUERIES: [Self; 2] = [Self::Statistics, Self::Hardware];
}

impl Unit {
    /// Whether it measures an amount, and not a rate or a level.
    pub fn sums(self) -> bool {
        use Unit::*;
        matches!(
            self,
            Count | Vertices | Primitives | Fragments | Nanoseconds | Bytes | Cycles
        )
    }
}

impl ValueType {
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }
}
