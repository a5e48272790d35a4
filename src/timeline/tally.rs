//! The count of every stage that ran and has no slice, by cause.

use std::ops::AddAssign;

use super::Level;

/// Why a stage has no slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    // Untimed: Vulkan allows no timestamp there.
    NoTimestampsOnQueue,
    NoQueryReset,
    Protected,
    DeviceGroup,
    SparseBind,
    SimultaneousUse,
    SecondaryContents,
    SuspendedPass,
    PerTileExecution,
    PerformanceQuery,
    UnknownCommand,
    BeforeSession,
    EmptyLabel,
    // Lost: we dropped it.
    OutOfMemory,
    TooManyInFlight,
    BufferTooLong,
    TooManyLabels,
    UnknownSubmitChain,
    BadTimestamp,
    DeviceLost,
    Unfinished,
    Backlog,
    SharedMemoryFull,
    InternalError,
}

impl Cause {
    pub fn is_loss(self) -> bool {
        self >= Self::OutOfMemory
    }

    /// The words in traces and warnings.
    pub fn describe(self) -> &'static str {
        match self {
            Self::NoTimestampsOnQueue => "queue has no timestamps",
            Self::NoQueryReset => "queue cannot reset queries",
            Self::Protected => "protected memory",
            Self::DeviceGroup => "device group",
            Self::SparseBind => "sparse binding",
            Self::SimultaneousUse => "simultaneous use",
            Self::SecondaryContents => "in a pass of secondary buffers",
            Self::SuspendedPass => "suspended render pass",
            Self::PerTileExecution => "per-tile execution",
            Self::PerformanceQuery => "program uses performance queries",
            Self::UnknownCommand => "unknown command",
            Self::BeforeSession => "recorded before the session",
            Self::EmptyLabel => "queue label without work",
            Self::OutOfMemory => "out of memory",
            Self::TooManyInFlight => "too much in flight",
            Self::BufferTooLong => "command buffer too long",
            Self::TooManyLabels => "too many open labels",
            Self::UnknownSubmitChain => "unknown structure in submit",
            Self::BadTimestamp => "bad timestamp from driver",
            Self::DeviceLost => "device lost",
            Self::Unfinished => "not finished by the GPU",
            Self::Backlog => "backlog full",
            Self::SharedMemoryFull => "shared memory full",
            Self::InternalError => "internal error",
        }
    }
}

/// A number of stages, split by level so that each session counts only those that it would show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census([u64; 3]);

impl Census {
    pub fn one(level: Level) -> Self {
        let mut census = Self::default();
        census.count(level);
        census
    }

    #[inline]
    pub fn count(&mut self, level: Level) {
        self.count_many(level, 1);
    }

    #[inline]
    pub fn count_many(&mut self, level: Level, stages: u64) {
        self.0[level as usize] += stages;
    }

    pub fn shown_at(&self, level: Level) -> u64 {
        self.0[..=level as usize].iter().sum()
    }

    #[inline]
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }
}

impl AddAssign for Census {
    fn add_assign(&mut self, other: Self) {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            *ours += theirs;
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub missing: Vec<(Cause, Census)>,
    pub timestamps_requested: u64,
    pub timestamps_written: u64,
}

impl Tally {
    pub fn of(cause: Cause, stages: Census) -> Self {
        let mut tally = Self::default();
        tally.miss(cause, stages);
        tally
    }

    pub fn miss(&mut self, cause: Cause, stages: Census) {
        match self.missing.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, census)) => *census += stages,
            None if stages.total() > 0 => self.missing.push((cause, stages)),
            None => {}
        }
    }

    pub fn miss_one(&mut self, cause: Cause, level: Level) {
        self.miss(cause, Census::one(level));
    }

    pub fn add(&mut self, other: &Self) {
        for &(cause, stages) in &other.missing {
            self.miss(cause, stages);
        }
        self.timestamps_requested += other.timestamps_requested;
        self.timestamps_written += other.timestamps_written;
    }
}
