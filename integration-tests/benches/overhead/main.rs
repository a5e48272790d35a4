//! What the layer costs, beside no layer, timestamps written by hand, and Mesa's overlay layer.
//!
//! Arguments choose parts by name. `STAGELIGHT_BENCH_DRIVER_FILES` names the manifest of another
//! driver, such as a real GPU's, for `lavapipe`, `frames`, `programs` and `stacks`.

mod calls;
mod contender;
mod drivers;
mod layer;
mod sample;
mod stacks;
mod whole;

const PARTS: [(&str, fn()); 12] = [
    ("radv", drivers::radv),
    ("lavapipe", drivers::lavapipe),
    ("calls", calls::times),
    ("counts", calls::counts),
    ("threads", calls::threads),
    ("frames", whole::frames),
    ("programs", whole::programs),
    ("stacks", stacks::stacks),
    ("start-up", whole::start_up),
    ("stream", layer::stream),
    ("memory", layer::memory),
    ("library", layer::library),
];

fn main() {
    let wanted: Vec<_> = (std::env::args().skip(1).filter(|it| it != "--bench")).collect();
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|it| !names.contains(&it.as_str())) {
        eprintln!("{unknown:?} is not one of {}", names.join(", "));
        std::process::exit(2);
    }
    println!("Each figure is a median, with the least and the most, of runs taken in turn.");
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            part();
        }
    }
}
