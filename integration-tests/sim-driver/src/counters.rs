//! What a card counts, and the exact values that its queries give.

use ash::vk::{self, PerformanceCounterStorageKHR as Storage, PerformanceCounterUnitKHR as Unit};
use serde::{Deserialize, Serialize};

/// Shaders are never read, so every work group counts as this many invocations.
pub const INVOCATIONS_PER_GROUP: u64 = 8;
pub const FRAGMENTS_PER_TRIANGLE: u64 = 100;

/// A pipeline statistic of draws of `vertices` in all, as triangle lists, and dispatches of
/// `groups`. Under multiview, each view's query holds the whole of this.
pub fn statistic(which: vk::QueryPipelineStatisticFlags, vertices: u64, groups: u64) -> u64 {
    use vk::QueryPipelineStatisticFlags as Flag;
    match which {
        Flag::INPUT_ASSEMBLY_VERTICES | Flag::VERTEX_SHADER_INVOCATIONS => vertices,
        Flag::INPUT_ASSEMBLY_PRIMITIVES
        | Flag::CLIPPING_INVOCATIONS
        | Flag::CLIPPING_PRIMITIVES => vertices / 3,
        Flag::FRAGMENT_SHADER_INVOCATIONS => vertices / 3 * FRAGMENTS_PER_TRIANGLE,
        Flag::COMPUTE_SHADER_INVOCATIONS => groups * INVOCATIONS_PER_GROUP,
        _ => 0,
    }
}

/// A performance counter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    pub category: String,
    pub scope: CounterScope,
    /// A query needs one pass for each group among its counters.
    pub group: u32,
    /// How many groups it takes, from `group` on. With more than one, no single pass has it.
    pub passes: u32,
    /// Whether only graphics families have it.
    pub graphics_only: bool,
    unit: i32,
    storage: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CounterScope {
    CommandBuffer,
    RenderPass,
    Command,
}

impl Counter {
    /// Cycles, as a 64-bit unsigned integer.
    pub fn new(name: &str, scope: CounterScope, group: u32) -> Self {
        Self {
            name: name.into(),
            category: "Simulated".into(),
            scope,
            group,
            passes: 1,
            graphics_only: false,
            unit: Unit::CYCLES.as_raw(),
            storage: Storage::UINT64.as_raw(),
        }
    }

    pub fn of(self, unit: Unit, storage: Storage) -> Self {
        Self {
            unit: unit.as_raw(),
            storage: storage.as_raw(),
            ..self
        }
    }

    /// One counter of each unit, which between them have every storage type. One pass takes all.
    pub fn of_every_unit() -> Vec<Self> {
        let all = [
            ("Waves", Unit::GENERIC, Storage::UINT32),
            ("Occupancy", Unit::PERCENTAGE, Storage::FLOAT32),
            ("Stall time", Unit::NANOSECONDS, Storage::INT64),
            ("Bytes read", Unit::BYTES, Storage::UINT64),
            ("Bandwidth", Unit::BYTES_PER_SECOND, Storage::FLOAT64),
            ("Temperature", Unit::KELVIN, Storage::FLOAT32),
            ("Power", Unit::WATTS, Storage::FLOAT64),
            ("Voltage", Unit::VOLTS, Storage::FLOAT32),
            ("Current", Unit::AMPS, Storage::INT32),
            ("Clock", Unit::HERTZ, Storage::UINT64),
            ("Cycles", Unit::CYCLES, Storage::UINT64),
        ];
        let counter =
            |(name, unit, storage)| Self::new(name, CounterScope::Command, 0).of(unit, storage);
        all.map(counter).into()
    }

    pub fn unit(&self) -> Unit {
        Unit::from_raw(self.unit)
    }

    pub fn storage(&self) -> Storage {
        Storage::from_raw(self.storage)
    }

    /// Its value over `ticks`, as the card's counter number `index`. An amount is `index + 1`
    /// times the ticks, and a rate or level is just `index + 1`. So that a misread type shows,
    /// signed integers are negated, and floats have a half added.
    pub fn value(&self, index: usize, ticks: u64) -> f64 {
        let amounts = [Unit::GENERIC, Unit::NANOSECONDS, Unit::BYTES, Unit::CYCLES];
        let scale = if amounts.contains(&self.unit()) {
            ticks
        } else {
            1
        };
        let value = (index + 1) as f64 * scale as f64;
        match self.storage() {
            Storage::INT32 | Storage::INT64 => -value,
            Storage::FLOAT32 | Storage::FLOAT64 => value + 0.5,
            _ => value,
        }
    }

    /// As a `VkPerformanceCounterResultKHR`, with rubbish in any bytes that the type leaves over.
    pub(crate) fn result(&self, index: usize, ticks: u64) -> u64 {
        let value = self.value(index, ticks);
        let narrow =
            |[a, b, c, d]: [u8; 4]| u64::from_ne_bytes([a, b, c, d, 0xA5, 0xA5, 0xA5, 0xA5]);
        match self.storage() {
            Storage::INT32 => narrow((value as i32).to_ne_bytes()),
            Storage::UINT32 => narrow((value as u32).to_ne_bytes()),
            Storage::FLOAT32 => narrow((value as f32).to_ne_bytes()),
            Storage::INT64 => value as i64 as u64,
            Storage::FLOAT64 => value.to_bits(),
            _ => value as u64,
        }
    }
}
