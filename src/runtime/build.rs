//! Compiles the few lines of C++ that stand between the Perfetto SDK and the program.

fn main() -> Result<(), cc::Error> {
    const SOURCES: [&str; 1] = ["producer/sdk/catch.cc"];
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    let mut build = cc::Build::new();
    build.cpp(true).files(SOURCES);
    build.try_compile("stagelight_runtime")
}
