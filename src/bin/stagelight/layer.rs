//! The layer that this command carries: unpacks it, and makes the Vulkan loader use it.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::options::LayerOptions;

const MANIFEST: &str = include_str!("manifest.json");
const LIBRARY_FILE: &str = "libstagelight.so";
/// As an implicit layer we stand above validation and the other layers that the user enables.
const MANIFEST_DIRECTORY: &str = "vulkan/implicit_layer.d";

// Defined by the assembly file that `build.rs` gives the linker.
unsafe extern "C" {
    static STAGELIGHT_LAYER_BYTES: [u8; 0];
    static STAGELIGHT_LAYER_LENGTH: usize;
}

fn library_bytes() -> &'static [u8] {
    // SAFETY: the first symbol starts that many read-only bytes.
    unsafe {
        std::slice::from_raw_parts(
            (&raw const STAGELIGHT_LAYER_BYTES).cast(),
            STAGELIGHT_LAYER_LENGTH,
        )
    }
}

pub struct Layer {
    /// Holds the library, and is laid out like a data directory for the loader.
    directory: PathBuf,
}

impl Layer {
    /// Each build has a directory of its own, so an upgrade never touches a library in use.
    pub fn unpack() -> Result<Self> {
        let build = xxh3_64_with_seed(library_bytes(), xxh3_64(MANIFEST.as_bytes()));
        let mut problems = Vec::new();
        for root in roots() {
            let directory = root.join(format!("layer-{build:016x}"));
            match unpack_into(&root, &directory) {
                Ok(()) => return Ok(Self { directory }),
                Err(error) => problems.push(format!("{}: {error:#}", root.display())),
            }
        }
        Err(anyhow!(
            "cannot unpack the layer:\n  {}",
            problems.join("\n  ")
        ))
    }

    pub fn library(&self) -> PathBuf {
        self.directory.join(LIBRARY_FILE)
    }

    pub fn enable(&self, command: &mut Command, options: &LayerOptions) {
        let before = |ours: &Path, theirs: OsString| [ours.as_os_str(), &theirs].join(":".as_ref());
        let set = |name| env::var_os(name).filter(|value| !value.is_empty());
        let data = set("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share".into());
        command.env("XDG_DATA_DIRS", before(&self.directory, data));
        // Where this is set, the loader looks nowhere else.
        if let Some(only) = set("VK_IMPLICIT_LAYER_PATH") {
            let ours = self.directory.join(MANIFEST_DIRECTORY);
            command.env("VK_IMPLICIT_LAYER_PATH", before(&ours, only));
        }
        command
            .env("STAGELIGHT_ENABLE", "1")
            .envs(options.variables());
    }
}

/// Where to unpack, best first.
fn roots() -> impl Iterator<Item = PathBuf> {
    let set = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let cache = set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")));
    let own = cache.into_iter().chain(set("XDG_RUNTIME_DIR"));
    let shared = env::temp_dir().join(format!(
        "stagelight-{}",
        rustix::process::geteuid().as_raw()
    ));
    own.map(|path| path.join("stagelight")).chain([shared])
}

fn unpack_into(root: &Path, directory: &Path) -> Result<()> {
    let colon = root.as_os_str().as_encoded_bytes().contains(&b':');
    ensure!(!colon, "the loader cannot search a path with a colon");
    let manifests = directory.join(MANIFEST_DIRECTORY);
    // The root is checked before anything goes into it.
    for path in [root, &manifests] {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        ensure_private(root)?;
    }
    ensure_private(directory)?;
    let executable = !statvfs(directory)?
        .f_flag
        .contains(StatVfsMountFlags::NOEXEC);
    ensure!(executable, "it is mounted noexec");
    write_unless_present(&directory.join(LIBRARY_FILE), library_bytes())?;
    write_unless_present(&manifests.join("stagelight.json"), MANIFEST.as_bytes())
}

/// Whoever could write here, or move it aside, could run code in the traced program.
fn ensure_private(directory: &Path) -> Result<()> {
    let me = rustix::process::geteuid().as_raw();
    let own = fs::symlink_metadata(directory)?;
    ensure!(
        own.is_dir() && own.uid() == me,
        "it is not a directory of this user's"
    );
    ensure!(own.mode() & 0o022 == 0, "other users can write to it");
    for parent in directory.canonicalize()?.ancestors().skip(1) {
        let mode = fs::metadata(parent)?.mode();
        let (open_to_all, sticky) = (mode & 0o002 != 0, mode & 0o1000 != 0);
        ensure!(
            !open_to_all || sticky,
            "other users can write to {}",
            parent.display()
        );
    }
    Ok(())
}

fn write_unless_present(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().context("no directory")?)?;
    file.write_all(contents)?;
    file.persist(path)?;
    Ok(())
}
