//! Has a trace say what it was recorded with, and on what.

use std::sync::{Arc, OnceLock};

use stagelight_format::encode::about::Setup;
use stagelight_format::encode::tracks::TrackPackets;
use stagelight_format::facts::about::Note;
use stagelight_format::timeline::{Level, QueueInfo};

use crate::host;
use crate::producer::sdk::Tracer;

/// `record` hands over the user's notes when the process greets it.
pub static NOTES: OnceLock<Vec<Note>> = OnceLock::new();

/// Holds a queue of each GPU that the session has told of.
#[derive(Default)]
pub struct About(Vec<Arc<QueueInfo>>);

impl About {
    pub fn has_told_of(&self, queue: &QueueInfo) -> bool {
        self.0.iter().any(|known| known.gpu_id == queue.gpu_id)
    }

    pub fn tell_of(
        &mut self,
        packets: &mut TrackPackets<Tracer>,
        level: Level,
        queue: &Arc<QueueInfo>,
    ) {
        let setup = Setup {
            level,
            queue,
            ordinal: self.0.len() + 1,
        };
        packets.about_as_instant(&setup, notes(), host::boot_time());
        packets.about_as_attributes(&setup, notes(), host::boot_time());
        if packets.group.is_whole() {
            self.0.push(queue.clone());
        }
    }

    /// A ring buffer may have lost the first telling by the end of the session.
    pub fn repeat(&self, packets: &mut TrackPackets<Tracer>, level: Level) {
        for (ordinal, queue) in (1..).zip(&self.0) {
            packets.about_as_attributes(
                &Setup {
                    level,
                    queue,
                    ordinal,
                },
                notes(),
                host::boot_time(),
            );
        }
    }
}

fn notes() -> &'static [Note] {
    NOTES.get().map_or(&[], Vec::as_slice)
}
