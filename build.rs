//! Compiles `protos/`, and tells the linker how to make the layer and carry it in the command.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    compile_protos(&out_dir)?;
    // Our threads and the SDK's never end, so the loader must not unmap their code.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    embed_layer(&out_dir)
}

fn compile_protos(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=protos");
    let mut compiler = protox::Compiler::new(["protos"])?;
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

/// Cargo links a package's library before its binaries. So an assembly file on the binary's link
/// line sees this very build's library, and `cargo check`, which links nothing, needs none.
fn embed_layer(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    let profile_dir = out_dir.ancestors().nth(3).ok_or("unexpected OUT_DIR")?;
    let library = profile_dir.join("deps/libstagelight.so");
    let escaped: String = (library.as_os_str().as_encoded_bytes().iter())
        .map(|byte| format!("\\{byte:03o}"))
        .collect();
    let source = format!(
        r#"
        .section .rodata.stagelight_layer,"a"
        .globl STAGELIGHT_LAYER_BYTES, STAGELIGHT_LAYER_LENGTH
        .balign 8
        STAGELIGHT_LAYER_LENGTH: .quad 1f - STAGELIGHT_LAYER_BYTES
        STAGELIGHT_LAYER_BYTES: .incbin "{escaped}"
        1:
        .section .note.GNU-stack,"",%progbits
        "#
    );
    let path = out_dir.join("layer.s");
    fs::write(&path, source)?;
    println!("cargo::rustc-link-arg-bins={}", path.display());
    Ok(())
}
