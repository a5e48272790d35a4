//! Reads the counter tracks of device memory.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stagelight_format::facts::MemoryTotal;
use stagelight_format::facts::memory_total::Figure;
use stagelight_format::{released_names, trace_names};
use stagelight_protos::outline::TrackDescriptor;

use crate::trace::{Budget, BudgetLevel};
use crate::{Memory, Process, Trace};

/// Each track goes by its uuid, and has its times and bytes.
#[derive(Default)]
pub struct MemoryTracks(FxHashMap<u64, (MemoryTotal, Vec<(u64, u64)>)>);

impl MemoryTracks {
    pub fn declare(&mut self, track: &TrackDescriptor) {
        let released = || released_names::memory_total(&String::from_utf8_lossy(track.name()));
        if let Some(total) = track.stagelight_memory.clone().or_else(released) {
            self.0.entry(track.uuid()).or_insert((total, Vec::new()));
        }
    }

    /// Returns the times and bytes of a track, if it is one of these.
    pub fn levels_of(&mut self, track: u64) -> Option<&mut Vec<(u64, u64)>> {
        self.0.get_mut(&track).map(|(_, levels)| levels)
    }

    pub fn finish(self, owner: impl Fn(u64) -> Process, trace: &mut Trace) {
        let mut heaps = BTreeMap::<_, (Process, Vec<_>)>::new();
        for (track, (total, mut levels)) in self.0 {
            match (levels.is_empty(), total.heap) {
                // A process that has allocated nothing only describes the track of all its heaps.
                (true, None) => levels.push((trace.span().start, 0)),
                (true, Some(_)) => continue,
                (false, _) => {}
            }
            levels.sort_by_key(|&(time, _)| time);
            let (process, heap) = (owner(track), trace_names::heap(&total));
            if total.figure == i32::from(Figure::Allocated) {
                trace.memory.push(Memory {
                    process,
                    heap,
                    heap_index: total.heap,
                    levels,
                });
            } else if let Some(heap) = heap.zip(total.heap) {
                let (_, changes) = heaps
                    .entry((process.pid, heap))
                    .or_insert((process, Vec::new()));
                changes.extend(
                    levels
                        .into_iter()
                        .map(|(time, bytes)| (time, total.figure(), bytes)),
                );
            }
        }
        trace
            .memory
            .sort_by_key(|memory| (memory.process.pid, memory.heap.clone()));
        for ((_, (heap, heap_index)), (process, changes)) in heaps {
            trace.budgets.push(Budget {
                process,
                heap,
                heap_index,
                levels: joined(changes),
            });
        }
    }
}

/// A usage and a budget of one moment count together, or a heap could seem over for an instant.
fn joined(mut changes: Vec<(u64, Figure, u64)>) -> Vec<BudgetLevel> {
    changes.sort_by_key(|&(time, ..)| time);
    let mut level = BudgetLevel {
        time: 0,
        usage: 0,
        budget: 0,
    };
    let mut levels = Vec::new();
    for moment in changes.chunk_by(|a, b| a.0 == b.0) {
        for &(time, figure, bytes) in moment {
            level.time = time;
            match figure {
                Figure::Usage => level.usage = bytes,
                Figure::Budget => level.budget = bytes,
                Figure::Allocated => {}
            }
        }
        levels.extend((level.budget > 0).then_some(level));
    }
    levels
}
