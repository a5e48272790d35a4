//! Finds the functions that took a thread's time, or that took longer than they usually do.
//!
//! Every caller of a slow function is slow too. So the innermost function that accounts for enough
//! is named, and its time is taken off its callers'.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::stretch::{length, overlapping, shared};
use crate::text;
use crate::trace::{SampledThread, Stacks, Thread};

const MOST_FUNCTIONS: usize = 3;
/// A function is named if it accounts for one part in so many of the time that is to be explained.
const LEAST_PART: u64 = 10;
/// Fewer samples may be chance.
const FEWEST_SAMPLES: u64 = 2;
/// A sentence names so many of the program's functions: the one that is meant, and its callers.
const NAMES_IN_A_SENTENCE: usize = 2;

/// Says what a thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ThreadState {
    /// The thread was on a CPU.
    Running,
    /// The thread slept, or waited for a lock, a file or the like.
    Blocked,
    /// The thread could have run, and was waiting for a CPU.
    Preempted,
}

/// Describes a function that took a thread's time. It displays as
/// `blocked in nanosleep ← load_level ← main +398 ms`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FunctionTime {
    /// The thread was in this state.
    pub state: ThreadState,
    /// The time went to this function of the program's. It is `None` if the stack is unknown, as it
    /// is for a thread that waits for a CPU.
    pub function: Option<String>,
    /// Most of it went to the function's calls of this one, which is the system's.
    pub callee: Option<String>,
    /// These are the function's callers, with the innermost first.
    pub callers: Vec<String>,
    /// The function ran on the thread with this id.
    pub tid: u32,
    /// That thread has this name, and is not the one that the GPU was waiting for.
    pub other_thread: Option<String>,
    /// The function took this long, with what it called and without the other functions named.
    #[serde(rename = "time_ns")]
    pub time: u64,
    /// The function took this long, as a mean, in the frames that a slow one is held against. That of
    /// another thread is scaled to the slow frame's length.
    #[serde(rename = "usual_ns")]
    pub usual: Option<u64>,
    /// A sentence names these callers, which leave out the system's.
    #[serde(skip)]
    shown_callers: Vec<String>,
}

impl FunctionTime {
    fn growth(&self) -> u64 {
        self.time.saturating_sub(self.usual.unwrap_or(0))
    }
}

impl fmt::Display for FunctionTime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names = self
            .callee
            .iter()
            .chain(&self.function)
            .chain(&self.shown_callers);
        let names = Vec::from_iter(names.map(String::as_str)).join(" ← ");
        match self.state {
            ThreadState::Running => f.write_str(&names)?,
            ThreadState::Blocked if names.is_empty() => {
                f.write_str("blocked at an unknown place")?
            }
            ThreadState::Blocked => write!(f, "blocked in {names}")?,
            ThreadState::Preempted => f.write_str("waiting for a CPU")?,
        }
        if let Some(thread) = &self.other_thread {
            write!(f, " on thread \"{thread}\"")?;
        }
        let sign = if self.usual.is_some() { "+" } else { "" };
        write!(f, " {sign}{}", text::time(self.growth()))
    }
}

/// Asks where a stretch of time went, in which the GPU was waiting for a thread.
pub(crate) struct Inquiry<'a> {
    pub stacks: &'a Stacks,
    pub thread: Thread,
    pub time: Range<u64>,
    /// The time is held against these stretches, if there are any.
    pub peers: Vec<Range<u64>>,
    /// So much time is to be explained.
    pub excess: u64,
}

/// Holds the time of one stack, and the sum of its times in the peers.
#[derive(Clone, Copy, Default)]
struct Times {
    own: u64,
    of_peers: u64,
}

impl Times {
    fn add(&mut self, other: Self) {
        self.own = self.own.saturating_add(other.own);
        self.of_peers = self.of_peers.saturating_add(other.of_peers);
    }
}

impl Inquiry<'_> {
    /// Returns the thread's functions with the largest first, and then those of other threads.
    pub fn functions(&self) -> Vec<FunctionTime> {
        let Some(own) = self.stacks.threads.get(&self.thread) else {
            return Vec::new();
        };
        let largest = |mut functions: Vec<FunctionTime>, most| {
            functions.sort_by_key(|function| Reverse(function.growth()));
            functions.truncate(most);
            functions
        };
        let states = [
            ThreadState::Running,
            ThreadState::Blocked,
            ThreadState::Preempted,
        ];
        let of_state = |state| self.of_thread(self.thread, own, state);
        let mut functions = largest(
            states.into_iter().flat_map(of_state).collect(),
            MOST_FUNCTIONS,
        );
        // Whatever a thread has been waiting for may have been running meanwhile.
        if functions
            .iter()
            .any(|function| function.state != ThreadState::Running)
        {
            let others = self
                .stacks
                .threads_of(self.thread.0)
                .filter(|&(id, _)| id != self.thread);
            let running =
                others.flat_map(|(id, thread)| self.of_thread(id, thread, ThreadState::Running));
            functions.extend(largest(running.collect(), 1));
        }
        functions
    }

    fn times_by_stack(
        &self,
        thread: &SampledThread,
        state: ThreadState,
    ) -> FxHashMap<Option<u32>, Times> {
        let mut times = FxHashMap::<_, Times>::default();
        let peers = self.peers.iter().map(|peer| (peer, true));
        for (stretch, is_peer) in peers.chain([(&self.time, false)]) {
            let mut add = |stack, time| {
                let (own, of_peers) = if is_peer { (0, time) } else { (time, 0) };
                times.entry(stack).or_default().add(Times { own, of_peers });
            };
            if state == ThreadState::Running {
                let later = &thread.samples[thread
                    .samples
                    .partition_point(|&(time, _)| time < stretch.start)..];
                for &(_, stack) in later.iter().take_while(|&&(time, _)| time < stretch.end) {
                    add(Some(stack), self.stacks.period);
                }
                continue;
            }
            for off_cpu in overlapping(&thread.off_cpu, |off_cpu| &off_cpu.time, stretch) {
                if off_cpu.preempted == (state == ThreadState::Preempted) {
                    add(off_cpu.stack, shared(&off_cpu.time, stretch));
                }
            }
        }
        times
    }

    /// Returns the innermost of the program's own functions, and the system's function that it has
    /// called. A stack that is all the system's stays as it is.
    fn leave_system(&self, stack: u32) -> (u32, Option<u32>) {
        let mut callee = None;
        for outer in self.stacks.outwards(stack) {
            if !self.stacks.function_of(outer).is_system {
                return (outer, callee);
            }
            callee = Some(outer);
        }
        (stack, None)
    }

    /// Another thread is held to its usual load, since a longer frame gives any steady thread more time.
    fn usual(&self, thread: Thread, of_peers: u64) -> Option<u64> {
        if thread == self.thread {
            return of_peers.checked_div(self.peers.len() as u64);
        }
        let time_of_peers: u128 = self.peers.iter().map(|peer| u128::from(length(peer))).sum();
        let usual =
            (u128::from(of_peers) * u128::from(length(&self.time))).checked_div(time_of_peers)?;
        Some(usual.try_into().unwrap_or(u64::MAX))
    }

    fn of_thread(
        &self,
        id: Thread,
        thread: &SampledThread,
        state: ThreadState,
    ) -> Vec<FunctionTime> {
        let mut open = BTreeMap::<Option<u32>, Times>::new();
        let mut callees = BTreeMap::<(u32, u32), u64>::new();
        for (stack, times) in self.times_by_stack(thread, state) {
            let (own, callee) = stack.map(|stack| self.leave_system(stack)).unzip();
            open.entry(own).or_default().add(times);
            if let Some(call) = own.zip(callee.flatten()) {
                let time = callees.entry(call).or_default();
                *time = time.saturating_add(times.own);
            }
        }
        let mut least = (self.excess / LEAST_PART).max(1);
        if state == ThreadState::Running {
            // A sample in the peers may stand for far more time than one in the frame, but the
            // samples cannot have missed more than the thread ran.
            let chance = self.stacks.period.saturating_mul(FEWEST_SAMPLES);
            let ran = self.peers.iter().map(|peer| thread.time_on_cpu(peer));
            let missed = chance.min(ran.fold(0, u64::saturating_add));
            least = least.max(chance).max(self.usual(id, missed).unwrap_or(0));
        }
        let mut functions = Vec::new();
        // A callee has a higher number than its caller, so this goes from the inside out.
        while let Some((stack, times)) = open.pop_last() {
            let usual = self.usual(id, times.of_peers);
            let is_own = stack.is_none_or(|stack| self.leave_system(stack).0 == stack);
            if is_own && times.own.saturating_sub(usual.unwrap_or(0)) >= least {
                let calls = stack
                    .into_iter()
                    .flat_map(|stack| callees.range((stack, 0)..=(stack, u32::MAX)));
                let callee = calls
                    .filter(|&(_, &time)| time > times.own / 2)
                    .map(|(&(_, callee), _)| callee)
                    .next();
                let outwards = || {
                    stack
                        .into_iter()
                        .flat_map(|stack| self.stacks.outwards(stack))
                        .map(|stack| self.stacks.function_of(stack))
                };
                let shown = outwards()
                    .skip(1)
                    .filter(|caller| !caller.is_system && caller.name != "_start");
                functions.push(FunctionTime {
                    state,
                    function: outwards().next().map(|function| function.name.clone()),
                    callee: callee.map(|callee| self.stacks.function_of(callee).name.clone()),
                    callers: outwards()
                        .skip(1)
                        .map(|caller| caller.name.clone())
                        .collect(),
                    tid: id.1,
                    other_thread: (id != self.thread).then(|| thread.name.clone()),
                    time: times.own,
                    usual,
                    shown_callers: shown
                        .take(NAMES_IN_A_SENTENCE - 1)
                        .map(|caller| caller.name.clone())
                        .collect(),
                });
            } else if let Some(caller) =
                stack.and_then(|stack| self.stacks.stacks[stack as usize].caller)
            {
                open.entry(Some(caller)).or_default().add(times);
            }
        }
        functions
    }
}
