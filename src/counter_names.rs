//! The counter tracks of a process. Those that account for stages and events only grow.

pub const STAGES_WRITTEN: &str = "stagelight stages written";
pub const TIMESTAMPS_REQUESTED: &str = "stagelight timestamps requested";
pub const TIMESTAMPS_WRITTEN: &str = "stagelight timestamps written";
/// Followed by the cause, as is [`UNTIMED`].
pub const LOST: &str = "stagelight lost: ";
pub const UNTIMED: &str = "stagelight untimed: ";
pub const NO_COUNTERS: &str = "stagelight no counters: ";
pub const CLOCK_ERROR: &str = "stagelight clock error";
pub const EVENTS_LOST: &str = "stagelight events lost";
pub const VSYNCS_UNKNOWN: &str = "stagelight vsync times unknown";
/// The bytes of all live allocations. Each heap's track has a name that starts with it.
pub const MEMORY: &str = "vulkan memory";

/// The category of a process's last values. Without them, it was killed or the trace is cut off.
pub const FINAL: &str = "final";
