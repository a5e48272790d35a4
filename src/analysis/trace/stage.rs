//! One execution of a stage, and the name and kind that its executions share.

use std::cmp::Reverse;

use serde::Serialize;
use stagelight_format::level::Kind;

/// Lists the names of the kinds that a stage can have. The stages of other producers are all
/// `other`.
pub const KINDS: [&str; 10] = {
    let mut names = [""; Kind::OF_STAGES.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = Kind::OF_STAGES[index].name();
        index += 1;
    }
    names
};

/// Identifies a stage by what all of its executions have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct StageName {
    /// The name is as the program gave it, so it may hold control characters.
    pub name: String,
    /// The kind's name is one of [`KINDS`]. [`StageName::kind()`] gives it as an enum.
    pub kind: &'static str,
}

impl StageName {
    /// Names a stage of the given kind.
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self {
            name: name.into(),
            kind: kind.name(),
        }
    }

    /// Returns the stage's kind.
    pub fn kind(&self) -> Kind {
        Kind::named(self.kind).unwrap_or(Kind::Other)
    }

    /// Returns the name without the hash that the layer has put at its end, if it has.
    pub(crate) fn stem(&self) -> &str {
        let is_hash =
            |word: &str| word.len() == 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        match self.name.rsplit_once(' ') {
            Some((stem, hash)) if self.kind() == Kind::Dispatch && is_hash(hash) => stem,
            _ => &self.name,
        }
    }

    /// Tells whether the name has the form that the layer gives to work which the program has not
    /// named, such as `Dispatch 1a2b3c4d` or `RenderPass 800x600`.
    // A trace does not say who chose a name. These forms are as fixed as a field would be, because
    // users' rules match them.
    pub fn is_derived(&self) -> bool {
        match self.kind() {
            Kind::Dispatch => self.name.starts_with("Dispatch "),
            Kind::RenderPass => self.name.starts_with("RenderPass "),
            _ => false,
        }
    }
}

/// Stands for one execution of a stage. [`Trace::name_of`](crate::Trace::name_of) gives its name.
// It is packed, because these take nearly all the memory of a large trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Stage {
    pub(crate) start: u64,
    /// The reader makes sure that the start and the duration add up without overflow.
    pub(crate) duration: u64,
    /// This is an index into the trace's names.
    pub(crate) name: u32,
    /// This is an index into the trace's details.
    pub(crate) detail: u32,
}

impl Stage {
    /// Returns the start on the trace's clock, which Perfetto calls `ts`.
    #[inline]
    pub fn start(self) -> u64 {
        self.start
    }

    /// Returns the end on the trace's clock.
    #[inline]
    pub fn end(self) -> u64 {
        self.start + self.duration
    }

    /// Returns the time from the start to the end.
    #[inline]
    pub fn duration(self) -> u64 {
        self.duration
    }

    /// Returns a key that sorts stages by start, and a parent before what it contains.
    pub(crate) fn order(&self) -> (u64, Reverse<u64>) {
        (self.start, Reverse(self.duration))
    }
}
