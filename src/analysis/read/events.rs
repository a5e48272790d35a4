//! Reads what the layer writes besides stages: calls, hangs, memory and notices about counters.

use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_format::facts;
use stagelight_format::released_names::{self, ShownNotice};
use stagelight_format::trace_names::extra::PIPELINE;
use stagelight_protos::details;
use stagelight_protos::outline::{TracePacket, TrackDescriptor};
use stagelight_protos::perfetto::track_event::Type;

use super::calls::{Category, OpenCall, argument};
use super::catalogue::Catalogue;
use super::counter_notices::CounterNotices;
use super::extras::append;
use super::memory::MemoryTracks;
use super::sequence::Sequence;
use crate::frames::{Activity, Call, CallKind, Submit};
use crate::trace::{Counters, LongSubmission, Thread, Watched};
use crate::{Compile, Hang, Process, Trace};

/// Each map is keyed by the uuid of a track.
#[derive(Default)]
pub struct Events {
    pub activity: Activity,
    pub counters: Counters,
    counter_notices: CounterNotices,
    threads: FxHashMap<u64, Thread>,
    pids: FxHashMap<u64, i32>,
    parents: FxHashMap<u64, u64>,
    memory: MemoryTracks,
    coverage: FxHashMap<u64, facts::Coverage>,
    /// Each hang comes with the uuid of its track.
    hangs: Vec<(u64, Hang)>,
    /// The layer has taken back its reports on these tracks, about these submissions.
    taken_back: FxHashSet<(u64, Option<u64>)>,
    compiles: Vec<Compile>,
}

/// A heap's tracks lie so far below their process. The bound also ends a cycle in a damaged trace.
const DEEPEST_TRACK: usize = 3;
/// This stands in for a process until all descriptors have been read.
const NOBODY: Process = Process { name: None, pid: 0 };

impl Events {
    pub fn declare(&mut self, track: &TrackDescriptor) {
        let uuid = track.uuid();
        if let Some(thread) = track.thread {
            self.threads
                .insert(uuid, (thread.pid(), thread.tid() as u32));
        } else if let Some(process) = &track.process {
            self.pids.insert(uuid, process.pid());
        } else {
            self.parents.insert(uuid, track.parent_uuid());
        }
        let account = track.stagelight_account.as_ref();
        if let Some(coverage) = account.and_then(|account| account.coverage) {
            self.coverage.insert(uuid, coverage);
        }
        self.memory.declare(track);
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
        if let Some(submit) = packet
            .vulkan_api_event
            .and_then(|event| event.vk_queue_submit)
        {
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
        if let (Some(bytes), Some(levels)) = (event.counter_value, self.memory.levels_of(track)) {
            sequence.matters = true;
            return levels.push((time, bytes.max(0) as u64));
        }
        if event.r#type() == Type::SliceEnd {
            if let Some(call) = sequence.open_call.take_if(|call| call.track == track) {
                self.add_call(call, time, catalogue);
            }
            return;
        }
        let Some(category) = sequence.category_of(event) else {
            return;
        };
        let packet = details::TracePacket::decode(bytes).unwrap_or_default();
        let details = packet.track_event.unwrap_or_default();
        let name = sequence.name_of(&details, catalogue);
        match (event.r#type(), category) {
            (Type::Instant, Category::Hang) => {
                let stage = argument(&details, "stage");
                let released = || released_names::hang(catalogue.text_of(name), stage.as_deref());
                let facts = packet.stagelight_hang.unwrap_or_else(released);
                let hang = hang(facts, time, &details);
                if facts.has_finished {
                    self.taken_back.insert((track, hang.submission_id));
                } else {
                    self.hangs.push((track, hang));
                }
            }
            (Type::Instant, Category::Counters) => {
                let notices = &mut self.counter_notices;
                let shown =
                    || ShownNotice::new(catalogue.text_of(name), |key| argument(&details, key));
                match packet.stagelight_counter_notice {
                    Some(notice) => notices.typed.number(notice),
                    None => notices.shown.number(shown()),
                };
            }
            (Type::SliceBegin, _) => {
                sequence.open_call = Some(OpenCall {
                    track,
                    start: time,
                    category,
                    command: name,
                    details,
                    thread_times: packet.stagelight_thread_times.unwrap_or_default(),
                });
            }
            _ => {}
        }
    }

    fn add_call(&mut self, call: OpenCall, end: u64, catalogue: &Catalogue) {
        let Some(&(pid, tid)) = self.threads.get(&call.track) else {
            return;
        };
        let command = catalogue.text_of(call.command);
        let time = call.start..end.max(call.start);
        let readings = [
            (time.start, call.thread_times.start_ns),
            (time.end, call.thread_times.end_ns),
        ];
        for reading in readings.into_iter().filter(|&(_, running)| running > 0) {
            self.activity
                .thread_times
                .entry((pid, tid))
                .or_default()
                .push(reading);
        }
        let kind = match call.category {
            Category::Submit => CallKind::Submit,
            Category::Present => match command {
                "vkQueuePresentKHR" => CallKind::Present,
                "vkAcquireNextImageKHR" | "vkAcquireNextImage2KHR" => CallKind::Acquire,
                _ => CallKind::WaitForPresent,
            },
            Category::Wait => {
                let arrows = call.details.gpu_correlation.unwrap_or_default();
                let stages = arrows.render_stage_wait_event_ids.into_iter();
                CallKind::Wait(append(&mut self.activity.awaited, stages))
            }
            Category::Compile => {
                self.compiles.push(Compile {
                    process: Process { pid, name: None },
                    tid,
                    command: command.to_owned(),
                    name: argument(&call.details, "name"),
                    pipelines: argument(&call.details, PIPELINE)
                        .map(|list| list.split(", ").map(String::from).collect())
                        .unwrap_or_default(),
                    cache: argument(&call.details, "cache"),
                    start: time.start,
                    duration: time.end - time.start,
                    in_the_way: false,
                });
                return;
            }
            Category::Hang | Category::Counters => return,
        };
        self.activity.add_call((pid, tid), Call { time, kind });
    }

    /// Moves into the trace what it keeps, and returns what only serves to explain its frames.
    pub fn finish(mut self, catalogue: &Catalogue, trace: &mut Trace) -> Activity {
        let owner = |track| {
            let ancestors = std::iter::successors(Some(&track), |uuid| self.parents.get(uuid));
            let pid = ancestors
                .take(DEEPEST_TRACK + 1)
                .find_map(|uuid| self.pids.get(uuid));
            pid.map_or(NOBODY, |&pid| catalogue.process(pid))
        };
        self.hangs.sort_by_key(|(_, hang)| hang.time);
        let timed = timed_submissions(trace, &self.hangs);
        for (track, hang) in self.hangs {
            let process = owner(track);
            let has_finished = self.taken_back.contains(&(track, hang.submission_id))
                || hang
                    .submission_id
                    .is_some_and(|id| timed.contains(&(process.pid, id)));
            match hang
                .submission_id
                .filter(|_| has_finished && !hang.device_lost)
            {
                Some(id) => trace.long_submissions.push(LongSubmission {
                    process,
                    queue: hang.queue,
                    id,
                }),
                None => trace.hangs.push(Hang { process, ..hang }),
            }
        }

        let watched = self.coverage.iter().map(|(&track, coverage)| Watched {
            process: owner(track),
            level: coverage.level().into(),
            compiles: coverage.compiles,
        });
        trace.watched = watched.collect();
        trace.watched.sort_by_key(|watched| watched.process.pid);

        self.memory.finish(owner, trace);

        self.compiles.sort_by_key(|compile| compile.start);
        for (index, compile) in (0..).zip(&mut self.compiles) {
            compile.process = catalogue.process(compile.process.pid);
            let call = Call {
                time: compile.start..compile.start + compile.duration,
                kind: CallKind::Compile(index),
            };
            self.activity
                .add_call((compile.process.pid, compile.tid), call);
        }
        trace.compiles = self.compiles;
        self.counter_notices.declare_to(&mut self.counters);
        trace.counters = self.counters;
        self.activity
    }
}

/// Returns those of the hangs' submissions that have slices, each with the id of its process.
fn timed_submissions(trace: &Trace, hangs: &[(u64, Hang)]) -> FxHashSet<(i32, u64)> {
    let suspects: FxHashSet<_> = hangs
        .iter()
        .filter_map(|(_, hang)| hang.submission_id)
        .collect();
    let mut timed = FxHashSet::default();
    for queue in trace.queues() {
        let ids = queue
            .buffers
            .iter()
            .map(|buffer| u64::from(buffer.submission));
        let ids = ids.filter(|id| suspects.contains(id));
        timed.extend(ids.filter_map(|id| Some((queue.pid?, id))));
    }
    timed
}

fn hang(facts: facts::Hang, time: u64, details: &details::TrackEvent) -> Hang {
    Hang {
        process: NOBODY,
        device_lost: facts.device_lost,
        time,
        queue: argument(details, "queue"),
        submission_id: argument(details, "submission_id").and_then(|id| id.parse().ok()),
        stage: argument(details, "stage").filter(|_| facts.stage_is_known),
        labels: argument(details, "labels"),
        evidence: argument(details, "evidence"),
    }
}
