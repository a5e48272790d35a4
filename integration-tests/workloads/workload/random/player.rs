//! Takes a program's steps.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::CString;

use ash::vk;
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::vulkan;

use super::program::{Batch, Buffer, Pool, Queue, Step, Submit, label_name};
use super::recording::Props;

pub fn open_gpu(modern: bool) -> Gpu {
    if !modern {
        return Gpu::new(Setup {
            api_version: vk::API_VERSION_1_0,
            ..Setup::default()
        });
    }
    let mut v11 = vk::PhysicalDeviceVulkan11Features::default().multiview(true);
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default()
        .synchronization2(true)
        .dynamic_rendering(true);
    let mut nested = vk::PhysicalDeviceNestedCommandBufferFeaturesEXT::default()
        .nested_command_buffer(true)
        .nested_command_buffer_rendering(true)
        .nested_command_buffer_simultaneous_use(true);
    let features = vk::PhysicalDeviceFeatures2::default()
        .push_next(&mut v11)
        .push_next(&mut v12)
        .push_next(&mut v13)
        .push_next(&mut nested);
    Gpu::new(Setup {
        extensions: &[ash::ext::nested_command_buffer::NAME],
        features: Some((&raw const features).cast()),
        ..Setup::default()
    })
}

/// What one program has made.
#[derive(Default)]
struct Objects {
    pools: HashMap<Pool, vk::CommandPool>,
    buffers: HashMap<Buffer, vk::CommandBuffer>,
    recordings: HashMap<usize, vk::CommandBuffer>,
    semaphores: HashMap<usize, vk::Semaphore>,
    submits: HashMap<usize, (vk::Queue, vk::Fence)>,
}

pub struct Player<'a> {
    gpu: &'a Gpu,
    props: Props,
    programs: HashMap<u64, Objects>,
    /// The timeline semaphore that held batches wait for, and its value.
    gate: Option<vk::Semaphore>,
    released: Cell<u64>,
}

impl<'a> Player<'a> {
    pub fn new(gpu: &'a Gpu, modern: bool) -> Self {
        let gate = modern.then(|| {
            let mut timeline =
                vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
            let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
            let gate = vulkan!(gpu.device.create_semaphore(&info, None));
            gpu.own(gate, ash::Device::destroy_semaphore)
        });
        Self {
            gpu,
            props: Props::new(gpu, modern),
            programs: HashMap::new(),
            gate,
            released: Cell::new(0),
        }
    }

    pub fn release(&self) {
        if let Some(gate) = self.gate {
            self.released.set(self.released.get() + 1);
            let info = vk::SemaphoreSignalInfo::default().semaphore(gate);
            let info = info.value(self.released.get());
            vulkan!(self.gpu.device.signal_semaphore(&info)).unwrap();
        }
    }

    /// Calls `interlude` after the step, or in the middle of a recording.
    pub fn take(&mut self, seed: u64, step: &Step, interlude: impl FnOnce(&Self)) {
        let (gpu, device) = (self.gpu, &self.gpu.device);
        let mut objects = self.programs.remove(&seed).unwrap_or_default();
        let mut interlude = Some(|| interlude(self));
        let mut rest = || interlude.take().into_iter().for_each(|call| call());
        match step {
            Step::Record(recording) => {
                let handle = objects.buffer(gpu, recording.buffer);
                objects.recordings.insert(recording.number, handle);
                (self.props).record(gpu, seed, recording, &objects.recordings, &mut rest);
            }
            Step::Submit(submit) => self.submit(&mut objects, submit),
            Step::Wait(submit) => {
                self.release();
                match objects.submits[submit] {
                    (queue, fence) if fence == vk::Fence::null() => {
                        vulkan!(device.queue_wait_idle(queue)).unwrap();
                    }
                    (_, fence) => gpu.wait(fence),
                }
            }
            Step::BeginQueueLabel(queue, number) => {
                let name = CString::new(label_name(*number, seed)).unwrap();
                let label = vk::DebugUtilsLabelEXT::default().label_name(&name);
                let queue = self.queue(*queue);
                vulkan!(gpu.debug.queue_begin_debug_utils_label(queue, &label));
            }
            Step::EndQueueLabel(queue) => {
                vulkan!(gpu.debug.queue_end_debug_utils_label(self.queue(*queue)));
            }
            Step::ResetBuffer(buffer) => {
                let handle = objects.buffers[buffer];
                vulkan!(device.reset_command_buffer(handle, Default::default())).unwrap();
            }
            Step::FreeBuffer(buffer) => {
                let handle = objects.buffers.remove(buffer).unwrap();
                vulkan!(device.free_command_buffers(objects.pools[&buffer.pool], &[handle]));
            }
            Step::ResetPool(pool) => {
                let handle = objects.pools[pool];
                vulkan!(device.reset_command_pool(handle, Default::default())).unwrap();
            }
            Step::DestroyPool(pool) => {
                objects.buffers.retain(|buffer, _| buffer.pool != *pool);
                vulkan!(device.destroy_command_pool(objects.pools.remove(pool).unwrap(), None));
            }
            Step::Finish => {
                self.release();
                vulkan!(device.device_wait_idle()).unwrap();
                std::mem::take(&mut objects).destroy(device);
            }
        }
        rest();
        self.programs.insert(seed, objects);
    }

    fn queue(&self, queue: Queue) -> vk::Queue {
        vulkan!(self.gpu.device.get_device_queue(queue.family, queue.index))
    }

    fn submit(&self, objects: &mut Objects, submit: &Submit) {
        let (device, queue) = (&self.gpu.device, self.queue(submit.queue));
        let fence = match submit.fence {
            true => vulkan!(device.create_fence(&Default::default(), None)).unwrap(),
            false => vk::Fence::null(),
        };
        objects.submits.insert(submit.number, (queue, fence));
        let batches = submit.batches.iter();
        let batches: Vec<_> = batches.map(|it| self.resolve(objects, it)).collect();
        match submit.second_form {
            true => submit_second_form(device, queue, &batches, fence),
            false => submit_first_form(device, queue, &batches, fence),
        }
    }

    fn resolve(&self, objects: &mut Objects, batch: &Batch) -> Handles {
        let mut semaphore = |number| {
            let create = || vulkan!(self.gpu.device.create_semaphore(&Default::default(), None));
            *(objects.semaphores.entry(number)).or_insert_with(|| create().unwrap())
        };
        let gate = self.gate.filter(|_| batch.held);
        let gate = gate.map(|gate| (gate, self.released.get() + 1));
        let waits = batch.waits.map(|number| (semaphore(number), 0));
        let (waits, values) = waits.into_iter().chain(gate).unzip();
        Handles {
            waits,
            values,
            signals: batch.signals.map(semaphore).into_iter().collect(),
            buffers: (batch.recordings.iter().map(|it| objects.recordings[it])).collect(),
        }
    }
}

impl Objects {
    fn buffer(&mut self, gpu: &Gpu, buffer: Buffer) -> vk::CommandBuffer {
        let pool = *self.pools.entry(buffer.pool).or_insert_with(|| {
            let info = vk::CommandPoolCreateInfo::default()
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
                .queue_family_index(buffer.pool.family);
            vulkan!(gpu.device.create_command_pool(&info, None)).unwrap()
        });
        let level = match buffer.secondary {
            true => vk::CommandBufferLevel::SECONDARY,
            false => vk::CommandBufferLevel::PRIMARY,
        };
        *(self.buffers.entry(buffer)).or_insert_with(|| gpu.allocate(pool, level))
    }

    fn destroy(self, device: &ash::Device) {
        for pool in self.pools.into_values() {
            vulkan!(device.destroy_command_pool(pool, None));
        }
        for semaphore in self.semaphores.into_values() {
            vulkan!(device.destroy_semaphore(semaphore, None));
        }
        for (_, fence) in self.submits.into_values() {
            vulkan!(device.destroy_fence(fence, None));
        }
    }
}

/// One batch.
struct Handles {
    waits: Vec<vk::Semaphore>,
    /// One for each wait, and 0 for a binary semaphore.
    values: Vec<u64>,
    signals: Vec<vk::Semaphore>,
    buffers: Vec<vk::CommandBuffer>,
}

fn submit_first_form(device: &ash::Device, queue: vk::Queue, all: &[Handles], fence: vk::Fence) {
    let stages = [vk::PipelineStageFlags::ALL_COMMANDS; 2];
    let mut timelines: Vec<_> = (all.iter())
        .map(|it| vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&it.values))
        .collect();
    let infos = all.iter().zip(&mut timelines).map(|(batch, timeline)| {
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&batch.waits)
            .wait_dst_stage_mask(&stages[..batch.waits.len()])
            .command_buffers(&batch.buffers)
            .signal_semaphores(&batch.signals);
        match batch.values.iter().any(|&value| value > 0) {
            true => info.push_next(timeline),
            false => info,
        }
    });
    vulkan!(device.queue_submit(queue, &infos.collect::<Vec<_>>(), fence)).unwrap();
}

fn submit_second_form(device: &ash::Device, queue: vk::Queue, all: &[Handles], fence: vk::Fence) {
    let semaphore = |(&semaphore, &value)| {
        vk::SemaphoreSubmitInfo::default()
            .semaphore(semaphore)
            .value(value)
            .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
    };
    let buffer = |&buffer| vk::CommandBufferSubmitInfo::default().command_buffer(buffer);
    let parts = all.iter().map(|batch| {
        let waits = batch.waits.iter().zip(&batch.values).map(semaphore);
        let signals = batch.signals.iter().zip(&[0]).map(semaphore);
        let buffers = batch.buffers.iter().map(buffer);
        (waits.collect(), signals.collect(), buffers.collect())
    });
    let parts: Vec<(Vec<_>, Vec<_>, Vec<_>)> = parts.collect();
    let infos = parts.iter().map(|(waits, signals, buffers)| {
        vk::SubmitInfo2::default()
            .wait_semaphore_infos(waits)
            .signal_semaphore_infos(signals)
            .command_buffer_infos(buffers)
    });
    vulkan!(device.queue_submit2(queue, &infos.collect::<Vec<_>>(), fence)).unwrap();
}
