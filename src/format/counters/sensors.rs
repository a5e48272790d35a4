//! The sensors of a card: counters that are polled, and need nothing in command buffers.

use std::time::Duration;

use stagelight_protos::perfetto::GpuCounterConfig;

use super::{BackEnd, Counter, Scope, Selection, Unit, ValueType};

const GROUP: &str = "telemetry";
/// The ids lie between those of the statistics and those of the hardware's counters.
const FIRST_ID: u32 = 50;
const USUAL_PERIOD: Duration = Duration::from_millis(100);
/// Drivers keep their readings for about this long.
const SHORTEST_PERIOD: Duration = Duration::from_millis(1);

macro_rules! sensors {
    ($($sensor:ident = $name:literal, $unit:ident, $description:literal;)*) => {
        /// Saved traces know a sensor by its place in this list, so new ones go at its end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Sensor { $($sensor,)* }

        impl Sensor {
            pub const ALL: &[Self] = &[$(Self::$sensor,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$sensor => $name,)* }
            }

            pub fn unit(self) -> Unit {
                match self { $(Self::$sensor => Unit::$unit,)* }
            }

            fn description(self) -> &'static str {
                match self { $(Self::$sensor => $description,)* }
            }
        }
    };
}

sensors! {
    Busy = "gpu_busy", Percent, "The share of time in which the GPU works for any process";
    Clock = "gpu_clock", Megahertz, "The clock of the shader cores";
    MemoryClock = "memory_clock", Megahertz, "The clock of the card's memory";
    Power = "gpu_power", Watts, "The power that the card draws, with the CPU's on an APU";
    PowerLimit = "power_limit", Watts, "The most power that the card may draw";
    Temperature = "gpu_temperature", Celsius, "The temperature of the GPU";
    ThrottlePower = "throttle_power", Count, "1 while a limit on power or current lowers the clock";
    ThrottleThermal = "throttle_thermal", Count, "1 while heat lowers the clock";
    ThrottleOther = "throttle_other", Count, "1 while another limit lowers the clock";
    Vram = "vram_used", Bytes, "The card's memory that all processes use";
    ProcessBusy = "process_busy", Percent, "The share of time in which the process's busiest engine works for it";
    ProcessVram = "process_vram", Bytes, "The process's memory that is resident on the card";
}

impl Sensor {
    pub const THROTTLES: [Self; 3] = [
        Self::ThrottlePower,
        Self::ThrottleThermal,
        Self::ThrottleOther,
    ];

    pub fn id(self) -> u32 {
        FIRST_ID + self as u32
    }

    pub fn with_id(id: u32) -> Option<Self> {
        Self::ALL.get(id.checked_sub(FIRST_ID)? as usize).copied()
    }

    /// Finds a sensor by its name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|sensor| sensor.name().eq_ignore_ascii_case(name))
    }

    /// Tells whether each process has a value of its own.
    pub fn is_per_process(self) -> bool {
        matches!(self, Self::ProcessBusy | Self::ProcessVram)
    }

    pub fn counter(self) -> Counter {
        Counter {
            id: self.id(),
            name: self.name().into(),
            group: GROUP.into(),
            description: self.description().into(),
            unit: self.unit(),
            value_type: ValueType::Float64,
            scope: Scope::Device,
            back_end: BackEnd::Sampled,
            sums: false,
            queue_families: Vec::new(),
        }
    }
}

pub fn counters() -> Vec<Counter> {
    Sensor::ALL.iter().map(|sensor| sensor.counter()).collect()
}

/// Returns a clause for each cause, such as `no gpu_power, power_limit: NVML is not installed`.
pub fn say_missing(missing: impl IntoIterator<Item = (Sensor, String)>) -> Vec<String> {
    let mut by_cause = Vec::<(String, Vec<&str>)>::new();
    for (sensor, cause) in missing {
        match by_cause.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, names)) => names.push(sensor.name()),
            None => by_cause.push((cause, vec![sensor.name()])),
        }
    }
    let clause = |(cause, names): (String, Vec<&str>)| format!("no {}: {cause}", names.join(", "));
    by_cause.into_iter().map(clause).collect()
}

/// This set has one bit for each sensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sensors(u32);

impl Sensors {
    pub fn selected_by(selection: &Selection) -> Self {
        let all = counters();
        let selected = selection.resolve(&all).counters.into_iter();
        selected
            .filter_map(|counter| Sensor::with_id(counter.id))
            .collect()
    }

    pub fn has(self, sensor: Sensor) -> bool {
        self.0 & 1 << sensor as u32 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Sensor> {
        Sensor::ALL
            .iter()
            .copied()
            .filter(move |&sensor| self.has(sensor))
    }
}

impl FromIterator<Sensor> for Sensors {
    fn from_iter<I: IntoIterator<Item = Sensor>>(sensors: I) -> Self {
        Self(
            sensors
                .into_iter()
                .fold(0, |bits, sensor| bits | 1 << sensor as u32),
        )
    }
}

/// Says what a session wants of each card's sensors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SensorRequest {
    /// Whether every sensor is wanted whose reading cannot disturb the program.
    pub harmless: bool,
    /// These are wanted whatever they cost.
    pub selected: Sensors,
    /// The user has named these, or their group, and must hear of each that a card does not have.
    pub required: Sensors,
    period: Option<Duration>,
}

impl SensorRequest {
    /// `is_default` says that a config which selects nothing means the harmless sensors. A config
    /// with a period always does.
    pub fn new(config: &GpuCounterConfig, is_default: bool) -> Self {
        let selection = Selection::from_config(config);
        let period = config.counter_period_ns.filter(|&period| period > 0);
        let ids = config
            .counter_ids
            .iter()
            .filter_map(|&id| Sensor::with_id(id));
        let names = config.counter_names.iter().flat_map(|list| list.split(','));
        let names = names.filter(|name| !name.contains(['*', '?', '[', '{', '}']));
        Self {
            harmless: selection.is_empty() && (is_default || period.is_some()),
            selected: Sensors::selected_by(&selection),
            required: Sensors::selected_by(&Selection::new(names))
                .iter()
                .chain(ids)
                .collect(),
            period: period.map(Duration::from_nanos),
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.harmless && self.selected.is_empty()
    }

    pub fn period(&self) -> Duration {
        self.period.unwrap_or(USUAL_PERIOD).max(SHORTEST_PERIOD)
    }

    /// Returns a request for all that either of the two wants.
    pub fn with(self, other: Self) -> Self {
        Self {
            harmless: self.harmless || other.harmless,
            selected: Sensors(self.selected.0 | other.selected.0),
            required: Sensors(self.required.0 | other.required.0),
            period: self.period.into_iter().chain(other.period).min(),
        }
    }
}
