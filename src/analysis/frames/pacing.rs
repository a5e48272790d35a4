//! Tells a program that sleeps to keep its rate from one that is starved.
//!
//! Either leaves the GPU idle while its thread does not run. A paced program also keeps a steady
//! rate, and shows that it has time to spare: the rate is one that people choose, or the whole
//! process is asleep.

use crate::distribution::median;
use crate::stretch::{overlapping, shared};
use crate::trace::{CpuParts, Frame, FrameTrack, Trace};

use super::FEWEST_FRAMES;

/// A program may present so many times for each of its own frames.
const MOST_PRESENTS: usize = 4;
/// The rate is measured over so many frames, which evens out such presents.
const SPAN: usize = 12;
const FEWEST_SPANS: usize = 3;
/// The thread must not be running for one part in so many of the time.
const LEAST_SLEEP: u64 = 10;
/// A thread that others push off the CPU does not run either, but it would take this many of them to
/// leave it as little time as a sleeper takes.
const SLEEP_OVER_RUNNING: u64 = 20;
/// A steady program has most of its spans within this share of their median.
const STEADY: f64 = 0.03;
const ON_A_USUAL_RATE: f64 = 0.002;
/// The rates of film and television that are a thousandth lower are within the tolerance.
const USUAL_RATES: [u32; 21] = [
    10, 12, 15, 20, 24, 25, 30, 40, 45, 48, 50, 60, 72, 75, 80, 90, 100, 120, 144, 165, 240,
];

/// If the frames are paced, returns how long the longest of them usually is.
pub fn beat(trace: &Trace, track: &FrameTrack, frames: &[Frame]) -> Option<u64> {
    let frames = Vec::from_iter(frames.iter().filter(|frame| frame.has_frame_time()));
    let span = if frames.len() >= SPAN * FEWEST_SPANS {
        SPAN
    } else {
        1
    };
    let duration = |span: &[&Frame]| {
        span.iter()
            .map(|frame| frame.duration())
            .fold(0, u64::saturating_add)
    };
    let usual = median(frames.chunks_exact(span).map(duration)) as f64;
    let is_within = |tolerance: f64, of: f64, frames: &[&Frame]| {
        (duration(frames) as f64 - of).abs() <= of * tolerance
    };
    let are_most = |spans: usize| spans * 2 > frames.len() / span;
    let steady = Vec::from_iter(
        frames
            .chunks_exact(span)
            .filter(|span| is_within(STEADY, usual, span)),
    );
    if frames.len() < FEWEST_FRAMES || !are_most(steady.len()) {
        return None;
    }

    // Loading and stutters are left out, so that they neither make nor hide a pace.
    let parts = CpuParts::sum(steady.iter().copied().flatten().copied())?;
    let total = steady
        .iter()
        .copied()
        .map(duration)
        .fold(0, u64::saturating_add);
    let keeps = |&rate: &u32| {
        let expected = span as f64 * 1e9 / f64::from(rate);
        are_most(
            steady
                .iter()
                .filter(|span| is_within(ON_A_USUAL_RATE, expected, span))
                .count(),
        )
    };
    let preempted = preempted(trace, track, &steady);
    let slept = parts.not_running.saturating_sub(preempted.unwrap_or(0));
    let is_asleep = || {
        let busy = share_of_a_cpu(trace, track, &steady);
        let is_no_victim = preempted.is_some() || parts.running <= slept / SLEEP_OVER_RUNNING;
        is_no_victim && busy.is_some_and(|busy| busy <= 1.0 - slept as f64 / total as f64 / 2.0)
    };
    let is_paced = slept > total / LEAST_SLEEP && (USUAL_RATES.iter().any(keeps) || is_asleep());

    // A hitch that comes in every span is no beat, because most frames are far shorter.
    let longest = |span: &&[&Frame]| span.iter().map(|frame| frame.duration()).max().unwrap_or(0);
    let beat = median(steady.iter().map(longest));
    let beats = steady
        .iter()
        .copied()
        .flatten()
        .filter(|frame| frame.duration() >= beat / 2);
    (is_paced && beats.count() * MOST_PRESENTS >= steady.len() * span).then_some(beat)
}

/// Returns for how long the frames' threads waited for a CPU, which only a trace with stacks tells.
fn preempted(trace: &Trace, track: &FrameTrack, spans: &[&[&Frame]]) -> Option<u64> {
    spans
        .iter()
        .copied()
        .flatten()
        .try_fold(0, |sum: u64, frame| {
            let thread = trace
                .stacks
                .threads
                .get(&(track.process.pid, frame.awaited_thread?))?;
            let stretches =
                overlapping(&thread.off_cpu, |stretch| &stretch.time, &frame.time).iter();
            let times = stretches
                .filter(|stretch| stretch.preempted)
                .map(|stretch| shared(&stretch.time, &frame.time));
            Some(times.fold(sum, u64::saturating_add))
        })
}

/// Returns for what share of the spans' time all threads of the process ran together, as a median.
/// A thread that waits for another leaves this at 1 or more.
fn share_of_a_cpu(trace: &Trace, track: &FrameTrack, spans: &[&[&Frame]]) -> Option<f64> {
    const MILLION: f64 = 1e6;
    let readings = trace.process_times.get(&track.process.pid)?;
    let around = |span: &&[&Frame]| {
        let first = readings.partition_point(|&(time, _)| time <= span[0].start());
        let last = readings.partition_point(|&(time, _)| time < span[span.len() - 1].end());
        let (start, ran_before) = readings[first.saturating_sub(1)];
        let (end, ran_after) = readings[last.min(readings.len() - 1)];
        let share = ran_after.checked_sub(ran_before)? as f64
            / end.checked_sub(start).filter(|&time| time > 0)? as f64;
        Some((share * MILLION) as u64)
    };
    let shares = Vec::from_iter(spans.iter().filter_map(around));
    (!shares.is_empty()).then(|| median(shares.into_iter()) as f64 / MILLION)
}
