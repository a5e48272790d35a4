//! Reads what the layer writes besides stages: calls, hangs, memory and notes on counters.

use prost::Message;
use rustc_hash::FxHashMap;
use stagelight_format::trace_names::{MEMORY, category, hang, notice, track};
use stagelight_protos::event_type::{INSTANT, SLICE_BEGIN, SLICE_END};
use stagelight_protos::perfetto::packet_extras::Event;
use stagelight_protos::perfetto::{PacketExtras, TracePacket, TrackDescriptor};

use super::catalogue::Catalogue;
use super::counter_lists::CounterLists;
use super::extras::{append, parse};
use super::sequence::Sequence;
use crate::frames::{Activity, Call, CallKind, Submit, Thread};
use crate::trace::Counters;
use crate::{Compile, Hang, Memory, Process, Trace};

#[derive(Clone, Copy)]
pub enum Category {
    Submit,
    Present,
    Wait,
    Compile,
    Hang,
    Counters,
}

impl Category {
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match str::from_utf8(name).ok()? {
            category::SUBMIT => Self::Submit,
            category::PRESENT => Self::Present,
            category::WAIT => Self::Wait,
            category::COMPILE => Self::Compile,
            category::HANG => Self::Hang,
            category::COUNTERS => Self::Counters,
            _ => return None,
        })
    }
}

/// A slice whose end has not been read yet.
pub struct OpenCall {
    track: u64,
    start: u64,
    category: Category,
    /// The number of its text.
    name: u32,
    details: Event,
}

/// Tracks are known by their uuid.
#[derive(Default)]
pub struct Events {
    pub activity: Activity,
    pub counters: Counters,
    counter_lists: CounterLists,
    threads: FxHashMap<u64, Thread>,
    processes: FxHashMap<u64, i32>,
    /// Of the tracks of memory and hangs.
    parents: FxHashMap<u64, u64>,
    memory: FxHashMap<u64, Memory>,
    hangs: Vec<(u64, Hang)>,
    compiles: Vec<Compile>,
}

/// Until all descriptors have been read.
const NOBODY: Process = Process { name: None, pid: 0 };

impl Events {
    pub fn declare(&mut self, track: &TrackDescriptor) {
        let uuid = track.uuid();
        if let Some(thread) = track.thread {
            (self.threads).insert(uuid, (thread.pid(), thread.tid() as u32));
        } else if let Some(process) = &track.process {
            self.processes.insert(uuid, process.pid());
        }
        let name = String::from_utf8_lossy(track.name());
        let heap = name
            .strip_prefix(MEMORY)
            .and_then(|it| it.strip_prefix(": "));
        if name == MEMORY || heap.is_some() {
            self.memory.entry(uuid).or_insert_with(|| Memory {
                process: NOBODY,
                heap: heap.map(str::to_owned),
                heap_index: heap.and_then(heap_index),
                levels: Vec::new(),
            });
        } else if name != hang::TRACK {
            return;
        }
        self.parents.insert(uuid, track.parent_uuid());
    }

    /// `bytes` is what `packet` was decoded from.
    pub fn add(
        &mut self,
        packet: &TracePacket,
        bytes: &[u8],
        time: u64,
        sequence: &mut Sequence,
        catalogue: &mut Catalogue,
    ) {
        if let Some(submit) = packet.vulkan_api_event.and_then(|it| it.vk_queue_submit) {
            self.activity.submits.push(Submit {
                id: submit.submission_id(),
                thread: (submit.pid() as i32, submit.tid()),
                time,
            });
        }
        let Some(event) = &packet.track_event else {
            return;
        };
        let track = event.track_uuid();
        if let (Some(bytes), Some(memory)) = (event.counter_value, self.memory.get_mut(&track)) {
            sequence.matters = true;
            return memory.levels.push((time, bytes.max(0) as u64));
        }
        if event.r#type() == SLICE_END {
            if let Some(call) = sequence.open_call.take_if(|it| it.track == track) {
                self.add_call(call, time, catalogue);
            }
            return;
        }
        let Some(category) = sequence.category_of(event) else {
            return;
        };
        let extras = PacketExtras::decode(bytes).unwrap_or_default();
        let details = extras.track_event.unwrap_or_default();
        let name = sequence.name_of(&details, catalogue);
        match (event.r#type(), category) {
            (INSTANT, Category::Hang) => {
                (self.hangs).push((track, hang(catalogue.text_of(name), time, &details)));
            }
            (INSTANT, Category::Counters) => self.note_counters(catalogue.text_of(name), &details),
            (SLICE_BEGIN, _) => {
                sequence.open_call = Some(OpenCall {
                    track,
                    start: time,
                    category,
                    name,
                    details,
                });
            }
            _ => {}
        }
    }

    fn add_call(&mut self, call: OpenCall, end: u64, catalogue: &Catalogue) {
        let Some(&thread) = self.threads.get(&call.track) else {
            return;
        };
        let (command, time) = (
            catalogue.text_of(call.name),
            call.start..end.max(call.start),
        );
        let kind = match call.category {
            Category::Submit => CallKind::Submit,
            Category::Present if command.starts_with("vkQueuePresent") => CallKind::Present,
            Category::Present if command.starts_with("vkAcquire") => CallKind::Acquire,
            Category::Present => CallKind::WaitForPresent,
            Category::Wait => {
                let ids = call.details.gpu_correlation.unwrap_or_default().awaited_ids;
                CallKind::Wait(append(&mut self.activity.awaited, ids.into_iter()))
            }
            Category::Compile => {
                self.compiles.push(Compile {
                    process: Process {
                        pid: thread.0,
                        ..NOBODY
                    },
                    tid: thread.1,
                    command: command.to_owned(),
                    name: annotation(&call.details, "name"),
                    cache: annotation(&call.details, "cache"),
                    start: time.start,
                    duration: time.end - time.start,
                    in_the_way: false,
                });
                return;
            }
            Category::Hang | Category::Counters => return,
        };
        self.activity.add_call(thread, Call { time, kind });
    }

    fn note_counters(&mut self, name: &str, details: &Event) {
        let lists = &mut self.counter_lists;
        (lists.with_commas).extend(annotation(details, notice::WITH_COMMAS));
        if name == notice::LEFT_OUT {
            return lists.left_out.extend(annotation(details, notice::COUNTERS));
        }
        lists
            .collected
            .extend(annotation(details, notice::COUNTERS));
        lists.summable.extend(annotation(details, notice::SUMMABLE));
        let notes = &mut self.counters.notes;
        notes.boundary = annotation(details, notice::BOUNDARY).or(notes.boundary.take());
        notes.disturbs_timing |=
            annotation(details, notice::DISTURBS_TIMING).is_some_and(|it| it == "true");
    }

    /// Moves into the trace what it keeps, and returns what only serves to explain its frames.
    pub fn finish(mut self, catalogue: &Catalogue, trace: &mut Trace) -> Activity {
        let owner = |track| {
            let pid = (self.parents.get(&track)).and_then(|parent| self.processes.get(parent));
            pid.map_or(NOBODY, |&pid| catalogue.process(pid))
        };
        for (track, hang) in self.hangs {
            let process = owner(track);
            trace.hangs.push(Hang { process, ..hang });
        }
        trace.hangs.sort_by_key(|it| it.time);
        for (track, mut memory) in self.memory.into_iter().filter(|it| !it.1.levels.is_empty()) {
            memory.process = owner(track);
            memory.levels.sort_by_key(|it| it.0);
            trace.memory.push(memory);
        }
        (trace.memory).sort_by_key(|it| (it.process.pid, it.heap.clone()));

        self.compiles.sort_by_key(|it| it.start);
        for (index, compile) in (0..).zip(&mut self.compiles) {
            compile.process = catalogue.process(compile.process.pid);
            let call = Call {
                time: compile.start..compile.start + compile.duration,
                kind: CallKind::Compile(index),
            };
            (self.activity).add_call((compile.process.pid, compile.tid), call);
        }
        trace.compiles = self.compiles;
        self.counter_lists.declare_to(&mut self.counters);
        trace.counters = self.counters;
        self.activity
    }
}

/// Finds the index in a heap's name, such as `heap 0 · Radeon`.
fn heap_index(name: &str) -> Option<u32> {
    name.split(track::SEPARATOR)
        .next()?
        .strip_prefix("heap ")?
        .parse()
        .ok()
}

/// As text, whatever its type.
fn annotation(event: &Event, name: &str) -> Option<String> {
    let mut annotations = event.debug_annotations.iter();
    let it = annotations.find(|it| it.name() == name.as_bytes())?;
    let text = (it.string_value.as_ref()).map(|text| String::from_utf8_lossy(text).into_owned());
    (text.filter(|text| !text.is_empty()))
        .or(it.uint_value.map(|number| number.to_string()))
        .or(it.bool_value.map(|flag| flag.to_string()))
}

fn hang(name: &str, time: u64, details: &Event) -> Hang {
    Hang {
        process: NOBODY,
        device_lost: name == hang::DEVICE_LOST,
        time,
        queue: annotation(details, "queue"),
        submission_id: annotation(details, "submission_id").and_then(|it| parse(it.as_bytes())),
        stage: annotation(details, "stage").filter(|it| it != hang::UNKNOWN),
        labels: annotation(details, "labels"),
        evidence: annotation(details, "evidence"),
    }
}
