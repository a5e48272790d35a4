//! Query pools, and the host's commands on them.

use std::ops::Range;

use ash::vk::{self, QueryPipelineStatisticFlags as Statistics, QueryResultFlags as Flags};

use super::device::{Device, State};
use super::features::Feature;
use super::ffi::{self, Chain, Out, Unused};
use super::objects;
use super::performance::Selection;
use crate::counters::statistic;

/// How long a host wait gives another thread to submit the work that it waits for.
const SUBMISSION_GRACE_NS: u64 = 2_000_000_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Uninitialised,
    Reset,
    Active,
    Available,
}

#[derive(Clone, Copy, Default)]
pub struct Query {
    pub phase: Phase,
    /// A timestamp, or the ticks measured, or while active the tick at which it began.
    pub value: u64,
    /// Like `value`, the vertices drawn and the work groups dispatched.
    pub work: [u64; 2],
    /// A bit for each counter pass that has run.
    pub passes_run: u32,
    pub last_use: Use,
}

/// A batch's use of a query.
#[derive(Clone, Copy, Default)]
pub struct Use {
    pub queue_slot: usize,
    pub until: u64,
    pub writes: bool,
}

impl Query {
    pub fn reset(&mut self) {
        (self.phase, self.value, self.passes_run) = (Phase::Reset, 0, 0);
    }
}

pub struct QueryPool {
    pub kind: vk::QueryType,
    pub counters: Option<Selection>,
    pub statistics: Statistics,
    queries: Vec<Query>,
}

impl QueryPool {
    pub fn range(&mut self, first: u32, count: u32, call: &str) -> Option<&mut [Query]> {
        let size = self.queries.len();
        let queries = self.queries.get_mut(span(first, count));
        require!(
            queries.is_some(),
            "{call}: {count} queries from {first} reach beyond a pool of {size}"
        );
        queries
    }

    fn results(&self, query: &Query) -> Vec<u64> {
        let [vertices, groups] = query.work;
        let bits = (0..32).map(|bit| Statistics::from_raw(1 << bit));
        let chosen = bits.filter(|&bit| self.statistics.contains(bit));
        match &self.counters {
            Some(counters) => counters.results(query.value),
            None if self.statistics.is_empty() => vec![query.value],
            None => chosen.map(|it| statistic(it, vertices, groups)).collect(),
        }
    }

    fn width(&self, flags: Flags) -> usize {
        match flags.contains(Flags::TYPE_64) || self.counters.is_some() {
            true => 8,
            false => 4,
        }
    }

    /// How many bytes `count` results reach over.
    pub fn results_size(&self, count: u32, stride: u64, flags: Flags, call: &str) -> u64 {
        let numbers = self.results(&Query::default()).len()
            + usize::from(flags.contains(Flags::WITH_AVAILABILITY));
        let width = self.width(flags) as u64;
        let each = numbers as u64 * width;
        require!(
            count <= 1 || (stride.is_multiple_of(width) && stride >= each),
            "{call}: a stride of {stride} does not suit results of {each} bytes"
        );
        require!(
            self.counters.is_none() || (stride.is_multiple_of(8) && stride >= each),
            "{call}: a stride of {stride} does not suit performance counters"
        );
        let barred = match self.kind {
            vk::QueryType::TIMESTAMP => Flags::PARTIAL,
            vk::QueryType::PERFORMANCE_QUERY_KHR => !Flags::WAIT,
            _ => Flags::empty(),
        };
        require!(
            !flags.intersects(barred),
            "{call}: {:?} results cannot be read with {flags:?}",
            self.kind
        );
        match count {
            0 => 0,
            _ => stride
                .saturating_mul(u64::from(count - 1))
                .saturating_add(each),
        }
    }

    /// The range and the size of `to` must have been checked.
    pub fn write_results(&self, first: u32, count: u32, stride: u64, flags: Flags, to: &mut [u8]) {
        let width = self.width(flags);
        for (index, query) in self.queries[span(first, count)].iter().enumerate() {
            let mut put = |place: usize, number: u64| {
                let at = index * stride as usize + place * width;
                match width {
                    8 => to[at..at + 8].copy_from_slice(&number.to_ne_bytes()),
                    _ => to[at..at + 4].copy_from_slice(&(number as u32).to_ne_bytes()),
                }
            };
            let available = query.phase == Phase::Available;
            let results = self.results(query);
            for (place, &result) in results.iter().enumerate() {
                if available {
                    put(place, result);
                } else if flags.contains(Flags::PARTIAL) {
                    put(place, 0);
                }
            }
            if flags.contains(Flags::WITH_AVAILABILITY) {
                put(results.len(), available.into());
            }
        }
    }
}

fn span(first: u32, count: u32) -> Range<usize> {
    first as usize..first as usize + count as usize
}

pub unsafe extern "system" fn create_pool(
    device: &Device,
    info: &vk::QueryPoolCreateInfo,
    _: Unused,
    out: Out<vk::QueryPool>,
) -> vk::Result {
    const CALL: &str = "vkCreateQueryPool";
    device.check(CALL);
    if device.gpu.lock().faults.fail_query_pools {
        return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
    }
    require!(info.query_count > 0, "{CALL}: a pool of no queries");
    ffi::status(|| {
        let (mut counters, mut statistics) = (None, Statistics::empty());
        // SAFETY: Vulkan's contract.
        match (info.query_type, unsafe { Chain::new(info.p_next) }.get()) {
            (vk::QueryType::TIMESTAMP | vk::QueryType::OCCLUSION, _) => {}
            (vk::QueryType::PIPELINE_STATISTICS, _) => {
                device
                    .enabled
                    .require(Feature::PipelineStatisticsQuery, CALL);
                statistics = info.pipeline_statistics;
                require!(!statistics.is_empty(), "{CALL}: a pool of no statistics");
            }
            (vk::QueryType::PERFORMANCE_QUERY_KHR, Some(chosen)) => {
                device
                    .enabled
                    .require(Feature::PerformanceCounterQueryPools, CALL);
                // SAFETY: Vulkan's contract.
                counters = Some(unsafe { Selection::read(&device.gpu.card, chosen, CALL) }?);
            }
            (kind, _) => {
                violation!("{CALL}: {kind:?} is not supported, or lacks its chained structure");
                return Err(ffi::REJECTED);
            }
        }
        let pool = QueryPool {
            kind: info.query_type,
            counters,
            statistics,
            queries: vec![Query::default(); info.query_count as usize],
        };
        objects::create_with(device, pool, out).result()
    })
}

pub extern "system" fn reset_pool(device: &Device, pool: vk::QueryPool, first: u32, count: u32) {
    const CALL: &str = "vkResetQueryPool";
    device.enabled.require(Feature::HostQueryReset, CALL);
    let mut state = device.lock(CALL);
    require!(
        !state.any_pending_query(pool, first..first.saturating_add(count)),
        "{CALL}: pending work uses some of the {count} queries from {first} of {pool:?}"
    );
    if let Ok(pool) = state.objects.get::<QueryPool>(pool, CALL) {
        let queries = pool.range(first, count, CALL).unwrap_or_default();
        queries.iter_mut().for_each(Query::reset);
    }
}

const GET: &str = "vkGetQueryPoolResults";

/// The first query of the range that has no result, and its phase.
fn first_missing(
    state: &mut State,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
) -> Result<Option<(u32, Phase)>, vk::Result> {
    let pool = state.objects.get::<QueryPool>(pool, GET)?;
    let queries = pool.range(first, count, GET).ok_or(ffi::REJECTED)?;
    let mut phases = (first..).zip(queries.iter().map(|query| query.phase));
    Ok(phases.find(|(_, phase)| *phase != Phase::Available))
}

fn await_results(
    device: &Device,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
) -> Result<(), vk::Result> {
    loop {
        let mut unclaimed = None;
        let outcome = device.wait(GET, SUBMISSION_GRACE_NS, |state| {
            let missing = first_missing(state, pool, first, count)?.map(|(query, _)| query);
            unclaimed = missing.filter(|&query| !state.any_pending_query(pool, query..query + 1));
            Ok(missing.is_none())
        });
        match (outcome, unclaimed) {
            (Err(vk::Result::TIMEOUT), None) => {}
            (Err(vk::Result::TIMEOUT), Some(query)) => {
                violation!("{GET}: waits for query {query} of {pool:?}, which is never available");
                return Err(vk::Result::ERROR_DEVICE_LOST);
            }
            _ => return outcome,
        }
    }
}

pub unsafe extern "system" fn get_results(
    device: &Device,
    handle: vk::QueryPool,
    first: u32,
    count: u32,
    size: usize,
    data: *mut u8,
    stride: u64,
    flags: Flags,
) -> vk::Result {
    ffi::status(|| {
        if flags.contains(Flags::WAIT) {
            await_results(device, handle, first, count)?;
        }
        let mut state = device.lock(GET);
        let missing = first_missing(&mut state, handle, first, count)?;
        if state.crashed {
            return Err(vk::Result::ERROR_DEVICE_LOST);
        }
        let lost = state.lost;
        let pool = state.objects.get::<QueryPool>(handle, GET)?;
        let mut queries = (first..).zip(&pool.queries[span(first, count)]);
        if let Some((query, _)) = queries.find(|(_, it)| it.phase == Phase::Uninitialised) {
            require!(lost, "{GET}: query {query} of {handle:?} was never reset");
        }
        if pool.results_size(count, stride, flags, GET) > size as u64 {
            violation!("{GET}: {count} results overrun {size} bytes");
            return Err(ffi::REJECTED);
        }
        if count > 0 {
            // SAFETY: Vulkan's contract gives `size` writable bytes.
            let to = unsafe { std::slice::from_raw_parts_mut(data, size) };
            pool.write_results(first, count, stride, flags, to);
        }
        match missing {
            None => Ok(()),
            Some(_) if state.lost => Err(vk::Result::ERROR_DEVICE_LOST),
            Some(_) => Err(vk::Result::NOT_READY),
        }
    })
}
