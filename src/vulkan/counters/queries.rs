//! Where in a command buffer the queries for counters begin and end.
//!
//! Statistics begin at the first draw or dispatch that needs them, and so inside a render pass.
//! There they can always end in time for the program's own query, a secondary or a mesh draw.
//! Hardware counters stand outside a pass, because they also count its loads and stores. So they
//! can take only a pass that is certain to hold nothing which they may not enclose.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, QueryPipelineStatisticFlags as Flags};
use stagelight_format::counters::readings::Gap;
use stagelight_format::counters::{BackEnd, Counter, Scope};
use stagelight_format::timeline::{Boundary, Kind, Level, MissingCause};

use super::back_end_query::{BackEndQuery, QuerySite};
use super::profiling_lock::ProfilingLockGuard;
use super::{CounterSetup, Counters};
use crate::replay::{CounterEntry, CounterLayout, Mark};
use crate::storage::{PoolFormat, Queries};

const OF_COMPUTE: Flags = Flags::COMPUTE_SHADER_INVOCATIONS;
const OF_MESH_DRAWS: Flags =
    Flags::from_raw(OF_COMPUTE.as_raw() | Flags::FRAGMENT_SHADER_INVOCATIONS.as_raw());

/// What the program does to a statistics query of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProgramQuery {
    Begins,
    Ends,
}

/// The queries for counters in one command buffer.
pub struct CounterQueries {
    layout: u64,
    disturbs_timing: bool,
    boundary: Boundary,
    splits_at_labels: bool,
    statistics: BackEndQuery,
    /// `statistics` counts these.
    flags: Flags,
    hardware: BackEndQuery,
    /// Whether the hardware query must be the buffer's first and last command.
    spans_buffer: bool,
    /// Whether the queue family lacks a hardware counter of the collection.
    lacks_counters: bool,
    has_mesh_shaders: bool,
    /// Whether a statistics query of the program's is, or may be, active.
    program_counts: bool,
    /// Whether the command that is being recorded is a stage that gets values.
    measures_work: bool,
    _profiling_lock: Option<ProfilingLockGuard>,
}

impl CounterQueries {
    /// Returns the queries for a buffer that is about to begin, if a session wants counters.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn new(
        counters: &Counters,
        family: u32,
        level: Option<Level>,
        usage: vk::CommandBufferUsageFlags,
        buffer_level: vk::CommandBufferLevel,
    ) -> Option<Box<Self>> {
        let abilities = &counters.abilities;
        let secondary = buffer_level == vk::CommandBufferLevel::SECONDARY;
        let setup = counters.setup()?;
        let CounterSetup {
            collection,
            counter_pools,
        } = &*setup;
        // The request may be newer than the level.
        if level < Some(collection.request.boundary.level_to_record()) {
            return None;
        }
        let [statistics, mut hardware] = BackEnd::QUERIES.map(|back_end| {
            BackEndQuery::new(
                back_end,
                counter_pools[family as usize][back_end as usize].clone(),
            )
        });
        let of_hardware = || {
            collection
                .counters
                .iter()
                .filter(|counter| counter.back_end == BackEnd::Hardware)
        };
        let on_queue = |counter: &Counter| counter.queue_families.contains(&family);
        let spans_buffer =
            of_hardware().any(|counter| on_queue(counter) && counter.scope == Scope::CommandBuffer);

        // The host reads the results, and could not get between two executions.
        let repeats = usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        // A secondary cannot know which pool its primaries will use.
        let amid_secondaries = (secondary && !abilities.mixes_pools)
            || (spans_buffer && abilities.has_secondaries.load(Relaxed));
        let obstacle = if repeats {
            Some(Gap::Untimed(MissingCause::SimultaneousUse))
        } else {
            amid_secondaries.then_some(Gap::SecondaryBuffer)
        };
        let wants_lock = hardware.pools().is_some() && obstacle.is_none();
        // SAFETY: the caller's promise.
        let profiling_lock = wants_lock
            .then(|| unsafe { counters.profiling_lock.acquire() })
            .flatten();
        if profiling_lock.is_none() {
            hardware.forbid(obstacle.unwrap_or(Gap::ProfilingLock));
        }
        Some(Box::new(Self {
            layout: collection.layout,
            disturbs_timing: collection.disturbs_timing(),
            boundary: collection.request.boundary,
            splits_at_labels: collection.request.splits_at_labels,
            flags: match statistics.pools().map(|pools| &pools.format) {
                Some(&PoolFormat::Statistics(flags)) => flags,
                _ => Flags::from_raw(!0),
            },
            statistics,
            hardware,
            spans_buffer,
            lacks_counters: !of_hardware().all(on_queue),
            has_mesh_shaders: abilities.has_mesh_shaders,
            program_counts: false,
            measures_work: false,
            _profiling_lock: profiling_lock,
        }))
    }

    pub fn uses_hardware(&self) -> bool {
        self.hardware.pools().is_some()
    }

    /// This is called before the buffer's first command. A secondary that inherits statistics may
    /// run within a query of the program's.
    pub fn begin(&mut self, site: &mut QuerySite, inherits_statistics: bool) {
        self.program_counts = inherits_statistics;
        if self.spans_buffer {
            self.hardware.open(site);
        }
    }

    fn next_stage(&mut self) {
        self.statistics.next_stage();
        self.hardware.next_stage();
    }

    /// Whether work at this site counts towards a stage that encloses it.
    fn is_enclosed(&self, site: &QuerySite) -> bool {
        self.boundary == Boundary::Frame
            || (self.boundary == Boundary::Pass && site.views.is_some())
    }

    pub fn before_work(&mut self, site: &mut QuerySite, kind: Kind, command: &str) {
        let enclosed = self.is_enclosed(site);
        self.measures_work = !enclosed && self.boundary.measures(kind);
        if self.measures_work {
            self.next_stage();
            site.script.count(CounterEntry::Work);
        } else if !enclosed {
            return;
        }
        if self.measures_work || site.views.is_none() {
            self.hardware.open(site);
        }
        let generated = kind == Kind::Other && command.starts_with("ExecuteGenerated");
        let has_statistics = generated || matches!(kind, Kind::Draw | Kind::Dispatch);
        if self.lacks_counters && (has_statistics || kind == Kind::RayTracing) {
            site.script
                .count_once(CounterEntry::Gap(BackEnd::Hardware, Gap::NotOnQueue));
        }
        if !has_statistics {
            return;
        }
        let draws = kind == Kind::Draw || (generated && site.views.is_some());
        let may_be_mesh = self.has_mesh_shaders && (generated || command.starts_with("DrawMesh"));
        if draws && may_be_mesh && !OF_MESH_DRAWS.contains(self.flags) {
            self.statistics.end_with_gap(site, Gap::MeshShader);
        } else if self
            .flags
            .intersects(if draws { !OF_COMPUTE } else { OF_COMPUTE })
        {
            if self.program_counts {
                self.statistics.miss(site, Gap::ProgramQuery)
            } else {
                self.statistics.open(site)
            }
        }
    }

    pub fn after_work(&mut self, site: &mut QuerySite) {
        if std::mem::take(&mut self.measures_work) {
            self.statistics.close(site);
            self.hardware.close(site);
        }
    }

    /// This is called before a render pass begins or resumes. An `undivided` one has one subpass,
    /// holds no secondaries, and is neither suspended nor resumed.
    pub fn before_pass(&mut self, site: &mut QuerySite, undivided: bool) {
        self.statistics.close(site);
        if self.boundary == Boundary::Pass {
            self.next_stage();
        }
        if self.boundary == Boundary::Draw || self.spans_buffer {
            return;
        }
        if undivided {
            self.hardware.open(site)
        } else {
            self.hardware.end_with_gap(site, Gap::DividedPass)
        }
    }

    /// This is called before a subpass ends, a pass is suspended, or per-tile execution begins.
    pub fn before_subpass_ends(&mut self, site: &mut QuerySite) {
        self.statistics.close(site);
    }

    pub fn after_pass(&mut self, site: &mut QuerySite) {
        if self.boundary == Boundary::Pass {
            self.hardware.close(site);
        }
    }

    pub fn at_label(&mut self, site: &mut QuerySite, at: Mark) {
        let is_free = site.views.is_none() && site.obstacle.is_none() && !self.spans_buffer;
        if self.splits_at_labels && is_free {
            self.end(site);
            self.next_stage();
            site.script.count(CounterEntry::Split(at));
        }
    }

    pub fn before_secondaries(&mut self, site: &mut QuerySite) {
        self.statistics.close(site);
        // The program's first secondary was allocated after this buffer had begun.
        if self.hardware.close(site) && self.spans_buffer {
            self.hardware.miss(site, Gap::SecondaryBuffer);
        }
        // A label in the secondary may start a new sum, which has heard of no gap yet.
        if self.splits_at_labels {
            self.next_stage();
        }
    }

    pub fn follow_program_query(&mut self, site: &mut QuerySite, query: ProgramQuery) {
        self.statistics.close(site);
        self.program_counts = query == ProgramQuery::Begins;
    }

    pub fn before_video_coding(&mut self, site: &mut QuerySite) {
        self.statistics.close(site);
        if self.boundary == Boundary::Frame {
            self.hardware.end_with_gap(site, Gap::VideoCoding);
        }
    }

    /// Nothing is known of what it does, or of what may be active around it.
    pub fn before_unknown_command(&mut self, site: &mut QuerySite) {
        let gap = Gap::Untimed(MissingCause::UnknownCommand);
        if self.is_enclosed(site) {
            self.statistics.end_with_gap(site, gap);
            if site.views.is_none() && !self.spans_buffer {
                self.hardware.end_with_gap(site, gap);
            }
        }
    }

    /// This is called after the buffer's last command and timestamp.
    pub fn end(&mut self, site: &mut QuerySite) {
        self.statistics.close(site);
        self.hardware.close(site);
    }

    /// Has the recording reset and read our queries.
    pub fn hand_over(&mut self, queries: &mut Queries) -> CounterLayout {
        let queries_by_back_end = [&mut self.statistics, &mut self.hardware];
        CounterLayout {
            layout: self.layout,
            disturbs_timing: self.disturbs_timing,
            firsts: queries_by_back_end.map(|query| {
                query
                    .take_slots()
                    .map_or(0, |slots| queries.add_counter_slots(slots))
            }),
        }
    }
}
