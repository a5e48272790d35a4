//! Command buffers, queues and queries. Times are checked against the simulated driver's record,
//! and whatever a software driver can run also runs there, above the validation layer.

mod chains;
mod failures;
mod foreign;
mod limits;
mod queues;
mod reuse;
mod secondaries;
mod submits;
mod truth;

use integration_tests::harness::{Driver, Finished, Lab, Trace, built};
use sim_driver::Card;

/// The tick of every card here.
const TICK_NS: u64 = 10;

/// A card on which a buffer cannot run on two queues at once, as on the software drivers.
fn one_queue() -> Card {
    let mut card = Card::discrete();
    card.families.truncate(1);
    card.families[0].queues = 1;
    card
}

/// A workload with its arguments, and the trace that it must give.
#[derive(Clone, Copy)]
struct Case<'a> {
    workload: &'a str,
    level: &'a str,
    outline: &'a str,
    missing: &'a [(&'a str, u64)],
}

impl<'a> Case<'a> {
    fn new(workload: &'a str, outline: &'a str) -> Self {
        Self {
            workload,
            level: "pass",
            outline: outline.trim(),
            missing: &[],
        }
    }

    fn with_draws(self) -> Self {
        Self {
            level: "draw",
            ..self
        }
    }

    fn missing(self, missing: &'a [(&'a str, u64)]) -> Self {
        Self { missing, ..self }
    }

    #[track_caller]
    fn check_in(self, lab: &Lab) -> (Finished, Trace) {
        let binary = built("workload");
        let program = Vec::from_iter([&*binary].into_iter().chain(self.workload.split(' ')));
        let (run, trace) = lab.recorded(&["--level", self.level], &program);
        self.check(&trace);
        (run, trace)
    }

    #[track_caller]
    fn check(self, trace: &Trace) {
        assert_eq!(
            (&*trace.outline(), &*trace.missing()),
            (self.outline, self.missing)
        );
    }

    /// Also compares every slice with the driver's record.
    #[track_caller]
    fn simulated(self, card: Card) -> (Finished, Trace) {
        let lab = Lab::simulated([card]);
        let (run, trace) = self.check_in(&lab);
        truth::assert_agrees(&trace, &lab.truth());
        (run, trace)
    }

    #[track_caller]
    fn everywhere(self) {
        self.simulated(one_queue());
        self.check_in(&Lab::on(Driver::from_environment()));
    }
}

/// In ticks, of the slices with this name.
fn durations(trace: &Trace, name: &str) -> Vec<u64> {
    let exact = |ns: u64| ns.is_multiple_of(TICK_NS).then_some(ns / TICK_NS).unwrap();
    trace
        .named(name)
        .iter()
        .map(|it| exact(it.duration()))
        .collect()
}

/// How often the layer has warned of this loss.
fn warnings(run: &Finished, cause: &str) -> usize {
    let warning = format!("stages were lost ({cause})");
    run.messages()
        .iter()
        .filter(|it| it.contains(&warning))
        .count()
}
