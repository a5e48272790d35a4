//! What a trace must hold, worked out from the programs, the driver's record of what ran, and the
//! rules that the documentation gives. It shares no code with the layer.

mod judge;
mod tape;
mod walk;

use std::collections::BTreeSet;
use std::ops::Range;

pub use judge::judge;
pub use walk::expect;

use crate::random::program::Queue;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Submit,
    Pass,
    Draw,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Submit, Self::Pass, Self::Draw];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug)]
pub struct Session {
    pub level: Level,
    /// The steps that began while it ran.
    pub steps: Range<usize>,
}

/// The causes for which a stage may go untimed, in the trace's words.
type Excuses = BTreeSet<&'static str>;

const NO_TIMESTAMPS: &str = "queue has no timestamps";
const NO_RESET: &str = "queue cannot reset queries";
const SIMULTANEOUS: &str = "simultaneous use";
const SECONDARIES_ONLY: &str = "in a pass of secondary buffers";
const SUSPENDED: &str = "suspended render pass";
const TOO_EARLY: &str = "recorded before the session";
const NO_WORK: &str = "queue label without work";

/// Where a stage starts or ends.
#[derive(Clone, Debug)]
struct Bound {
    /// The step that submitted it.
    step: usize,
    /// The earliest and latest true time. They differ only where suspending a pass, resuming it or
    /// a command of the layer's takes time at one position.
    time: [u64; 2],
    excuses: Excuses,
}

#[derive(Clone, Debug)]
struct Stage {
    queue: Queue,
    kind: &'static str,
    name: String,
    level: Level,
    /// The steps that opened and closed it.
    steps: [usize; 2],
    /// `None` for a queue label without work.
    bounds: Option<[Bound; 2]>,
    /// Whether it is on the queue's track of labels.
    spans: bool,
    /// Whether it lies in a buffer that was not instrumented, whose slice then stands for it.
    hidden: bool,
    /// Its name if it stands for a whole suspended chain.
    chain_name: Option<String>,
}

/// Every stage that ran, in the order of opening.
pub struct Expectation {
    stages: Vec<Stage>,
    submits: Vec<usize>,
}

#[derive(Debug)]
pub struct Failure {
    /// A step of the program at fault, if that is known.
    pub step: Option<usize>,
    pub message: String,
}

impl Failure {
    fn at(step: usize, message: String) -> Self {
        let step = Some(step);
        Self { step, message }
    }

    pub fn somewhere(message: String) -> Self {
        let step = None;
        Self { step, message }
    }
}
