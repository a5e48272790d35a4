//! GPU counters: pipeline statistics, and hardware counters through `VK_KHR_performance_query`.
//!
//! Both are read by queries that a [`CounterQueries`] begins and ends in the program's buffers.
//! Vulkan
//! limits what a query may enclose, so a stage is measured in *pieces*, which are added up once
//! they have run. Where a piece cannot be had, the script notes a gap, and the stage has no value.

mod back_end_query;
mod profiling_lock;
mod queries;

mod setup;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use ash::vk;
use stagelight_driver::Family;
use stagelight_driver::counters::CounterProbe;
use stagelight_format::counters::request::{Collection, Request};
use stagelight_format::counters::{BackEnd, Counter, Scope};
use stagelight_runtime::host::lock;
use stagelight_runtime::producer;

use crate::storage::{PoolFormat, Storage};
use back_end_query::PoolsOrGap;
use profiling_lock::ProfilingLock;
use setup::Abilities;

pub use back_end_query::QuerySite;
pub use queries::{CounterQueries, ProgramQuery};

pub use setup::CounterFeatures;

/// One device's counters.
pub struct Counters {
    probe: CounterProbe,
    abilities: Abilities,
    storage: Arc<Storage>,
    families: Vec<Family>,
    pub profiling_lock: ProfilingLock,
    current: Mutex<Option<Arc<CounterSetup>>>,
}

/// Holds what a device measures a request with.
pub struct CounterSetup {
    pub collection: Arc<Collection>,
    /// The pools are indexed by queue family, and then by back end.
    counter_pools: Vec<[PoolsOrGap; BackEnd::QUERIES.len()]>,
}

impl Counters {
    /// Lists the counters that a session can have.
    pub fn on_offer(&self) -> Vec<Counter> {
        let all = self.probe.catalogue.counters.iter();
        let usable = all.filter(|counter| self.obstacle(counter).is_none());
        usable.cloned().collect()
    }

    pub fn note_secondaries(&self) {
        self.abilities
            .has_secondaries
            .store(true, Ordering::Relaxed);
    }

    fn obstacle(&self, counter: &Counter) -> Option<&'static str> {
        let whole_buffers = counter.scope == Scope::CommandBuffer;
        match counter.back_end {
            BackEnd::Statistics => self.abilities.statistics.err(),
            // The query would have to enclose the whole buffer, and nothing may follow a
            // suspension.
            BackEnd::Hardware if whole_buffers && self.abilities.may_suspend => Some(
                "their scope is a command buffer, and the program has enabled dynamic rendering",
            ),
            BackEnd::Hardware => self.abilities.hardware.err(),
            BackEnd::Sampled => Some("they are sampled, and no query counts them"),
        }
    }

    /// Returns the set-up for the request in force, if any. It calls the driver, so only the
    /// program's threads may.
    pub fn setup(&self) -> Option<Arc<CounterSetup>> {
        let request = producer::counter_request()?;
        let mut current = lock(&self.current);
        current.take_if(|setup| !Arc::ptr_eq(&setup.collection.request, &request));
        let setup = current.get_or_insert_with(|| self.arrange(request).into());
        Some(setup.clone())
    }

    fn arrange(&self, request: Arc<Request>) -> CounterSetup {
        let mut collection = Collection::new(
            request,
            &self.probe.catalogue.counters,
            |ids| self.probe.passes(ids) == 1,
            |counter| self.obstacle(counter),
        );
        // A counter that is missing for such a reason is not known by name either.
        if !collection.complaints.is_empty() {
            let unlisted = self.abilities.unlisted.map(String::from);
            collection.complaints.extend(unlisted);
        }
        // Other families cannot reset our queries, and run no shaders.
        let is_general = |&family: &u32| self.families[family as usize].copies_results;
        for counter in &mut collection.counters {
            counter.queue_families.retain(is_general);
        }
        let pools = |back_end, family| {
            let columns = collection.columns(back_end, family).into_iter();
            let ids = Vec::from_iter(columns.map(|place| collection.counters[place].id));
            let format = (!ids.is_empty()).then(|| self.format(back_end, family, &ids));
            format.map(|format| self.storage.counter_pools(format))
        };
        let of_family = |family| BackEnd::QUERIES.map(|back_end| pools(back_end, family));
        CounterSetup {
            counter_pools: (0..self.families.len() as u32).map(of_family).collect(),
            collection: collection.into(),
        }
    }

    fn format(&self, back_end: BackEnd, family: u32, ids: &[u32]) -> PoolFormat {
        if back_end == BackEnd::Statistics {
            let bits = ids.iter().map(|id| 1 << (id - 1)).sum();
            return PoolFormat::Statistics(vk::QueryPipelineStatisticFlags::from_raw(bits));
        }
        PoolFormat::Hardware {
            family,
            indices: self.probe.indices(family, ids),
            mixes_pools: self.abilities.mixes_pools,
        }
    }
}
