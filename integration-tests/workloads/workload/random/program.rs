//! A Vulkan program as data. The test generates it, and the `random` binary plays it.

use ash::vk;
use serde::{Deserialize, Serialize};

/// The view mask of each subpass of the render pass objects that programs use.
pub const PASSES: [&[u32]; 3] = [&[0], &[0, 0], &[0b11, 0b10111]];

/// The steps of many programs, in the order in which one process takes them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Script {
    /// Whether to use Vulkan 1.3 with nested buffers, and not bare 1.0.
    pub modern: bool,
    /// Each with its program's seed, which scopes all the numbers in it.
    pub steps: Vec<(u64, Step)>,
    /// The steps to pause after, or for a recording to pause in the middle of.
    pub pauses: Vec<Pause>,
    /// The steps to take slowly, so that a session is likely to start or stop among them.
    pub slow: std::ops::Range<usize>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pause {
    pub step: usize,
    /// Whether to let held batches go first.
    pub releases: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Queue {
    pub family: u32,
    pub index: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    Record(Recording),
    Submit(Submit),
    /// For the fence of the submit with this number, or for its queue if it has none.
    Wait(usize),
    BeginQueueLabel(Queue, u32),
    EndQueueLabel(Queue),
    ResetBuffer(Buffer),
    FreeBuffer(Buffer),
    ResetPool(Pool),
    DestroyPool(Pool),
    /// Waits for the device, and destroys what the program has made.
    Finish,
}

/// Created on first use, as is a [`Buffer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pool {
    pub family: u32,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Buffer {
    pub pool: Pool,
    pub number: usize,
    pub secondary: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    pub number: usize,
    pub buffer: Buffer,
    pub usage: Usage,
    pub continues: Option<Inherited>,
    pub commands: Vec<Command>,
}

impl Recording {
    pub fn name(&self, seed: u64) -> String {
        format!("recording {} of {seed}", self.number)
    }
}

pub fn label_name(number: u32, seed: u64) -> String {
    format!("label {number} of {seed}")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Usage {
    Once,
    Repeated,
    Simultaneous,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inherited {
    Subpass { pass: usize, subpass: u32 },
    Rendering { views: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Contents {
    Inline,
    Secondaries,
    Both,
}

impl From<Contents> for vk::SubpassContents {
    fn from(contents: Contents) -> Self {
        match contents {
            Contents::Inline => Self::INLINE,
            Contents::Secondaries => Self::SECONDARY_COMMAND_BUFFERS,
            Contents::Both => Self::INLINE_AND_SECONDARY_COMMAND_BUFFERS_EXT,
        }
    }
}

/// Work has a size, which sets its cost.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Dispatch(u32),
    Fill(u32),
    Draw(u32),
    Barrier,
    BeginLabel(u32),
    EndLabel,
    /// With an index into [`PASSES`].
    BeginPass(usize, Contents),
    NextSubpass(Contents),
    EndPass,
    BeginRendering {
        views: u32,
        contents: Contents,
        resumes: bool,
        suspends: bool,
    },
    EndRendering,
    /// Recordings, by number.
    Execute(Vec<usize>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submit {
    pub number: usize,
    pub queue: Queue,
    /// `vkQueueSubmit2`.
    pub second_form: bool,
    pub fence: bool,
    pub batches: Vec<Batch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub recordings: Vec<usize>,
    /// Binary semaphores, by number.
    pub waits: Option<usize>,
    pub signals: Option<usize>,
    /// Whether it waits for the host, which lets it go only before it waits itself.
    pub held: bool,
}
