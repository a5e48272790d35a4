//! The incremental state of one sequence of packets.

use rustc_hash::FxHashMap;
use stagelight_protos::perfetto::packet_extras::Event;
use stagelight_protos::perfetto::{InternedData, RenderStage, TracePacket, TrackEvent};
use stagelight_protos::sequence_flags::STATE_CLEARED;

use super::catalogue::{Catalogue, FRAME, KindNumber, Name, TrackKey, kind_of};
use super::events::{Category, OpenCall};
use crate::Kind;

#[derive(Default)]
pub struct Sequence {
    /// False until the state is first cleared, and again from a lost packet to the next clearing.
    pub valid: bool,
    seen: bool,
    /// Whether the service has said so, and its statistics have not shown it wrong.
    pub lost_packets: bool,
    /// Whether packets after that could not be read.
    pub skipped_packets: bool,
    /// Whether it carries anything that is reported on.
    pub matters: bool,
    pub default_clock: u32,
    pub inline_pid: Option<i32>,
    /// The layer writes a call's begin and end together, so there is at most one.
    pub open_call: Option<OpenCall>,
    specifications: FxHashMap<u64, (u32, KindNumber)>,
    event_names: FxHashMap<u64, u32>,
    categories: FxHashMap<u64, Option<Category>>,
    contexts: FxHashMap<u64, i32>,
}

/// What a render stage event turns out to be.
pub enum Slice {
    Stage { name: u32, kind: KindNumber },
    Frame,
}

impl Sequence {
    #[inline]
    pub fn follow(&mut self, packet: &TracePacket, catalogue: &mut Catalogue) {
        // The service sets this on the first packet of every sequence.
        let dropped = packet.previous_packet_dropped() != 0;
        self.lost_packets |= dropped && self.seen;
        self.seen = true;
        if dropped {
            self.open_call = None;
        }
        if packet.incremental_state_cleared() || packet.sequence_flags() & STATE_CLEARED != 0 {
            (self.valid, self.default_clock) = (true, 0);
            (self.specifications, self.event_names, self.contexts) = Default::default();
            self.categories.clear();
        } else if dropped {
            self.valid = false;
        }
        if let Some(defaults) = packet.trace_packet_defaults {
            self.default_clock = defaults.timestamp_clock_id();
        }
        if let Some(data) = packet.interned_data.as_ref().filter(|_| self.valid) {
            self.intern(data, catalogue);
        }
    }

    /// The first meaning of an id stands until the state is cleared.
    fn intern(&mut self, data: &InternedData, catalogue: &mut Catalogue) {
        for it in &data.gpu_specifications {
            let kind = match it.description() == Kind::Frame.name().as_bytes() {
                true => FRAME,
                false => kind_of(it.description()),
            };
            let meaning = || (catalogue.text(it.name()), kind);
            self.specifications.entry(it.iid()).or_insert_with(meaning);
        }
        for it in &data.event_names {
            self.event_names
                .entry(it.iid())
                .or_insert_with(|| catalogue.text(it.name()));
        }
        for it in &data.event_categories {
            let meaning = Category::named(it.name());
            self.categories.entry(it.iid()).or_insert(meaning);
        }
        for it in &data.graphics_contexts {
            self.contexts.entry(it.iid()).or_insert(it.pid());
        }
    }

    /// `None` unless the event is one of the layer's slices or instants.
    pub fn category_of(&self, event: &TrackEvent) -> Option<Category> {
        let inline = event.categories.iter().map(|it| Category::named(it));
        let interned = (event.category_iids.iter()).map(|id| *self.categories.get(id)?);
        inline.chain(interned).flatten().next()
    }

    pub fn name_of(&self, event: &Event, catalogue: &mut Catalogue) -> u32 {
        let interned = event.name_iid.and_then(|id| self.event_names.get(&id));
        (interned.copied()).unwrap_or_else(|| catalogue.text(event.name()))
    }

    /// The event's track, and what it is. Without a track, Perfetto drops it too.
    #[inline]
    pub fn identify(
        &self,
        event: &RenderStage,
        machine: u32,
        catalogue: &mut Catalogue,
    ) -> Option<(TrackKey, Slice)> {
        let track = TrackKey {
            name: match event.hw_queue_iid {
                Some(id) => Name::Text(self.specifications.get(&id)?.0),
                None => Name::Inline(event.hw_queue_id()),
            },
            id: event.hw_queue_iid(),
            gpu_id: event.gpu_id(),
            pid: (event.context.and_then(|id| self.contexts.get(&id).copied())).or(self.inline_pid),
            machine,
        };
        let stage = event.stage_iid.and_then(|id| self.specifications.get(&id));
        let own_name = match (event.name_iid, &event.name) {
            (Some(id), _) => self.event_names.get(&id).copied(),
            (None, name) => name.as_ref().map(|name| catalogue.text(name)),
        };
        let name = match own_name.or(stage.map(|stage| stage.0)) {
            Some(text) => Name::Text(text),
            None if event.stage_iid.is_some() => Name::Text(catalogue.text(b"(unnamed)")),
            None => Name::Inline(event.stage_id()),
        };
        let kind = match stage.map(|stage| stage.1) {
            Some(FRAME) if catalogue.own_track(track).is_some() => {
                return Some((track, Slice::Frame));
            }
            Some(FRAME) | None => kind_of(b"other"),
            Some(kind) => kind,
        };
        let name = catalogue.stages.number((name, kind));
        Some((track, Slice::Stage { name, kind }))
    }
}
