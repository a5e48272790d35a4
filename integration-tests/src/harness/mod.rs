//! Runs programs under `stagelight`, and reads their traces.

mod callgrind;
mod cost;
mod counted;
mod display;
mod driver;
mod mesa;
mod packets;
mod process;
mod processor;
mod sources;
mod sysfs;
mod trace;
mod traced;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub use callgrind::{Counts, callgrind};
pub use cost::{Cost, measure};
pub use counted::{Counted, counter_source};
pub use display::Display;
pub use driver::Driver;
pub use mesa::{CommandStream, MesaDriver, PacketCounts, foreign_launcher};
pub use packets::{Message, packets};
pub use process::{Finished, Running, eventually};
pub use processor::{arrows, sql, sql_v55};
pub use sources::source_of;
pub use sysfs::CardFiles;
pub use trace::{Slice, Submit, Trace};
pub use traced::{Session, Traced, config};

/// Something that `scripts/setup` installs. A test fails without it.
pub fn tool(name: &str) -> PathBuf {
    let home = || Path::new(&std::env::var_os("HOME").unwrap()).join(".cache");
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
    let path = cache.join("stagelight-tests").join(name);
    assert!(
        path.exists(),
        "{} is missing: run scripts/setup",
        path.display()
    );
    path
}

/// Returns the path of a program or library that the scripts have built, such as `stagelight`,
/// `workload` or `libstagelight.so`.
pub fn built(name: &str) -> String {
    let directory = std::env::var("STAGELIGHT_TEST_PROGRAMS")
        .expect("run this through scripts/test or scripts/bench, which build the programs");
    let path = format!("{directory}/{name}");
    assert!(Path::new(&path).exists(), "{path} has not been built");
    path
}

/// One test's driver, scratch directory and private Perfetto sockets.
pub struct Lab {
    directory: TempDir,
    driver: Driver,
    validation: bool,
    keeps_truth: bool,
}

impl Default for Lab {
    /// On the software driver that `STAGELIGHT_TEST_DRIVER` names, with validation.
    fn default() -> Self {
        Self::on(Driver::from_environment())
    }
}

impl Lab {
    /// With validation, except on the simulated driver, which does its own.
    pub fn on(driver: Driver) -> Self {
        Self {
            directory: tempfile::Builder::new().prefix("lab-").tempdir().unwrap(),
            validation: !matches!(driver, Driver::Simulated(_)),
            driver,
            keeps_truth: true,
        }
    }

    pub fn simulated(cards: impl IntoIterator<Item = sim_driver::Card>) -> Self {
        Self::on(Driver::Simulated(sim_driver::Config::new(cards)))
    }

    /// The simulated driver then keeps no record, which is slow, large and needs a descriptor.
    pub fn without_truth(mut self) -> Self {
        self.keeps_truth = false;
        self
    }

    pub fn with_validation(self, validation: bool) -> Self {
        Self { validation, ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// A command that runs in the scratch directory and sees only this lab's driver and sockets.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let inherited = std::env::vars_os().map(|(name, _)| name);
        let ours = |name: &str| name.starts_with("STAGELIGHT_") || name.starts_with("VK_");
        for name in inherited.filter(|name| name.to_str().is_some_and(ours)) {
            command.env_remove(name);
        }
        let path = [
            tool("bin").into_os_string(),
            std::env::var_os("PATH").unwrap(),
        ];
        command
            .current_dir(self.directory.path())
            .env("PATH", path.join(":".as_ref()))
            .env("XDG_CACHE_HOME", self.path("cache"))
            .env("XDG_CONFIG_HOME", self.path("config"))
            .env("XDG_DATA_HOME", self.path("data"))
            .env("XDG_RUNTIME_DIR", self.directory.path())
            .env("STAGELIGHT_SYSFS", self.path("sys"))
            .env("MESA_SHADER_CACHE_DIR", tool("").join("shader-cache"))
            .env("PERFETTO_PRODUCER_SOCK_NAME", self.path("producer"))
            .env("PERFETTO_CONSUMER_SOCK_NAME", self.path("consumer"));
        self.driver
            .select(&mut command, self.directory.path(), self.validation);
        if let (Driver::Simulated(config), false) = (&self.driver, self.keeps_truth) {
            command.env(sim_driver::CONFIG_VARIABLE, config.to_json().unwrap());
        }
        command
    }

    /// `program`, without the layer.
    pub fn bare(&self, program: &[&str]) -> Command {
        self.launch(&[], program)
    }

    /// `stagelight run FLAGS -- PROGRAM`.
    pub fn run(&self, flags: &[&str], program: &[&str]) -> Command {
        let start = [&built("stagelight"), "run"];
        self.launch(&[&start, flags, &["--"]].concat(), program)
    }

    /// `stagelight record -o trace.pftrace FLAGS -- PROGRAM`.
    pub fn record(&self, flags: &[&str], program: &[&str]) -> Command {
        let start = [&built("stagelight"), "record", "-o", "trace.pftrace"];
        self.launch(&[&start, flags, &["--"]].concat(), program)
    }

    /// Puts between `before` and `program` whatever the driver needs to start a program.
    fn launch(&self, before: &[&str], program: &[&str]) -> Command {
        let launcher = match self.driver {
            Driver::Mesa(driver) => driver.launcher(),
            _ => Vec::new(),
        };
        let launcher: Vec<_> = launcher.iter().map(String::as_str).collect();
        self.without_launcher(&[before, &launcher, program].concat())
    }

    /// This is for tools that use no driver, such as Perfetto's.
    fn without_launcher(&self, words: &[&str]) -> Command {
        let mut command = self.command(words[0]);
        command.args(&words[1..]);
        command
    }

    /// Has the command's program load a layer that panics at `site`, in place of the layer that the
    /// command carries, which cannot be made to panic.
    pub fn plant_panic(&self, command: &mut Command, site: &str) {
        const VARIABLE: &str = "STAGELIGHT_TEST_PANIC";
        let manifest = serde_json::json!({
            "file_format_version": "1.2.0",
            "layer": {
                "name": "VK_LAYER_STAGELIGHT_planted",
                "type": "GLOBAL",
                "library_path": built("libstagelight_planted.so"),
                "api_version": "1.4.0",
                "implementation_version": "1",
                "description": "Stagelight, with a planted panic",
                "enable_environment": { VARIABLE: site },
                "disable_environment": { "STAGELIGHT_TEST_NO_PANIC": "1" },
            },
        });
        let directory = self.path("config/vulkan/implicit_layer.d");
        std::fs::create_dir_all(&directory).unwrap();
        std::fs::write(directory.join("planted.json"), manifest.to_string()).unwrap();
        command.env(VARIABLE, site).env("STAGELIGHT_DISABLE", "1");
    }

    /// What [`Self::record`] wrote.
    pub fn trace(&self) -> Trace {
        Trace::load(&self.path("trace.pftrace"))
    }

    /// Records a program that must succeed, with no validation message and no error in the trace.
    #[track_caller]
    pub fn recorded(&self, flags: &[&str], program: &[&str]) -> (Finished, Trace) {
        (
            Running::start(self.record(flags, program)).finish_cleanly(),
            self.trace(),
        )
    }

    /// What the simulated driver has executed so far.
    pub fn truth(&self) -> sim_driver::Record {
        sim_driver::Record::load(self.path(driver::SIMULATED_RECORD)).unwrap()
    }
}
