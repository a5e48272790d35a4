//! Compiles `protos/` and our C++, and tells the linker how to make the layer and carry it in the command.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    compile_protos(&out_dir)?;
    // Our threads and the SDK's never end, so the loader must not unmap their code.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    compile_catcher()?;
    link_cpp_library_statically(&out_dir)?;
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

fn compile_catcher() -> Result<(), cc::Error> {
    const SOURCE: &str = "src/producer/sdk/catch.cc";
    println!("cargo::rerun-if-changed={SOURCE}");
    let mut build = cc::Build::new();
    build.cpp(true).file(SOURCE);
    build.try_compile("stagelight_catch")
}

/// Game runtimes bring a `libstdc++` that is older than the one we are built with. The SDK's crate
/// asks for `-lstdc++`, so the linker is given a directory to search first that has only the archive.
fn link_cpp_library_statically(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    const ARCHIVE: &str = "libstdc++.a";
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let found = Command::new(linker)
        .arg(format!("-print-file-name={ARCHIVE}"))
        .output();
    let found = found.map_or(Vec::new(), |it| it.stdout);
    let archive = Path::new(str::from_utf8(&found)?.trim_end());
    if !archive.is_absolute() {
        println!(
            "cargo::warning=there is no {ARCHIVE}, so the layer needs this system's libstdc++"
        );
        return Ok(());
    }
    // A compiler's upgrade moves it.
    println!("cargo::rerun-if-changed={}", archive.display());
    let directory = out_dir.join("static");
    fs::create_dir_all(&directory)?;
    _ = fs::remove_file(directory.join(ARCHIVE));
    std::os::unix::fs::symlink(archive, directory.join(ARCHIVE))?;
    println!("cargo::rustc-link-arg=-L{}", directory.display());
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
