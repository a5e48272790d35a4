//! What the driver is told at start-up, and how a test points the loader at it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use crate::{Card, Fault};

/// The environment variable that holds a [`Config`] as JSON. It is read once per process.
pub const CONFIG_VARIABLE: &str = "SIM_DRIVER_CONFIG";

pub(crate) const LIBRARY_NAME: &str = "libsim_driver.so";

/// The simulated machine. The default has one [`Card::discrete`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The loader may enumerate them in another order: it sorts by type and PCI address.
    pub cards: Vec<Card>,
    /// Whether the cards form one device group, instead of one each.
    pub device_group: bool,
    /// Applied to every card when the driver is first used.
    pub faults: Vec<Fault>,
    /// The file that the [`Record`](crate::Record) is appended to. Processes may share one.
    pub record: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new([Card::discrete()])
    }
}

impl Config {
    pub fn new(cards: impl IntoIterator<Item = Card>) -> Self {
        Self {
            cards: cards.into_iter().collect(),
            device_group: false,
            faults: Vec::new(),
            record: None,
        }
    }

    pub fn as_device_group(mut self) -> Self {
        self.device_group = true;
        self
    }

    pub fn recording_to(mut self, path: impl Into<PathBuf>) -> Self {
        self.record = Some(path.into());
        self
    }

    pub fn to_json(&self) -> io::Result<String> {
        Ok(serde_json::to_string(self)?)
    }

    /// Writes a manifest into `directory`, and returns the variables that make a child process see
    /// this machine and no other driver.
    pub fn environment(&self, directory: &Path) -> io::Result<Vec<(&'static str, OsString)>> {
        let manifest = write_manifest(directory, &library_path()?)?;
        Ok(vec![
            ("VK_DRIVER_FILES", manifest.clone().into()),
            // The only name that loaders before 1.3.207 know.
            ("VK_ICD_FILENAMES", manifest.into()),
            (CONFIG_VARIABLE, self.to_json()?.into()),
        ])
    }
}

/// Returns the path of the driver's shared library, which `scripts/test` has learnt from Cargo.
fn library_path() -> io::Result<PathBuf> {
    let path = env::var_os("SIM_DRIVER_LIBRARY").map(PathBuf::from);
    path.ok_or_else(|| io::Error::other("SIM_DRIVER_LIBRARY is not set: use scripts/test"))
}

/// Writes the loader's manifest for the driver at `library` into `directory`, and returns its path.
pub fn write_manifest(directory: &Path, library: &Path) -> io::Result<PathBuf> {
    let library = serde_json::to_value(std::path::absolute(library)?)?;
    let manifest = serde_json::json!({
        "file_format_version": "1.0.0",
        "ICD": { "library_path": library, "api_version": "1.3.281" },
    });
    let path = std::path::absolute(directory.join("sim_driver_icd.json"))?;
    let manifest = manifest.to_string();
    // A running program's loader must not find the file empty.
    if fs::read_to_string(&path).ok().as_ref() != Some(&manifest) {
        fs::write(&path, manifest)?;
    }
    Ok(path)
}
