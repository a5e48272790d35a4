//! Compiles the few lines of C++ that stand between the Perfetto SDK and the program.

fn main() -> Result<(), cc::Error> {
    const SOURCES: [&str; 4] = [
        "producer/sdk/catch.cc",
        "sys/observer.cc",
        "sys/unwinding.cc",
        "sys/wrappers.cc",
    ];
    for source in SOURCES.into_iter().chain(["sys/observer.h"]) {
        println!("cargo::rerun-if-changed={source}");
    }
    let mut build = cc::Build::new();
    build.cpp(true).files(SOURCES);
    build.try_compile("stagelight_runtime")
}
