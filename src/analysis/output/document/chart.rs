//! Says what a chart shows, for a report and a comparison alike.

use std::ops::Range;

use stagelight_format::counters::Unit;
use stagelight_format::counters::sensors::Sensor;

use crate::compare::{Histogram, Point};
use crate::text;
use crate::trace::Cause;

/// A histogram has at most this many bars.
const BARS: u32 = 60;

/// Each ink has a colour for a light page and one for a dark page.
#[derive(Clone, Copy, PartialEq)]
pub enum Ink {
    Grid,
    Muted,
    /// A report's one run has the ink of a new one.
    New,
    Old,
    Cause(Cause),
    Label,
    Drawing,
    Dispatch,
    OtherStage,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    Time,
    Bytes,
    /// The values are shown as they are, before this unit.
    Plain(&'static str),
}

pub struct Chart {
    pub caption: String,
    pub legend: Vec<(Ink, &'static str)>,
    pub plot: Plot,
}

pub enum Plot {
    OverTime(Curves),
    Histogram(Vec<Bar>),
}

pub struct Curves {
    pub time: Range<u64>,
    pub quantity: Quantity,
    pub curves: Vec<(Ink, Vec<Point>)>,
    pub marks: Vec<Mark>,
}

pub struct Mark {
    pub point: Point,
    pub ink: Ink,
    /// The label stands beside the mark if there is room.
    pub label: Option<String>,
    pub tooltip: String,
}

pub struct Bar {
    pub ink: Ink,
    pub times: Range<f64>,
    pub percent: f64,
    /// A bar that lies over another is narrower, so that both show.
    pub is_narrow: bool,
    pub tooltip: String,
}

impl Chart {
    /// Returns `None` if the curves have no point.
    pub fn over_time(
        caption: String,
        legend: Vec<(Ink, &'static str)>,
        curves: Curves,
    ) -> Option<Self> {
        let has_points = curves.curves.iter().any(|(_, points)| !points.is_empty());
        has_points.then_some(Self {
            caption,
            legend,
            plot: Plot::OverTime(curves),
        })
    }

    /// Each side's bars are shares of its own frames, so that runs of any length can be overlaid.
    pub fn histogram(
        sides: &[(Ink, &Histogram)],
        legend: Vec<(Ink, &'static str)>,
    ) -> Option<Self> {
        let bins = || sides.iter().flat_map(|(_, side)| side.0.keys().copied());
        let (first, last) = (bins().min()?, bins().max()?);
        let width = (last - first) / BARS + 1;
        let mut bars = Vec::new();
        for (index, &(ink, side)) in sides.iter().enumerate() {
            for start in (first..=last).step_by(width as usize) {
                let bins = side.0.range(start..start + width);
                let count: u64 = bins.map(|(_, count)| count).sum();
                if count == 0 {
                    continue;
                }
                let times = Histogram::edge(start)..Histogram::edge(start + width);
                let share = count as f64 / side.count() as f64;
                let [from, to] = [times.start, times.end].map(|time| text::time(time as u64));
                let frames = text::count(count, "frame");
                bars.push(Bar {
                    ink,
                    times,
                    percent: share * 100.0,
                    is_narrow: index > 0,
                    tooltip: format!("{from} to {to}: {frames} ({})", text::share(share)),
                });
            }
        }
        Some(Self {
            caption: "Share of frames, by frame time".into(),
            legend,
            plot: Plot::Histogram(bars),
        })
    }
}

/// Returns the name and the quantity of a sensor, or else those of device memory.
pub fn describe_gauge(sensor: Option<Sensor>) -> (&'static str, Quantity) {
    let Some(sensor) = sensor else {
        return ("Device memory allocated", Quantity::Bytes);
    };
    let unit = match sensor.unit() {
        Unit::Megahertz => " MHz",
        Unit::Watts => " W",
        Unit::Celsius => " °C",
        _ => "",
    };
    (sensor.name(), Quantity::Plain(unit))
}
