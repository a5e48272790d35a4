//! Turns submissions into batches, and checks what can be checked before they run.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;

use super::clock::now_ns;
use super::command::{CommandBuffer, Recording};
use super::device::{Queue, State};
use super::features::Feature;
use super::ffi::{self, Chain};
use super::log;
use super::objects::Objects;
use super::sync::{Fence, Semaphore};
use crate::Extension;
use crate::cost::LAUNCH_LATENCY_NS;

#[derive(Default)]
pub struct Batch {
    /// Each with the value to reach, which is 1 for a binary semaphore.
    pub waits: Vec<(vk::Semaphore, u64)>,
    pub signals: Vec<(vk::Semaphore, u64)>,
    pub recordings: Vec<Arc<Recording>>,
    pub fence: vk::Fence,
    pub counter_pass: u32,
    pub device_masks: Vec<u32>,
    pub chain: Vec<i32>,
    pub origin: Origin,
    /// For a present, the numbers of its frames.
    pub frames: Vec<u64>,
    pub boundary: Option<(vk::FrameBoundaryFlagsEXT, u64)>,
    protected: bool,
}

/// The call that brought a batch.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub call: &'static str,
    pub number: u64,
    pub thread: i32,
    pub submit_ns: u64,
    /// The first tick at which the batch may start.
    pub launched_at: u64,
}

impl Batch {
    pub fn new(chain: Chain) -> Self {
        let performance = chain.get::<vk::PerformanceQuerySubmitInfoKHR>();
        let boundary = chain.get::<vk::FrameBoundaryEXT>();
        Self {
            boundary: boundary.map(|it| (it.flags, it.frame_id)),
            counter_pass: performance.map_or(0, |it| it.counter_pass_index),
            chain: match log::is_recording() {
                true => chain.raw_types(),
                false => Vec::new(),
            },
            ..Self::default()
        }
    }

    /// Reads semaphores whose values come in the chain. Missing values are left at [`NO_VALUE`].
    ///
    /// # Safety
    /// The chain's structures must meet Vulkan's contract.
    unsafe fn with_semaphores(
        chain: Chain,
        waits: &[vk::Semaphore],
        signals: &[vk::Semaphore],
    ) -> Self {
        let values = chain.get::<vk::TimelineSemaphoreSubmitInfo>();
        let values = values.copied().unwrap_or_default();
        let pair = |semaphores: &[vk::Semaphore], values, count| {
            let complete = count as usize == semaphores.len();
            // SAFETY: the caller's promise.
            let values = unsafe { ffi::slice(values, if complete { count } else { 0 }) };
            let values = values.iter().copied().chain(std::iter::repeat(NO_VALUE));
            semaphores.iter().copied().zip(values).collect()
        };
        Self {
            waits: pair(
                waits,
                values.p_wait_semaphore_values,
                values.wait_semaphore_value_count,
            ),
            signals: pair(
                signals,
                values.p_signal_semaphore_values,
                values.signal_semaphore_value_count,
            ),
            ..Self::new(chain)
        }
    }
}

/// No real timeline gets this far. One short of the maximum, which programs do use.
const NO_VALUE: u64 = u64::MAX - 1;

fn recordings(buffers: impl Iterator<Item = vk::CommandBuffer>, call: &str) -> Vec<Arc<Recording>> {
    buffers
        // SAFETY: Vulkan's contract makes each a handle of this driver.
        .filter_map(|buffer| unsafe { CommandBuffer::from_handle(buffer) }.executable(call))
        .collect()
}

pub unsafe extern "system" fn submit(
    queue: &Queue,
    count: u32,
    infos: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    const CALL: &str = "vkQueueSubmit";
    let _visit = queue.enter(CALL);
    // SAFETY: Vulkan's contract.
    let batches = unsafe {
        ffi::slice(infos, count).iter().map(|info| {
            let chain = Chain::new(info.p_next);
            let mut batch = Batch::with_semaphores(
                chain,
                ffi::slice(info.p_wait_semaphores, info.wait_semaphore_count),
                ffi::slice(info.p_signal_semaphores, info.signal_semaphore_count),
            );
            let buffers = ffi::slice(info.p_command_buffers, info.command_buffer_count);
            batch.recordings = recordings(buffers.iter().copied(), CALL);
            let protection = chain.get::<vk::ProtectedSubmitInfo>();
            batch.protected = protection.is_some_and(|it| it.protected_submit != vk::FALSE);
            if let Some(group) = chain.get::<vk::DeviceGroupSubmitInfo>() {
                require!(
                    group.command_buffer_count == info.command_buffer_count
                        && group.wait_semaphore_count == info.wait_semaphore_count
                        && group.signal_semaphore_count == info.signal_semaphore_count,
                    "{CALL}: the counts of VkDeviceGroupSubmitInfo do not match those of its batch"
                );
                let masks = group.p_command_buffer_device_masks;
                batch.device_masks = ffi::slice(masks, group.command_buffer_count).to_vec();
            }
            batch
        })
    };
    enqueue(queue, batches, fence, CALL)
}

pub unsafe extern "system" fn submit2(
    queue: &Queue,
    count: u32,
    infos: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    const CALL: &str = "vkQueueSubmit2";
    let _visit = queue.enter(CALL);
    queue
        .device
        .enabled
        .require(Feature::Synchronization2, CALL);
    let pairs = |infos: &[vk::SemaphoreSubmitInfo]| {
        infos.iter().map(|it| (it.semaphore, it.value)).collect()
    };
    // SAFETY: Vulkan's contract.
    let batches = unsafe {
        ffi::slice(infos, count).iter().map(|info| {
            let waits = ffi::slice(info.p_wait_semaphore_infos, info.wait_semaphore_info_count);
            let signals = ffi::slice(
                info.p_signal_semaphore_infos,
                info.signal_semaphore_info_count,
            );
            let buffers = ffi::slice(info.p_command_buffer_infos, info.command_buffer_info_count);
            let masks = buffers.iter().map(|it| it.device_mask);
            Batch {
                waits: pairs(waits),
                signals: pairs(signals),
                recordings: recordings(buffers.iter().map(|it| it.command_buffer), CALL),
                protected: info.flags.contains(vk::SubmitFlags::PROTECTED),
                device_masks: match masks.clone().any(|mask| mask != 0) {
                    true => masks.collect(),
                    false => Vec::new(),
                },
                ..Batch::new(Chain::new(info.p_next))
            }
        })
    };
    enqueue(queue, batches, fence, CALL)
}

pub unsafe extern "system" fn bind_sparse(
    queue: &Queue,
    count: u32,
    infos: *const vk::BindSparseInfo,
    fence: vk::Fence,
) -> vk::Result {
    const CALL: &str = "vkQueueBindSparse";
    let _visit = queue.enter(CALL);
    let family = queue.device.gpu.card.families[queue.family as usize];
    require!(
        family.flags.contains(vk::QueueFlags::SPARSE_BINDING),
        "{CALL}: family {} does not support it",
        queue.family
    );
    // SAFETY: Vulkan's contract.
    let batches = unsafe {
        ffi::slice(infos, count).iter().map(|info| {
            Batch::with_semaphores(
                Chain::new(info.p_next),
                ffi::slice(info.p_wait_semaphores, info.wait_semaphore_count),
                ffi::slice(info.p_signal_semaphores, info.signal_semaphore_count),
            )
        })
    };
    enqueue(queue, batches, fence, CALL)
}

fn enqueue(
    queue: &Queue,
    batches: impl ExactSizeIterator<Item = Batch>,
    fence: vk::Fence,
    call: &'static str,
) -> vk::Result {
    let device = queue.device;
    let mut state = device.lock(call);
    if state.lost {
        return vk::Result::ERROR_DEVICE_LOST;
    }
    let submit_ns = now_ns();
    let launched_at = {
        let mut gpu = device.gpu.lock();
        if gpu.faults.fail_empty_submits && batches.len() == 0 {
            return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
        }
        if gpu.faults.failing_submits > 0 {
            gpu.faults.failing_submits -= 1;
            return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
        }
        gpu.clock.elapsed_at(submit_ns + LAUNCH_LATENCY_NS) + 1
    };
    let origin = Origin {
        call,
        number: state.submit_count,
        thread: if log::is_recording() {
            log::thread_id()
        } else {
            0
        },
        submit_ns,
        launched_at,
    };
    state.submit_count += 1;

    if fence != vk::Fence::null()
        && let Ok(found) = state.objects.get(fence, call)
    {
        match std::mem::replace(found, Fence::Pending) {
            Fence::Unsignalled => {}
            Fence::Pending => violation!("{call}: fence {fence:?} is already pending"),
            Fence::Signalled => violation!("{call}: fence {fence:?} is already signalled"),
        }
    }

    let was_idle = state.timelines[queue.slot].is_idle();
    // The fence of a call with no batch still waits its turn.
    let stand_in = (batches.len() == 0).then(Batch::default);
    let mut batches = batches.chain(stand_in).peekable();
    while let Some(mut batch) = batches.next() {
        batch.origin = origin;
        if batches.peek().is_none() {
            batch.fence = fence;
        }
        admit_semaphores(&mut batch, &mut state.objects);
        admit_recordings(&batch, queue, &state.objects);
        state.timelines[queue.slot].push(batch);
    }
    drop(state);
    // A busy queue's next batch is looked at when the one before it ends.
    if was_idle {
        device.work_arrived.notify_one();
    }
    vk::Result::SUCCESS
}

pub const PRESENT: &str = "vkQueuePresentKHR";

/// A present takes its turn in the queue, but is no submission: it has no number and cannot fail.
pub fn enqueue_present(queue: &Queue, state: &mut State, mut batch: Batch) {
    batch.origin.call = PRESENT;
    batch.origin.launched_at = queue.device.gpu.lock().elapsed_now() + 1;
    admit_semaphores(&mut batch, &mut state.objects);
    admit_recordings(&batch, queue, &state.objects);
    state.timelines[queue.slot].push(batch);
    queue.device.work_arrived.notify_one();
}

fn admit_semaphores(batch: &mut Batch, objects: &mut Objects) {
    let call = batch.origin.call;
    for (list, signalling) in [(&mut batch.waits, false), (&mut batch.signals, true)] {
        list.retain_mut(|(handle, value)| {
            let Ok(semaphore) = objects.get::<Semaphore>(*handle, call) else {
                return false;
            };
            if semaphore.is_timeline {
                require!(
                    *value != NO_VALUE,
                    "{call}: timeline semaphore values are missing, or their count does not match"
                );
                return *value != NO_VALUE;
            }
            *value = 1;
            match (
                std::mem::replace(&mut semaphore.will_be_signalled, signalling),
                signalling,
            ) {
                (false, false) => violation!("{call}: nothing signals binary semaphore {handle:?}"),
                (true, true) => {
                    violation!("{call}: binary semaphore {handle:?} is signalled twice")
                }
                _ => {}
            }
            true
        });
    }
}

fn admit_recordings(batch: &Batch, queue: &Queue, objects: &Objects) {
    let call = batch.origin.call;
    if batch.boundary.is_some() {
        (queue.device.enabled).require_extension(Extension::FrameBoundary, call);
    }
    require!(
        !batch.protected || queue.flags.contains(vk::DeviceQueueCreateFlags::PROTECTED),
        "{call}: a protected batch on an unprotected queue"
    );
    let mut masks = batch.device_masks.iter();
    require!(
        masks.all(|&mask| queue.device.is_valid_mask(mask)),
        "{call}: a device mask names a card outside the group"
    );
    let mut suspended = false;
    for primary in &batch.recordings {
        let buffer = primary.buffer;
        require!(!primary.is_secondary, "{call}: {buffer:?} is a secondary");
        require!(
            primary.family == queue.family,
            "{call}: {buffer:?} is of family {}, the queue of family {}",
            primary.family,
            queue.family
        );
        require!(
            primary.protected == batch.protected,
            "{call}: {buffer:?} mixes protected and unprotected work in a batch"
        );
        suspended = primary.follow_suspension(suspended, call);
        primary.visit(&mut |recording| admit(recording, objects, call));
    }
    require!(
        !suspended,
        "{call}: a suspended render pass is not resumed in its batch"
    );
}

fn admit(recording: &Recording, objects: &Objects, call: &str) {
    use vk::CommandBufferUsageFlags as Usage;
    let buffer = recording.buffer;
    require!(
        recording.pending.fetch_add(1, Relaxed) == 0
            || recording.usage.contains(Usage::SIMULTANEOUS_USE),
        "{call}: {buffer:?} is already pending, and is not for simultaneous use"
    );
    let spent = match recording.usage.contains(Usage::ONE_TIME_SUBMIT) {
        true => recording.spent.swap(true, Relaxed),
        false => recording.spent.load(Relaxed),
    };
    require!(
        !spent,
        "{call}: {buffer:?} is not executable: it was reset or freed, or was for one submission"
    );
    let mut handles = recording.handles();
    if let Some(gone) = handles.find(|&it| !objects.unchanged_since(it, recording.creation_mark)) {
        violation!("{call}: {buffer:?} is not executable: it uses {gone:#x}, which was destroyed");
    }
}
