//! Queues and their labels.

use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use stagelight_driver::Family;
use stagelight_format::timeline::{
    Level, MissingCause, QueueInfo, Severity, StageCounts, reserve_stage_ids,
};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer;

use crate::device::Device;
use crate::flight::{Flight, Item};
use crate::handle_map::HandleMap;
use crate::hang::Watch;
use crate::readback::{self, Reader};
use crate::replay::LabelBalance;
use crate::submit::Submitter;
use crate::{label_name, untraced};

static QUEUES: HandleMap<Queue, 256> = HandleMap::new();

pub struct Queue {
    pub device: Arc<Device>,
    pub family: Family,
    pub info: Arc<QueueInfo>,
    /// For the program's threads, which Vulkan nearly always lets at a queue one at a time.
    pub submitter: Mutex<Submitter>,
    /// Shared by them and the worker, and never held across a call into the driver.
    pub flight: Mutex<Flight>,
    /// For the worker.
    pub reader: Mutex<Reader>,
    pub watch: Mutex<Watch>,
}

impl Queue {
    /// # Safety
    /// The queue's device lives while the result is in use.
    pub unsafe fn of<'a>(handle: vk::Queue) -> Option<&'a Self> {
        // SAFETY: the caller's promise.
        unsafe { QUEUES.get(handle.as_raw()) }.filter(|_| !host::exit::is_forked())
    }

    /// Our state for the queue of a hooked call, and the function to forward the call to.
    ///
    /// # Safety
    /// The hook at `place` has been called for `handle`, and `F` is its type.
    #[inline]
    pub unsafe fn hooked<'a, F: Copy>(handle: vk::Queue, place: usize) -> (Option<&'a Self>, F) {
        // SAFETY: the caller's promise, and a queue lives as long as its device.
        unsafe {
            match QUEUES.get(handle.as_raw()) {
                Some(queue) => (
                    Some(queue).filter(|_| !host::exit::is_forked()),
                    queue.device.next(place),
                ),
                None => (None, Device::hooked(handle, place).1),
            }
        }
    }

    /// # Safety
    /// The device is about to be destroyed. If `idle`, the GPU has finished all our work.
    pub unsafe fn forget(&self, idle: bool) {
        QUEUES.remove(self.info.handle);
        if idle {
            // SAFETY: the caller's promise.
            unsafe { lock(&self.submitter).supplies.destroy(&self.device) };
        }
    }

    fn label(&self, balance: LabelBalance, item: impl FnOnce() -> Item) {
        let (demand, mut submitter) = (producer::demand(), lock(&self.submitter));
        if demand.level < Some(Level::Pass) {
            return submitter.queue_labels.skip(balance);
        }
        if lock(&self.flight).is_full(StageCounts::default()) {
            if balance == LabelBalance::CLOSE {
                producer::count(
                    demand.epoch,
                    MissingCause::TooManyInFlight,
                    StageCounts::one(Level::Pass),
                );
            }
            return submitter.queue_labels.skip(balance);
        }
        let resync = submitter.report_labels(LabelBalance::default(), balance);
        lock(&self.flight).push(demand.epoch, resync, item());
        readback::wake();
    }
}

fn register(device: &Arc<Device>, handle: vk::Queue, family: u32, index: u32, protected: bool) {
    let Some(&family) = device.families.get(family as usize) else {
        return;
    };
    if handle.is_null() || host::exit::is_forked() {
        return;
    }
    let mut queues = lock(&device.queues);
    // SAFETY: the queue lives as long as the device.
    if unsafe { QUEUES.get(handle.as_raw()) }.is_some() {
        return;
    }
    // A family counts its protected queues apart from the others.
    let suffix = if protected { " protected" } else { "" };
    let name = format!("{} {}{suffix}", family.role, family.first_of_role + index);
    let info = device.new_track(name, handle.as_raw());
    let queue = Arc::new(Queue {
        device: device.clone(),
        family,
        submitter: Mutex::default(),
        flight: Mutex::default(),
        reader: Mutex::new(Reader::new(info.clone(), &family)),
        watch: Mutex::default(),
        info,
    });
    QUEUES.insert(handle.as_raw(), queue.clone());
    queues.push(queue.clone());
    drop(queues);
    // SAFETY: the program has just used the device.
    unsafe { lock(&queue.submitter).supplies.stock_up(&queue) };
}

pub unsafe extern "system" fn get<const NEXT: usize>(
    handle: vk::Device,
    family: u32,
    index: u32,
    queue: *mut vk::Queue,
) {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkGetDeviceQueue>(handle, NEXT);
        next(handle, family, index, queue);
        contain(|| register(device, *queue, family, index, false));
    }
}

pub unsafe extern "system" fn get2<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::DeviceQueueInfo2,
    queue: *mut vk::Queue,
) {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkGetDeviceQueue2>(handle, NEXT);
        next(handle, info, queue);
        let (family, index) = ((*info).queue_family_index, (*info).queue_index);
        let protected = (*info)
            .flags
            .contains(vk::DeviceQueueCreateFlags::PROTECTED);
        contain(|| register(device, *queue, family, index, protected));
    }
}

pub unsafe extern "system" fn begin_label<const NEXT: usize>(
    handle: vk::Queue,
    label: *const vk::DebugUtilsLabelEXT,
) {
    // SAFETY: valid usage.
    unsafe {
        if let Some(next) = untraced::bypass::<vk::PFN_vkQueueBeginDebugUtilsLabelEXT>(handle, NEXT)
        {
            return next(handle, label);
        }
        let (queue, next) = Queue::hooked::<vk::PFN_vkQueueBeginDebugUtilsLabelEXT>(handle, NEXT);
        let name = || label_name((*label).p_label_name).into();
        let item = || Item::OpenLabel(reserve_stage_ids(1), name());
        contain(|| queue.map(|queue| queue.label(LabelBalance::OPEN, item)));
        next(handle, label);
    }
}

pub unsafe extern "system" fn end_label<const NEXT: usize>(handle: vk::Queue) {
    // SAFETY: valid usage.
    unsafe {
        if let Some(next) = untraced::bypass::<vk::PFN_vkQueueEndDebugUtilsLabelEXT>(handle, NEXT) {
            return next(handle);
        }
        let (queue, next) = Queue::hooked::<vk::PFN_vkQueueEndDebugUtilsLabelEXT>(handle, NEXT);
        contain(|| queue.map(|queue| queue.label(LabelBalance::CLOSE, || Item::CloseLabel)));
        next(handle);
    }
}

pub unsafe extern "system" fn insert_label<const NEXT: usize>(
    handle: vk::Queue,
    label: *const vk::DebugUtilsLabelEXT,
) {
    // SAFETY: valid usage.
    unsafe {
        if let Some(next) =
            untraced::bypass::<vk::PFN_vkQueueInsertDebugUtilsLabelEXT>(handle, NEXT)
        {
            return next(handle, label);
        }
        let next = Queue::hooked::<vk::PFN_vkQueueInsertDebugUtilsLabelEXT>(handle, NEXT).1;
        let name = || label_name((*label).p_label_name).into();
        contain(|| producer::log(Severity::Verbose, "queue label", name));
        next(handle, label);
    }
}
