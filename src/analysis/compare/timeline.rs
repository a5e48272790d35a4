//! Thins a run's frame times, memory and sensors out to what a graph can show.
//!
//! The time is cut into columns, and each keeps its lowest and its highest point. So no peak is
//! lost, and an hour takes no more room than a minute.

use std::collections::BTreeMap;
use std::ops::Range;

use stagelight_format::counters::sensors::Sensor;

use crate::frames::{Pace, Slowness};
use crate::select::Filter;
use crate::trace::{Cause, Frame, FrameTrack, Memory, Trace};

/// A graph is about this many pixels wide.
const COLUMNS: u64 = 900;
/// The mark of a stutter is several pixels wide, so fewer of those fit.
const STUTTER_COLUMNS: u64 = 150;
/// The other sensors have their figures in a table, and no graph.
const GRAPHED_SENSORS: [Sensor; 4] = [
    Sensor::Clock,
    Sensor::MemoryClock,
    Sensor::Power,
    Sensor::Temperature,
];

/// A point is a time from the timeline's origin, and a value.
pub type Point = (u64, f64);

#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    /// A point's time counts from this time on the trace's clock.
    origin: u64,
    /// All points lie within this time.
    pub time: Range<u64>,
    /// The tracks are those of [`Filter::frames`], in that order.
    pub frames: Vec<FrameTimes>,
    pub gauges: Vec<Gauge>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FrameTimes {
    pub name: String,
    pub points: Vec<Point>,
    pub histogram: Histogram,
    pub stutter_count: u64,
    /// This list keeps only the longest of the stutters that are close together.
    pub stutters: Vec<Stutter>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stutter {
    pub frame: u64,
    pub point: Point,
    pub verdict: Cause,
}

/// Follows a sensor, or a process's device memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Gauge {
    /// Device memory has no sensor.
    pub sensor: Option<Sensor>,
    /// This names the card or the process.
    pub owner: String,
    pub points: Vec<Point>,
}

/// Counts frames in bins that are equally wide on a logarithmic scale, so that runs can be added.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram(pub BTreeMap<u32, u64>);

impl Histogram {
    const BINS_PER_DOUBLING: f64 = 256.0;

    fn add(&mut self, duration: u64) {
        let bin = (duration.max(1) as f64).log2() * Self::BINS_PER_DOUBLING;
        *self.0.entry(bin as u32).or_default() += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        for (&bin, count) in &other.0 {
            *self.0.entry(bin).or_default() += count;
        }
    }

    pub fn count(&self) -> u64 {
        self.0.values().sum()
    }

    /// Returns the shortest duration of a bin.
    pub fn edge(bin: u32) -> f64 {
        (f64::from(bin) / Self::BINS_PER_DOUBLING).exp2()
    }
}

impl Timeline {
    /// With more runs of each side than this, a graph would be a blur.
    pub const MOST_OVERLAID: usize = 3;

    /// The times count from `origin`, which is no later than the first stage.
    pub fn of(trace: &Trace, filter: &Filter, origin: u64) -> Self {
        let (span, window) = (trace.span(), filter.window(trace));
        let start = window
            .start
            .max(span.start)
            .min(span.end)
            .saturating_sub(origin);
        let end = window.end.min(span.end).saturating_sub(origin);
        let mut timeline = Self {
            origin,
            time: start..end.max(start),
            frames: Vec::new(),
            gauges: Vec::new(),
        };
        for (track, indices) in filter.frames(trace) {
            let frames = timeline.frame_times(track, indices);
            timeline.frames.push(frames);
        }
        for memory in trace.memory() {
            if memory.heap.is_none() && filter.takes_process(&memory.process) {
                let gauge = timeline.memory(memory, &window);
                timeline.gauges.push(gauge);
            }
        }
        for track in &trace.sensors {
            if GRAPHED_SENSORS.contains(&track.sensor) {
                let readings = track.during(&trace.at_work(&window)).iter();
                let points = readings.map(|&(time, value)| (timeline.place(time), value));
                let gauge = Gauge {
                    sensor: Some(track.sensor),
                    owner: track.gpu.clone(),
                    points: timeline.thin(points),
                };
                timeline.gauges.push(gauge);
            }
        }
        timeline.gauges.retain(|gauge| !gauge.points.is_empty());
        timeline
    }

    /// Forgets the curves of a run that will not be drawn.
    pub fn keep_only_counts(&mut self) {
        self.gauges = Vec::new();
        for frames in &mut self.frames {
            (frames.points, frames.stutters) = (Vec::new(), Vec::new());
        }
    }

    /// Turns a time on the trace's clock into that of a point. What lies outside goes to the edge.
    pub fn place(&self, time: u64) -> u64 {
        let since_start = time.saturating_sub(self.origin);
        since_start.max(self.time.start).min(self.time.end)
    }

    /// Keeps the highest of the items that are too close together to be marked apart.
    pub fn thin_marks<T>(
        &self,
        items: impl Iterator<Item = T>,
        point: impl Fn(&T) -> Point,
    ) -> Vec<T> {
        let mut kept = Vec::<T>::new();
        let column = |item: &T| self.column(point(item).0, STUTTER_COLUMNS);
        for item in items {
            match kept.last_mut().filter(|last| column(last) == column(&item)) {
                Some(last) if point(&item).1 > point(last).1 => *last = item,
                Some(_) => {}
                None => kept.push(item),
            }
        }
        kept
    }

    fn column(&self, time: u64, columns: u64) -> u64 {
        (time - self.time.start) / ((self.time.end - self.time.start) / columns + 1)
    }

    /// A column keeps its first and last points too, so that a level that lasts is drawn level.
    fn thin(&self, points: impl Iterator<Item = Point>) -> Vec<Point> {
        let mut kept = Vec::new();
        let mut points = points.enumerate().peekable();
        while let Some(first) = points.next() {
            let column = self.column(first.1.0, COLUMNS);
            let is_in_column = |(_, (time, _)): &(_, Point)| self.column(*time, COLUMNS) == column;
            let (mut lowest, mut highest, mut last) = (first, first, first);
            while let Some(next) = points.next_if(is_in_column) {
                let by_value = |(_, a): &(_, Point), (_, b): &(_, Point)| a.1.total_cmp(&b.1);
                lowest = std::cmp::min_by(lowest, next, by_value);
                highest = std::cmp::max_by(highest, next, by_value);
                last = next;
            }
            kept.extend(BTreeMap::from([first, lowest, highest, last]).into_values());
        }
        kept
    }

    fn frame_times(&self, track: &FrameTrack, indices: Range<usize>) -> FrameTimes {
        let frames = track.frames();
        let timed = indices.filter(|&index| frames[index].has_frame_time());
        let point = |index: usize| {
            let frame = &frames[index];
            (self.place(frame.start()), frame.duration() as f64)
        };
        // A slope from a long frame to the next would suggest frames that never were.
        let step = |index: usize| {
            let (start, duration) = point(index);
            let next = frames.get(index + 1).map_or(u64::MAX, Frame::start);
            let end = self.place(frames[index].end().min(next));
            [(start, duration), (end, duration)]
        };
        let mut histogram = Histogram::default();
        for index in timed.clone() {
            histogram.add(frames[index].duration());
        }
        let pace = Pace::new(track, Slowness::default());
        let stutters = Vec::from_iter(timed.clone().filter(|&index| pace.stutters(index)));
        let marked = self.thin_marks(stutters.iter().copied(), |&index| point(index));
        let stutter = |index: usize| Stutter {
            frame: frames[index].number(),
            point: point(index),
            verdict: pace.verdict(index),
        };
        FrameTimes {
            name: track.name.clone(),
            points: self.thin(timed.flat_map(step)),
            histogram,
            stutter_count: stutters.len() as u64,
            stutters: marked.into_iter().map(stutter).collect(),
        }
    }

    /// Each level holds until the next, so it gives a point at either end.
    fn memory(&self, memory: &Memory, window: &Range<u64>) -> Gauge {
        let first_from = |moment| memory.levels.partition_point(|&(time, _)| time < moment);
        let within = first_from(window.start).saturating_sub(1)..first_from(window.end);
        let levels = memory.levels.get(within).unwrap_or_default();
        let ends = levels.iter().skip(1).map(|&(time, _)| time);
        let steps = levels.iter().zip(ends.chain([u64::MAX]));
        let points = steps.flat_map(|(&(start, bytes), end)| {
            [start, end].map(|time| (self.place(time), bytes as f64))
        });
        Gauge {
            sensor: None,
            owner: memory.process.to_string(),
            points: self.thin(points),
        }
    }
}
