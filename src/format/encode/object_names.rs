//! Encodes the debug names of command buffers and render passes, which Perfetto puts into the
//! columns `command_buffer_name` and `render_pass_name` of every stage within them.
//!
//! Perfetto keeps one name for each handle, whatever the process, until it is given another. So a
//! name is given each time that its object begins to run, and is emptied once the handle has gone
//! to an object without one.

use rustc_hash::FxHashMap;
use stagelight_protos::fields::{TracePacket, VkDebugUtilsObjectName, VulkanApiEvent};

use super::stages::BatchPackets;
use super::wire::Encoder;
use crate::timeline::{Kind, Lane, Stage};

/// No more objects than this get a name. The others still have it on their own slices.
const MOST_NAMED: usize = 1 << 16;

/// These are values of `VkObjectType`.
const COMMAND_BUFFER: u32 = 6;
const RENDER_PASS: u32 = 18;

/// Holds each object that has a name in the trace, by its type and handle, with the last submission
/// in which it had it.
#[derive(Default)]
pub struct ObjectNames(FxHashMap<(u32, u64), u32>);

pub struct ObjectName<'a> {
    object_type: u32,
    handle: u64,
    name: &'a str,
}

impl ObjectNames {
    /// Returns the names that must be written before the stage, at the time of its start.
    #[inline]
    pub fn before<'a>(
        &mut self,
        packets: &BatchPackets<'a>,
        stage: &Stage,
    ) -> [Option<ObjectName<'a>>; 2] {
        if !stage.has_debug_name && self.0.is_empty() || stage.lane != Lane::Work {
            return [None, None];
        }
        let name = packets.batch.text.get(stage.name);
        [
            (COMMAND_BUFFER, stage.command_buffer, Kind::CommandBuffer),
            (RENDER_PASS, stage.render_pass, Kind::RenderPass),
        ]
        .map(|(object_type, handle, kind)| {
            let key = (object_type, handle);
            let name = if stage.kind == kind && stage.has_debug_name && handle != 0 {
                let has_room = self.0.len() < MOST_NAMED || self.0.contains_key(&key);
                has_room.then(|| self.0.insert(key, stage.submission))?;
                name
            } else {
                self.0
                    .get(&key)
                    .filter(|&&named_in| named_in != stage.submission)?;
                self.0.remove(&key);
                ""
            };
            Some(ObjectName {
                object_type,
                handle,
                name,
            })
        })
    }
}

impl ObjectName<'_> {
    pub fn write(&self, packet: &mut Encoder, pid: u32) {
        packet.message(TracePacket::VulkanApiEvent, |event| {
            event.message(VulkanApiEvent::VkDebugUtilsObjectName, |object| {
                object.uint(VkDebugUtilsObjectName::Pid, pid);
                object.uint(VkDebugUtilsObjectName::ObjectType, self.object_type);
                object.uint(VkDebugUtilsObjectName::Object, self.handle);
                object.text(VkDebugUtilsObjectName::ObjectName, self.name);
            });
        });
    }
}
