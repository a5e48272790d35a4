//! What the runtime asks of a front end, and the list of those that have started.

use std::ops::Range;
use std::sync::OnceLock;

use stagelight_format::timeline::{Epoch, StageBatch, StageCounts};

/// The library holds a front end for each API that it traces, which are few.
const MOST_FRONT_ENDS: usize = 4;

/// The slots fill from the first, and are read without a lock.
static STARTED: [OnceLock<&'static dyn FrontEnd>; MOST_FRONT_ENDS] =
    [const { OnceLock::new() }; MOST_FRONT_ENDS];

/// A source of GPU work, such as the Vulkan layer. It starts no thread and has no exit handler.
pub trait FrontEnd: Sync {
    /// Names the front end, which no other may do alike.
    fn name(&self) -> &'static str;

    /// Publishes all that the GPU has finished, without waiting for the rest.
    ///
    /// Only the worker calls this. It may call drivers and must never block in them. Once
    /// [`drivers_may_be_gone`](crate::worker::drivers_may_be_gone), it must leave them alone.
    fn poll(&self, urgency: Urgency) -> Progress;

    /// Calls `visit` once, with what is outstanding of the work that was submitted in `epochs`.
    ///
    /// The front end publishes nothing until `visit` returns, so each stage is either published
    /// or outstanding. It calls no driver, because this also runs after they have shut down.
    fn outstanding(&self, epochs: Range<Epoch>, visit: &mut dyn FnMut(Outstanding));
}

/// Whether a front end may hold results back to complete them, as it holds a compile for its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    Routine,
    /// A flush, a stop or an exit is waiting, so all that can be published must be.
    Now,
}

/// Whether a front end needs to be polled again without being woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Idle,
    Busy,
}

/// Counts what a trace that ended now would lack.
#[derive(Default)]
pub struct Outstanding {
    /// The stages that the GPU has not finished.
    pub in_flight: StageCounts,
    /// The frames whose work has not finished.
    pub frames: u64,
    /// The frames that have been presented, and whose time on the screen is not known yet.
    pub vsyncs: u64,
    /// The labels that are still open, which the trace shows as unfinished.
    pub open_labels: Vec<StageBatch>,
}

impl Outstanding {
    fn add(&mut self, other: Self) {
        self.in_flight += other.in_flight;
        self.frames += other.frames;
        self.vsyncs += other.vsyncs;
        self.open_labels.extend(other.open_labels);
    }
}

/// Adds a front end to the list, unless it is there already.
pub(crate) fn register(front_end: &'static dyn FrontEnd) {
    let mut occupants = STARTED.iter().map(|slot| *slot.get_or_init(|| front_end));
    let has_slot = occupants.any(|occupant| occupant.name() == front_end.name());
    assert!(has_slot, "there are more than {MOST_FRONT_ENDS} front ends");
}

pub(crate) fn all() -> impl Iterator<Item = &'static dyn FrontEnd> {
    STARTED.iter().map_while(|slot| slot.get().copied())
}

/// Calls `visit` with what is outstanding in all front ends, while none of them publishes.
pub(crate) fn outstanding(epochs: Range<Epoch>, visit: &mut dyn FnMut(Outstanding)) {
    visit_sum(
        &Vec::from_iter(all()),
        &epochs,
        Outstanding::default(),
        visit,
    );
}

/// Each front end's visit encloses those of the rest, so that all are held at once.
fn visit_sum(
    front_ends: &[&dyn FrontEnd],
    epochs: &Range<Epoch>,
    mut sum: Outstanding,
    visit: &mut dyn FnMut(Outstanding),
) {
    let Some((first, rest)) = front_ends.split_first() else {
        return visit(sum);
    };
    first.outstanding(epochs.clone(), &mut |outstanding| {
        sum.add(outstanding);
        visit_sum(rest, epochs, std::mem::take(&mut sum), visit);
    });
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    struct Presenter {
        name: &'static str,
        frames: Mutex<u64>,
    }

    impl FrontEnd for Presenter {
        fn name(&self) -> &'static str {
            self.name
        }

        fn poll(&self, _: Urgency) -> Progress {
            Progress::Idle
        }

        fn outstanding(&self, _: Range<Epoch>, visit: &mut dyn FnMut(Outstanding)) {
            let frames = self.frames.lock().unwrap();
            visit(Outstanding {
                frames: *frames,
                ..Outstanding::default()
            });
        }
    }

    #[test]
    fn each_front_end_counts_once_and_all_are_held_together() {
        static FIRST: Presenter = Presenter {
            name: "first",
            frames: Mutex::new(1),
        };
        static SECOND: Presenter = Presenter {
            name: "second",
            frames: Mutex::new(10),
        };
        for front_end in [&FIRST, &SECOND, &FIRST] {
            register(front_end);
        }
        let mut sums = Vec::new();
        outstanding(0..1, &mut |sum| {
            assert!(FIRST.frames.try_lock().is_err() && SECOND.frames.try_lock().is_err());
            sums.push(sum.frames);
        });
        assert_eq!(sums, [11]);
    }
}
