//! The reasons for which a stage that ran has no slice.

/// The order matters: every cause from `OutOfMemory` on is a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MissingCause {
    // These stages are untimed, because Vulkan allows no timestamp where they are, or because they
    // reach beyond the trace.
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
    StillRunning,

    // These stages are lost: they could have been timed, and were dropped.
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
    Forked,
    InternalError,
}

impl MissingCause {
    pub fn is_loss(self) -> bool {
        self >= Self::OutOfMemory
    }

    /// Returns the words that traces and warnings use.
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
            Self::StillRunning => "still running when the trace ended",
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
            Self::Forked => "submitted by a forked process",
            Self::InternalError => "internal error",
        }
    }
}
