//! Reads a session back from the trace that was made of it.

use std::collections::BTreeMap;
use std::io::Read;
use std::mem::take;
use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::mpsc;

use prost::Message;
use rustc_hash::FxHashMap;
use stagelight_analysis::{ReadError, Summary};
use stagelight_format::released_names;
use stagelight_format::timeline::Argument;
use stagelight_protos::perfetto::interned_graphics_context::Api as ContextApi;
use stagelight_protos::perfetto::track_event::Type;
use stagelight_protos::sequence_flags::STATE_CLEARED;
use stagelight_protos::slices::{GpuRenderStageEvent, InternedData, TracePacket, TrackEvent};

use super::notes::{self, Found, Recovered};
use super::session::{Api, Call, Marker, Names, Packet, Session, Times, Title, Work};
use super::{Error, Loaded};

const LINE_BREAK: &str = "has a line break in its text";

impl Session {
    /// Refuses a trace with slices or stages that the format cannot hold. `name` is for messages.
    pub fn from_trace(name: &str, trace: impl Read + Send) -> Result<Loaded, Error> {
        let (reader, summary) = read_on_two_threads(trace);
        let summary = summary.map_err(|error| match error {
            ReadError::NotATrace(what) => Error::in_file(
                name,
                format!("neither an .atp file nor a Perfetto trace: {what}"),
            ),
            error => Error::in_file(name, error),
        })?;
        let warnings = summary.integrity.faults();
        let session = reader.finish(warnings.is_empty()).map_err(|reason| {
            Error::in_file(name, format!("the .atp format cannot hold it: {reason}"))
        })?;
        Ok(Loaded { session, warnings }.about(name))
    }
}

/// One thread unpacks and checks the trace, while the other makes sense of its packets.
fn read_on_two_threads(trace: impl Read + Send) -> (Reader, Result<Summary, ReadError>) {
    const PARCEL_BYTES: usize = 256 << 10;
    // Packets back to back, and where each is.
    let (sender, parcels) = mpsc::sync_channel::<(Vec<u8>, Vec<Range<usize>>)>(4);
    std::thread::scope(|scope| {
        let unpacking = scope.spawn(move || {
            let (mut bytes, mut places) = (Vec::new(), Vec::new());
            let summary = Summary::read_with(trace, &mut |packet| {
                places.push(bytes.len()..bytes.len() + packet.len());
                bytes.extend_from_slice(packet);
                if bytes.len() + places.len() >= PARCEL_BYTES {
                    _ = sender.send((take(&mut bytes), take(&mut places)));
                }
            });
            _ = sender.send((bytes, places));
            summary
        });
        let mut reader = Reader::default();
        for (bytes, places) in parcels {
            places
                .into_iter()
                .for_each(|range| reader.add(&bytes[range]));
        }
        let summary = unpacking
            .join()
            .unwrap_or_else(|panic| resume_unwind(panic));
        (reader, summary)
    })
}

/// A sequence's interned text.
#[derive(Default)]
struct Dictionary {
    categories: FxHashMap<u64, String>,
    names: FxHashMap<u64, String>,
    stages: FxHashMap<u64, String>,
}

/// Items with their positions in the file.
type Listed<T> = Vec<(u64, T)>;

#[derive(Default)]
struct ThreadItems {
    /// Each call stands with the submission id of their stage.
    calls: [Listed<(Call, Option<u64>)>; 2],
    markers: Listed<Marker>,
}

#[derive(Default)]
struct Reader {
    dictionaries: FxHashMap<u32, Dictionary>,
    thread_of_track: FxHashMap<u64, u64>,
    /// The slices that have begun on each track.
    open: FxHashMap<u64, Vec<(u64, TrackEvent)>>,
    names: Names,
    header: Option<Vec<(String, String)>>,
    header_keys: Vec<String>,
    threads: BTreeMap<u64, ThreadItems>,
    packets: Listed<Packet>,
    /// This is keyed by submission id.
    work: FxHashMap<u64, Box<Work>>,
    is_vulkan: bool,
    refusal: Option<String>,
}

impl Reader {
    fn add(&mut self, bytes: &[u8]) {
        let Ok(packet) = TracePacket::decode(bytes) else {
            self.refusal
                .get_or_insert("it has text that is not UTF-8".into());
            return;
        };
        let mut contexts = packet
            .interned_data
            .iter()
            .flat_map(|data| &data.graphics_contexts);
        self.is_vulkan |= packet.vulkan_api_event.is_some()
            || contexts.any(|context| context.api() == ContextApi::Vulkan);
        if self.refusal.is_none() {
            self.refusal = self.interpret(packet).err();
        }
    }

    fn interpret(&mut self, packet: TracePacket) -> Recovered<()> {
        let (time, flags) = (packet.timestamp(), packet.sequence_flags());
        let sequence = packet.trusted_packet_sequence_id();
        let dictionary = self.dictionaries.entry(sequence).or_default();
        if flags & STATE_CLEARED != 0 {
            *dictionary = Dictionary::default();
        }
        dictionary.learn(packet.interned_data.unwrap_or_default());

        if let Some(track) = packet.track_descriptor {
            let thread = match &track.thread {
                Some(thread) => track
                    .stagelight_thread_id
                    .or_else(|| released_names::thread_id(thread.thread_name()))
                    .or(thread.tid.map(|id| id as u64)),
                None => self.thread_of_track.get(&track.parent_uuid()).copied(),
            };
            self.thread_of_track
                .extend(thread.map(|thread| (track.uuid(), thread)));
        } else if let Some(stage) = packet.gpu_render_stage_event {
            let name = dictionary.stages.get(&stage.stage_iid()).cloned();
            let name = name.unwrap_or_default();
            self.stage(&name, time, &stage)
                .map_err(|fault| format!("the stage `{name}` {fault}"))?;
        } else if let Some(mut event) = packet.track_event {
            dictionary.spell_out(&mut event);
            self.header_keys.extend(packet.stagelight_header_keys);
            let open = self.open.entry(event.track_uuid()).or_default();
            let whole = match event.r#type() {
                Type::SliceBegin => {
                    open.push((time, event));
                    None
                }
                Type::SliceEnd => open.pop(),
                Type::Instant => Some((time, event)),
                _ => None,
            };
            if let Some((start, event)) = whole {
                let outcome = self.slice(&event, Times { start, end: time });
                outcome.map_err(|fault| format!("the slice `{}` {fault}", event.name()))?;
            }
        }
        Ok(())
    }

    fn stage(&mut self, name: &str, start: u64, stage: &GpuRenderStageEvent) -> Recovered<()> {
        let extras = stage.extra_data.iter();
        let extras = extras.map(|extra| (extra.name(), Argument::Text(extra.value().into())));
        let found = fit_lines(name, extras.collect())?;
        let end = start.saturating_add(stage.duration());
        let times = Times { start, end };
        if found.any_text("agent_handle").is_some() {
            let packet = found.packet(name, times, &mut self.names)?;
            self.packets.push((found.number("index")?, packet));
        } else if self.header.is_some() && stage.submission_id() != 0 {
            let work = found.work(times, &mut self.names)?;
            self.work.insert(stage.submission_id().into(), work);
        } else {
            return Err("is no work of HSA or OpenCL".into());
        }
        Ok(())
    }

    fn slice(&mut self, event: &TrackEvent, times: Times) -> Recovered<()> {
        let annotations =
            event
                .debug_annotations
                .iter()
                .map(|annotation| match annotation.uint_value {
                    Some(number) => (annotation.name(), Argument::Number(number)),
                    None => (
                        annotation.name(),
                        Argument::Text(annotation.string_value().into()),
                    ),
                });
        let category = event.categories.first().map_or("", String::as_str);
        let api = (Api::ALL.into_iter()).find(|&api| notes::category(api) == category);
        let others = [
            notes::HEADER_CATEGORY,
            notes::PACKET_CATEGORY,
            notes::MARKER_CATEGORY,
        ];
        if api.is_none() && !others.contains(&category) {
            return Err("is no call of HSA or OpenCL, and no marker".into());
        }
        let (name, names) = (event.name(), &mut self.names);
        let found = fit_lines(name, annotations.collect())?;
        if category == notes::HEADER_CATEGORY {
            let mut keys = take(&mut self.header_keys).into_iter();
            if keys.as_slice().iter().any(|key| has_line_break(key)) {
                return Err(LINE_BREAK.into());
            }
            let header = found.0.iter().map(|(shown_key, value)| {
                let released = || released_names::header_key(shown_key).to_owned();
                (keys.next().unwrap_or_else(released), value.to_string())
            });
            return match self.header.replace(header.collect()) {
                Some(_) => Err("shows that it joins several sessions".into()),
                None => Ok(()),
            };
        }
        if category == notes::PACKET_CATEGORY {
            let packet = found.packet(name, found.unusable_times().unwrap_or_default(), names)?;
            self.packets.push((found.number("index")?, packet));
            return Ok(());
        }

        let thread = self.thread_of_track.get(&event.track_uuid());
        let thread = (self.threads.entry(*thread.ok_or("is on no thread")?)).or_default();
        match api {
            Some(api) => {
                let call = (
                    found.call(name, times, names)?,
                    found.any_number("submission_id"),
                );
                thread.calls[api as usize].push((found.number("index")?, call));
            }
            None => thread
                .markers
                .extend(marker_lines(name, times, &found, names)),
        }
        Ok(())
    }

    fn finish(mut self, is_whole: bool) -> Recovered<Session> {
        if self.is_vulkan {
            return Err("it is a Vulkan trace, and the format is for HSA and OpenCL".into());
        }
        self.refusal.map_or(Ok(()), Err)?;
        let mut session = Session {
            header: self.header.ok_or("it holds nothing of HSA or OpenCL")?,
            packets: in_order(self.packets).collect(),
            ..Session::default()
        };
        for (id, items) in self.threads {
            let thread = session.threads.entry(id).or_default();
            thread.markers = in_order(items.markers).collect();
            thread.calls = items.calls.map(|calls| {
                let merge = |(call, submission): (Call, Option<u64>)| Call {
                    work: call.work.or_else(|| self.work.remove(&submission?)),
                    ..call
                };
                in_order(calls).map(merge).collect()
            });
        }
        if is_whole && !self.work.is_empty() {
            Err("it has a stage that no call started".into())
        } else {
            Ok(session)
        }
    }
}

impl Dictionary {
    fn learn(&mut self, interned: InternedData) {
        for entry in interned.event_categories {
            self.categories
                .insert(entry.iid(), entry.name.unwrap_or_default());
        }
        for entry in interned.event_names {
            self.names
                .insert(entry.iid(), entry.name.unwrap_or_default());
        }
        for entry in interned.gpu_specifications {
            self.stages
                .insert(entry.iid(), entry.name.unwrap_or_default());
        }
    }

    /// The dictionary may be cleared before the slice ends.
    fn spell_out(&self, event: &mut TrackEvent) {
        if let Some(name) = event.name_iid.and_then(|id| self.names.get(&id)) {
            event.name = Some(name.clone());
        }
        let categories = (event.category_iids.iter()).filter_map(|id| self.categories.get(id));
        event.categories.extend(categories.cloned());
    }
}

/// The format has no escape for a line break.
fn fit_lines<'a>(name: &str, notes: Vec<(&'a str, Argument<'a>)>) -> Recovered<Found<'a>> {
    let has_break = |(key, value): &(&str, Argument)| {
        has_line_break(key) || matches!(value, Argument::Text(text) if has_line_break(text))
    };
    if has_line_break(name) || notes.iter().any(has_break) {
        return Err(LINE_BREAK.into());
    }
    Ok(Found(notes))
}

fn has_line_break(text: &str) -> bool {
    memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some()
}

fn marker_lines(
    name: &str,
    times: Times,
    found: &Found,
    names: &mut Names,
) -> impl Iterator<Item = (u64, Marker)> + use<> {
    let shown = found.any_text("group").map(|group| Title {
        name: names.get(name),
        group: names.get(group),
    });
    let (title, new_title) = match (found.first_title(names), found.any_number("index")) {
        (None, Some(_)) => (shown, None),
        (first, _) => (first, shown),
    };
    let (start, time) = (times.start, times.end);
    let begin = title.map(|title| Marker::Begin { time: start, title });
    let end = Some(Marker::End { time, new_title });
    (found.any_number("index").zip(begin).into_iter()).chain(found.any_number("end_index").zip(end))
}

fn in_order<T>(mut items: Listed<T>) -> impl Iterator<Item = T> {
    items.sort_by_key(|item| item.0);
    items.into_iter().map(|item| item.1)
}
