//! The words in a trace that are both written and read here. Old traces have them, so they stay.

/// What the names of a process's accounts begin with. All but [`CLOCK_ERROR`] only grow.
pub const ACCOUNT: &str = "stagelight ";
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
/// In its place, where the trace was converted from a file that is cut off.
pub const CUT_OFF: &str = "cut_off";

/// The description of an interned stage that is a frame.
pub const FRAME_KIND: &str = "frame";

/// The names of the tracks of stages and frames.
pub mod track {
    pub const SEPARATOR: &str = " · ";
    /// After the queue's name, for labels that span submissions.
    pub const LABELS: &str = " labels";
    /// Before the queue's name, for frames that a label marks.
    pub const FRAMES_OF: &str = "Frames of ";

    /// The UI cuts names short, so the part that differs most often comes first.
    pub fn name(lane: &str, process: &str, pid: u32, gpu: &str) -> String {
        format!("{lane}{SEPARATOR}{process} {pid}{SEPARATOR}{gpu}")
    }

    /// The lane, the process and the GPU, if [`name`] made it.
    pub fn parts(name: &str, pid: i32) -> Option<[&str; 3]> {
        let (lane, rest) = name.split_once(SEPARATOR)?;
        let (process, gpu) = rest.split_once(&format!(" {pid}{SEPARATOR}"))?;
        Some([lane, process, gpu])
    }
}

/// The extra data of stages and frames.
pub mod extra {
    pub const FRAME: &str = "frame";
    pub const FRAME_ID: &str = "id";
    pub const QUEUE: &str = "queue";
    pub const UNFINISHED: &str = "unfinished";
    /// [`DISPLAY`], [`HOST`] or both.
    pub const WAITS_FOR: &str = "waits_for";
    pub const DISPLAY: &str = "display";
    pub const HOST: &str = "host";
    /// Followed by the counter's name.
    pub const COUNTER: &str = "counter.";
}

/// The categories of slices and instants.
pub mod category {
    pub const SUBMIT: &str = "vulkan.submit";
    pub const PRESENT: &str = "vulkan.present";
    pub const WAIT: &str = "vulkan.wait";
    pub const COMPILE: &str = "vulkan.compile";
    pub const HANG: &str = "vulkan.hang";
    pub const COUNTERS: &str = "vulkan.counters";
}

/// The instants of hangs and lost devices.
pub mod hang {
    pub const TRACK: &str = "GPU hangs";
    pub const DEVICE_LOST: &str = "Device lost";
    /// The value of an argument that nothing proves.
    pub const UNKNOWN: &str = "unknown";
}

/// The instants that say which counters are collected, and which are not.
pub mod notice {
    pub const COLLECTED: &str = "Counters";
    pub const LEFT_OUT: &str = "Counters left out";

    /// A [`list`], as is [`SUMMABLE`].
    pub const COUNTERS: &str = "counters";
    pub const SUMMABLE: &str = "summable";
    /// What [`with_commas`] gives for the counters. Older traces lack it.
    pub const WITH_COMMAS: &str = "names_with_commas";
    pub const BOUNDARY: &str = "boundary";
    pub const DISTURBS_TIMING: &str = "disturbs_timing";
    pub const REASON: &str = "reason";

    /// How the reason begins for the counters of other passes.
    pub const OTHER_PASS: &str = "this is pass ";
    pub const IMPOSSIBLE: &str = "no single pass has them";

    const COMMA: &str = ", ";

    pub fn list(names: &[impl AsRef<str>]) -> String {
        Vec::from_iter(names.iter().map(AsRef::as_ref)).join(COMMA)
    }

    /// The names that a [`list`] does not set apart, one on each line.
    pub fn with_commas(names: &[impl AsRef<str>]) -> Option<String> {
        let names = names.iter().map(AsRef::as_ref);
        let lines = Vec::from_iter(names.filter(|it| it.contains(COMMA)));
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// The names in a [`list`]. Those that are `known` stay whole, commas and all.
    pub fn split<'a>(mut list: &str, known: impl Iterator<Item = &'a str>) -> Vec<String> {
        let known = Vec::from_iter(known.filter(|it| it.contains(COMMA)));
        let mut names = Vec::new();
        while !list.is_empty() {
            let is_next = |name: &&&str| {
                let rest = list.strip_prefix(**name);
                rest.is_some_and(|it| it.is_empty() || it.starts_with(COMMA))
            };
            let whole = known.iter().filter(is_next).map(|it| it.len()).max();
            let (name, rest) = list.split_at(whole.or(list.find(COMMA)).unwrap_or(list.len()));
            names.push(name.to_owned());
            list = rest.trim_start_matches(COMMA);
        }
        names
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn a_list_gives_back_names_with_commas_and_those_that_only_begin_like_them() {
            let names = ["hits, all", "hits", "allocations", "hits, all, L2", "all"];
            let known = with_commas(&names).unwrap();
            assert_eq!(split(&list(&names), known.lines()), names);
            assert_eq!(with_commas(&["hits", "a,b"]), None);
        }
    }
}
