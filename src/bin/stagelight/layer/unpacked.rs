//! The layer for `record` and `run`: unpacked into the user's cache, and shown to one program.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use xdg::BaseDirectories;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::installed::{Found, Installation, installed};
use super::{
    ENABLE_VARIABLE, LIBRARY_FILE, MANIFEST_DIRECTORY, MANIFEST_FILE, library_bytes, manifest,
    replace,
};
use crate::options::LayerOptions;

pub enum Layer {
    /// The directory holds the library, and is laid out as the loader expects of one that it
    /// searches.
    Unpacked(PathBuf),
    /// This library is installed for all users, and is the one that we carry.
    Installed(PathBuf),
}

impl Layer {
    /// The loader warns every program of a layer that it finds twice, so a package's own command
    /// uses the installed one. One in the user's home would be lost to a program with another `HOME`.
    pub fn provide() -> Result<Self> {
        let is_users = |found: &Found| Installation::for_user().is_ok_and(|own| found.is(&own));
        match <[Found; 1]>::try_from(installed()) {
            Ok([only]) if !is_users(&only) && only.is_this_build() => {
                Ok(Self::Installed(only.library))
            }
            _ => Self::unpack(),
        }
    }

    /// Each build has a directory of its own, so an upgrade never touches a library in use.
    fn unpack() -> Result<Self> {
        let manifest = manifest::text(
            &format!("../../{LIBRARY_FILE}"),
            manifest::Activation::Always,
        );
        let build = xxh3_64_with_seed(library_bytes(), xxh3_64(manifest.as_bytes()));
        let mut problems = Vec::new();
        for root in roots() {
            let directory = root.join(format!("layer-{build:016x}"));
            match unpack_into(&root, &directory, &manifest) {
                Ok(()) => {
                    tracing::debug!(?directory, passed_over = ?problems, "unpacked the layer");
                    return Ok(Self::Unpacked(directory));
                }
                Err(error) => problems.push(format!("{}: {error:#}", root.display())),
            }
        }
        Err(anyhow!(
            "cannot unpack the layer:\n  {}",
            problems.join("\n  ")
        ))
    }

    pub fn library(&self) -> PathBuf {
        match self {
            Self::Unpacked(directory) => directory.join(LIBRARY_FILE),
            Self::Installed(library) => library.clone(),
        }
    }

    pub fn enable(&self, command: &mut Command, options: &LayerOptions) {
        command.envs(options.variables());
        let Self::Unpacked(directory) = self else {
            command.env(ENABLE_VARIABLE, "1");
            return;
        };
        let before = |ours: &Path, theirs: OsString| [ours.as_os_str(), &theirs].join(":".as_ref());
        // An installed layer stays off. Some loaders look at only the first manifest of a name, and
        // they search these directories before those that an installation is in.
        command.env_remove(ENABLE_VARIABLE);
        let usual = env::join_paths(BaseDirectories::new().config_dirs).unwrap_or_default();
        command.env("XDG_CONFIG_DIRS", before(directory, usual));
        // Where this is set, the loader looks nowhere else.
        if let Some(only) = env::var_os("VK_IMPLICIT_LAYER_PATH").filter(|path| !path.is_empty()) {
            let ours = directory.join(MANIFEST_DIRECTORY);
            command.env("VK_IMPLICIT_LAYER_PATH", before(&ours, only));
        }
    }
}

/// Lists the places to unpack to, best first.
fn roots() -> impl Iterator<Item = PathBuf> {
    let xdg = BaseDirectories::new();
    let own = [xdg.cache_home, xdg.runtime_dir].into_iter().flatten();
    let own = own.filter(|path| path.is_absolute());
    let shared = env::temp_dir().join(format!(
        "stagelight-{}",
        rustix::process::geteuid().as_raw()
    ));
    own.map(|path| path.join("stagelight")).chain([shared])
}

fn unpack_into(root: &Path, directory: &Path, manifest: &str) -> Result<()> {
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
    replace(&directory.join(LIBRARY_FILE), library_bytes())?;
    Ok(replace(
        &manifests.join(MANIFEST_FILE),
        manifest.as_bytes(),
    )?)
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
