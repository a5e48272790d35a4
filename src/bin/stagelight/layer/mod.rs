//! The layer that this command carries, and the ways of making the Vulkan loader find it.

mod installed;
mod manifest;
mod unpacked;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub use installed::{Installation, installed};
pub use unpacked::Layer;

pub const ENABLE_VARIABLE: &str = "STAGELIGHT_ENABLE";
pub const DISABLE_VARIABLE: &str = "STAGELIGHT_DISABLE";

const LIBRARY_FILE: &str = "libstagelight.so";
const MANIFEST_FILE: &str = "stagelight.json";
/// As an implicit layer we stand above validation and the other layers that the user enables.
const MANIFEST_DIRECTORY: &str = "vulkan/implicit_layer.d";

/// `build.rs` has put the library there.
fn library_bytes() -> &'static [u8] {
    static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer.so"));
    LIBRARY
}

fn holds(path: &Path, contents: &[u8]) -> bool {
    fs::read(path).is_ok_and(|present| present == contents)
}

/// Gives the name to a new file, so that a program which has the old one mapped keeps it whole.
fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    if holds(path, contents) {
        return Ok(());
    }
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o644))
        .tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(contents)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
