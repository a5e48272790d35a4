//! What bounds the layer's memory and waits. `docs/accuracy.md` lists these for users.

use std::time::Duration;

/// Longer names are cut, and end in `…`.
pub const NAME_BYTES: usize = 256;
pub const STAGES_PER_BUFFER: usize = 1 << 20;
/// This many stages may be submitted to one queue and not yet finished by the GPU.
pub const STAGES_IN_FLIGHT: u64 = 1 << 22;
pub const SUBMISSIONS_IN_FLIGHT: usize = 1 << 14;
/// Labels open at once on one queue.
pub const OPEN_LABELS: usize = 1024;
/// Frames whose work has not finished, on one device.
pub const FRAMES_IN_FLIGHT: usize = 4096;
/// This many frames may be presented to one swapchain, and not yet known to have been shown.
pub const FRAMES_AWAITING_DISPLAY: usize = 256;
/// The latest signals of a timeline semaphore, from which arrows can start.
pub const TIMELINE_SIGNALS: usize = 1024;
/// Compiles that wait for their objects to be named, on one device.
pub const UNNAMED_COMPILES: usize = 256;
/// A render pass or a compile lists this many pipelines.
pub const PIPELINES_LISTED: usize = 1024;
/// A census of memory lists this many names of buffers and images.
pub const RESOURCE_GROUPS_LISTED: usize = 64;
/// Longer messages are cut, and end in `…`.
pub const LOG_LINE_BYTES: usize = 4096;
/// This many lines are kept for a session that is about to begin.
pub const EARLY_LOG_LINES: usize = 256;
/// Different sets of counters that one device can be asked for in its life.
pub const COUNTER_SETS: usize = 256;
/// One command buffer may hold this many values of each back end.
pub const COUNTER_VALUES_PER_BUFFER: u32 = 1 << 22;
/// This many values are kept on each queue until the label that is their frame has ended.
pub const COUNTER_VALUES_PER_LABEL: usize = 1 << 18;
/// A session forgets what it knows of queues beyond this many, since devices come and go.
pub const COUNTED_QUEUES: usize = 1024;
/// So many later frames wait for the counters of one whose work is slow.
pub const FRAMES_HELD_FOR_COUNTERS: usize = 64;
/// A queue family's buffers share this many queries, where the driver lets a buffer use only one
/// pool.
pub const QUERIES_IN_SINGLE_POOL: u32 = 1 << 14;
/// Finished stages and events may take this much while they wait for Perfetto.
pub const BACKLOG_BYTES: usize = 128 << 20;

/// The layer reserves about 290 MB of addresses, most of them for the C library's heaps of its
/// threads, and the backlog comes on top. Under `RLIMIT_AS` it starts only with four times as much
/// left, so that the program keeps the larger part.
pub const ADDRESS_SPACE_TO_START: u64 = 2 << 30;

/// This is how long a stopping session waits for the GPU. The program runs on meanwhile.
pub const STOP_WAIT: Duration = Duration::from_secs(2);
/// This is how long a device being destroyed or an exiting process waits for the GPU.
pub const GPU_WAIT: Duration = Duration::from_millis(250);
/// How long after its present we stop asking whether a frame has been shown.
pub const DISPLAY_WAIT: Duration = Duration::from_secs(2);
/// This is how long the program waits for a Perfetto that takes nothing: at start-up, at device
/// loss or destruction, and at exit.
pub const PERFETTO_WAIT: Duration = Duration::from_secs(3);
/// Wine kills a process 480 ms after it has begun to exit, which changes its status. So under Wine,
/// this is how long all our exit handlers may take together.
pub const WINE_EXIT_WAIT: Duration = Duration::from_millis(375);
