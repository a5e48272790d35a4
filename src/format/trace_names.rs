//! The names that a trace shows in the UI and in SQL.
//!
//! The docs promise these names, and users' queries match them. They are made from [`facts`] here,
//! and the facts are written beside them, so our own readers never take a name apart.

use stagelight_protos::facts::account::Subject;
use stagelight_protos::facts::memory_total::Figure;
use stagelight_protos::facts::queue_track::Lane;

use crate::facts;

/// This stands between the parts of a name.
pub const SEPARATOR: &str = " · ";

/// Returns a name such as `Graphics 0 · game 4242 · Radeon at 03:00.0`. The UI cuts names short,
/// so the part that differs most often comes first.
pub fn queue_track(track: &facts::QueueTrack, pid: u32) -> String {
    let process = format!("{} {pid}", track.process);
    [lane(track), process, device(&track.device)].join(SEPARATOR)
}

/// The UI keeps the last ten letters of a name that it cuts. Software drivers end theirs with
/// their compiler, as in `llvmpipe (LLVM 15.0.6, 256 bits)`, so that part is left out.
fn device(name: &str) -> String {
    let around_compiler = (name.split_once(" (LLVM "))
        .and_then(|(before, rest)| Some([before, rest.split_once(')')?.1].concat()));
    around_compiler.unwrap_or_else(|| name.into())
}

/// Returns the first part of a track's name, such as `Frames of Graphics 0`.
pub fn lane(track: &facts::QueueTrack) -> String {
    let queue = &track.queue;
    match track.lane() {
        Lane::Work => queue.clone(),
        Lane::Labels => format!("{queue} labels"),
        Lane::LabelFrames => format!("Frames of {queue}"),
    }
}

/// Returns the name of the track that has one counter's values for a track of stages.
pub fn counter_track(counter: &str, queue_track: &str) -> String {
    [counter, queue_track].join(SEPARATOR)
}

pub fn account(account: &facts::Account) -> String {
    let cause = &account.cause;
    match account.subject() {
        Subject::Unknown => format!("stagelight {cause}"),
        Subject::StagesWritten => "stagelight stages written".into(),
        Subject::TimestampsRequested => "stagelight timestamps requested".into(),
        Subject::TimestampsWritten => "stagelight timestamps written".into(),
        Subject::StagesLost => format!("stagelight lost: {cause}"),
        Subject::StagesUntimed => format!("stagelight untimed: {cause}"),
        Subject::StagesWithoutCounters => format!("stagelight no counters: {cause}"),
        Subject::EventsLost => format!("stagelight events lost from {cause}"),
        Subject::VsyncsUnknown => "stagelight vsync times unknown".into(),
        Subject::ClockError => "stagelight clock error".into(),
    }
}

/// Returns what an account counts.
pub fn account_unit(subject: Subject) -> &'static str {
    match subject {
        Subject::TimestampsRequested | Subject::TimestampsWritten => "timestamps",
        Subject::EventsLost => "events",
        Subject::VsyncsUnknown => "frames",
        _ => "stages",
    }
}

pub fn memory_track(total: &facts::MemoryTotal) -> String {
    let figure = match total.figure() {
        Figure::Allocated => "vulkan memory",
        Figure::Usage => "vulkan heap usage",
        Figure::Budget => "vulkan heap budget",
    };
    match heap_group(total) {
        Some(heap) => format!("{figure}: {heap}"),
        None => figure.into(),
    }
}

/// Returns the name of the group of one heap's tracks. It shows the number that the UI cuts out of
/// their own names.
pub fn heap_group(total: &facts::MemoryTotal) -> Option<String> {
    heap(total).as_deref().map(device)
}

/// Returns a name such as `heap 0 · Radeon at 03:00.0`, unless the total is that of all heaps.
pub fn heap(total: &facts::MemoryTotal) -> Option<String> {
    Some(format!("heap {}{SEPARATOR}{}", total.heap?, total.device))
}

/// The keys of the extra data on stages and frames.
pub mod extra {
    pub const FRAME: &str = "frame";
    pub const FRAME_ID: &str = "id";
    pub const ATTACHMENTS: &str = "attachments";
    pub const RENDER_AREA: &str = "render_area";
    /// Compiles have this argument too, with the hashes of all that they have built.
    pub const PIPELINE: &str = "pipeline";
    pub const PARTIAL: &str = "partial";
    pub const QUEUE: &str = "queue";
    pub const UNFINISHED: &str = "unfinished";
    pub const WAITS_FOR: &str = "waits_for";
    /// The key of a counter's value is the counter's name in this namespace.
    pub const COUNTER: &str = "counter.";

    /// Returns the name of the counter whose value has this key.
    #[inline]
    pub fn counter_of(key: &[u8]) -> Option<&[u8]> {
        key.strip_prefix(COUNTER.as_bytes())
    }
}

/// The categories of track events. Programs match them whole.
pub mod category {
    pub const ABOUT: &str = "stagelight.about";
    pub const FRAME: &str = "vulkan.frame";
    pub const STUTTER: &str = "vulkan.stutter";
    pub const SUBMIT: &str = "vulkan.submit";
    pub const PRESENT: &str = "vulkan.present";
    pub const WAIT: &str = "vulkan.wait";
    pub const COMPILE: &str = "vulkan.compile";
    pub const HANG: &str = "vulkan.hang";
    pub const COUNTERS: &str = "vulkan.counters";
    pub const BLOCKED: &str = "cpu.blocked";
    pub const PREEMPTED: &str = "cpu.preempted";

    /// A process's last accounts have this. Without it, the process was killed or the trace is cut.
    pub const FINAL: &str = "final";
    /// This replaces [`FINAL`] in a trace that was converted from a file that is cut off.
    pub const CUT_OFF: &str = "cut_off";
}

/// These tracks go with a track of frames. A suffix tells them apart in a process with several.
pub mod frames {
    pub const TIME: &str = "frame time";
    pub const GPU_BUSY: &str = "frame time: GPU busy";
    pub const STUTTERS: &str = "Stutters";
    /// Both graphs are in this unit, and share their scale.
    pub const UNIT: &str = "ms";

    pub fn in_unit(nanoseconds: u64) -> f64 {
        nanoseconds as f64 / 1e6
    }
}

/// The groups that keep lesser tracks off the first screen. The UI sorts them after `frame time`.
pub mod group {
    pub const ACCOUNTS: &str = "stagelight's accounts";
    pub const HEAPS: &str = "vulkan heaps";
}

/// The instants of hangs and lost devices.
pub mod hang {
    pub const TRACK: &str = "GPU hangs";
    pub const DEVICE_LOST: &str = "Device lost";
    pub const FINISHED: &str = "Finished after all";
    /// An argument has this value when nothing proves another.
    pub const UNKNOWN: &str = "unknown";
}

/// The instants that say which counters are collected, and which are left out.
pub mod notice {
    use crate::facts::CounterNotice;
    use crate::level::Boundary;

    pub const TRACK: &str = "GPU counters";
    const COMMA: &str = ", ";

    pub fn name(notice: &CounterNotice) -> &'static str {
        match notice.left_out {
            Some(_) => "Counters left out",
            None => "Counters",
        }
    }

    pub fn arguments(notice: &CounterNotice) -> Vec<(&'static str, String)> {
        let mut arguments = Vec::new();
        if notice.left_out.is_some() || notice.boundary.is_some() {
            arguments.push(("counters", notice.counters.join(COMMA)));
        }
        // A query can tell these names apart only by this second list.
        let names = notice.counters.iter().map(String::as_str);
        let with_commas: Vec<_> = names.filter(|name| name.contains(COMMA)).collect();
        if !with_commas.is_empty() {
            arguments.push(("names_with_commas", with_commas.join("\n")));
        }
        if notice.left_out.is_some() {
            arguments.push(("reason", notice.explanation.clone()));
            return arguments;
        }
        if notice.boundary.is_some() {
            let boundary = Boundary::from(notice.boundary());
            arguments.push(("summable", notice.summable.join(COMMA)));
            arguments.push(("boundary", boundary.name().into()));
        }
        arguments.push(("disturbs_timing", notice.disturbs_timing.to_string()));
        arguments
    }

    /// Returns what the GPU log and `record` say about counters that are left out.
    pub fn sentence(notice: &CounterNotice) -> String {
        let counters = notice.counters.join(COMMA);
        format!("left out {counters}: {}", notice.explanation)
    }
}
