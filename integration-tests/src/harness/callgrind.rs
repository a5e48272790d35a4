//! Counts what a layer does within each of a workload's sections, with no noise.

use std::collections::BTreeMap;
use std::process::Command;

use super::{Lab, Running};

const LAYERS: [&str; 2] = ["libstagelight.so", "libVkLayer_MESA_overlay.so"];
const SYSTEM: [&str; 3] = ["/libc.so", "/libstdc++.so", "/ld-linux"];
const ALLOCATORS: [&str; 5] = [
    "malloc",
    "calloc",
    "realloc",
    "posix_memalign",
    "operator new",
];

/// For one call of the workload's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// This counts those of the workload, the layer and the driver.
    pub all_instructions: f64,
    /// The rest are the layer's own, with what it asks of the C library.
    pub instructions: f64,
    /// Every lock takes one.
    pub atomics: f64,
    pub allocations: f64,
}

/// Runs `program` by the command that `launch` makes of it. Gives each section's cheapest round,
/// which is one in a steady state.
pub fn callgrind(
    lab: &Lab,
    launch: impl FnOnce(&[&str]) -> Command,
    program: &[&str],
) -> BTreeMap<String, Counts> {
    let valgrind = "valgrind --quiet --tool=callgrind --callgrind-out-file=counts --collect-bus=yes \
        --dump-before=measured_section --dump-after=measured_section \
        --separate-threads=yes \
        --compress-strings=no --compress-pos=no --fair-sched=yes";
    let words: Vec<_> = (valgrind.split_whitespace().chain(program.iter().copied())).collect();
    let run = Running::start(launch(&words)).finish();
    assert!(run.status.success(), "{run}");
    let mut cheapest = BTreeMap::<String, Counts>::new();
    for (number, (name, calls, _)) in (2..)
        .step_by(2)
        .zip(run.facts::<(String, f64, u64)>("section"))
    {
        let dump = std::fs::read_to_string(lab.path(&format!("counts.{number}-01"))).unwrap();
        let counts = parse(&dump, calls);
        let best = cheapest.entry(name).or_insert(counts);
        if counts.all_instructions < best.all_instructions {
            *best = counts;
        }
    }
    cheapest
}

fn parse(dump: &str, calls: f64) -> Counts {
    let is_one_of = |path: &str, names: &[&str]| names.iter().any(|name| path.contains(name));
    let mut counts = Counts::default();
    let (mut object, mut callee_object, mut callee, mut call) = ("", None, "", None);
    for line in dump.lines() {
        let numbers = |text: &str| -> Vec<f64> {
            let each = text.split(' ').flat_map(str::parse::<f64>);
            each.map(|it| it / calls).chain([0.0; 3]).collect()
        };
        match line.split_once('=') {
            Some(("ob", path)) => object = path,
            Some(("cob", path)) => callee_object = Some(path),
            Some(("cfn", name)) => callee = name,
            Some(("calls", count)) => call = Some(numbers(count)[0]),
            // A line number and its costs: its own, or after `calls` those of the callee.
            None if line.starts_with(|first: char| first.is_ascii_digit()) => {
                let (costs, calls) = (numbers(line), call.take());
                let is_own = calls.is_none();
                let into_system = callee_object
                    .take()
                    .is_some_and(|it| is_one_of(it, &SYSTEM));
                counts.all_instructions += if is_own { costs[1] } else { 0.0 };
                if is_one_of(object, &LAYERS) && (is_own || into_system) {
                    counts.instructions += costs[1];
                    counts.atomics += costs[2];
                    if ALLOCATORS.iter().any(|it| callee.starts_with(it)) {
                        counts.allocations += calls.unwrap_or(0.0);
                    }
                }
            }
            _ => {}
        }
    }
    counts
}
