//! Queries for counters. Each set of counters needs pools of its own.

use std::sync::{Arc, Mutex};

use ash::vk;
use stagelight_format::counters::readings::Gap;
use stagelight_format::limits;
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host::lock;

use super::Storage;
use super::range::QueryRange;
use crate::log::debug_once;

/// What one recording takes at a time, and so the most views that a query can have.
const BLOCK: u32 = 16;
const QUERIES_PER_POOL: u32 = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PoolFormat {
    Statistics(vk::QueryPipelineStatisticFlags),
    Hardware {
        family: u32,
        indices: Vec<u32>,
        /// Whether a command buffer may use several pools.
        mixes_pools: bool,
    },
}

pub struct CounterPools {
    vk: ash::Device,
    pub format: PoolFormat,
    inventory: Mutex<Inventory>,
}

#[derive(Default)]
struct Inventory {
    pools: Vec<vk::QueryPool>,
    free: Vec<QueryRange>,
}

impl Storage {
    /// Banks last as long as the device, so a buffer that holds their queries stays valid.
    pub fn counter_pools(&self, format: PoolFormat) -> Result<Arc<CounterPools>, Gap> {
        let mut all = lock(&self.counter_pools);
        if let Some(pools) = all.iter().find(|pools| pools.format == format) {
            return Ok(pools.clone());
        }
        if all.len() == limits::COUNTER_SETS {
            return Err(Gap::OutOfQueries);
        }
        let pools = Arc::new(CounterPools {
            vk: self.vk.clone(),
            format,
            inventory: Mutex::default(),
        });
        all.push(pools.clone());
        Ok(pools)
    }
}

impl CounterPools {
    /// How many 64-bit words one query gives.
    pub fn width(&self) -> u32 {
        match &self.format {
            PoolFormat::Statistics(flags) => flags.as_raw().count_ones(),
            PoolFormat::Hardware { indices, .. } => indices.len() as u32,
        }
    }

    fn take_block(&self) -> Result<QueryRange, Gap> {
        let inventory = &mut *lock(&self.inventory);
        if inventory.free.is_empty() {
            let count = match self.format {
                PoolFormat::Hardware {
                    mixes_pools: false, ..
                } if !inventory.pools.is_empty() => return Err(Gap::OutOfQueries),
                PoolFormat::Hardware {
                    mixes_pools: false, ..
                } => limits::QUERIES_IN_SINGLE_POOL,
                _ => QUERIES_PER_POOL,
            };
            let pool = self.create_pool(count);
            let pool = pool.map_err(|error| {
                debug_once!(?error, ?self.format, "a pool of counter queries could not be created");
                Gap::Untimed(MissingCause::OutOfMemory)
            })?;
            inventory.pools.push(pool);
            inventory
                .free
                .extend((0..count / BLOCK).rev().map(|index| QueryRange {
                    pool,
                    first: index * BLOCK,
                    count: BLOCK,
                    markers: vk::Buffer::null(),
                }));
        }
        inventory.free.pop().ok_or(Gap::OutOfQueries)
    }

    fn create_pool(&self, count: u32) -> Result<vk::QueryPool, vk::Result> {
        let mut counters = vk::QueryPoolPerformanceCreateInfoKHR::default();
        let info = vk::QueryPoolCreateInfo::default().query_count(count);
        let info = match &self.format {
            PoolFormat::Statistics(flags) => {
                let info = info.query_type(vk::QueryType::PIPELINE_STATISTICS);
                info.pipeline_statistics(*flags)
            }
            PoolFormat::Hardware {
                family, indices, ..
            } => {
                counters = counters
                    .queue_family_index(*family)
                    .counter_indices(indices);
                let info = info.query_type(vk::QueryType::PERFORMANCE_QUERY_KHR);
                info.push_next(&mut counters)
            }
        };
        // SAFETY: a bank is only asked during the program's calls on its device, and only made
        // for features that are enabled.
        unsafe { self.vk.create_query_pool(&info, None) }
    }

    /// # Safety
    /// As for [`Storage::destroy`].
    pub unsafe fn destroy(&self) {
        for pool in std::mem::take(&mut *lock(&self.inventory)).pools {
            // SAFETY: the caller's promise.
            unsafe { self.vk.destroy_query_pool(pool, None) };
        }
    }
}

/// The queries that one recording has taken from a bank. They go back when it is dropped.
pub struct CounterSlots {
    pub pools: Arc<CounterPools>,
    blocks: Vec<QueryRange>,
    /// This many slots of the last block are in use.
    used: u32,
    /// The ranges stand in the order of their results.
    pub ranges: Vec<QueryRange>,
    words: u32,
}

impl CounterSlots {
    pub fn new(pools: Arc<CounterPools>) -> Self {
        Self {
            pools,
            blocks: Vec::new(),
            used: BLOCK,
            ranges: Vec::new(),
            words: 0,
        }
    }

    /// Finds a query for each view. Also returns the place of their first word among the loan's.
    pub fn allocate(&mut self, views: u32) -> Result<(QueryRange, u32), Gap> {
        let words = self.words + views * self.pools.width();
        if views > BLOCK || words > limits::COUNTER_VALUES_PER_BUFFER {
            return Err(Gap::OutOfQueries);
        }
        if self.used + views > BLOCK {
            self.blocks.push(self.pools.take_block()?);
            self.used = 0;
        }
        let block = self.blocks.last().ok_or(Gap::OutOfQueries)?;
        let range = QueryRange {
            first: block.first + self.used,
            count: views,
            ..*block
        };
        self.used += views;
        if !self
            .ranges
            .last_mut()
            .is_some_and(|last| last.absorb(range))
        {
            self.ranges.push(range);
        }
        Ok((range, std::mem::replace(&mut self.words, words)))
    }
}

impl Drop for CounterSlots {
    fn drop(&mut self) {
        if !self.blocks.is_empty() {
            let free = &mut lock(&self.pools.inventory).free;
            free.extend(self.blocks.drain(..).rev());
        }
    }
}
