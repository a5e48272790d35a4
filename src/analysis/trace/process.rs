//! What happened to a process besides its GPU work: compiles and hangs.

use std::fmt;

use serde::Serialize;

/// Identifies a process. It displays as `game 4242`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Process {
    /// The name is `None` if the trace does not have it.
    #[serde(rename = "process")]
    pub name: Option<String>,
    /// The system gave the process this id.
    pub pid: i32,
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.name.as_deref().unwrap_or("process");
        write!(f, "{name} {}", self.pid)
    }
}

/// Describes one call that created pipelines or shaders. It displays as
/// `vkCreateComputePipelines "blur"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Compile {
    /// This process made the call.
    #[serde(flatten)]
    pub process: Process,
    /// The thread with this id made the call.
    pub tid: u32,
    /// The Vulkan command has a name such as `vkCreateGraphicsPipelines`.
    pub command: String,
    /// The pipeline or shader that was created has this name.
    pub name: Option<String>,
    /// The call built the pipelines with these hashes, as slices show them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pipelines: Vec<String>,
    /// The pipeline cache had a `hit` or a `miss`, if the driver tells.
    pub cache: Option<String>,
    /// The call began at this time on the trace's clock.
    #[serde(rename = "start_ns")]
    pub start: u64,
    /// The call returned after this long.
    #[serde(rename = "duration_ns")]
    pub duration: u64,
    /// A compile is in the way if its thread had begun to feed the GPU, or if a frame waited for
    /// it. Compiles before the first submission and those in the background are not.
    #[serde(skip)]
    pub in_the_way: bool,
}

impl Compile {
    /// A compile that is in the way is a stall if it takes longer than this, unless the user sets
    /// another time.
    pub const STALL: u64 = 1_000_000;

    /// Tells whether the compile was in the way and took longer than `over`.
    pub fn stalls(&self, over: u64) -> bool {
        self.in_the_way && self.duration > over
    }
}

impl fmt::Display for Compile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.command)?;
        if let Some(name) = &self.name {
            write!(f, " \"{name}\"")?;
        }
        if let Some(cache) = &self.cache {
            write!(f, " (cache: {cache})")?;
        }
        Ok(())
    }
}

/// Describes a submission that never finished, or the loss of a device. It displays as a
/// sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Hang {
    /// This process owned the device.
    #[serde(flatten)]
    pub process: Process,
    /// This is true if the driver reported the device as lost.
    pub device_lost: bool,
    /// The layer noticed the hang at this time on the trace's clock.
    #[serde(rename = "time_ns")]
    pub time: u64,
    /// The queue that hung has a name such as `Graphics 0`.
    pub queue: Option<String>,
    /// The slices of the submission that hung carry the same id.
    pub submission_id: Option<u64>,
    /// This stage is the first that did not finish. It is `None` unless that is proven.
    pub stage: Option<String>,
    /// These labels enclose the stage. They are joined by ` > `, with the outermost first.
    pub labels: Option<String>,
    /// The stage is proven by this evidence, such as `buffer markers`.
    pub evidence: Option<String>,
}

impl fmt::Display for Hang {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.device_lost {
            write!(f, "{} lost its device", self.process)?;
        } else {
            write!(f, "{} hung the GPU", self.process)?;
        }
        if let Some(queue) = &self.queue {
            write!(f, " on {queue}")?;
        }
        if let Some(id) = self.submission_id {
            write!(f, ", in submission {id}")?;
        }
        match &self.stage {
            Some(stage) => write!(f, ", at \"{stage}\"")?,
            None => f.write_str(", at an unknown stage")?,
        }
        if let Some(labels) = &self.labels {
            write!(f, " within \"{labels}\"")?;
        }
        Ok(())
    }
}

/// Describes a submission that showed no progress for the timeout of a hang, and then finished. It
/// displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LongSubmission {
    /// This process made the submission.
    #[serde(flatten)]
    pub process: Process,
    /// The queue has a name such as `Graphics 0`.
    pub queue: Option<String>,
    /// The submission's slices carry the same id.
    #[serde(rename = "submission_id")]
    pub id: u64,
}

impl fmt::Display for LongSubmission {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "submission {} of {}", self.id, self.process)?;
        if let Some(queue) = &self.queue {
            write!(f, " on {queue}")?;
        }
        f.write_str(" was long, and finished")
    }
}
