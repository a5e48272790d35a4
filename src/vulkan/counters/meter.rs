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

use super::gauge::{Gauge, Site};
use super::lock::Lease;
use super::{Counters, Instruments};
use crate::device::Device;
use crate::replay::{Count, Counted, Mark};
use crate::storage::{Format, Queries};

const OF_COMPUTE: Flags = Flags::COMPUTE_SHADER_INVOCATIONS;
const OF_MESH_DRAWS: Flags =
    Flags::from_raw(OF_COMPUTE.as_raw() | Flags::FRAGMENT_SHADER_INVOCATIONS.as_raw());

pub struct Meter {
    layout: u64,
    disturbs_timing: bool,
    boundary: Boundary,
    splits_at_labels: bool,
    statistics: Gauge,
    /// Those that `statistics` counts.
    flags: Flags,
    hardware: Gauge,
    /// Whether the hardware query must be the buffer's first and last command.
    spans_buffer: bool,
    /// Whether the queue family lacks a hardware counter of the collection.
    lacks_counters: bool,
    has_mesh_shaders: bool,
    /// Whether a statistics query of the program's is, or may be, active.
    program_counts: bool,
    /// Whether the command that is being recorded is a stage that gets values.
    measures_work: bool,
    _lease: Option<Lease>,
}

impl Meter {
    /// For a buffer that is about to begin, if a session wants counters.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn new(
        device: &Device,
        (family, level): (u32, Option<Level>),
        usage: vk::CommandBufferUsageFlags,
        secondary: bool,
    ) -> Option<Box<Self>> {
        let Counters {
            abilities, lock, ..
        } = &device.counters;
        let instruments = device.counters.instruments(device)?;
        let Instruments { collection, banks } = &*instruments;
        // The request may be newer than the level.
        if level < Some(collection.request.boundary.level_to_record()) {
            return None;
        }
        let [statistics, mut hardware] =
            BackEnd::ALL.map(|it| Gauge::new(it, banks[family as usize][it as usize].clone()));
        let of_hardware = || {
            collection
                .counters
                .iter()
                .filter(|it| it.back_end == BackEnd::Hardware)
        };
        let on_queue = |it: &Counter| it.queue_families.contains(&family);
        let spans_buffer = of_hardware().any(|it| on_queue(it) && it.scope == Scope::CommandBuffer);

        // The host reads the results, and could not get between two executions.
        let repeats = usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        // A secondary cannot know which pool its primaries will use.
        let amid_secondaries = (secondary && !abilities.mixes_pools)
            || (spans_buffer && abilities.has_secondaries.load(Relaxed));
        let obstacle = (repeats.then_some(Gap::Untimed(MissingCause::SimultaneousUse)))
            .or(amid_secondaries.then_some(Gap::SecondaryBuffer));
        let wants_lock = hardware.bank().is_some() && obstacle.is_none();
        // SAFETY: the caller's promise.
        let lease = wants_lock.then(|| unsafe { lock.acquire() }).flatten();
        if lease.is_none() {
            hardware.bar(obstacle.unwrap_or(Gap::ProfilingLock));
        }
        Some(Box::new(Self {
            layout: collection.layout,
            disturbs_timing: collection.disturbs_timing(),
            boundary: collection.request.boundary,
            splits_at_labels: collection.request.splits_at_labels,
            flags: match statistics.bank().map(|bank| &bank.format) {
                Some(&Format::Statistics(flags)) => flags,
                _ => Flags::from_raw(!0),
            },
            statistics,
            hardware,
            spans_buffer,
            lacks_counters: !of_hardware().all(on_queue),
            has_mesh_shaders: abilities.has_mesh_shaders,
            program_counts: false,
            measures_work: false,
            _lease: lease,
        }))
    }

    pub fn uses_hardware(&self) -> bool {
        self.hardware.bank().is_some()
    }

    /// Before the buffer's first command. A secondary that inherits statistics may run within a
    /// query of the program's.
    pub fn begin(&mut self, site: &mut Site, inherits_statistics: bool) {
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
    fn is_enclosed(&self, site: &Site) -> bool {
        self.boundary == Boundary::Frame
            || (self.boundary == Boundary::Pass && site.views.is_some())
    }

    pub fn before_work(&mut self, site: &mut Site, kind: Kind, command: &str) {
        let enclosed = self.is_enclosed(site);
        self.measures_work = !enclosed && self.boundary.measures(kind);
        if self.measures_work {
            self.next_stage();
            site.script.count(Count::Work);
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
                .count_once(Count::Gap(BackEnd::Hardware, Gap::NotOnQueue));
        }
        if !has_statistics {
            return;
        }
        let draws = kind == Kind::Draw || (generated && site.views.is_some());
        let may_be_mesh = self.has_mesh_shaders && (generated || command.starts_with("DrawMesh"));
        if draws && may_be_mesh && !OF_MESH_DRAWS.contains(self.flags) {
            self.statistics.give_way(site, Gap::MeshShader);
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

    pub fn after_work(&mut self, site: &mut Site) {
        if std::mem::take(&mut self.measures_work) {
            self.statistics.close(site);
            self.hardware.close(site);
        }
    }

    /// Before a render pass begins or resumes. An `undivided` one has one subpass, holds no
    /// secondaries, and is neither suspended nor resumed.
    pub fn before_pass(&mut self, site: &mut Site, undivided: bool) {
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
            self.hardware.give_way(site, Gap::DividedPass)
        }
    }

    /// Before a subpass ends, a pass is suspended, or per-tile execution begins.
    pub fn before_subpass_ends(&mut self, site: &mut Site) {
        self.statistics.close(site);
    }

    pub fn after_pass(&mut self, site: &mut Site) {
        if self.boundary == Boundary::Pass {
            self.hardware.close(site);
        }
    }

    pub fn at_label(&mut self, site: &mut Site, at: Mark) {
        let is_free = site.views.is_none() && site.obstacle.is_none() && !self.spans_buffer;
        if self.splits_at_labels && is_free {
            self.end(site);
            self.next_stage();
            site.script.count(Count::Split(at));
        }
    }

    pub fn before_secondaries(&mut self, site: &mut Site) {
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

    pub fn follow_program_query(&mut self, site: &mut Site, begins: bool) {
        self.statistics.close(site);
        self.program_counts = begins;
    }

    pub fn before_video_coding(&mut self, site: &mut Site) {
        self.statistics.close(site);
        if self.boundary == Boundary::Frame {
            self.hardware.give_way(site, Gap::VideoCoding);
        }
    }

    /// Nothing is known of what it does, or of what may be active around it.
    pub fn before_unknown_command(&mut self, site: &mut Site) {
        let gap = Gap::Untimed(MissingCause::UnknownCommand);
        if self.is_enclosed(site) {
            self.statistics.give_way(site, gap);
            if site.views.is_none() && !self.spans_buffer {
                self.hardware.give_way(site, gap);
            }
        }
    }

    /// After the buffer's last command and timestamp.
    pub fn end(&mut self, site: &mut Site) {
        self.statistics.close(site);
        self.hardware.close(site);
    }

    /// Has the recording reset and read our queries.
    pub fn hand_over(&mut self, queries: &mut Queries) -> Counted {
        let gauges = [&mut self.statistics, &mut self.hardware];
        Counted {
            layout: self.layout,
            disturbs_timing: self.disturbs_timing,
            firsts: gauges.map(|it| it.take_loan().map_or(0, |loan| queries.add_loan(loan))),
        }
    }
}
