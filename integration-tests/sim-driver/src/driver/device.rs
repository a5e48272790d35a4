//! Devices and their queues.
//!
//! Both outlive `vkDestroyDevice` for a while, emptied, so that a late call is a violation and not
//! a crash.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ash::vk;

use super::display::Engine;
use super::features::{Enabled, Feature};
use super::ffi::{self, Chain, LoaderData, Out, Unused};
use super::gpu::Gpu;
use super::instance::PhysicalDevice;
use super::objects::Objects;
use super::schedule::{self, Timeline};
use super::{check_alive, log};
use crate::record::{self, Line};

#[repr(C)]
pub struct Device {
    loader: LoaderData,
    pub number: u32,
    pub gpu: &'static Gpu,
    pub enabled: Enabled,
    pub group_size: u32,
    /// Counts acquisitions and releases of the profiling lock, so it is odd while that is held.
    pub profiling_epoch: AtomicU64,
    /// How many command buffers hold a performance query, and so need the lock.
    pub profiled_buffers: AtomicU64,
    /// Wakes the thread that plays the GPU.
    pub work_arrived: Condvar,
    /// Wakes the program's threads.
    pub progress: Condvar,
    pub state: Mutex<State>,
    destroyed: AtomicBool,
    queues: OnceLock<Vec<Queue>>,
}

pub struct State {
    pub objects: Objects,
    /// One for each queue, by [`Queue::slot`].
    pub timelines: Vec<Timeline>,
    pub engine: Engine,
    pub submit_count: u64,
    pub lost: bool,
    /// Whether it was lost while stuck, which takes the results of its queries with it.
    pub crashed: bool,
    worker: Option<JoinHandle<()>>,
}

#[repr(C)]
pub struct Queue {
    loader: LoaderData,
    pub device: &'static Device,
    pub slot: usize,
    pub family: u32,
    pub index: u32,
    pub flags: vk::DeviceQueueCreateFlags,
    busy: AtomicBool,
}

impl Device {
    #[inline]
    pub fn check(&self, call: impl Display) {
        check_alive(&call);
        require!(
            !self.destroyed.load(Ordering::Relaxed),
            "{call}: the device was destroyed"
        );
    }

    pub fn lock(&self, call: impl Display) -> MutexGuard<'_, State> {
        self.check(call);
        self.state.lock().unwrap()
    }

    pub fn queues(&self) -> &[Queue] {
        self.queues.get().map_or(&[], Vec::as_slice)
    }

    /// Blocks until `done`, which is tried first, or the timeout, or the loss of the device.
    pub fn wait(
        &self,
        call: &str,
        timeout_ns: u64,
        mut done: impl FnMut(&mut State) -> Result<bool, vk::Result>,
    ) -> Result<(), vk::Result> {
        let began = Instant::now();
        let mut state = self.lock(call);
        while !done(&mut state)? {
            if state.lost {
                return Err(vk::Result::ERROR_DEVICE_LOST);
            }
            let left = Duration::from_nanos(timeout_ns).saturating_sub(began.elapsed());
            if left.is_zero() {
                return Err(vk::Result::TIMEOUT);
            }
            state = self.progress.wait_timeout(state, left).unwrap().0;
        }
        Ok(())
    }

    pub fn lose(&self) {
        let mut state = self.state.lock().unwrap();
        state.lost = true;
        schedule::abandon_work(&mut state);
        self.progress.notify_all();
    }

    pub fn outdate_swapchains(&self) {
        self.state.lock().unwrap().engine.outdate();
        self.progress.notify_all();
    }

    pub fn reschedule(&self) {
        // Without the lock, the worker could miss this between its check and its wait.
        let _state = self.state.lock().unwrap();
        self.work_arrived.notify_one();
    }

    pub fn is_valid_mask(&self, device_mask: u32) -> bool {
        device_mask.unbounded_shr(self.group_size) == 0
    }
}

/// A thread's stay in a queue, which Vulkan wants to be exclusive.
pub struct QueueVisit<'a>(&'a AtomicBool);

impl Drop for QueueVisit<'_> {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Release);
    }
}

impl Queue {
    pub fn enter(&self, call: &str) -> QueueVisit<'_> {
        self.loader.check(call);
        self.occupy(call)
    }

    fn occupy(&self, call: &str) -> QueueVisit<'_> {
        require!(
            !self.busy.swap(true, Ordering::Acquire),
            "{call}: two threads are in one queue at once"
        );
        QueueVisit(&self.busy)
    }
}

pub unsafe extern "system" fn create(
    physical: &PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    _: Unused,
    out: Out<&Device>,
) -> vk::Result {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    check_alive("vkCreateDevice");
    ffi::status(|| {
        // SAFETY: Vulkan's contract.
        let (enabled, chain, requests) = unsafe {
            (
                Enabled::read(physical, info)?,
                Chain::new(info.p_next),
                ffi::slice(info.p_queue_create_infos, info.queue_create_info_count),
            )
        };
        check_queue_requests(physical.gpu, &enabled, requests)?;
        let counts = chain
            .get::<vk::PhysicalDevicePerformanceQueryFeaturesKHR>()
            .is_some();
        let card = &physical.gpu.card;
        let mut broken = card.broken_extensions.iter();
        if (counts && card.fails_with_counters)
            || broken.any(|&it| enabled.extensions.contains(&it))
        {
            return Err(vk::Result::ERROR_INITIALIZATION_FAILED);
        }
        let group = chain.get::<vk::DeviceGroupDeviceCreateInfo>();
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let device: &Device = Box::leak(Box::new(Device {
            loader: LoaderData::new(),
            number,
            gpu: physical.gpu,
            enabled,
            group_size: group.map_or(1, |group| group.physical_device_count.max(1)),
            profiling_epoch: AtomicU64::new(0),
            profiled_buffers: AtomicU64::new(0),
            work_arrived: Condvar::new(),
            progress: Condvar::new(),
            state: Mutex::new(State {
                objects: Objects::new(number),
                timelines: Vec::new(),
                engine: Engine::default(),
                crashed: false,
                submit_count: 0,
                lost: false,
                worker: None,
            }),
            destroyed: AtomicBool::new(false),
            queues: OnceLock::new(),
        }));
        start(device, requests)?;
        log::record(|| describe(device, chain));
        out.write(device);
        Ok(())
    })
}

fn check_queue_requests(
    gpu: &Gpu,
    enabled: &Enabled,
    requests: &[vk::DeviceQueueCreateInfo],
) -> Result<(), vk::Result> {
    for request in requests {
        let index = request.queue_family_index;
        let alike = || requests.iter().filter(|it| it.queue_family_index == index);
        let family = gpu.card.families.get(index as usize);
        if family.is_none_or(|family| family.queues < alike().map(|it| it.queue_count).sum())
            || alike().filter(|it| it.flags == request.flags).count() > 1
        {
            violation!("vkCreateDevice: family {index} is asked for twice, or lacks the queues");
            return Err(vk::Result::ERROR_INITIALIZATION_FAILED);
        }
        if request.flags == vk::DeviceQueueCreateFlags::PROTECTED {
            enabled.require(Feature::ProtectedMemory, "vkCreateDevice");
        }
    }
    Ok(())
}

fn start(device: &'static Device, asked: &[vk::DeviceQueueCreateInfo]) -> Result<(), vk::Result> {
    let queues = asked
        .iter()
        .flat_map(|request| (0..request.queue_count).map(move |index| (request, index)))
        .enumerate()
        .map(|(slot, (request, index))| Queue {
            loader: LoaderData::new(),
            device,
            slot,
            family: request.queue_family_index,
            index,
            flags: request.flags,
            busy: AtomicBool::new(false),
        });
    let queues = device.queues.get_or_init(|| queues.collect());
    let mut state = device.state.lock().unwrap();
    state.timelines.resize_with(queues.len(), Timeline::default);
    let worker = thread::Builder::new().name("sim-gpu".into());
    let worker = worker.spawn(|| schedule::run(device));
    state.worker = Some(worker.or(Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY))?);
    device.gpu.lock().devices.push(device);
    Ok(())
}

fn describe(device: &Device, chain: Chain) -> Line {
    let extensions = device.enabled.extensions.iter().map(|it| it.name());
    Line::Device(record::Device {
        process: std::process::id(),
        device: device.number,
        card: device.gpu.index,
        extensions: extensions.map(|it| it.to_string_lossy().into()).collect(),
        features: device.enabled.features.iter().map(|it| it.name()).collect(),
        chain: chain.raw_types(),
    })
}

pub extern "system" fn destroy(device: Option<&Device>, _: Unused) {
    const CALL: &str = "vkDestroyDevice";
    let Some(device) = device else { return };
    let mut state = device.lock(CALL);
    require!(
        state.timelines.iter().all(Timeline::is_idle),
        "{CALL}: work is still pending"
    );
    for (kind, count) in state.objects.census() {
        violation!("{CALL}: {count} of Vk{kind} still alive");
    }
    state.objects = Objects::new(device.number);
    let worker = state.worker.take();
    drop(state);

    device.destroyed.store(true, Ordering::Relaxed);
    let devices = |it: &&Device| it.number != device.number;
    device.gpu.lock().devices.retain(devices);
    device.lose();
    device.reschedule();
    if let Some(worker) = worker {
        worker.join().expect("the worker does not panic");
    }
    bury(device);
}

/// Keeps the last few devices, and frees the one before them.
fn bury(device: &Device) {
    const KEPT: usize = 16;
    static DEAD: Mutex<VecDeque<AtomicPtr<Device>>> = Mutex::new(VecDeque::new());
    let mut dead = DEAD.lock().unwrap();
    dead.push_back(std::ptr::from_ref(device).cast_mut().into());
    if dead.len() > KEPT
        && let Some(oldest) = dead.pop_front()
    {
        // SAFETY: `create` leaked the box, and the device's thread and card have let go of it.
        drop(unsafe { Box::from_raw(oldest.into_inner()) });
    }
}

pub extern "system" fn get_queue<'a>(
    device: &'a Device,
    family: u32,
    index: u32,
    out: Out<Option<&'a Queue>>,
) {
    let info = vk::DeviceQueueInfo2::default().queue_family_index(family);
    get_queue2(device, &info.queue_index(index), out);
}

pub extern "system" fn get_queue2<'a>(
    device: &'a Device,
    info: &vk::DeviceQueueInfo2,
    out: Out<Option<&'a Queue>>,
) {
    device.check("vkGetDeviceQueue");
    let wanted = (info.queue_family_index, info.queue_index, info.flags);
    let mut queues = device.queues().iter();
    let queue = queues.find(|queue| (queue.family, queue.index, queue.flags) == wanted);
    require!(
        queue.is_some(),
        "vkGetDeviceQueue: no queue was created with family, index and flags {wanted:?}"
    );
    out.write(queue);
}

fn wait_idle(device: &Device, queues: &[Queue], call: &str) -> vk::Result {
    ffi::status(|| {
        device.wait(call, u64::MAX, |state| {
            Ok(!state.lost && queues.iter().all(|it| state.timelines[it.slot].is_idle()))
        })
    })
}

pub extern "system" fn queue_wait_idle(queue: &Queue) -> vk::Result {
    const CALL: &str = "vkQueueWaitIdle";
    let _visit = queue.enter(CALL);
    wait_idle(queue.device, std::slice::from_ref(queue), CALL)
}

pub extern "system" fn device_wait_idle(device: &Device) -> vk::Result {
    const CALL: &str = "vkDeviceWaitIdle";
    let _visits: Vec<_> = device.queues().iter().map(|it| it.occupy(CALL)).collect();
    wait_idle(device, device.queues(), CALL)
}

pub extern "system" fn queue_label(queue: &Queue) {
    const CALL: &str = "vkQueue*DebugUtilsLabelEXT";
    queue.device.check(CALL);
    drop(queue.enter(CALL));
}
