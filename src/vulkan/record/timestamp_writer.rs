//! Writes a timestamp into a buffer that is being recorded.

use ash::vk;
use stagelight_driver::Family;
use stagelight_format::timeline::MissingCause;

use super::context::RecordingContext;
use super::scope::Scope;
use crate::replay::Mark;
use crate::storage::Queries;

pub struct TimestampWriter<'a> {
    pub(super) context: &'a RecordingContext,
    pub(super) buffer: vk::CommandBuffer,
    pub(super) family: &'a Family,
    pub(super) queries: &'a mut Queries,
    pub(super) scope: &'a Scope,
    pub(super) stopped_by: &'a mut Option<MissingCause>,
    pub(super) too_long: bool,
}

impl TimestampWriter<'_> {
    #[inline(never)]
    pub fn write(&mut self) -> Mark {
        self.write_inline()
    }

    #[inline(always)]
    pub(super) fn write_inline(&mut self) -> Mark {
        let too_long = self.too_long.then_some(MissingCause::BufferTooLong);
        if let Some(cause) = self.stopped_by.or(self.scope.forbidden_by).or(too_long) {
            return Mark::Missing(cause);
        }
        let vk = &self.context.dispatch.vk;
        let quirks = self.context.quirks;
        let views = self.scope.views();
        match self.queries.allocate(quirks.slots(views)) {
            Ok((slot, mark)) => {
                // SAFETY: the buffer is recording, nothing bars a timestamp here, and every
                // execution resets the recording's slots first.
                unsafe { slot.record_timestamp(vk, self.buffer) };
                // SAFETY: the timestamp has just been recorded, with as many slots as the quirks
                // ask.
                unsafe { slot.flush_timestamp(quirks, vk, self.buffer, views) };
                if self.family.copies_results {
                    let breadcrumbs = self.context.storage.breadcrumbs;
                    // SAFETY: a family that copies results is a graphics or a compute family.
                    unsafe { breadcrumbs.follow_timestamp(self.buffer, slot) };
                }
                mark
            }
            Err(cause) => Mark::Missing(*self.stopped_by.insert(cause)),
        }
    }
}
