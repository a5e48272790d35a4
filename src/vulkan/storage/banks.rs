//! Queries for counters. Each set of counters needs pools of its own.

use std::sync::{Arc, Mutex};

use ash::vk;
use stagelight_format::counters::readings::Gap;
use stagelight_format::limits;
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host::lock;

use super::{Run, Storage};

/// What one recording takes at a time, and so the most views that a query can have.
const BLOCK: u32 = 16;
const QUERIES_PER_POOL: u32 = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    Statistics(vk::QueryPipelineStatisticFlags),
    Hardware {
        family: u32,
        indices: Vec<u32>,
        /// Whether a command buffer may use several pools.
        mixes_pools: bool,
    },
}

pub struct Bank {
    vk: ash::Device,
    pub format: Format,
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    pools: Vec<vk::QueryPool>,
    free: Vec<Run>,
}

impl Storage {
    /// Banks last as long as the device, so a buffer that holds their queries stays valid.
    pub fn bank(&self, format: Format) -> Result<Arc<Bank>, Gap> {
        let mut banks = lock(&self.banks);
        if let Some(bank) = banks.iter().find(|bank| bank.format == format) {
            return Ok(bank.clone());
        }
        if banks.len() == limits::COUNTER_SETS {
            return Err(Gap::OutOfQueries);
        }
        let (vk, stock) = (self.vk.clone(), Mutex::default());
        let bank = Arc::new(Bank { vk, format, stock });
        banks.push(bank.clone());
        Ok(bank)
    }
}

impl Bank {
    /// How many 64-bit words one query gives.
    pub fn width(&self) -> u32 {
        match &self.format {
            Format::Statistics(flags) => flags.as_raw().count_ones(),
            Format::Hardware { indices, .. } => indices.len() as u32,
        }
    }

    fn take_block(&self) -> Result<Run, Gap> {
        let stock = &mut *lock(&self.stock);
        if stock.free.is_empty() {
            let count = match self.format {
                Format::Hardware {
                    mixes_pools: false, ..
                } if !stock.pools.is_empty() => return Err(Gap::OutOfQueries),
                Format::Hardware {
                    mixes_pools: false, ..
                } => limits::QUERIES_IN_SINGLE_POOL,
                _ => QUERIES_PER_POOL,
            };
            let pool = self.create_pool(count);
            let pool = pool.map_err(|_| Gap::Untimed(MissingCause::OutOfMemory))?;
            stock.pools.push(pool);
            stock.free.extend((0..count / BLOCK).rev().map(|index| Run {
                pool,
                first: index * BLOCK,
                count: BLOCK,
                markers: vk::Buffer::null(),
            }));
        }
        stock.free.pop().ok_or(Gap::OutOfQueries)
    }

    fn create_pool(&self, count: u32) -> Result<vk::QueryPool, vk::Result> {
        let mut counters = vk::QueryPoolPerformanceCreateInfoKHR::default();
        let info = vk::QueryPoolCreateInfo::default().query_count(count);
        let info = match &self.format {
            Format::Statistics(flags) => {
                let info = info.query_type(vk::QueryType::PIPELINE_STATISTICS);
                info.pipeline_statistics(*flags)
            }
            Format::Hardware {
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
        for pool in std::mem::take(&mut *lock(&self.stock)).pools {
            // SAFETY: the caller's promise.
            unsafe { self.vk.destroy_query_pool(pool, None) };
        }
    }
}

/// The queries that one recording has taken from a bank. They go back when it is dropped.
pub struct Loan {
    pub bank: Arc<Bank>,
    blocks: Vec<Run>,
    /// Of the last block.
    used: u32,
    /// In the order of their results.
    pub runs: Vec<Run>,
    words: u32,
}

impl Loan {
    pub fn new(bank: Arc<Bank>) -> Self {
        Self {
            bank,
            blocks: Vec::new(),
            used: BLOCK,
            runs: Vec::new(),
            words: 0,
        }
    }

    /// Finds a query for each view. Also returns the place of their first word among the loan's.
    pub fn allocate(&mut self, views: u32) -> Result<(Run, u32), Gap> {
        let words = self.words + views * self.bank.width();
        if views > BLOCK || words > limits::COUNTER_VALUES_PER_BUFFER {
            return Err(Gap::OutOfQueries);
        }
        if self.used + views > BLOCK {
            self.blocks.push(self.bank.take_block()?);
            self.used = 0;
        }
        let block = self.blocks.last().ok_or(Gap::OutOfQueries)?;
        let run = Run {
            first: block.first + self.used,
            count: views,
            ..*block
        };
        self.used += views;
        if !self.runs.last_mut().is_some_and(|last| last.absorb(run)) {
            self.runs.push(run);
        }
        Ok((run, std::mem::replace(&mut self.words, words)))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if !self.blocks.is_empty() {
            let free = &mut lock(&self.bank.stock).free;
            free.extend(self.blocks.drain(..).rev());
        }
    }
}
