//! Tells the linker how to make a library that can live in any program.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The runtime's `sys/wrappers.cc` sees this library's calls of these, so that none of them reaches
/// a file of the program's.
const WRAPPED_CALLS: [&str; 16] = [
    "close",
    "connect",
    "eventfd",
    "fcntl",
    "ftruncate",
    "getsockopt",
    "poll",
    "read",
    "recv",
    "recvmsg",
    "send",
    "sendmsg",
    "setsockopt",
    "shutdown",
    "socket",
    "write",
];

/// The runtime's `sys/unwinding.cc` stands between this and the unwinder.
const PERSONALITY: &str = "rust_eh_personality";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    // Our threads and the SDK's never end, so the loader must not unmap their code.
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    for call in WRAPPED_CALLS.into_iter().chain([PERSONALITY]) {
        println!("cargo::rustc-link-arg=-Wl,--wrap={call},--undefined=__wrap_{call}");
    }
    link_cpp_library_statically(&PathBuf::from(env::var("OUT_DIR")?))
}

/// Game runtimes bring a `libstdc++` that is older than the one we are built with. The SDK's crate
/// asks for `-lstdc++`, so the linker is given a directory to search first that has only the
/// archive.
fn link_cpp_library_statically(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    const ARCHIVE: &str = "libstdc++.a";
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let found = Command::new(linker)
        .arg(format!("-print-file-name={ARCHIVE}"))
        .output();
    let found = found.map_or(Vec::new(), |output| output.stdout);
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
