//! Rules on frame times and stutters. Each track is judged by itself.

use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde::de::{Deserializer, Error};
use toml::Value;

use super::hints::near;
use super::values::{Bounds, Share, Time, Warmup};
use super::{Finding, Rule, Status, counters, limits};
use crate::frames::FEWEST_FRAMES;
use crate::{FrameTrack, Pace, Pattern, SlowFrame, Slowness, Trace, text};

/// What a rule on frames has that one on stages has not.
#[derive(Debug)]
pub struct FrameRule {
    pub track: Option<Pattern>,
    pub stutters: Option<Stutters>,
}

#[derive(Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a limit such as { max = 2 } or { max = \"1%\" }"
)]
pub struct Stutters {
    max: Most,
    factor: Option<Factor>,
    /// Shorter frames are not counted.
    over: Option<Time>,
}

#[derive(Clone, Copy, Debug)]
enum Most {
    Count(u64),
    Share(Share),
}

impl<'de> Deserialize<'de> for Most {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let most = match Value::deserialize(input)? {
            Value::Integer(count @ 0..) => Ok(Self::Count(count as u64)),
            Value::String(text) => text::parse_share(&text).map(|it| Self::Share(Share(it))),
            other => Err(format!(
                "{other} is neither a count nor a share such as \"1%\""
            )),
        };
        most.map_err(D::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Factor(f64);

impl TryFrom<f64> for Factor {
    type Error = String;

    fn try_from(factor: f64) -> Result<Self, String> {
        Slowness::with_factor(factor).map(|_| Self(factor))
    }
}

impl fmt::Display for FrameRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("frames")?;
        (self.track.iter()).try_for_each(|it| write!(f, " on track \"{}\"", it.as_str()))
    }
}

impl FrameRule {
    /// Each track that is meant, with the indices of its frames after the warm-up.
    pub fn select<'a>(&self, rule: &Rule, trace: &'a Trace) -> Vec<(&'a FrameTrack, Range<usize>)> {
        let is_meant = |it: &&FrameTrack| {
            rule.filter.takes_process(&it.process)
                && self
                    .track
                    .as_ref()
                    .is_none_or(|name| name.matches(&it.name))
        };
        let after_warmup = |track: &'a FrameTrack| {
            let all = track.frames().len();
            let indices = match rule.warmup {
                None => 0..all,
                Some(Warmup::Count(count)) => count.min(all as u64) as usize..all,
                Some(Warmup::Time(Time(time))) => {
                    track.starting_in(&(trace.span().start.saturating_add(time)..u64::MAX))
                }
            };
            (track, indices)
        };
        let tracks = trace.frame_tracks().iter().filter(is_meant);
        tracks.map(after_warmup).collect()
    }

    pub fn check(&self, rule: &Rule, trace: &Trace) -> Vec<Finding> {
        let mut tracks = self.select(rule, trace);
        let all: usize = tracks.iter().map(|it| it.0.frames().len()).sum();
        // Such as a splash screen's.
        tracks.retain(|it| !it.1.is_empty());
        if tracks.is_empty() {
            return vec![Finding::new(
                Status::Failed,
                self.no_frames(rule, trace, all),
            )];
        }
        let mut findings = Vec::new();
        for (track, indices) in &tracks {
            let frames = track.frames();
            let why = |index, limit| {
                let threshold = Some(limit);
                let slowness = Slowness {
                    threshold,
                    ..Slowness::default()
                };
                explain(trace, track, &Pace::new(track, slowness), index)
            };
            let time_of = |index: usize| frames[index].start()..frames[index].end();
            let name_of = |index: usize| format!("frame {}", frames[index].number());
            let mut own = limits::check(rule, trace, indices.clone(), time_of, name_of, why);
            own.extend((self.stutters.iter()).map(|it| it.check(trace, track, indices.clone())));
            own.extend(counters::check_frames(
                rule,
                trace,
                &frames[indices.clone()],
            ));
            for finding in own.iter_mut().filter(|_| tracks.len() > 1) {
                finding.message =
                    format!("{} of {}: {}", track.name, track.process, finding.message);
            }
            findings.extend(own);
        }
        findings
    }

    fn no_frames(&self, rule: &Rule, trace: &Trace, skipped: usize) -> String {
        let tracks = || trace.frame_tracks().iter();
        if skipped > 0 {
            let frames = text::count(skipped as u64, "frame");
            return format!("the warm-up skips every match ({frames})");
        } else if tracks().len() == 0 {
            return "no frame is in the trace; a program that presents nothing needs --frame-label"
                .into();
        }
        let processes = tracks().filter_map(|it| it.process.name.as_deref());
        let hints = [
            near("track", &self.track, tracks().map(|it| &*it.name).collect()),
            near("process", &rule.filter.process, processes.collect()),
        ];
        let hints = hints.into_iter().flatten().map(|hint| format!("; {hint}"));
        format!(
            "no such frames are in the trace{}",
            String::from_iter(hints)
        )
    }
}

impl Stutters {
    fn check(&self, trace: &Trace, track: &FrameTrack, indices: Range<usize>) -> Finding {
        let frames = track.frames();
        if frames.len() < FEWEST_FRAMES {
            let message = format!(
                "it takes {FEWEST_FRAMES} frames to tell a stutter, and the trace has {}",
                frames.len()
            );
            return Finding::new(Status::Failed, message);
        }
        let mut slowness = Slowness::default();
        slowness.factor = self.factor.map_or(slowness.factor, |it| it.0);
        let (pace, over) = (Pace::new(track, slowness), self.over.map_or(0, |it| it.0));
        let counts = |&index: &usize| pace.stutters(index) && frames[index].duration() > over;
        let stutters = Vec::from_iter(indices.clone().filter(counts));
        let (breach, mut words) = match self.max {
            Most::Count(most) => Bounds::at_most(most).judge(stutters.len() as u64),
            Most::Share(most) => {
                Bounds::at_most(most).judge(Share(stutters.len() as f64 / indices.len() as f64))
            }
        };
        let worst = (stutters.iter().rev()).max_by_key(|&&it| frames[it].duration());
        words.extend(worst.filter(|_| breach.is_some()).map(|&index| {
            let frame = &frames[index];
            format!(
                "; the longest was frame {}, {}, {}{}",
                frame.number(),
                text::time(frame.duration()),
                trace.moment(frame.start()),
                explain(trace, track, &pace, index)
            )
        }));
        Finding::passing_if(breach.is_none(), format!("stutters are {words}"))
    }
}

fn explain(trace: &Trace, track: &FrameTrack, pace: &Pace, index: usize) -> String {
    let slow = SlowFrame::explain(trace, track, pace, &[index]);
    String::from_iter(slow.iter().map(|it| format!(": {}", it.explanation())))
}
