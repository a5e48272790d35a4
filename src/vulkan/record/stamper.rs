//! Writes a timestamp into a buffer that is being recorded.

use ash::vk;
use stagelight_driver::Family;
use stagelight_format::timeline::MissingCause;

use super::Scope;
use crate::device::Device;
use crate::replay::Mark;
use crate::storage::Queries;

pub struct Stamper<'a> {
    pub(super) device: &'a Device,
    pub(super) buffer: vk::CommandBuffer,
    pub(super) family: &'a Family,
    pub(super) queries: &'a mut Queries,
    pub(super) scope: &'a Scope,
    pub(super) gate: &'a mut Option<MissingCause>,
    pub(super) too_long: bool,
}

impl Stamper<'_> {
    #[inline(never)]
    pub fn write(&mut self) -> Mark {
        self.write_inline()
    }

    #[inline(always)]
    pub(super) fn write_inline(&mut self) -> Mark {
        let too_long = self.too_long.then_some(MissingCause::BufferTooLong);
        if let Some(cause) = self.gate.or(self.scope.barred).or(too_long) {
            return Mark::Missing(cause);
        }
        let (vk, quirks) = (&self.device.vk, self.device.quirks);
        let views = self.scope.views();
        match self.queries.allocate(quirks.slots(views)) {
            Ok((slot, mark)) => {
                // SAFETY: the buffer is recording, nothing bars a timestamp here, and every
                // execution resets the recording's slots first.
                unsafe {
                    slot.record_timestamp(vk, self.buffer);
                    slot.flush_timestamp(quirks, vk, self.buffer, views);
                    if self.family.copies_results {
                        self.device.trail.follow_timestamp(self.buffer, slot);
                    }
                }
                mark
            }
            Err(cause) => Mark::Missing(*self.gate.insert(cause)),
        }
    }
}
