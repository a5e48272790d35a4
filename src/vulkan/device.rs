//! Our state for a logical device, and the look-ups with which every hook begins.

use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use stagelight_runtime::Progress;
use stagelight_runtime::host::{self, lock};

use crate::clock::DeviceClock;
use crate::counters::Counters;
use crate::device_info::{DeviceInfo, Loss};
use crate::dispatch::Dispatch;
use crate::display::Display;
use crate::events::Events;
use crate::handle_map::HandleMap;
use crate::loader;
use crate::objects::Objects;
use crate::queue::Queue;
use crate::readback::ReadbackContext;
use crate::record::{
    CommandBuffer, CommandBufferState, CommandPools, RecordingContext, UnknownCommands,
};
use crate::storage::Storage;
use crate::submit::SubmitContext;

static DEVICES: HandleMap<Arc<Device>, 64> = HandleMap::new();
static QUEUES: HandleMap<DeviceQueue, 256> = HandleMap::new();

/// All the subsystems of one device. Only the top floor sees them together.
pub struct Device {
    pub dispatch: Arc<Dispatch>,
    pub info: DeviceInfo,
    pub loss: Loss,
    pub recording: Arc<RecordingContext>,
    pub command_pools: CommandPools,
    pub unknown_commands: UnknownCommands,
    pub events: Events,
    pub display: Display,
    clock: DeviceClock,
    queues: Mutex<Vec<Arc<Queue>>>,
}

/// A queue with the device that it belongs to.
pub struct DeviceQueue {
    pub device: Arc<Device>,
    pub queue: Arc<Queue>,
}

impl Device {
    pub fn new(
        info: DeviceInfo,
        recording: RecordingContext,
        clock: DeviceClock,
        display: Display,
    ) -> Self {
        Self {
            dispatch: recording.dispatch.clone(),
            info,
            loss: Loss::default(),
            recording: Arc::new(recording),
            command_pools: CommandPools::default(),
            unknown_commands: UnknownCommands::default(),
            events: Events::default(),
            display,
            clock,
            queues: Mutex::default(),
        }
    }

    /// Lets hooks find the device.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn register(self: &Arc<Self>) {
        // SAFETY: the caller guarantees a live handle.
        let key = unsafe { loader::dispatch_key(self.dispatch.vk.handle()) };
        DEVICES.insert(key, Arc::new(self.clone()));
    }

    /// # Safety
    /// `handle` is live, and nothing that [`Self::of`] has returned for it is used again.
    pub unsafe fn unregister(handle: vk::Device) {
        // SAFETY: the caller guarantees a live handle.
        DEVICES.remove(unsafe { loader::dispatch_key(handle) });
    }

    /// # Safety
    /// `handle` is a device, or its queue or command buffer, and lives while the result is in use.
    #[inline]
    pub unsafe fn of<'a>(handle: impl Handle) -> Option<&'a Arc<Self>> {
        // SAFETY: the handle is live, and an entry is removed only when its device is destroyed.
        unsafe { DEVICES.get(loader::dispatch_key(handle)) }
    }

    /// Returns the device of a hooked call, and the function to forward the call to.
    ///
    /// # Safety
    /// The hook with this index has been called for `handle`, which is live, and `F` is its type.
    #[inline]
    pub unsafe fn hooked<'a, F: Copy>(handle: impl Handle, hook: usize) -> (&'a Arc<Self>, F) {
        // SAFETY: hooks are handed out only for registered devices, which stay so until destroyed.
        let device = unsafe { Self::of(handle).unwrap_unchecked() };
        // SAFETY: the caller is that hook, and has given its type.
        (device, unsafe { device.dispatch.next(hook) })
    }

    pub fn storage(&self) -> &Arc<Storage> {
        &self.recording.storage
    }

    pub fn objects(&self) -> &Objects {
        &self.recording.objects
    }

    pub fn counters(&self) -> &Counters {
        &self.recording.counters
    }

    /// Returns a copy of the list of queues, so that the caller holds no lock.
    pub fn queues(&self) -> Vec<Arc<Queue>> {
        lock(&self.queues).clone()
    }

    /// Starts to follow a queue, unless the program has asked for it before.
    ///
    /// # Safety
    /// The device is live, and has just returned `handle` for `info`.
    pub unsafe fn add_queue(self: &Arc<Self>, handle: vk::Queue, info: &vk::DeviceQueueInfo2) {
        let Some(&family) = self.info.families.get(info.queue_family_index as usize) else {
            return;
        };
        if handle.is_null() || host::exit::is_forked() {
            return;
        }
        let mut queues = lock(&self.queues);
        // SAFETY: a queue's entry is removed only when its device is destroyed.
        if unsafe { QUEUES.get(handle.as_raw()) }.is_some() {
            return;
        }
        // A family counts its protected queues apart from the others.
        let is_protected = info.flags.contains(vk::DeviceQueueCreateFlags::PROTECTED);
        let suffix = if is_protected { " protected" } else { "" };
        let number = family.first_of_role + info.queue_index;
        let name = format!("{} {number}{suffix}", family.role);
        let queue = Arc::new(Queue::new(
            family,
            self.info.new_track(name, handle.as_raw()),
        ));
        let entry = DeviceQueue {
            device: self.clone(),
            queue: queue.clone(),
        };
        QUEUES.insert(handle.as_raw(), Arc::new(entry));
        queues.push(queue);
    }

    /// Forgets the device's queues and command buffers. If the GPU is still busy, our Vulkan
    /// objects are left for the driver to free along with the program's.
    ///
    /// # Safety
    /// The device is about to be destroyed, and the worker has let go of it. `gpu` is true to the
    /// state of our submissions.
    pub unsafe fn release(&self, gpu: Progress) {
        // SAFETY: nothing may use a device's pools during its destruction.
        unsafe { self.command_pools.forget_all() };
        for queue in lock(&self.queues).drain(..) {
            QUEUES.remove(queue.info.handle);
            // Only a thread that was ended in the middle of a submit can still hold this lock.
            if gpu == Progress::Idle
                && let Ok(mut submitter) = queue.submitter.try_lock()
            {
                // SAFETY: the GPU has finished our submissions, and there will be no more.
                unsafe { submitter.helper_pool.destroy(&self.dispatch.vk) };
            }
        }
        // SAFETY: the device has not been destroyed yet.
        unsafe { self.counters().profiling_lock.release_if_unused() };
        if gpu == Progress::Idle {
            // SAFETY: the GPU has finished our submissions, and the command buffers are forgotten.
            unsafe { self.storage().destroy() };
        }
    }

    /// Gathers what submitting to one of the device's queues needs.
    #[inline]
    pub fn submit_context<'a>(&'a self, queue: &'a Queue) -> SubmitContext<'a> {
        SubmitContext {
            dispatch: &self.dispatch,
            device: &self.info,
            storage: self.storage(),
            counters: self.counters(),
            frames: &self.events.frames,
            signals: &self.events.signals,
            family: &queue.family,
            info: &queue.info,
            in_flight: &queue.in_flight,
        }
    }

    /// Gathers what reading back one of the device's queues needs.
    pub fn readback_context<'a>(&'a self, queue: &'a Queue) -> ReadbackContext<'a> {
        ReadbackContext {
            dispatch: &self.dispatch,
            quirks: self.info.quirks,
            loss: &self.loss,
            clock: &self.clock,
            storage: self.storage(),
            frames: &self.events.frames,
            family: &queue.family,
            info: &queue.info,
            in_flight: &queue.in_flight,
            reader: &queue.reader,
        }
    }
}

/// Finds a queue. The child of a fork finds none, because its locks may be held for ever.
///
/// # Safety
/// The queue's device lives while the result is in use.
pub unsafe fn find_queue<'a>(handle: vk::Queue) -> Option<&'a Queue> {
    // SAFETY: a queue's entry is removed only when its device is destroyed.
    let entry = unsafe { QUEUES.get(handle.as_raw()) }?;
    (!host::exit::is_forked()).then_some(&entry.queue)
}

/// Returns our state for the queue of a hooked call, and the function to forward the call to.
///
/// # Safety
/// The hook with this index has been called for `handle`, which is live, and `F` is its type.
#[inline]
pub unsafe fn hooked_queue<'a, F: Copy>(
    handle: vk::Queue,
    hook: usize,
) -> (Option<&'a DeviceQueue>, F) {
    // SAFETY: a queue's entry is removed only when its device is destroyed.
    let Some(entry) = (unsafe { QUEUES.get(handle.as_raw()) }) else {
        // SAFETY: the caller is that hook, and a queue shares its device's dispatch key.
        let (_, next) = unsafe { Device::hooked(handle, hook) };
        return (None, next);
    };
    // SAFETY: the caller is that hook, and has given its type.
    let next = unsafe { entry.device.dispatch.next(hook) };
    ((!host::exit::is_forked()).then_some(entry), next)
}

/// Returns our state for the buffer of a hooked command, and the function to forward it to.
///
/// # Safety
/// The hook with this index has been called for `handle`, which this thread has to itself, and `F`
/// is its type.
#[inline(always)]
pub unsafe fn hooked_buffer<'a, F: Copy>(
    handle: vk::CommandBuffer,
    hook: usize,
) -> (Option<&'a mut CommandBufferState>, F) {
    // SAFETY: a buffer cannot be freed while this thread has it.
    let Some(buffer) = (unsafe { CommandBuffer::of(handle) }) else {
        // SAFETY: the caller is that hook, and a buffer shares its device's dispatch key.
        let (_, next) = unsafe { Device::hooked(handle, hook) };
        return (None, next);
    };
    // SAFETY: this thread has the buffer to itself, and a hook looks it up once.
    let state = unsafe { buffer.state() };
    // SAFETY: the caller is that hook, and has given its type.
    let next = unsafe { state.dispatch.next(hook) };
    (Some(state), next)
}
