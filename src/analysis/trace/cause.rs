//! The causes that a frame's time is shared out among.

use std::ops::{Index, IndexMut};

use serde::{Serialize, Serializer};

use super::Frame;

/// Says what a moment of a frame went to. Every cause but [`Cause::Gpu`] leaves the frame's queue
/// idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
#[non_exhaustive]
pub enum Cause {
    /// The queue was running work.
    Gpu,
    /// The program had not yet submitted the next work, or presented.
    Cpu,
    /// The next work, or the thread that submits it, waited for another queue.
    Queue,
    /// The program was late because it created pipelines or shaders.
    Compile,
    /// The next work, or the thread that submits it, waited for the swapchain.
    Display,
    /// The work was submitted and did not start, and the trace does not say why.
    Unexplained,
}

impl Cause {
    /// Lists every cause.
    pub const ALL: &[Self] = &[
        Self::Gpu,
        Self::Cpu,
        Self::Queue,
        Self::Compile,
        Self::Display,
        Self::Unexplained,
    ];

    /// Returns the cause's name in JSON and CSV.
    pub fn key(self) -> &'static str {
        match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Queue => "queue",
            Self::Compile => "compile",
            Self::Display => "display",
            Self::Unexplained => "unexplained",
        }
    }

    /// Returns the words that a report uses for the cause, such as `starved by the CPU`.
    pub fn verdict(self) -> &'static str {
        match self {
            Self::Gpu => "GPU busy",
            Self::Cpu => "starved by the CPU",
            Self::Queue => "waiting on another queue",
            Self::Compile => "held by a compile",
            Self::Display => "waiting for the display",
            Self::Unexplained => "submitted but not started",
        }
    }
}

impl From<Cause> for &'static str {
    fn from(cause: Cause) -> Self {
        cause.key()
    }
}

/// Holds a time in nanoseconds for each [`Cause`], and is indexed by the cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Breakdown([u64; Cause::ALL.len()]);

impl Breakdown {
    pub(crate) fn from_fn(time_of: impl Fn(Cause) -> u64) -> Self {
        Self(std::array::from_fn(|index| time_of(Cause::ALL[index])))
    }

    /// Returns the sum over all causes.
    pub fn total(&self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }

    /// Returns the cause that took the most time. A tie goes to the first in [`Cause::ALL`].
    pub fn largest(&self) -> Cause {
        let causes = Cause::ALL.iter().rev().copied();
        causes
            .max_by_key(|&cause| self[cause])
            .unwrap_or(Cause::Gpu)
    }
}

impl Index<Cause> for Breakdown {
    type Output = u64;

    fn index(&self, cause: Cause) -> &u64 {
        &self.0[cause as usize]
    }
}

impl IndexMut<Cause> for Breakdown {
    fn index_mut(&mut self, cause: Cause) -> &mut u64 {
        &mut self.0[cause as usize]
    }
}

impl Serialize for Breakdown {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(Cause::ALL.iter().map(|&cause| (cause.key(), self[cause])))
    }
}

/// Splits the time of [`Cause::Cpu`] by what the thread was doing that the GPU waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CpuParts {
    /// The thread was on a CPU for this long.
    pub running: u64,
    /// The thread slept, was blocked or waited for a CPU for this long.
    pub not_running: u64,
}

impl CpuParts {
    /// Returns `None` unless there are frames, and each has its parts.
    pub(crate) fn sum<'a>(mut frames: impl Iterator<Item = &'a Frame>) -> Option<Self> {
        let first = frames.next()?.cpu_parts()?;
        frames.try_fold(first, |sum, frame| {
            let parts = frame.cpu_parts()?;
            Some(Self {
                running: sum.running.saturating_add(parts.running),
                not_running: sum.not_running.saturating_add(parts.not_running),
            })
        })
    }
}
