//! One command buffer, which goes round: it is recorded, submitted and waited for.

use std::time::Duration;

use ash::prelude::VkResult;
use ash::vk::{self, PipelineStageFlags as Stage};

use super::gpu::{Gpu, Queue};
use super::pipelines::{Kernel, Scene, TARGET_SIZE};

const MOST_TIMESTAMPS: u32 = 64;
/// Every device can dispatch this many groups along each dimension.
const GROUPS_IN_A_ROW: u32 = 1 << 15;
const GPU_PATIENCE: Duration = Duration::from_secs(20);

pub struct Job<'a> {
    pub queue: &'a Queue,
    gpu: &'a Gpu,
    pool: vk::CommandPool,
    buffer: vk::CommandBuffer,
    fence: vk::Fence,
    queries: Option<vk::QueryPool>,
    timestamps: u32,
}

/// Records into a job's buffer, outside any render pass.
pub struct Commands<'a, 'b>(&'a mut Job<'b>);

/// Stands for a job that is on the GPU. Until it has been waited for, the job cannot be touched.
#[must_use]
pub struct Pending<'a, 'b>(&'a mut Job<'b>);

impl<'a> Job<'a> {
    pub fn new(gpu: &'a Gpu, queue: &'a Queue) -> VkResult<Self> {
        let vk = &gpu.vk;
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(queue.family.index);
        // SAFETY: the device has a queue of this family, and each object is new.
        let (pool, buffers, fence) = unsafe {
            let pool = vk.create_command_pool(&info, None)?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(gpu.own(pool, ash::Device::destroy_command_pool))
                .command_buffer_count(1);
            let fence = vk.create_fence(&Default::default(), None)?;
            gpu.own(fence, ash::Device::destroy_fence);
            (pool, vk.allocate_command_buffers(&info)?, fence)
        };
        Ok(Self {
            queue,
            gpu,
            pool,
            buffer: buffers[0],
            fence,
            queries: None,
            timestamps: 0,
        })
    }

    /// Makes [`Commands::timestamp`] write, on a queue that can reset queries.
    pub fn with_timestamps(mut self) -> VkResult<Self> {
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::TIMESTAMP)
            .query_count(MOST_TIMESTAMPS);
        if self.queue.family.resets_queries {
            // SAFETY: every device has timestamp pools, and this one is new.
            self.queries = Some(unsafe {
                let pool = self.gpu.vk.create_query_pool(&info, None)?;
                self.gpu.own(pool, ash::Device::destroy_query_pool)
            });
        }
        Ok(self)
    }

    /// Records the buffer anew and submits it. `before_submit` runs between the two.
    pub fn submit(
        &mut self,
        record: impl FnOnce(&mut Commands),
        before_submit: impl FnOnce(),
    ) -> VkResult<Pending<'_, 'a>> {
        let (vk, buffers) = (&self.gpu.vk, [self.buffer]);
        let once = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the last submission has been waited for, so the pool's one buffer is not pending.
        unsafe {
            vk.reset_command_pool(self.pool, Default::default())?;
            vk.begin_command_buffer(self.buffer, &once)?;
        }
        if let Some(queries) = self.queries {
            // SAFETY: the buffer is recording, and its family can reset queries.
            unsafe { vk.cmd_reset_query_pool(self.buffer, queries, 0, MOST_TIMESTAMPS) };
        }
        self.timestamps = 0;
        record(&mut Commands(self));
        // SAFETY: every command of `Commands` leaves the buffer recording, outside any pass.
        unsafe { vk.end_command_buffer(self.buffer) }?;
        before_submit();
        let batch = vk::SubmitInfo::default().command_buffers(&buffers);
        // SAFETY: the buffer is executable, the fence is unsignalled, and there is no other thread.
        unsafe { vk.queue_submit(self.queue.handle, &[batch], self.fence) }?;
        Ok(Pending(self))
    }

    /// Returns the nanoseconds between each pair of timestamps, or nothing if any is missing.
    pub fn intervals(&self) -> Vec<u64> {
        let mut ticks = vec![0u64; self.timestamps as usize];
        let wide = vk::QueryResultFlags::TYPE_64;
        // SAFETY: the pool has these queries, and without the flag WAIT the call cannot hang.
        let read =
            |pool| unsafe { (self.gpu.vk).get_query_pool_results(pool, 0, &mut ticks, wide) };
        if self.queries.map(read) != Some(Ok(())) {
            return Vec::new();
        }
        let mask = !u64::MAX.unbounded_shl(self.queue.family.valid_bits);
        let interval = |pair: &[u64]| (pair[1].wrapping_sub(pair[0]) & mask) as f64;
        let intervals = ticks.chunks_exact(2).map(interval);
        intervals
            .map(|ticks| (ticks * self.gpu.tick_ns) as u64)
            .collect()
    }
}

impl Pending<'_, '_> {
    pub fn wait(self) -> VkResult<()> {
        let (vk, fences) = (&self.0.gpu.vk, [self.0.fence]);
        // SAFETY: the fence has been submitted, and is reset only once it has signalled.
        unsafe {
            vk.wait_for_fences(&fences, true, GPU_PATIENCE.as_nanos() as u64)?;
            vk.reset_fences(&fences)
        }
    }
}

impl Commands<'_, '_> {
    /// Does nothing in a job without timestamps.
    pub fn timestamp(&mut self) {
        let Job { gpu, buffer, .. } = *self.0;
        let Some(queries) = self.0.queries else {
            return;
        };
        let query = self.0.timestamps;
        assert!(query < MOST_TIMESTAMPS);
        // SAFETY: the family has timestamps, and the query was reset at the buffer's start.
        unsafe { (gpu.vk).cmd_write_timestamp(buffer, Stage::BOTTOM_OF_PIPE, queries, query) };
        self.0.timestamps += 1;
        if gpu.quirks.late_timestamps {
            self.barrier();
        }
    }

    /// Keeps all later work behind all earlier work.
    pub fn barrier(&mut self) {
        let (all, written) = (Stage::ALL_COMMANDS, vk::AccessFlags::MEMORY_WRITE);
        let memory = [vk::MemoryBarrier::default()
            .src_access_mask(written)
            .dst_access_mask(written)];
        let (vk, buffer, flags) = (&self.0.gpu.vk, self.0.buffer, Default::default());
        // SAFETY: every family allows this barrier outside a pass.
        unsafe { vk.cmd_pipeline_barrier(buffer, all, all, flags, &memory, &[], &[]) };
    }

    /// `groups` is a power of two.
    pub fn dispatch(&mut self, kernel: &Kernel, groups: u32) {
        assert!(self.0.queue.flags.contains(vk::QueueFlags::COMPUTE));
        let (vk, buffer, point) = (
            &self.0.gpu.vk,
            self.0.buffer,
            vk::PipelineBindPoint::COMPUTE,
        );
        let rows = groups.div_ceil(GROUPS_IN_A_ROW);
        // SAFETY: the queue can compute, and the set has the pipeline's layout.
        unsafe {
            vk.cmd_bind_pipeline(buffer, point, kernel.pipeline);
            vk.cmd_bind_descriptor_sets(buffer, point, kernel.layout, 0, &[kernel.set], &[]);
            vk.cmd_dispatch(buffer, groups / rows, rows, 1);
        }
    }

    /// Copies between two buffers of `bytes` that no other queue uses.
    pub fn copy(&mut self, [from, to]: [vk::Buffer; 2], bytes: u64) {
        let whole = vk::BufferCopy::default().size(bytes);
        // SAFETY: each of our queues can transfer, and so can each buffer of `Gpu::buffer`.
        unsafe { (self.0.gpu.vk).cmd_copy_buffer(self.0.buffer, from, to, &[whole]) };
    }

    pub fn render_pass(&mut self, scene: &Scene, draws: u32) {
        assert!(self.0.queue.flags.contains(vk::QueueFlags::GRAPHICS));
        let (vk, buffer) = (&self.0.gpu.vk, self.0.buffer);
        let black = [vk::ClearValue::default()];
        let info = vk::RenderPassBeginInfo::default()
            .render_pass(scene.pass)
            .framebuffer(scene.framebuffer)
            .render_area(TARGET_SIZE.into())
            .clear_values(&black);
        // SAFETY: the queue can draw, and the pipeline is for this pass and has no dynamic state.
        unsafe {
            vk.cmd_begin_render_pass(buffer, &info, vk::SubpassContents::INLINE);
            vk.cmd_bind_pipeline(buffer, vk::PipelineBindPoint::GRAPHICS, scene.pipeline);
            (0..draws).for_each(|instance| vk.cmd_draw(buffer, 3, 1, 0, instance));
            vk.cmd_end_render_pass(buffer);
        }
    }
}
