//! The layer where the Vulkan loader finds it by itself.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use stagelight_driver::inspect::Loader;
use xdg::BaseDirectories;

use super::manifest::Activation;
use super::{
    LIBRARY_FILE, MANIFEST_DIRECTORY, MANIFEST_FILE, holds, library_bytes, manifest, replace,
};
use crate::output::same_file;

/// Some loaders find only explicit layers by name, and need this second manifest. The others warn
/// every program of a layer that stands twice, so they get none.
const EXPLICIT_MANIFEST: &str = "explicit_layer.d/stagelight.json";

fn explicit_manifest_beside(manifest: &Path) -> PathBuf {
    let directory = manifest.parent().unwrap_or(manifest);
    directory.with_file_name(EXPLICIT_MANIFEST)
}

fn needs_explicit_manifest() -> bool {
    Loader::find().is_some_and(Loader::names_only_explicit_layers)
}

/// Says where an installation's files go. The library keeps its path from version to version, so a
/// program that creates another instance after an upgrade gets the copy that it already has.
pub struct Installation {
    /// The data directory that the loader must search.
    pub data: PathBuf,
    library: PathBuf,
    /// The way to the library from the manifest's directory.
    relative: String,
}

impl Installation {
    pub fn for_user() -> Result<Self> {
        let data = BaseDirectories::new().data_home;
        let data = data.filter(|data| data.is_absolute());
        let data = data.context("there is no home directory, so give a --prefix")?;
        Ok(Self {
            library: data.join("stagelight").join(LIBRARY_FILE),
            relative: format!("../../stagelight/{LIBRARY_FILE}"),
            data,
        })
    }

    pub fn under(prefix: &Path) -> Result<Self> {
        let prefix = std::path::absolute(prefix).context("--prefix is not a path")?;
        Ok(Self {
            data: prefix.join("share"),
            library: prefix.join("lib/stagelight").join(LIBRARY_FILE),
            relative: format!("../../../lib/stagelight/{LIBRARY_FILE}"),
        })
    }

    pub fn manifest(&self) -> PathBuf {
        self.data.join(MANIFEST_DIRECTORY).join(MANIFEST_FILE)
    }

    /// The library comes first, so that the loader never finds a manifest without one.
    pub fn write(&self) -> Result<()> {
        self.ensure_ours()?;
        create_directory_of(&self.library)?;
        write(&self.library, library_bytes())?;
        self.write_manifest(&self.manifest(), Activation::ByVariable)?;
        let explicit = explicit_manifest_beside(&self.manifest());
        if needs_explicit_manifest() {
            self.write_manifest(&explicit, Activation::ByName)
        } else {
            remove(&explicit).map(drop)
        }
    }

    fn write_manifest(&self, path: &Path, activation: Activation) -> Result<()> {
        create_directory_of(path)?;
        // A relative path lets the tree be moved or mounted elsewhere, but a link can mislead it.
        let library = if same_file(&path.with_file_name(&self.relative), &self.library) {
            &self.relative
        } else {
            self.library
                .to_str()
                .context("the library's path is not UTF-8")?
        };
        write(path, manifest::text(library, activation).as_bytes())
    }

    /// Returns the files that there were to remove.
    pub fn remove(&self) -> Result<Vec<PathBuf>> {
        self.ensure_ours()?;
        let mut removed = Vec::new();
        for path in [
            explicit_manifest_beside(&self.manifest()),
            self.manifest(),
            self.library.clone(),
        ] {
            removed.extend(remove(&path)?.then_some(path));
        }
        // It stays if someone has put more into it.
        _ = fs::remove_dir(self.library.with_file_name(""));
        Ok(removed)
    }

    fn ensure_ours(&self) -> Result<()> {
        for manifest in [explicit_manifest_beside(&self.manifest()), self.manifest()] {
            let text = fs::read(&manifest).unwrap_or_default();
            // What is not even JSON is a damaged one of ours.
            let is_json = serde_json::from_slice::<serde_json::Value>(&text).is_ok();
            ensure!(
                !is_json || manifest::library_in(&text).is_some(),
                "{} is not Stagelight's manifest, so it is left alone",
                manifest.display()
            );
        }
        Ok(())
    }
}

fn create_directory_of(file: &Path) -> Result<()> {
    let directory = file.parent().unwrap_or(file);
    fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))
}

fn write(path: &Path, contents: &[u8]) -> Result<()> {
    replace(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

/// Returns whether the file was there.
fn remove(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error).context(format!("cannot remove {}", path.display())),
    }
}

/// An installation that the loader sees.
pub struct Found {
    pub manifest: PathBuf,
    pub library: PathBuf,
}

impl Found {
    pub fn is(&self, installation: &Installation) -> bool {
        same_file(&self.manifest, &installation.manifest())
    }

    /// Whether it has the manifests that this machine's loader needs, and no more.
    pub fn suits_the_loader(&self) -> bool {
        explicit_manifest_beside(&self.manifest).exists() == needs_explicit_manifest()
    }

    pub fn is_this_build(&self) -> bool {
        holds(&self.library, library_bytes())
    }
}

/// Lists the installations. The one that the loader uses comes first.
pub fn installed() -> Vec<Found> {
    let mut all: Vec<Found> = Vec::new();
    for directory in searched_directories() {
        let manifest = directory.join(MANIFEST_FILE);
        let library = manifest::library_in(&fs::read(&manifest).unwrap_or_default());
        let is_new = !all
            .iter()
            .any(|found| same_file(&found.manifest, &manifest));
        if let Some(library) = library.filter(|_| is_new) {
            let library = directory.join(library);
            let library = library.canonicalize().unwrap_or(library);
            all.push(Found { manifest, library });
        }
    }
    if Loader::find().is_some_and(Loader::takes_the_last_manifest) {
        all.reverse();
    }
    all
}

fn searched_directories() -> Vec<PathBuf> {
    let listed = |variable| {
        let paths = env::var_os(variable).unwrap_or_default();
        Vec::from_iter(env::split_paths(&paths).filter(|path| path != Path::new("")))
    };
    let xdg = BaseDirectories::new();
    let usual = xdg
        .config_home
        .into_iter()
        .chain(xdg.config_dirs)
        .chain(["/etc".into()])
        .chain(xdg.data_home)
        .chain(xdg.data_dirs)
        .map(|base| base.join(MANIFEST_DIRECTORY));
    match listed("VK_IMPLICIT_LAYER_PATH") {
        only if !only.is_empty() => only,
        _ => listed("VK_ADD_IMPLICIT_LAYER_PATH")
            .into_iter()
            .chain(usual)
            .collect(),
    }
}
