//! What each queue family lets us do.

use ash::vk::{self, QueueFlags};
use stagelight_format::timeline::MissingCause;

#[derive(Clone, Copy, Debug)]
pub struct Family {
    pub index: u32,
    pub role: &'static str,
    /// The number of this family's first queue among all of its role.
    pub first_of_role: u32,
    /// How many of its queues the program has.
    pub queues: u32,
    pub valid_bits: u32,
    /// Why nothing here can be timed, if so.
    pub untimed: Option<MissingCause>,
    pub reset: Reset,
    /// Whether its command buffers can reset queries.
    pub resets_queries: bool,
    /// Whether its command buffers can copy query results.
    pub copies_results: bool,
}

/// How queries are made ready for a timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    /// This costs the GPU nothing, and the host then reads the results too.
    OnHost,
    /// The queue then also copies the results, if it can.
    OnQueue,
    /// Ahead of time, on another family's queue. Such a query is good for one execution.
    OnOtherQueue,
}

const GENERAL: QueueFlags = flags(&[QueueFlags::GRAPHICS, QueueFlags::COMPUTE]);
const VIDEO: QueueFlags = flags(&[
    QueueFlags::VIDEO_DECODE_KHR,
    QueueFlags::VIDEO_ENCODE_KHR,
    QueueFlags::OPTICAL_FLOW_NV,
]);

const fn flags(all: &[QueueFlags]) -> QueueFlags {
    match all {
        [] => QueueFlags::empty(),
        [first, rest @ ..] => QueueFlags::from_raw(first.as_raw() | flags(rest).as_raw()),
    }
}

impl Family {
    /// Lists a physical device's families, before it is known whether the host can reset queries.
    pub fn all(
        families: &[vk::QueueFamilyProperties],
        requested: &[vk::DeviceQueueCreateInfo],
    ) -> Vec<Self> {
        let describe = |(index, properties): (usize, &vk::QueueFamilyProperties)| {
            let (flags, valid_bits) = (properties.queue_flags, properties.timestamp_valid_bits);
            let earlier = families[..index]
                .iter()
                .filter(|other| role(other.queue_flags) == role(flags));
            let requests = requested
                .iter()
                .filter(|info| info.queue_family_index == index as u32);
            let writes_timestamps =
                valid_bits > 0 && flags.intersects(GENERAL | VIDEO | QueueFlags::TRANSFER);
            let resets_queries = flags.intersects(GENERAL | VIDEO);
            Self {
                index: index as u32,
                role: role(flags),
                first_of_role: earlier.map(|other| other.queue_count).sum(),
                queues: requests.map(|request| request.queue_count).sum(),
                valid_bits,
                untimed: (!writes_timestamps).then_some(MissingCause::NoTimestampsOnQueue),
                reset: if resets_queries {
                    Reset::OnQueue
                } else {
                    Reset::OnOtherQueue
                },
                resets_queries,
                copies_results: flags.intersects(GENERAL),
            }
        };
        families.iter().enumerate().map(describe).collect()
    }

    pub fn needs_other_queue_to_reset(&self) -> bool {
        self.queues > 0 && self.untimed.is_none() && self.reset == Reset::OnOtherQueue
    }
}

fn role(flags: QueueFlags) -> &'static str {
    let roles = [
        (QueueFlags::GRAPHICS, "Graphics"),
        (QueueFlags::COMPUTE, "Compute"),
        (VIDEO, "Video"),
    ];
    let found = roles.iter().find(|(role, _)| flags.intersects(*role));
    found.map_or("Transfer", |(_, name)| name)
}
