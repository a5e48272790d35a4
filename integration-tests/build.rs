//! Compiles `shaders/` to SPIR-V, for the `shader!` macro.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=shaders");
    let out_dir = env::var("OUT_DIR")?;
    for entry in fs::read_dir("shaders")? {
        let source = entry?.path();
        let stage = source.extension().and_then(|it| it.to_str());
        let target = match stage {
            Some("glsl") => continue,
            Some("comp" | "vert" | "frag") => "vulkan1.0",
            _ => "vulkan1.2",
        };
        let binary = Path::new(&out_dir).join(source.file_name().ok_or("no file name")?);
        let output = Command::new("glslangValidator")
            // One shader has its source's name, as in a build for debugging.
            .args(source.ends_with("flat.frag").then_some("-g"))
            .args(["--target-env", target, "-o"])
            .args([&binary, &source])
            .output()
            .map_err(|error| format!("glslangValidator: {error}; scripts/setup installs it"))?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stdout).into());
        }
    }
    Ok(())
}
