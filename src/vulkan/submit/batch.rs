//! What `VkSubmitInfo` and `VkSubmitInfo2` have in common.

use std::ffi::c_void;

use ash::vk;
use stagelight_driver::chain::{self, ChainCopy};
use stagelight_driver::ffi::array;

/// Each `unsafe` method needs the batch to be valid.
#[allow(clippy::missing_safety_doc)]
pub trait SubmitBatch: Copy + Default {
    /// What stands for one command buffer.
    type Entry: Copy;

    fn buffer(entry: &Self::Entry) -> vk::CommandBuffer;
    fn entry(buffer: vk::CommandBuffer) -> Self::Entry;
    unsafe fn entries(&self) -> &[Self::Entry];
    fn chain(&self) -> *const c_void;
    /// Returns the semaphores that the batch waits for and those that it signals, with the values
    /// of timelines.
    unsafe fn semaphores(&self) -> [impl Iterator<Item = (vk::Semaphore, u64)>; 2];
    unsafe fn is_protected(&self) -> bool;
    /// Returns the device mask of each buffer, where those stand apart from the entries.
    unsafe fn device_masks(&self) -> &[u32];
    /// Whether it has to keep its number of buffers.
    unsafe fn has_fixed_buffer_count(&self) -> bool;
    /// Replaces the buffers. `masks` has a device mask for each. The result must be kept while
    /// the batch is in use.
    unsafe fn set_entries(&mut self, entries: &[Self::Entry], masks: &[u32]) -> Option<ChainCopy>;
    fn lists(all: &mut BatchLists) -> (&mut Vec<Self>, &mut Vec<Self::Entry>);
}

/// Has room for the batches and the entries of either kind of call.
#[derive(Default)]
pub struct BatchLists {
    batches: Vec<vk::SubmitInfo<'static>>,
    entries: Vec<vk::CommandBuffer>,
    batches2: Vec<vk::SubmitInfo2<'static>>,
    entries2: Vec<vk::CommandBufferSubmitInfo<'static>>,
}

type Group<'a> = vk::DeviceGroupSubmitInfo<'a>;

/// Pairs the semaphores that a batch waits for, and those that it signals, with their values.
///
/// # Safety
/// The chain and the arrays are valid, and outlive the result.
pub unsafe fn with_values<'a>(
    chain: *const c_void,
    waits: &'a [vk::Semaphore],
    signals: &'a [vk::Semaphore],
) -> [impl Iterator<Item = (vk::Semaphore, u64)> + use<'a>; 2] {
    // SAFETY: the caller guarantees a valid chain.
    let timelines = unsafe { chain::find::<vk::TimelineSemaphoreSubmitInfo>(chain) };
    let timelines = timelines.copied().unwrap_or_default();
    // SAFETY: each array of a valid structure is null or as long as its count says.
    let (wait_values, signal_values) = unsafe {
        (
            array::<'a>(
                timelines.p_wait_semaphore_values,
                timelines.wait_semaphore_value_count,
            ),
            array::<'a>(
                timelines.p_signal_semaphore_values,
                timelines.signal_semaphore_value_count,
            ),
        )
    };
    [(waits, wait_values), (signals, signal_values)].map(|(semaphores, values)| {
        let values = values.iter().copied().chain(std::iter::repeat(0));
        semaphores.iter().copied().zip(values)
    })
}

impl SubmitBatch for vk::SubmitInfo<'static> {
    type Entry = vk::CommandBuffer;

    fn buffer(entry: &Self::Entry) -> vk::CommandBuffer {
        *entry
    }

    fn entry(buffer: vk::CommandBuffer) -> Self::Entry {
        buffer
    }

    unsafe fn entries(&self) -> &[Self::Entry] {
        // SAFETY: the caller's promise.
        unsafe { array(self.p_command_buffers, self.command_buffer_count) }
    }

    fn chain(&self) -> *const c_void {
        self.p_next
    }

    unsafe fn semaphores(&self) -> [impl Iterator<Item = (vk::Semaphore, u64)>; 2] {
        // SAFETY: a valid batch has a valid chain, and arrays that are as long as their counts say.
        unsafe {
            let waits = array(self.p_wait_semaphores, self.wait_semaphore_count);
            let signals = array(self.p_signal_semaphores, self.signal_semaphore_count);
            with_values(self.p_next, waits, signals)
        }
    }

    unsafe fn is_protected(&self) -> bool {
        // SAFETY: the caller's promise.
        let protection = unsafe { chain::find::<vk::ProtectedSubmitInfo>(self.p_next) };
        protection.is_some_and(|info| info.protected_submit != vk::FALSE)
    }

    unsafe fn device_masks(&self) -> &[u32] {
        // SAFETY: a valid batch has a valid chain, and arrays that are as long as their counts say.
        unsafe {
            chain::find::<Group>(self.p_next).map_or(&[], |group| {
                array(
                    group.p_command_buffer_device_masks,
                    group.command_buffer_count,
                )
            })
        }
    }

    unsafe fn has_fixed_buffer_count(&self) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            chain::find::<Group>(self.p_next).is_some()
                && ChainCopy::changing(self.p_next, |_: &mut Group| ()).is_none()
        }
    }

    unsafe fn set_entries(&mut self, entries: &[Self::Entry], masks: &[u32]) -> Option<ChainCopy> {
        self.command_buffer_count = entries.len() as u32;
        self.p_command_buffers = entries.as_ptr();
        // SAFETY: the caller's promise.
        let mut copy = unsafe {
            chain::find::<Group>(self.p_next)?;
            ChainCopy::changing(self.p_next, |group: &mut Group| {
                group.command_buffer_count = entries.len() as u32;
                group.p_command_buffer_device_masks = masks.as_ptr();
            })?
        };
        self.p_next = copy.head();
        Some(copy)
    }

    fn lists(all: &mut BatchLists) -> (&mut Vec<Self>, &mut Vec<Self::Entry>) {
        (&mut all.batches, &mut all.entries)
    }
}

impl SubmitBatch for vk::SubmitInfo2<'static> {
    type Entry = vk::CommandBufferSubmitInfo<'static>;

    fn buffer(entry: &Self::Entry) -> vk::CommandBuffer {
        entry.command_buffer
    }

    fn entry(buffer: vk::CommandBuffer) -> Self::Entry {
        Self::Entry::default().command_buffer(buffer)
    }

    unsafe fn entries(&self) -> &[Self::Entry] {
        // SAFETY: the caller's promise.
        unsafe { array(self.p_command_buffer_infos, self.command_buffer_info_count) }
    }

    fn chain(&self) -> *const c_void {
        self.p_next
    }

    unsafe fn semaphores(&self) -> [impl Iterator<Item = (vk::Semaphore, u64)>; 2] {
        let waits = (self.p_wait_semaphore_infos, self.wait_semaphore_info_count);
        let signals = (
            self.p_signal_semaphore_infos,
            self.signal_semaphore_info_count,
        );
        // SAFETY: the caller's promise.
        let both = [waits, signals].map(|(infos, count)| unsafe { array(infos, count) });
        both.map(|infos| infos.iter().map(|info| (info.semaphore, info.value)))
    }

    unsafe fn is_protected(&self) -> bool {
        self.flags.contains(vk::SubmitFlags::PROTECTED)
    }

    unsafe fn device_masks(&self) -> &[u32] {
        &[]
    }

    unsafe fn has_fixed_buffer_count(&self) -> bool {
        false
    }

    unsafe fn set_entries(&mut self, entries: &[Self::Entry], _: &[u32]) -> Option<ChainCopy> {
        self.command_buffer_info_count = entries.len() as u32;
        self.p_command_buffer_infos = entries.as_ptr();
        None
    }

    fn lists(all: &mut BatchLists) -> (&mut Vec<Self>, &mut Vec<Self::Entry>) {
        (&mut all.batches2, &mut all.entries2)
    }
}
