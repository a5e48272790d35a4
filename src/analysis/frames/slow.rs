//! Explains a slow frame by holding it against its peers.

use serde::Serialize;

use super::conditions::{Coincidence, coincidences};
use super::functions::{FunctionTime, Inquiry};
use super::growth::{SelfTimes, StageGrowth};
use super::pace::Pace;
use crate::distribution::median;
use crate::text;
use crate::trace::{Breakdown, Cause, Compile, CpuParts, Frame, FrameTrack, Process, Queue, Trace};

/// This stands in place of the verdict on the CPU, where the program sleeps to keep its rate.
pub const PACED: &str = "paced";

/// Explains a stutter, or a frame over the threshold.
///
/// The frame is held against its peers, which are the nearest frames that are not slow.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SlowFrame {
    /// The frame has this number.
    pub frame: u64,
    /// The frame began at this time on the trace's clock.
    #[serde(rename = "start_ns")]
    pub start: u64,
    /// The frame took this long.
    #[serde(rename = "duration_ns")]
    pub duration: u64,
    /// The peers took this long, as a median. It is `None` if the frame has no peers.
    #[serde(rename = "usual_ns")]
    pub usual: Option<u64>,
    /// This is true if the frame is far above the median of its neighbours.
    pub stutter: bool,
    /// [`Pace::verdict`] blames this cause.
    pub verdict: Cause,
    /// The frame's time went to these causes.
    #[serde(rename = "spent_ns")]
    pub spent: Breakdown,
    /// The peers spent this long on each cause, as a median.
    #[serde(rename = "usual_spent_ns")]
    pub usual_spent: Option<Breakdown>,
    /// The CPU's share had these parts, if the trace tells.
    #[serde(rename = "cpu_ns")]
    pub cpu: Option<CpuParts>,
    /// The peers had these parts, each as a median.
    #[serde(rename = "usual_cpu_ns")]
    pub usual_cpu: Option<CpuParts>,
    /// This is true if the verdict is the CPU, and the program only slept to keep its rate.
    pub paced: bool,
    /// The frame waited for this queue, if that is the verdict. A queue of another process comes
    /// with that process's name.
    pub queue: Option<String>,
    /// The frame waited longest for this compile, if that is the verdict.
    pub compile: Option<Compile>,
    /// These stages grew most. There are up to three, from any queue of the device.
    pub stages: Vec<StageGrowth>,
    /// These functions grew most, if the verdict is the CPU and the trace has stacks.
    pub functions: Vec<FunctionTime>,
    /// This was different about the card, or about its memory.
    pub coincidences: Vec<Coincidence>,
}

impl SlowFrame {
    /// Explains the frames of `track` at these indices. A paced track has a `beat`.
    pub(crate) fn explain(
        trace: &Trace,
        track: &FrameTrack,
        pace: &Pace,
        indices: &[usize],
        beat: Option<u64>,
    ) -> Vec<Self> {
        let frames = track.frames();
        let mut is_wanted = vec![false; frames.len()];
        for &index in indices {
            is_wanted[index] = true;
            for peer in pace.peers(index) {
                is_wanted[peer] = true;
            }
        }
        let self_times = SelfTimes::measure(trace, track, &is_wanted);
        let explain = |&index: &usize| {
            let frame = &frames[index];
            let peers = pace.peers(index);
            let verdict = pace.verdict(index);
            let usual = median(peers.iter().map(|&peer| frames[peer].duration()));
            let queue = frame.awaited_queue.filter(|_| verdict == Cause::Queue);
            let compile = frame.awaited_compile.filter(|_| verdict == Cause::Compile);
            let usual_spent = pace.usual_breakdown(index);
            let growth =
                |cause| frame.spent[cause].saturating_sub(usual_spent.unwrap_or_default()[cause]);
            let peer_times = Vec::from_iter(peers.iter().map(|&peer| frames[peer].time.clone()));
            let gpu_grew = verdict == Cause::Gpu || growth(Cause::Gpu) > growth(verdict) / 2;
            let paced = verdict == Cause::Cpu && beat.is_some_and(|beat| keeps_beat(frame, beat));
            let thread = frame
                .awaited_thread
                .filter(|_| verdict == Cause::Cpu && !paced);
            let inquiry = thread.map(|tid| Inquiry {
                stacks: &trace.stacks,
                thread: (track.process.pid, tid),
                time: frame.time.clone(),
                peers: peer_times.clone(),
                excess: growth(Cause::Cpu),
            });
            Self {
                frame: frame.number(),
                start: frame.start(),
                duration: frame.duration(),
                usual: (!peers.is_empty()).then_some(usual),
                stutter: pace.stutters(index),
                verdict,
                spent: frame.spent,
                usual_spent,
                cpu: frame.cpu_parts(),
                usual_cpu: usual_parts(peers.iter().map(|&peer| &frames[peer])),
                paced,
                functions: inquiry.map_or_else(Vec::new, |inquiry| inquiry.functions()),
                coincidences: coincidences(trace, track, frame, &peer_times, gpu_grew),
                queue: queue.map(|queue| queue_name(&trace.queues()[queue as usize], track)),
                compile: compile.map(|compile| trace.compiles()[compile as usize].clone()),
                stages: self_times.grown(index, &peers, frame.duration().saturating_sub(usual)),
            }
        };
        indices.iter().map(explain).collect()
    }

    /// Puts the verdict into words, such as `GPU busy +12.0 ms: "blur" in "post" +11.9 ms`.
    pub fn explanation(&self) -> String {
        let usual = self.usual_spent.map(|spent| spent[self.verdict]);
        let amount = growth_or_time(self.spent[self.verdict], usual);
        let verdict = if self.paced {
            PACED
        } else {
            self.verdict.verdict()
        };
        let mut words = format!("{verdict} {amount}");
        if let Some(parts) = self
            .cpu
            .filter(|_| self.verdict == Cause::Cpu && !self.paced)
        {
            words += &describe_parts(parts, self.usual_cpu);
        }
        if !self.functions.is_empty() {
            let functions = self.functions.iter().map(ToString::to_string);
            words += &format!(": {}", Vec::from_iter(functions).join(", "));
        }
        if let Some(queue) = &self.queue {
            words += &format!(": {queue}");
        }
        if let Some(compile) = &self.compile {
            words += &format!(": {compile}");
        }
        if !self.stages.is_empty() {
            words += match self.verdict {
                Cause::Gpu => ": ",
                _ => "; stages: ",
            };
            let stages: Vec<_> = self.stages.iter().map(describe_growth).collect();
            words += &stages.join(", ");
        }
        for coincidence in &self.coincidences {
            words += &format!("; {coincidence}");
        }
        words
    }
}

fn keeps_beat(frame: &Frame, beat: u64) -> bool {
    let sleeps = frame
        .cpu_parts()
        .is_some_and(|parts| parts.not_running > frame.duration() / 20);
    sleeps && frame.duration() <= beat.saturating_add(beat / 4)
}

fn usual_parts<'a>(peers: impl Iterator<Item = &'a Frame>) -> Option<CpuParts> {
    let parts = Vec::from_iter(peers.filter_map(Frame::cpu_parts));
    (!parts.is_empty()).then(|| CpuParts {
        running: median(parts.iter().map(|parts| parts.running)),
        not_running: median(parts.iter().map(|parts| parts.not_running)),
    })
}

/// A part that has nine tenths of the growth is named alone.
fn describe_parts(parts: CpuParts, usual: Option<CpuParts>) -> String {
    let base = usual.unwrap_or_default();
    let running = parts.running.saturating_sub(base.running);
    let not_running = parts.not_running.saturating_sub(base.not_running);
    if not_running <= running / 9 {
        return ", running".into();
    }
    if running <= not_running / 9 {
        return ", not running".into();
    }
    let running = growth_or_time(parts.running, usual.map(|usual| usual.running));
    let not_running = growth_or_time(parts.not_running, usual.map(|usual| usual.not_running));
    format!(" (running {running}, not running {not_running})")
}

fn queue_name(queue: &Queue, track: &FrameTrack) -> String {
    if track.has_queue(queue) {
        return queue.name.clone();
    }
    let process = Process {
        name: queue.process.clone(),
        pid: queue.pid.unwrap_or(0),
    };
    format!("{} of {process}", queue.name)
}

fn describe_growth(growth: &StageGrowth) -> String {
    let name = &growth.stage.name;
    let amount = growth_or_time(growth.time, growth.usual);
    match &growth.within {
        Some(label) => format!("\"{name}\" in \"{label}\" {amount}"),
        None => format!("\"{name}\" {amount}"),
    }
}

fn growth_or_time(time: u64, usual: Option<u64>) -> String {
    match usual {
        Some(usual) => format!("+{}", text::time(time.saturating_sub(usual))),
        None => text::time(time),
    }
}
