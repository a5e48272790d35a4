//! Sparse binds take a queue's time, but hold no command buffer and so no timestamp.

use ash::vk;
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Level, MissingCause, StageCounts, Topic};
use stagelight_runtime::host::lock;
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer;

use crate::events::calls::{SUBMIT, Stopwatch};
use crate::queue::Queue;

/// Counts each batch that binds something as an untimed stage.
pub unsafe extern "system" fn bind<const NEXT: usize>(
    handle: vk::Queue,
    count: u32,
    batches: *const vk::BindSparseInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: valid usage.
    let ((queue, next), infos) = unsafe {
        let hooked = Queue::hooked::<vk::PFN_vkQueueBindSparse>(handle, NEXT);
        (hooked, array(batches, count))
    };
    let (watch, demand) = (Stopwatch::start(Topic::Calls), producer::demand());
    if let Some(queue) = queue.filter(|_| demand.follows_signals()) {
        let order = &lock(&queue.submitter).order;
        // SAFETY: valid usage.
        contain(|| unsafe { order.follow_sparse((queue, demand.epoch), infos, fence) });
    }
    // SAFETY: the program's own call.
    let result = unsafe { next(handle, count, batches, fence) };
    let Some(queue) = queue else {
        return result;
    };
    if result == vk::Result::SUCCESS && demand.level.is_some() {
        let mut census = StageCounts::default();
        for batch in infos {
            if batch.buffer_bind_count | batch.image_opaque_bind_count | batch.image_bind_count > 0
            {
                census.count(Level::Submit);
            }
        }
        contain(|| producer::count(demand.epoch, MissingCause::SparseBind, census));
    }
    watch.finish(&queue.device, (NEXT, SUBMIT), result, |_| {})
}
