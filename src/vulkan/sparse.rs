//! Sparse binds take a queue's time, but hold no command buffer and so no timestamp.

use ash::vk;

use super::array;
use super::queue::Queue;
use crate::host::panic::contain;
use crate::producer;
use crate::timeline::{Cause, Census, Level};

/// Counts each batch that binds something as an untimed stage.
pub unsafe extern "system" fn bind<const NEXT: usize>(
    handle: vk::Queue,
    count: u32,
    batches: *const vk::BindSparseInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: valid usage.
    let (queue, result, batches) = unsafe {
        let (queue, next) = Queue::hooked::<vk::PFN_vkQueueBindSparse>(handle, NEXT);
        let result = next(handle, count, batches, fence);
        (queue, result, array(batches, count))
    };
    let demand = producer::demand();
    if queue.is_some() && result == vk::Result::SUCCESS && demand.level.is_some() {
        let mut census = Census::default();
        for batch in batches {
            if batch.buffer_bind_count | batch.image_opaque_bind_count | batch.image_bind_count > 0
            {
                census.count(Level::Submit);
            }
        }
        contain(|| producer::count(demand.epoch, Cause::SparseBind, census));
    }
    result
}
