//! Reads the samples of `record --stacks`. Those of other producers have no names for functions.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stagelight_protos::LATEST_TIME;
use stagelight_protos::sampled::{InternedData, TracePacket};

use crate::numbered::Numbered;
use crate::trace::{Function, OffCpu, SampledThread, Stack, Stacks, Thread};

/// The sampler writes far fewer, so this only bounds the work on a damaged trace.
const MOST_FRAMES: usize = 1024;
/// The files of these libraries begin so.
const SYSTEM_LIBRARIES: [&str; 13] = [
    "libc.so",
    "libc-",
    "libm.so",
    "libpthread",
    "librt",
    "ld-",
    "libstdc++",
    "libc++",
    "libgcc_s",
    "[vdso]",
    "libvulkan",
    "libstagelight",
    "libVkLayer",
];
/// C++ and Rust compile their standard libraries into the program, under these names.
const SYSTEM_NAMESPACES: [&str; 5] = ["std::", "core::", "alloc::", "__gnu_cxx::", "__gthread"];

/// Holds what the ids of one sequence stand for.
#[derive(Default)]
struct Interned {
    names: FxHashMap<u64, String>,
    path_parts: FxHashMap<u64, Vec<u8>>,
    is_system_mapping: FxHashMap<u64, bool>,
    functions: FxHashMap<u64, u32>,
    stacks: FxHashMap<u64, u32>,
}

#[derive(Default)]
pub struct StackReader {
    period: u64,
    sequences: FxHashMap<u32, Interned>,
    functions: Numbered<Function>,
    stacks: Numbered<Stack>,
    threads: BTreeMap<Thread, SampledThread>,
}

impl StackReader {
    /// Unless it `keeps` the samples, this only notes the threads.
    pub fn add(&mut self, sequence: u32, time: u64, packet: &TracePacket, keeps: bool) {
        let defaults = packet.trace_packet_defaults.as_ref();
        if let Some(period) = defaults
            .and_then(|defaults| defaults.perf_sample_defaults.as_ref()?.stagelight_period_ns)
        {
            self.period = period;
            self.sequences.insert(sequence, Interned::default());
        }
        let Some(interned) = self.sequences.get_mut(&sequence) else {
            return;
        };

        if let Some(thread) = packet
            .track_descriptor
            .as_ref()
            .and_then(|track| track.thread.as_ref())
        {
            let known = self
                .threads
                .entry((thread.pid(), thread.tid() as u32))
                .or_default();
            known.name = String::from_utf8_lossy(thread.thread_name()).into();
        }
        if !keeps {
            return;
        }
        if let Some(data) = &packet.interned_data {
            interned.learn(data, &mut self.functions, &mut self.stacks);
        }
        if let Some(sample) = &packet.perf_sample
            && let Some(&stack) = interned.stacks.get(&sample.callstack_iid())
        {
            let thread = self
                .threads
                .entry((sample.pid() as i32, sample.tid()))
                .or_default();
            thread.samples.push((time, stack));
        }
        if let Some(stretch) = &packet.stagelight_off_cpu {
            let thread = self
                .threads
                .entry((stretch.pid as i32, stretch.tid))
                .or_default();
            thread.off_cpu.push(OffCpu {
                time: time..time.saturating_add(stretch.duration_ns).min(LATEST_TIME),
                preempted: stretch.preempted,
                stack: interned.stacks.get(&stretch.callstack_iid).copied(),
            });
        }
    }

    /// Tells whether stacks were sampled, and none of this process's.
    pub fn has_missed(&self, pid: i32) -> bool {
        self.period > 0
            && self
                .threads
                .range((pid, 0)..=(pid, u32::MAX))
                .next()
                .is_none()
    }

    pub fn finish(mut self) -> Stacks {
        for thread in self.threads.values_mut() {
            thread.samples.sort_unstable();
            thread.off_cpu.sort_by_key(|stretch| stretch.time.start);
            // Stretches overlap only in a damaged trace.
            thread
                .off_cpu
                .dedup_by(|later, earlier| later.time.start < earlier.time.end);
        }
        Stacks {
            period: self.period,
            functions: self.functions.into_values(),
            stacks: self.stacks.into_values(),
            threads: self.threads,
        }
    }
}

impl Interned {
    fn learn(
        &mut self,
        data: &InternedData,
        functions: &mut Numbered<Function>,
        stacks: &mut Numbered<Stack>,
    ) {
        for name in &data.function_names {
            self.names
                .insert(name.iid(), String::from_utf8_lossy(name.str()).into());
        }
        for part in &data.mapping_paths {
            self.path_parts.insert(part.iid(), part.str().into());
        }
        for mapping in &data.mappings {
            let file = mapping
                .path_string_ids
                .last()
                .and_then(|id| self.path_parts.get(id));
            let is_system = |file: &Vec<u8>| {
                SYSTEM_LIBRARIES
                    .iter()
                    .any(|name| file.starts_with(name.as_bytes()))
            };
            self.is_system_mapping
                .insert(mapping.iid(), file.is_some_and(is_system));
        }
        for frame in &data.frames {
            let name = self
                .names
                .remove(&frame.function_name_id())
                .unwrap_or_default();
            let is_system = self.is_system_mapping.get(&frame.mapping_id()) == Some(&true)
                || SYSTEM_NAMESPACES
                    .iter()
                    .any(|start| name.trim_start_matches('<').starts_with(start));
            self.functions
                .insert(frame.iid(), functions.number(Function { name, is_system }));
        }
        for callstack in &data.callstacks {
            let known = callstack
                .frame_ids
                .iter()
                .filter_map(|id| self.functions.get(id));
            let call = |caller, &function| Some(stacks.number(Stack { caller, function }));
            let stack = known.take(MOST_FRAMES).fold(None, call);
            self.stacks
                .extend(stack.map(|stack| (callstack.iid(), stack)));
        }
    }
}
