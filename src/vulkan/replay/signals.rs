//! Who signals each semaphore and fence, and so what a wait waits for.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_format::limits;
use stagelight_format::timeline::{Epoch, Note};

/// One execution of a primary command buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work {
    /// This is the queue's [`number`](super::QueueInfo::number).
    pub queue: u64,
    pub stage: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signaller {
    Work(Work),
    Display,
    Host,
    /// The signal came from something from before the trace.
    Earlier,
    /// The signal comes from something that we cannot follow, such as another process.
    Unknown,
}

impl Signaller {
    pub fn work(self) -> Option<Work> {
        match self {
            Self::Work(work) => Some(work),
            _ => None,
        }
    }

    pub fn note(self) -> Option<Note> {
        match self {
            Self::Work(work) => Some(Note::After(work.stage)),
            Self::Display => Some(Note::AfterDisplay),
            Self::Host => Some(Note::AfterHost),
            Self::Earlier | Self::Unknown => None,
        }
    }
}

/// A timeline semaphore. Waits keep it, because its signal may be submitted after them.
#[derive(Debug)]
pub struct Timeline(Mutex<History>);

#[derive(Debug)]
struct History {
    /// `None` once it has been destroyed.
    handle: Option<u64>,
    /// Whether others may signal it unseen.
    shared: bool,
    /// The signals are sorted by value, with none missing after the first.
    signals: VecDeque<(u64, Signaller)>,
}

impl Timeline {
    fn history(&self) -> std::sync::MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn signal(&self, value: u64, by: Signaller) {
        let signals = &mut self.history().signals;
        let at = signals.partition_point(|&(earlier, _)| earlier <= value);
        signals.insert(at, (value, by));
        if signals.len() > limits::TIMELINE_SIGNALS {
            signals.pop_front();
        }
    }

    /// Returns the first signaller to reach `value`.
    fn signaller(&self, value: u64) -> Signaller {
        let History {
            signals, shared, ..
        } = &*self.history();
        let at = signals.partition_point(|&(earlier, _)| earlier < value);
        match signals.get(at) {
            // Before the first that we know, there may have been others.
            Some(&(reached, by)) if (at > 0 && !shared) || reached == value => by,
            _ => Signaller::Unknown,
        }
    }

    /// The semaphore cannot be destroyed while `ask` runs.
    pub fn with_handle<T>(&self, ask: impl FnOnce(u64) -> Option<T>) -> Option<T> {
        let history = self.history();
        ask(history.handle?)
    }
}

#[derive(Clone, Debug)]
pub enum Wait {
    Binary(Signaller),
    Timeline(Arc<Timeline>, u64),
}

impl Wait {
    pub fn signaller(&self) -> Signaller {
        match self {
            Self::Binary(signaller) => *signaller,
            Self::Timeline(timeline, value) => timeline.signaller(*value),
        }
    }
}

/// One device's semaphores and fences, by handle.
#[derive(Debug, Default)]
pub struct SignalHistory {
    since: Epoch,
    /// These two are kept even with no session: neither can be asked for later.
    timelines: FxHashMap<u64, Arc<Timeline>>,
    shared: FxHashSet<u64>,
    binaries: FxHashMap<u64, Signaller>,
    fences: FxHashMap<u64, Work>,
}

impl SignalHistory {
    /// Forgets the signals from before a time in which none were followed.
    pub fn followed_since(&mut self, since: Epoch) -> &mut Self {
        if std::mem::replace(&mut self.since, since) != since {
            self.binaries.clear();
            self.fences.clear();
            for timeline in self.timelines.values() {
                timeline.history().signals.clear();
            }
        }
        self
    }

    pub fn add_timeline(&mut self, handle: u64, initial_value: u64) {
        let history = History {
            handle: Some(handle),
            shared: false,
            signals: [(initial_value, Signaller::Earlier)].into(),
        };
        self.timelines
            .insert(handle, Arc::new(Timeline(history.into())));
    }

    /// Notes that a semaphore is imported or can be exported.
    pub fn share(&mut self, semaphore: u64) {
        if let Some(timeline) = self.timelines.get(&semaphore) {
            timeline.history().shared = true;
        }
        self.shared.insert(semaphore);
        self.binaries.remove(&semaphore);
    }

    pub fn forget_semaphore(&mut self, handle: u64) {
        self.shared.remove(&handle);
        self.binaries.remove(&handle);
        if let Some(timeline) = self.timelines.remove(&handle) {
            timeline.history().handle = None;
        }
    }

    /// A binary semaphore's `value` is ignored.
    pub fn signal(&mut self, semaphore: u64, value: u64, by: Signaller) {
        match self.timelines.get(&semaphore) {
            Some(timeline) => timeline.signal(value, by),
            None => _ = self.binaries.insert(semaphore, by),
        }
    }

    /// It uses up a binary semaphore's signal.
    pub fn wait(&mut self, semaphore: u64, value: u64) -> Wait {
        if let Some(timeline) = self.timelines.get(&semaphore) {
            return Wait::Timeline(timeline.clone(), value);
        }
        let unseen = if self.shared.contains(&semaphore) {
            Signaller::Unknown
        } else {
            Signaller::Earlier
        };
        Wait::Binary(self.binaries.remove(&semaphore).unwrap_or(unseen))
    }

    pub fn set_fence(&mut self, fence: u64, after: Option<Work>) {
        match after {
            Some(work) => self.fences.insert(fence, work),
            None => self.fences.remove(&fence),
        };
    }

    pub fn fence(&self, fence: u64) -> Option<Work> {
        self.fences.get(&fence).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work(stage: u64) -> Signaller {
        Signaller::Work(Work { queue: 0, stage })
    }

    #[test]
    fn a_timeline_wait_is_ended_by_the_first_signal_to_reach_its_value() {
        let mut signals = SignalHistory::default();
        signals.add_timeline(1, 0);
        let early = signals.wait(1, 4);
        assert_eq!(early.signaller(), Signaller::Unknown);
        signals.signal(1, 9, work(90));
        signals.signal(1, 5, work(50));
        signals.forget_semaphore(1);
        assert_eq!(early.signaller(), work(50));
    }

    #[test]
    fn a_shared_timelines_wait_is_not_put_down_to_our_next_signal() {
        let mut signals = SignalHistory::default();
        signals.add_timeline(1, 0);
        signals.share(1);
        signals.signal(1, 3, work(30));
        assert_eq!(signals.wait(1, 2).signaller(), Signaller::Unknown);
        assert_eq!(signals.wait(1, 3).signaller(), work(30));
    }

    #[test]
    fn a_signal_that_was_missed_is_not_put_down_to_a_later_one() {
        let mut signals = SignalHistory::default();
        signals.add_timeline(1, 0);
        signals.signal(2, 0, work(1));
        signals.followed_since(7).signal(1, 9, work(90));
        assert_eq!(signals.wait(1, 4).signaller(), Signaller::Unknown);
        assert_eq!(signals.wait(1, 9).signaller(), work(90));
        assert_eq!(signals.wait(2, 0).signaller(), Signaller::Earlier);
    }
}
