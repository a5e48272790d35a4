//! Writes a report's section on the cards' sensors.

use stagelight_format::counters::Unit;
use stagelight_format::counters::sensors::Sensor;

use crate::frames::throttling;
use crate::output::table::Table;
use crate::report::SensorReport;
use crate::text::{self, printable};

pub fn section(sensors: &[SensorReport]) -> String {
    let of_owner = |(owner, table): (String, Table)| {
        format!("Sensors · {}\n{}", printable(&owner), table.to_text())
    };
    Vec::from_iter(tables(sensors).map(of_owner)).join("\n")
}

/// Returns a table for each card, and for each process that has sensors of its own.
pub fn tables(sensors: &[SensorReport]) -> impl Iterator<Item = (String, Table)> {
    let row = |sensor: &SensorReport| {
        let figures = [sensor.mean, sensor.min, sensor.max].map(|value| quantity(sensor, value));
        [sensor.name.into()]
            .into_iter()
            .chain(figures)
            .chain([sensor.count.to_string()])
    };
    let heading = ["sensor", "mean", "min", "max", "readings"];
    let owners = sensors.chunk_by(|a, b| (a.gpu_id, &a.process) == (b.gpu_id, &b.process));
    owners.map(move |own| (own[0].owner(), Table::new(heading, 1, own.iter().map(row))))
}

/// A card that throttles all the time makes no frame stand out, so the whole run gets a note.
pub fn throttle_notes(sensors: &[SensorReport]) -> impl Iterator<Item = String> {
    sensors.iter().filter_map(|report| {
        let sensor =
            Sensor::named(report.name).filter(|sensor| Sensor::THROTTLES.contains(sensor))?;
        let share = text::share(report.mean);
        (report.max > 0.0).then(|| {
            format!(
                "{} was {} for {share} of the time",
                report.gpu,
                throttling(Some(sensor))
            )
        })
    })
}

fn quantity(report: &SensorReport, value: f64) -> String {
    match Sensor::named(report.name).map(Sensor::unit) {
        Some(Unit::Percent) => format!("{value:.1}%"),
        Some(Unit::Megahertz) => format!("{value:.0} MHz"),
        Some(Unit::Watts) => format!("{value:.1} W"),
        Some(Unit::Celsius) => format!("{value:.0} °C"),
        Some(Unit::Bytes) => text::bytes(value as u64),
        _ => text::number(value),
    }
}
