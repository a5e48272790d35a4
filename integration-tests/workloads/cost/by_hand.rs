//! The floor: the timestamps that the layer would write, written by the program itself.
//!
//! It does so in the cheapest way, which is to reset and read the queries on the host.

use ash::vk::{self, PipelineStageFlags as Stage};
use integration_tests::gpu::{Buffer, Commands, Gpu};
use integration_tests::vulkan;
use integration_tests::workload::BY_HAND;

/// Does nothing unless [`BY_HAND`] is set.
pub struct Timestamps {
    storage: Option<(vk::QueryPool, Buffer)>,
    capacity: u32,
    written: u32,
    /// Lavapipe takes a timestamp only when it next flushes, and blocks when the host reads one.
    is_lavapipe: bool,
}

impl Timestamps {
    pub fn new(gpu: &Gpu, capacity: u32) -> Self {
        let storage = std::env::var_os(BY_HAND).map(|_| {
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(capacity);
            let pool = vulkan!(gpu.device.create_query_pool(&info, None));
            let pool = gpu.own(pool, ash::Device::destroy_query_pool);
            (pool, gpu.buffer(8 * u64::from(capacity)))
        });
        let card = vulkan!(gpu.instance.get_physical_device_properties(gpu.physical));
        let name = card.device_name_as_c_str().unwrap().to_bytes();
        Self {
            storage,
            capacity,
            written: 0,
            is_lavapipe: name.starts_with(b"llvmpipe"),
        }
    }

    /// Resets the queries, and writes the first.
    pub fn begin(&mut self, it: &Commands) {
        if let Some((pool, _)) = self.storage {
            vulkan!((it.device).reset_query_pool(pool, 0, self.capacity));
            self.written = 0;
            self.write(it);
        }
    }

    #[inline]
    pub fn write(&mut self, it: &Commands) {
        if let Some((pool, _)) = self.storage {
            let (bottom, top) = (Stage::BOTTOM_OF_PIPE, Stage::TOP_OF_PIPE);
            vulkan!((it.device).cmd_write_timestamp(it.handle, bottom, pool, self.written));
            self.written += 1;
            if self.is_lavapipe {
                let flags = Default::default();
                vulkan!((it.device).cmd_pipeline_barrier(
                    it.handle,
                    bottom,
                    top,
                    flags,
                    &[],
                    &[],
                    &[]
                ));
            }
        }
    }

    /// Reads the results of a buffer that has finished.
    pub fn read(&self, gpu: &Gpu) {
        if let Some((pool, _)) = self.storage.filter(|_| !self.is_lavapipe) {
            let (mut ticks, flags) = ([0u64; 64], vk::QueryResultFlags::TYPE_64);
            let ticks = &mut ticks[..self.written as usize];
            _ = vulkan!(gpu.device.get_query_pool_results(pool, 0, ticks, flags));
        }
    }

    /// On lavapipe, copies the results to where the host can read them.
    pub fn end(&mut self, it: &Commands) {
        if let Some((pool, to)) = self.storage.filter(|_| self.is_lavapipe) {
            let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
            let (device, count) = (it.device, self.written);
            vulkan!(
                device
                    .cmd_copy_query_pool_results(it.handle, pool, 0, count, to.handle, 0, 8, flags)
            );
            it.barrier();
        }
    }
}
