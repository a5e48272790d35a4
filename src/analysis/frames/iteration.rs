//! Makes frames for a program that has none, out of its submits or its waits.

use std::fmt;
use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::activity::Activity;
use crate::trace::{Frame, FrameTrack, Process, Trace};

/// Says what ends an iteration of a program that neither presents nor has labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Iteration {
    /// An iteration is the work of one submit.
    Submit,
    /// An iteration is the work up to a wait for a fence, a semaphore, a queue or the device.
    Wait,
}

impl Iteration {
    /// Gives each queue a track, on which an iteration lasts from the end of the one before.
    pub(crate) fn replace_frames(self, trace: &mut Trace, activity: &Activity) {
        trace.frame_tracks.clear();
        for (index, queue) in (0..).zip(&mut trace.queues) {
            let pid = queue.pid.unwrap_or(0);
            let waits = activity.ends_of_waits(pid);
            queue.buffers.sort_by_key(|buffer| buffer.time.start);
            let (mut frames, mut last_key) = (Vec::<Frame>::new(), None);
            for buffer in &mut queue.buffers {
                let waits_before = waits.partition_point(|&end| end <= buffer.time.start);
                let key = match self {
                    Self::Submit => Some(buffer.submission as usize),
                    Self::Wait => (waits_before < waits.len()).then_some(waits_before),
                };
                if key.is_some() && std::mem::replace(&mut last_key, key) != key {
                    let start = frames.last().map_or(buffer.time.start, Frame::end);
                    let mut frame = Frame::new(frames.len() as u32 + 1, start..start);
                    frame.queue = Some(index);
                    frames.push(frame);
                }
                buffer.frame = 0;
                if let Some(frame) = frames.last_mut().filter(|_| key.is_some()) {
                    frame.time.end = frame.time.end.max(buffer.time.end);
                    buffer.frame = frame.number;
                }
            }
            let plural = match self {
                Self::Submit => "Submits",
                Self::Wait => "Waits",
            };
            trace
                .frame_tracks
                .extend((!frames.is_empty()).then(|| FrameTrack {
                    name: format!("{plural} of {}", queue.name),
                    gpu: queue.gpu.clone(),
                    process: Process {
                        name: queue.process.clone(),
                        pid,
                    },
                    marked_by_label: true,
                    frames,
                }));
        }
    }
}

impl fmt::Display for Iteration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Iteration {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}
