//! Follows the incremental state of one sequence of packets.

use rustc_hash::FxHashMap;
use stagelight_protos::details;
use stagelight_protos::outline::{GpuRenderStageEvent, InternedData, TracePacket, TrackEvent};
use stagelight_protos::sequence_flags::STATE_CLEARED;

use super::calls::{Category, OpenCall};
use super::catalogue::{Catalogue, Name, Specification, TrackKey};
use crate::Kind;

#[derive(Default)]
pub struct Sequence {
    /// The state is invalid until it is first cleared, and again from a lost packet to the next
    /// clearing.
    pub is_valid: bool,
    has_had_a_packet: bool,
    /// The service has reported a loss, and its statistics have not refuted that.
    pub lost_packets: bool,
    /// Packets that followed the loss could not be read.
    pub skipped_packets: bool,
    /// The sequence carries something that reports use.
    pub matters: bool,
    pub default_clock: u32,
    pub inline_pid: Option<i32>,
    /// The layer writes a call's begin and end together, so at most one call is open.
    pub open_call: Option<OpenCall>,
    specifications: FxHashMap<u64, Specification>,
    event_names: FxHashMap<u64, u32>,
    kernel_names: FxHashMap<u64, u32>,
    categories: FxHashMap<u64, Option<Category>>,
    pid_of_context: FxHashMap<u64, i32>,
}

/// Says what a render stage event stands for.
pub enum Slice {
    Stage(Work),
    Frame,
}

#[derive(Clone, Copy)]
pub struct Work {
    /// This is a number among the catalogue's stages.
    pub name: u32,
    pub kind: Kind,
    pub pipeline: u64,
}

impl Sequence {
    #[inline]
    pub fn follow(&mut self, packet: &TracePacket, catalogue: &mut Catalogue) {
        let dropped = packet.previous_packet_dropped() != 0;
        // The service flags the first packet of every sequence too.
        self.lost_packets |= dropped && self.has_had_a_packet;
        self.has_had_a_packet = true;
        if dropped {
            self.open_call = None;
        }
        if packet.incremental_state_cleared() || packet.sequence_flags() & STATE_CLEARED != 0 {
            self.clear();
        } else if dropped {
            self.is_valid = false;
        }
        if let Some(defaults) = packet.trace_packet_defaults {
            self.default_clock = defaults.timestamp_clock_id();
        }
        if let Some(data) = packet.interned_data.as_ref().filter(|_| self.is_valid) {
            self.intern(data, catalogue);
        }
    }

    /// The tables are dropped, because emptying a large one would be slow each time.
    fn clear(&mut self) {
        self.is_valid = true;
        self.default_clock = 0;
        self.specifications = FxHashMap::default();
        self.event_names = FxHashMap::default();
        self.kernel_names = FxHashMap::default();
        self.categories = FxHashMap::default();
        self.pid_of_context = FxHashMap::default();
    }

    /// The first meaning of an id stands until the state is cleared.
    fn intern(&mut self, data: &InternedData, catalogue: &mut Catalogue) {
        for interned in &data.gpu_specifications {
            let entry = self.specifications.entry(interned.iid());
            entry.or_insert_with(|| catalogue.specification(interned));
        }
        for interned in &data.event_names {
            let entry = self.event_names.entry(interned.iid());
            entry.or_insert_with(|| catalogue.text(interned.name()));
        }
        for kernel in &data.compute_kernels {
            let names = [kernel.demangled_name(), kernel.name()];
            if let Some(name) = names.into_iter().find(|name| !name.is_empty()) {
                let entry = self.kernel_names.entry(kernel.iid());
                entry.or_insert_with(|| catalogue.text(name));
            }
        }
        for interned in &data.event_categories {
            let entry = self.categories.entry(interned.iid());
            entry.or_insert(Category::named(interned.name()));
        }
        for context in &data.graphics_contexts {
            self.pid_of_context
                .entry(context.iid())
                .or_insert(context.pid());
        }
    }

    /// Returns `None` unless the event is one of the layer's slices or instants.
    pub fn category_of(&self, event: &TrackEvent) -> Option<Category> {
        let inline = event.categories.iter().map(|name| Category::named(name));
        let interned = event
            .category_iids
            .iter()
            .map(|id| *self.categories.get(id)?);
        inline.chain(interned).flatten().next()
    }

    /// Returns the number of the event's name among the catalogue's texts.
    pub fn name_of(&self, event: &details::TrackEvent, catalogue: &mut Catalogue) -> u32 {
        match event.name_iid.and_then(|id| self.event_names.get(&id)) {
            Some(&name) => name,
            None => catalogue.text(event.name()),
        }
    }

    /// Returns the event's track, and what the event is. Perfetto too drops one without a track.
    #[inline]
    pub fn identify(
        &self,
        event: &GpuRenderStageEvent,
        machine: u32,
        catalogue: &mut Catalogue,
    ) -> Option<(TrackKey, Slice)> {
        let (track_name, facts) = match event.hw_queue_iid {
            Some(id) => {
                let track = self.specifications.get(&id)?;
                (Name::Text(track.name), track.track_facts)
            }
            None => (Name::Inline(event.hw_queue_id()), None),
        };
        let pid = event.context.and_then(|id| self.pid_of_context.get(&id));
        let track = TrackKey {
            name: track_name,
            facts,
            id: event.hw_queue_iid(),
            gpu_id: event.gpu_id(),
            pid: pid.copied().or(self.inline_pid),
            machine,
        };
        let stage = event.stage_iid.and_then(|id| self.specifications.get(&id));
        let own_name = match event.name_iid {
            Some(id) => self.event_names.get(&id).copied(),
            None => event.name.as_ref().map(|name| catalogue.text(name)),
        };
        // Other producers give all their launches one stage, and tell them apart by the kernel.
        let kind = stage.map_or(Kind::Other, |stage| stage.kind);
        let kernel = event.kernel_iid.filter(|_| kind == Kind::Other);
        let kernel = kernel.and_then(|id| self.kernel_names.get(&id).copied());
        let name = match own_name.or(kernel).or(stage.map(|stage| stage.name)) {
            Some(text) => Name::Text(text),
            None if event.stage_iid.is_some() => Name::Text(catalogue.text(b"(unnamed)")),
            None => Name::Inline(event.stage_id()),
        };
        let kind = match kind {
            Kind::Frame if facts.is_some() || catalogue.own_track(track).is_some() => {
                return Some((track, Slice::Frame));
            }
            Kind::Frame => Kind::Other,
            Kind::Other if kernel.is_some() => Kind::Dispatch,
            kind => kind,
        };
        let name = catalogue.stages.number((name, kind));
        let pipeline = stage.map_or(0, |stage| stage.pipeline);
        Some((
            track,
            Slice::Stage(Work {
                name,
                kind,
                pipeline,
            }),
        ))
    }
}
