//! Builds the layer, so that the command can carry it.
//!
//! Stable Cargo cannot depend on another package's shared library, and its build directory is
//! private. So this script runs Cargo on the layer's package, and Cargo says where it has put the
//! library. The variable `STAGELIGHT_LAYER_LIBRARY` names one that is already built instead.

use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LIBRARY_VARIABLE: &str = "STAGELIGHT_LAYER_LIBRARY";
/// `.cargo/config.toml` sets this, because `cargo package` builds a copy of this package that
/// lacks the others, before any registry has them.
const WORKSPACE_VARIABLE: &str = "STAGELIGHT_WORKSPACE";
const LAYER_PACKAGE: &str = "stagelight-layer";
const LAYER_MANIFEST: &str = "src/layer/Cargo.toml";
/// The layer is built again when one of these changes, and not for the command or the analysis.
const LAYER_INPUTS: [&str; 9] = [
    "Cargo.lock",
    "Cargo.toml",
    "protos",
    "src/driver",
    "src/format",
    "src/layer",
    "src/runtime",
    "src/sampler",
    "src/vulkan",
];

fn main() {
    if let Err(error) = provide_layer() {
        println!("cargo::error={error}");
    }
}

fn provide_layer() -> Result<()> {
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let library = match variable(LIBRARY_VARIABLE) {
        Some(given) => {
            println!("cargo::rerun-if-changed={}", given.display());
            PathBuf::from(given)
        }
        None => build_layer(&layer_manifest()?, &out_dir.join("target"))?,
    };
    let bytes = fs::read(&library)
        .map_err(|error| format!("cannot read the layer {}: {error}", library.display()))?;
    if !bytes.starts_with(b"\x7fELF") {
        return Err(format!("{} is not a shared library", library.display()).into());
    }
    Ok(fs::write(out_dir.join("layer.so"), bytes)?)
}

fn variable(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Finds the layer's package in the workspace, or else among this package's dependencies.
fn layer_manifest() -> Result<PathBuf> {
    let package = env::var_os("CARGO_MANIFEST_DIR");
    let workspaces = package.into_iter().chain(variable(WORKSPACE_VARIABLE));
    for workspace in workspaces.map(PathBuf::from) {
        if workspace.join(LAYER_MANIFEST).exists() {
            for input in LAYER_INPUTS {
                println!(
                    "cargo::rerun-if-changed={}",
                    workspace.join(input).display()
                );
            }
            return Ok(workspace.join(LAYER_MANIFEST));
        }
    }
    let messages = ask(cargo()?.args(["metadata", "--format-version=1"]))?;
    let mut packages = messages
        .iter()
        .flat_map(|message| items(message, "packages"));
    let layer = packages.find(|package| package["name"] == LAYER_PACKAGE);
    let manifest = layer.and_then(|package| package["manifest_path"].as_str());
    Ok(manifest
        .ok_or("Cargo does not know the layer's package")?
        .into())
}

/// The layer gets a target directory of its own, because the Cargo that runs us has locked its one.
fn build_layer(manifest: &Path, target_dir: &Path) -> Result<PathBuf> {
    let profile = match &*env::var("PROFILE")? {
        "release" => "release",
        _ => "dev",
    };
    let mut build = cargo()?;
    build
        .args(["build", "--message-format=json-render-diagnostics"])
        .args(["--profile", profile, "--target", &env::var("TARGET")?])
        .arg("--manifest-path")
        .arg(manifest)
        .env("CARGO_TARGET_DIR", target_dir)
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        // Clippy passes itself on in this variable, and has the layer's packages to check already.
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    let messages = ask(&mut build)?;
    let is_library =
        |message: &&Value| items(&message["target"], "kind").contains(&"cdylib".into());
    let library = messages.iter().rfind(is_library);
    let path = library.and_then(|artifact| artifact["filenames"][0].as_str());
    Ok(path.ok_or("Cargo has not said where the layer is")?.into())
}

fn cargo() -> Result<Command> {
    Ok(Command::new(env::var("CARGO")?))
}

/// Runs Cargo, and returns the JSON messages that it has printed.
fn ask(cargo: &mut Command) -> Result<Vec<Value>> {
    let output = cargo.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        // Cargo shows what a build script has printed only if the script fails.
        eprintln!("The layer could not be built. {LIBRARY_VARIABLE} can name one that is.");
        std::process::exit(1);
    }
    let lines = str::from_utf8(&output.stdout)?.lines();
    Ok(lines.filter_map(|line| line.parse().ok()).collect())
}

fn items<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object[key].as_array().map_or(&[], Vec::as_slice)
}
