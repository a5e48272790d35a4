//! What a script is made of.

use stagelight_format::counters::BackEnd;
use stagelight_format::counters::readings::Gap;
use stagelight_format::timeline::{Detail, Kind, MissingCause, Text};

use super::LabelBalance;

/// A point in a command buffer's execution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
// Or else the cause shares a word with the tag, and each copy goes byte by byte.
#[repr(u32)]
pub enum Mark {
    /// This is the position before the buffer's first command.
    #[default]
    Start,
    /// An index into the buffer's timestamps.
    Timestamp(u32),
    Missing(MissingCause),
}

/// What a stage is, apart from its time.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub kind: Kind,
    pub name: Text,
    /// The program has given this name to the command buffer or the render pass.
    pub has_debug_name: bool,
    pub detail: Detail,
    /// The stage runs the pipeline with this hash, or has 0 here.
    pub pipeline: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Entry {
    Work(Subject, [Mark; 2]),
    OpenLabel(Text, Mark),
    CloseLabel(Mark),
    InsertLabel(Text, Mark),
    OpenPass {
        subject: Subject,
        handle: u64,
        at: Mark,
    },
    ClosePass(Mark),
    /// Draws since the last such entry, for the pass that is open when the buffer runs.
    Draws(u32),
    /// That pass has drawn with the pipeline that has this hash.
    DrewWith(u64),
    Secondary(Secondary),
    Uninstrumented(Uninstrumented),
    Counter(CounterEntry),
}

/// Says what the queries for counters did, for the stage that is being measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterEntry {
    /// The next draw or dispatch is measured by itself.
    Work,
    /// One query for each view. `first` is among the back end's words in this buffer.
    Piece {
        back_end: BackEnd,
        first: u32,
        views: u32,
    },
    Gap(BackEnd, Gap),
    /// No query is active at this label, which may begin or end a frame.
    Split(Mark),
}

/// Says what commands that were not instrumented do to the stages that are open across them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Uninstrumented {
    pub labels: LabelBalance,
    /// Whether they resume a pass, and so may end it and begin another.
    pub resumes: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Secondary {
    pub kind: Kind,
    pub name: Option<Text>,
    pub handle: u64,
    /// Which of the buffer's children it is, and the mark of that child's first timestamp.
    pub child: Option<(u32, Mark)>,
    /// These bounds are for a secondary that cannot time itself.
    pub outside: Option<[Mark; 2]>,
}
