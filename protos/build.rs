//! Compiles the schemas to Rust, and keeps their descriptors for reading text configs.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=perfetto");
    println!("cargo::rerun-if-changed=stagelight");
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.open_files([
        "perfetto/config.proto",
        "perfetto/events.proto",
        "perfetto/producer_port.proto",
        "perfetto/trace.proto",
        "stagelight/link.proto",
        "stagelight/rewrite.proto",
    ])?;
    let descriptors = compiler.encode_file_descriptor_set();
    fs::write(out_dir.join("descriptors.bin"), descriptors)?;
    prost_build::Config::new().compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
