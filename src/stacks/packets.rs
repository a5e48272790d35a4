//! Writes samples as Perfetto's `PerfSample`, and a thread's time off the CPU as slices on its track.
//!
//! Blocked threads are no samples, so a flame graph shows only the time that threads have run.

use std::hash::Hash;
use std::rc::Rc;
use std::time::Duration;

use prost::encoding::message;
use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_format::trace_names::category;
use stagelight_protos::perfetto::perf_sample::{CpuMode, StackUnwindError};
use stagelight_protos::perfetto::perf_sample_defaults::{Counter, Timebase};
use stagelight_protos::perfetto::track_event::Type;
use stagelight_protos::perfetto::{
    Callstack, DebugAnnotation, Frame, InternedData, InternedString, Mapping, PerfSample,
    PerfSampleDefaults, ThreadDescriptor, TracePacket, TracePacketDefaults, TrackDescriptor,
    TrackEvent,
};
use stagelight_protos::sequence_flags::{NEEDS_STATE, STATE_CLEARED};
use stagelight_protos::{BOOT_CLOCK, PACKET_FIELD, facts};

use crate::address_space::Stack;
use crate::binary::{Function, Origin};
use crate::threads::{OffCpu, Sample, Thread};

/// The flight recorder cuts a sequence where it starts afresh, which it does at least this often.
const FRESH_START_NS: u64 = 1_000_000_000;
const FRESH_START_BYTES: usize = 512 << 10;

/// Gives each value an id, from 1.
struct Ids<T>(FxHashMap<T, u64>);

impl<T> Default for Ids<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Eq + Hash> Ids<T> {
    /// Calls `define` with the id if the value is new.
    fn of(&mut self, value: T, define: impl FnOnce(u64)) -> u64 {
        let unused = self.0.len() as u64 + 1;
        *self.0.entry(value).or_insert_with(|| {
            define(unused);
            unused
        })
    }
}

fn string(iid: u64, bytes: impl Into<Vec<u8>>) -> InternedString {
    InternedString {
        iid: Some(iid),
        str: Some(bytes.into()),
    }
}

/// Holds what readers know since the last fresh start.
#[derive(Default)]
struct Interned {
    path_parts: Ids<Vec<u8>>,
    mappings: Ids<Rc<Origin>>,
    frames: Ids<Rc<Function>>,
    callstacks: Ids<Vec<u64>>,
    /// The callstacks with these ids have their text under the same id.
    texts: FxHashSet<u64>,
    /// Each track has been described with this name.
    threads: FxHashMap<u64, String>,
    /// Readers have yet to be told of these.
    new: InternedData,
}

impl Interned {
    fn frame(&mut self, function: &Rc<Function>) -> u64 {
        let (new, origin) = (&mut self.new, &function.origin);
        self.frames.of(function.clone(), |iid| {
            let mapping = self.mappings.of(origin.clone(), |iid| {
                let parts = origin
                    .path
                    .as_os_str()
                    .as_encoded_bytes()
                    .split(|&byte| byte == b'/');
                let part_id = |part: &[u8]| {
                    self.path_parts
                        .of(part.into(), |iid| new.mapping_paths.push(string(iid, part)))
                };
                let path_string_ids = parts.filter(|part| !part.is_empty()).map(part_id).collect();
                new.build_ids.push(string(iid, &*origin.build_id));
                new.mappings.push(Mapping {
                    iid: Some(iid),
                    build_id: Some(iid),
                    path_string_ids,
                });
            });
            new.function_names.push(string(iid, &*function.name));
            new.frames.push(Frame {
                iid: Some(iid),
                function_name_id: Some(iid),
                mapping_id: Some(mapping),
                rel_pc: Some(function.address),
            });
        })
    }

    fn callstack(&mut self, stack: &Stack) -> u64 {
        let frame_ids: Vec<_> = stack
            .functions
            .iter()
            .rev()
            .map(|function| self.frame(function))
            .collect();
        let new = &mut self.new;
        self.callstacks.of(frame_ids.clone(), |iid| {
            new.callstacks.push(Callstack {
                iid: Some(iid),
                frame_ids,
            })
        })
    }

    /// Interns the stack as lines of text too, for people who select its slice.
    fn callstack_with_text(&mut self, stack: &Stack) -> u64 {
        let iid = self.callstack(stack);
        if self.texts.insert(iid) {
            let names = Vec::from_iter(stack.functions.iter().map(|function| &*function.name));
            self.new
                .debug_annotation_string_values
                .push(string(iid, names.join("\n")));
        }
        iid
    }
}

pub struct Packets {
    period: u64,
    sequence: u32,
    framed: Vec<u8>,
    interned: Interned,
    /// The sequence starts afresh with the first event from this time on.
    fresh_start_due: u64,
    bytes_since_start: usize,
    samples_of_cpu: FxHashMap<u32, u64>,
}

impl Packets {
    pub fn new(period: Duration, sequence: u32) -> Self {
        Self {
            period: period.as_nanos() as u64,
            sequence,
            framed: Vec::new(),
            interned: Interned::default(),
            fresh_start_due: 0,
            bytes_since_start: 0,
            samples_of_cpu: FxHashMap::default(),
        }
    }

    /// Returns the packets so far, if there are any.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.framed)).filter(|framed| !framed.is_empty())
    }

    pub fn add_sample(&mut self, sample: &Sample, stack: &Stack) {
        self.start_afresh_if_due(sample.time);
        let callstack = self.interned.callstack(stack);
        self.introduce(&sample.thread, sample.time);
        let samples = self.samples_of_cpu.entry(sample.cpu).or_default();
        *samples += 1;
        let mode = if sample.in_kernel {
            CpuMode::ModeKernel
        } else {
            CpuMode::ModeUser
        };
        let perf_sample = PerfSample {
            cpu: Some(sample.cpu),
            pid: Some(sample.thread.pid),
            tid: Some(sample.thread.tid),
            callstack_iid: Some(callstack),
            cpu_mode: Some(mode.into()),
            timebase_count: Some(*samples * self.period),
            unwind_error: (!stack.is_whole)
                .then_some(StackUnwindError::UnwindErrorUnwindInfo.into()),
            kernel_records_lost: None,
        };
        self.write(
            sample.time,
            TracePacket {
                perf_sample: Some(perf_sample),
                ..TracePacket::default()
            },
        );
    }

    pub fn add_off_cpu(&mut self, stretch: &OffCpu, stack: Option<&Stack>) {
        let (thread, time) = (&stretch.thread, &stretch.time);
        self.start_afresh_if_due(time.end);
        let callstack = stack.map(|stack| self.interned.callstack_with_text(stack));
        self.introduce(thread, time.start);
        let facts = facts::OffCpu {
            pid: thread.pid,
            tid: thread.tid,
            duration_ns: time.end - time.start,
            preempted: stretch.preempted,
            callstack_iid: callstack.unwrap_or(0),
        };
        self.write(
            time.start,
            TracePacket {
                stagelight_off_cpu: Some(facts),
                ..TracePacket::default()
            },
        );

        let (name, category) = if stretch.preempted {
            ("waiting for a CPU", category::PREEMPTED)
        } else {
            ("blocked", category::BLOCKED)
        };
        let annotation = callstack.map(|iid| DebugAnnotation {
            name: Some("stack".into()),
            string_value_iid: Some(iid),
            ..DebugAnnotation::default()
        });
        let event = |kind: Type| TrackEvent {
            r#type: Some(kind.into()),
            track_uuid: Some(thread.track),
            ..TrackEvent::default()
        };
        let begin = TrackEvent {
            name: Some(name.into()),
            categories: vec![category.into()],
            debug_annotations: Vec::from_iter(annotation),
            ..event(Type::SliceBegin)
        };
        for (time, event) in [(time.start, begin), (time.end, event(Type::SliceEnd))] {
            self.write(
                time,
                TracePacket {
                    track_event: Some(event),
                    ..TracePacket::default()
                },
            );
        }
    }

    pub fn add_loss(&mut self, time: u64, records: u64) {
        self.start_afresh_if_due(time);
        let loss = PerfSample {
            kernel_records_lost: Some(records),
            ..PerfSample::default()
        };
        self.write(
            time,
            TracePacket {
                perf_sample: Some(loss),
                ..TracePacket::default()
            },
        );
    }

    pub fn start_afresh_if_due(&mut self, time: u64) {
        if time < self.fresh_start_due && self.bytes_since_start < FRESH_START_BYTES {
            return;
        }
        (self.fresh_start_due, self.bytes_since_start) = (time + FRESH_START_NS, 0);
        self.interned = Interned::default();
        let defaults = TracePacketDefaults {
            timestamp_clock_id: Some(BOOT_CLOCK),
            perf_sample_defaults: Some(PerfSampleDefaults {
                timebase: Some(Timebase {
                    period: Some(self.period),
                    counter: Some(Counter::SwCpuClock.into()),
                }),
                stagelight_period_ns: Some(self.period),
            }),
        };
        let packet = TracePacket {
            sequence_flags: Some(STATE_CLEARED),
            trace_packet_defaults: Some(defaults),
            ..TracePacket::default()
        };
        self.write(time, packet);
    }

    /// Writes what has just been interned, and the thread's track unless readers know it so.
    fn introduce(&mut self, thread: &Thread, time: u64) {
        let is_known = self.interned.threads.get(&thread.track) == Some(&thread.name);
        let track = (!is_known).then(|| {
            self.interned
                .threads
                .insert(thread.track, thread.name.clone());
            TrackDescriptor {
                uuid: Some(thread.track),
                thread: Some(ThreadDescriptor {
                    pid: Some(thread.pid as i32),
                    tid: Some(thread.tid.into()),
                    thread_name: Some(thread.name.clone()).filter(|name| !name.is_empty()),
                }),
                ..TrackDescriptor::default()
            }
        });
        let new = Some(std::mem::take(&mut self.interned.new))
            .filter(|new| *new != InternedData::default());
        if track.is_some() || new.is_some() {
            self.write(
                time,
                TracePacket {
                    track_descriptor: track,
                    interned_data: new,
                    ..TracePacket::default()
                },
            );
        }
    }

    fn write(&mut self, time: u64, mut packet: TracePacket) {
        packet.timestamp = Some(time);
        packet.trusted_packet_sequence_id = Some(self.sequence);
        packet.sequence_flags.get_or_insert(NEEDS_STATE);
        let before = self.framed.len();
        message::encode(PACKET_FIELD, &packet, &mut self.framed);
        self.bytes_since_start += self.framed.len() - before;
    }
}
