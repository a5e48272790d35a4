//! A stage is a stretch of GPU work with a name, which becomes one slice of the trace.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Kind, Text};

/// Holds what a reader wants to know of a stage besides its name and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    None,
    /// The stage is a command buffer that holds no timestamps of ours.
    NotInstrumented,
    /// The stage is a label that was still open when the trace ended.
    Unfinished,
    /// The stage is a render pass.
    Pass {
        origin: [i32; 2],
        size: [u32; 2],
        attachments: Text,
        draws: u32,
    },
    Launch {
        /// The groups are unknown when the GPU reads the counts from memory.
        groups: Option<[u32; 3]>,
        workgroup: Option<[u32; 3]>,
        /// Each invocation has so many registers, if the driver has told.
        registers: Option<u16>,
    },
    Draw {
        vertices: u32,
        instances: u32,
    },
    Rays([u32; 3]),
    Bytes(u64),
    /// A transfer is measured in texels if the size of its image's texel is unknown.
    Texels(u64),
}

/// Says which of a queue's tracks a stage is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Work,
    /// This track holds queue labels, and labels that span submissions.
    Labels,
    /// This track holds the frames that labels mark.
    Frames,
}

impl Lane {
    pub const COUNT: u64 = Self::Frames as u64 + 1;
}

/// An epoch counts the starts and stops of sessions, and so tells which sessions saw a submission.
pub type Epoch = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    /// Ids grow in the order in which a queue's stages were opened.
    pub id: u64,
    /// Both times are nanoseconds of `CLOCK_BOOTTIME`.
    pub start: u64,
    pub end: u64,
    pub kind: Kind,
    pub lane: Lane,
    pub name: Text,
    /// The stage is a command buffer or a render pass, and the program has given it its name.
    pub has_debug_name: bool,
    pub detail: Detail,
    /// The stage runs the pipeline with this hash, or has 0 here.
    pub pipeline: u64,
    /// Each of the two handles is 0 if the stage has none.
    pub command_buffer: u64,
    pub render_pass: u64,
    /// The stage began in this submission, which was made in `epoch`.
    pub submission: u32,
    pub epoch: Epoch,
}

impl Stage {
    /// Returns a stage on the lane of work, with no name, detail or handles.
    pub fn blank(id: u64, kind: Kind, time: Range<u64>, epoch: Epoch) -> Self {
        Self {
            id,
            start: time.start,
            end: time.end,
            kind,
            lane: Lane::Work,
            name: Text::Fixed(""),
            has_debug_name: false,
            detail: Detail::None,
            pipeline: 0,
            command_buffer: 0,
            render_pass: 0,
            submission: 0,
            epoch,
        }
    }

    pub fn frame(id: u64, time: Range<u64>, epoch: Epoch) -> Self {
        Self {
            name: Text::Fixed("Frame"),
            ..Self::blank(id, Kind::Frame, time, epoch)
        }
    }
}

/// Returns the first of `count` new ids. A submission takes its own as it is made, so that
/// arrows can name stages which have not run yet.
pub fn reserve_stage_ids(count: u64) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(count, Ordering::Relaxed)
}
