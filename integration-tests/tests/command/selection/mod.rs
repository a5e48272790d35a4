//! Choosing counters: `stagelight counters`, `record --counters`, and runs for several passes.

mod catalogue;
mod choosing;
mod passes;

use integration_tests::harness::{Finished, Lab, Running, built};
use sim_driver::{Card, Counter, CounterScope};

/// Its hardware counters need three passes, and no pass has `Greedy`.
fn lab() -> Lab {
    let counter = |name, category: &str, group, passes| {
        let mut counter = Counter::new(name, CounterScope::Command, group);
        (counter.category, counter.passes) = (category.into(), passes);
        counter
    };
    let counters = vec![
        counter("Busy", "Core", 0, 1),
        counter("L2 hits, all", "Cache", 1, 1),
        counter("Idle", "Core", 0, 1),
        counter("Größe", "Cache", 2, 1),
        counter("Greedy", "Odd", 3, 2),
        counter("Busy", "Odd", 0, 1),
    ];
    Lab::simulated([Card {
        counters,
        ..Card::discrete()
    }])
}

/// Runs `stagelight counters`, which must exit with `code`.
#[track_caller]
fn counters(lab: &Lab, code: i32, arguments: &[&str]) -> Finished {
    let command = lab.bare(&[&[&built("stagelight"), "counters"], arguments].concat());
    Running::start(command).finish_with(code)
}
