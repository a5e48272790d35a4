//! Chooses the range and the ticks of an axis.
//!
//! Plotters' own axes step by powers of ten, which suits neither bytes nor minutes, and they panic
//! on some ranges that a damaged trace can give.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use crate::output::document::chart::Quantity;

/// Values are held within this bound, so that no difference of two is infinite.
const LARGEST: f64 = 1e20;
const MINUTE: f64 = 60e9;
const TIME_UNITS: [(f64, &str); 4] = [(1.0, " ns"), (1e3, " µs"), (1e6, " ms"), (1e9, " s")];
const BYTE_UNITS: [(f64, &str); 4] = [
    (1.0, " B"),
    (1024.0, " KiB"),
    (1_048_576.0, " MiB"),
    (1_073_741_824.0, " GiB"),
];

#[derive(Clone)]
pub struct Axis {
    range: Range<f64>,
    quantity: Quantity,
    is_logarithmic: bool,
    ticks: Vec<f64>,
    /// Evenly spaced ticks share this unit. The others each take the one that suits them.
    unit: Option<(f64, &'static str)>,
}

impl Axis {
    /// The axis gets at most one tick more than `steps`.
    pub fn linear(range: Range<f64>, quantity: Quantity, steps: u32) -> Self {
        let start = range.start.clamp(-LARGEST, LARGEST);
        let end = range.end.min(LARGEST).max(start + 1.0);
        let unit = if quantity == Quantity::Time && end - start >= 10.0 * MINUTE {
            (MINUTE, " min")
        } else {
            unit_for(quantity, end)
        };
        let least_step = (end - start) / f64::from(steps) / unit.0;
        let decade = 10f64.powf(least_step.log10().floor());
        let round_steps = [1.0, 2.0, 5.0].map(|factor| factor * decade);
        let step = round_steps.into_iter().find(|&step| step >= least_step);
        let step = step.unwrap_or(10.0 * decade) * unit.0;
        let ticks = (0..=steps).map(|index| ((start / step).ceil() + f64::from(index)) * step);
        Self {
            range: start..end,
            quantity,
            is_logarithmic: false,
            ticks: ticks.filter(|&tick| tick <= end).collect(),
            unit: Some(unit),
        }
    }

    pub fn logarithmic(range: Range<f64>, quantity: Quantity, steps: u32) -> Self {
        let mut axis = Self::linear(range.start.max(1.0)..range.end, quantity, steps);
        axis.is_logarithmic = true;
        let ratio = axis.range.end / axis.range.start;
        // Within so narrow a range, even ticks are spread well enough.
        if ratio < 5.0 {
            return axis;
        }
        let factors: &[f64] = if ratio < 1000.0 {
            &[1.0, 2.0, 5.0]
        } else {
            &[1.0]
        };
        let decades = (0..20).map(|exponent| 10f64.powi(exponent));
        let ticks = decades.flat_map(|decade| factors.iter().map(move |factor| factor * decade));
        axis.ticks = ticks.filter(|tick| axis.range.contains(tick)).collect();
        axis.unit = None;
        axis
    }

    pub fn is_logarithmic(&self) -> bool {
        self.is_logarithmic
    }

    pub fn label(&self, tick: f64) -> String {
        let (size, unit) = self.unit.unwrap_or(unit_for(self.quantity, tick));
        let number = format!("{:.6}", tick / size + 0.0);
        format!(
            "{}{unit}",
            number.trim_end_matches('0').trim_end_matches('.')
        )
    }
}

/// Returns the size and the name of the largest unit that the value reaches.
fn unit_for(quantity: Quantity, value: f64) -> (f64, &'static str) {
    let units = match quantity {
        Quantity::Time => TIME_UNITS,
        Quantity::Bytes => BYTE_UNITS,
        Quantity::Plain(unit) => return (1.0, unit),
    };
    let reached = units.into_iter().rfind(|&(size, _)| size <= value);
    reached.unwrap_or(units[0])
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let scaled = |value: f64| {
            if self.is_logarithmic {
                value.max(1.0).ln()
            } else {
                value
            }
        };
        let [value, start, end] = [*value, self.range.start, self.range.end].map(scaled);
        let share = ((value - start) / (end - start)).clamp(0.0, 1.0);
        from + (share * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.clone()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}
