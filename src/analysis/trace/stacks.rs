//! Where the program's threads ran and were blocked, as `record --stacks` has seen it.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::stretch::{overlapping, shared};

/// A thread is known by its process's id and its own.
pub(crate) type Thread = (i32, u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Function {
    pub name: String,
    /// The function belongs to a language's library or to Vulkan, and not to the program.
    pub is_system: bool,
}

/// A stack is its innermost function, and the stack of that function's caller. A caller has a lower
/// number than its callees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stack {
    pub caller: Option<u32>,
    pub function: u32,
}

/// Describes a stretch of at least a millisecond in which a thread did not run.
#[derive(Clone, Debug)]
pub(crate) struct OffCpu {
    pub time: Range<u64>,
    pub preempted: bool,
    pub stack: Option<u32>,
}

/// Both lists are in order of time, and the stretches do not overlap.
#[derive(Clone, Debug, Default)]
pub(crate) struct SampledThread {
    pub name: String,
    /// The thread was running at each time, with the stack of that number.
    pub samples: Vec<(u64, u32)>,
    pub off_cpu: Vec<OffCpu>,
    /// The thread submitted work at these times.
    pub submits: Vec<u64>,
}

impl SampledThread {
    /// Returns the most that the thread can have run in this time. It is taken to exist from its
    /// first record to its last.
    pub fn time_on_cpu(&self, time: &Range<u64>) -> u64 {
        let samples = [self.samples.first(), self.samples.last()];
        let stretches = [self.off_cpu.first(), self.off_cpu.last()];
        let records = (samples.into_iter().flatten().map(|&(time, _)| time..time)).chain(
            stretches
                .into_iter()
                .flatten()
                .map(|off_cpu| off_cpu.time.clone()),
        );
        let life = records.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let off_cpu = overlapping(&self.off_cpu, |off_cpu| &off_cpu.time, time).iter();
        off_cpu
            .map(|off_cpu| shared(&off_cpu.time, time))
            .fold(shared(&life.unwrap_or_default(), time), u64::saturating_sub)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stacks {
    /// Each sample stands for so much running time.
    pub period: u64,
    pub functions: Vec<Function>,
    pub stacks: Vec<Stack>,
    pub threads: BTreeMap<Thread, SampledThread>,
}

impl Stacks {
    pub fn threads_of(&self, pid: i32) -> impl Iterator<Item = (Thread, &SampledThread)> {
        let threads = self.threads.range((pid, 0)..=(pid, u32::MAX));
        threads.map(|(&id, thread)| (id, thread))
    }

    /// Returns the stack itself, and then those of its callers.
    pub fn outwards(&self, stack: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(stack), |&stack| self.stacks[stack as usize].caller)
    }

    pub fn function_of(&self, stack: u32) -> &Function {
        &self.functions[self.stacks[stack as usize].function as usize]
    }
}
