//! Checks rules on frame times and stutters. Each track is judged by itself.

use std::ops::Range;

use super::times::{self, Series};
use super::{counters, hints};
use crate::distribution::Distribution;
use crate::frames::{FEWEST_FRAMES, Pace, SlowFrame, Slowness};
use crate::rules::finding::{Finding, Metric};
use crate::rules::rule::{CountOrShare, FrameRule, Rule, Rules, Stutters};
use crate::rules::values::{Bounds, Share, Time};
use crate::text;
use crate::trace::{Frame, FrameTrack, Trace};

/// Holds the frames of one track that a rule selects.
struct Frames<'a> {
    trace: &'a Trace,
    track: &'a FrameTrack,
    indices: Range<usize>,
}

impl Frames<'_> {
    fn explain_by(&self, pace: &Pace, index: usize) -> Option<String> {
        let slow_frames = SlowFrame::explain(self.trace, self.track, pace, &[index], None);
        slow_frames.first().map(SlowFrame::explanation)
    }
}

impl Series for Frames<'_> {
    fn indices(&self) -> Range<usize> {
        self.indices.clone()
    }

    fn time_of(&self, index: usize) -> Range<u64> {
        self.track.frames()[index].time.clone()
    }

    fn name_of(&self, index: usize) -> String {
        format!("frame {}", self.track.frames()[index].number())
    }

    fn is_timed(&self, index: usize) -> bool {
        self.track.frames()[index].has_frame_time()
    }

    fn distribution(&self) -> Distribution {
        Distribution::of_frames(&self.track.frames()[self.indices()])
    }

    fn explain(&self, index: usize, limit: u64) -> Option<String> {
        let slowness = Slowness {
            threshold: Some(limit),
            ..Slowness::default()
        };
        self.explain_by(&Pace::new(self.track, slowness), index)
    }
}

pub fn check(rules: &Rules, rule: &Rule, frame_rule: &FrameRule, trace: &Trace) -> Vec<Finding> {
    let mut tracks = rule.frames(frame_rule, trace);
    let frames_with_warmup: usize = tracks.iter().map(|(track, _)| track.frames().len()).sum();
    // A track may end within the warm-up, as that of a splash screen does.
    tracks.retain(|(_, indices)| !indices.is_empty());
    if tracks.is_empty() {
        return vec![no_frames(rule, frame_rule, trace, frames_with_warmup)];
    }
    let has_several_tracks = tracks.len() > 1;
    let mut findings = Vec::new();
    for (track, indices) in tracks {
        let frames = Frames {
            trace,
            track,
            indices,
        };
        for mut finding in check_track(rules, rule, frame_rule, &frames) {
            finding.measurement = finding
                .measurement
                .map(|figure| figure.of_subject(&track.name));
            if has_several_tracks {
                finding.message =
                    format!("{} of {}: {}", track.name, track.process, finding.message);
            }
            findings.push(finding);
        }
    }
    findings
}

fn check_track(
    rules: &Rules,
    rule: &Rule,
    frame_rule: &FrameRule,
    frames: &Frames,
) -> Vec<Finding> {
    let selected = &frames.track.frames()[frames.indices()];
    if rule.judges_time() && !selected.iter().any(Frame::has_frame_time) {
        return vec![Finding::failure(
            "no frame is whole, so there is no frame time",
        )];
    }
    let mut findings = times::check(rule, frames.trace, frames);
    // The frames at the start are partial only because the trace began after them.
    let later = selected.iter().skip_while(|frame| frame.is_partial());
    let untimed = later.filter(|frame| frame.is_partial()).count() as u64;
    if untimed > 0 && rule.judges_time() {
        let message = format!(
            "the time of {} is unknown, because of untimed work",
            text::count(untimed, "frame")
        );
        findings.push(Finding::waivable(
            ("allow_untimed", rules.allow_untimed),
            message,
        ));
    }
    if let Some(limit) = &frame_rule.stutters {
        findings.push(check_stutters(limit, frames));
    }
    findings.extend(counters::check_frames(rule, frames.trace, selected));
    findings
}

fn check_stutters(limit: &Stutters, frames: &Frames) -> Finding {
    let frames_in_track = frames
        .track
        .frames()
        .iter()
        .filter(|frame| !frame.is_partial())
        .count();
    if frames_in_track < FEWEST_FRAMES {
        return Finding::failure(format!(
            "it takes {FEWEST_FRAMES} frames to tell a stutter, and the trace has {frames_in_track}"
        ));
    }
    let pace = Pace::new(frames.track, limit.slowness);
    let Time(over) = limit.over.unwrap_or(Time(0));
    let stutters: Vec<_> = frames
        .indices()
        .filter(|&index| pace.stutters(index) && frames.duration_of(index) > over)
        .collect();
    let measurement = match limit.max {
        CountOrShare::Count(max) => {
            Bounds::at_most(max).measure(Metric::Stutters, stutters.len() as u64)
        }
        CountOrShare::Share(max) => {
            let share = stutters.len() as f64 / frames.indices.len() as f64;
            Bounds::at_most(max).measure(Metric::Stutters, Share(share))
        }
    };
    let worst_case = measurement.breach().and_then(|_| {
        let &longest = stutters
            .iter()
            .rev()
            .max_by_key(|&&index| frames.duration_of(index))?;
        let frame = times::describe(frames.trace, frames, longest);
        Some(format!(
            "the longest was {frame}: {}",
            frames.explain_by(&pace, longest)?
        ))
    });
    Finding::judging("stutters are", measurement).and(worst_case)
}

fn no_frames(rule: &Rule, frame_rule: &FrameRule, trace: &Trace, skipped: usize) -> Finding {
    let tracks = trace.frame_tracks();
    if skipped > 0 {
        let skipped = text::count(skipped as u64, "frame");
        return Finding::failure(format!("the warm-up skips every match ({skipped})"));
    }
    if tracks.is_empty() {
        return Finding::failure(
            "no frame is in the trace; a program that presents nothing needs --frame-label",
        );
    }
    let names = tracks.iter().map(|track| track.name.as_str());
    let processes = tracks
        .iter()
        .filter_map(|track| track.process.name.as_deref());
    Finding::failure("no such frames are in the trace")
        .and(hints::near("track", &frame_rule.track, names))
        .and(hints::near("process", &rule.filter.process, processes))
}
