//! Mesa's drivers for real cards, on a machine that has none.
//!
//! Mesa's `drm-shim` stands in for the kernel, so all of a driver runs, down to its command
//! streams. Nothing executes: submissions succeed at once, and no timestamp is ever written.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Finished, tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MesaDriver {
    /// It drives a Radeon RX 6800.
    Radv,
    /// It drives an NVIDIA Ada.
    Nvk,
    /// It drives an Adreno 740.
    Turnip,
    /// It drives an Apple M1.
    Honeykrisp,
}

impl MesaDriver {
    pub const ALL: [Self; 4] = [Self::Radv, Self::Nvk, Self::Turnip, Self::Honeykrisp];

    /// Returns the names of the kernel driver and of the Vulkan driver.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Radv => ("amdgpu", "radeon"),
            Self::Nvk => ("nouveau", "nouveau"),
            Self::Turnip => ("freedreno", "freedreno"),
            Self::Honeykrisp => ("asahi", "asahi"),
        }
    }

    /// Chooses the card, and returns the driver's manifest.
    pub(super) fn select(self, command: &mut Command) -> PathBuf {
        command.envs([
            ("AMDGPU_GPU_ID", "navi21"),
            ("NOUVEAU_CHIPSET", "192"),
            ("FD_GPU_ID", "740"),
        ]);
        let (_, driver) = self.names();
        tool("mesa").join(format!("usr/share/vulkan/icd.d/{driver}_icd.json"))
    }

    /// Returns the words that start an ELF program with the shim. Its children get neither.
    pub(super) fn launcher(self) -> Vec<String> {
        let (kernel, _) = self.names();
        let mut words = foreign_launcher(&tool("mesa"));
        words.extend(["--preload".into(), format!("lib{kernel}_noop_drm_shim.so")]);
        words
    }
}

/// Returns the words that start a program with the libraries of a newer Debian, unpacked in `root`.
pub fn foreign_launcher(root: &Path) -> Vec<String> {
    let directory = format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let libraries = root.join(&directory);
    let files = std::fs::read_dir(&libraries).unwrap().flatten();
    let mut loaders =
        files.filter(|file| file.file_name().to_string_lossy().starts_with("ld-linux"));
    let search = [
        libraries.clone(),
        libraries.join("pulseaudio"),
        tool("vulkan").join("lib"),
        Path::new("/").join(&directory),
    ];
    let search = std::env::join_paths(search).unwrap();
    let loader = loaders.next().unwrap().path().into_os_string();
    [loader, "--library-path".into(), search]
        .map(|word| word.into_string().unwrap())
        .into()
}

/// What RADV would have sent to the GPU. None of it varies with the machine's load.
#[derive(Debug)]
pub struct CommandStream {
    /// This has the name of each packet, in order.
    pub packets: Vec<String>,
    pub counts: PacketCounts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PacketCounts {
    pub dispatches: usize,
    pub waits: usize,
    pub cache_flushes: usize,
    pub end_of_pipe_writes: usize,
}

impl CommandStream {
    /// With this variable, RADV prints each command stream that is submitted.
    pub const DUMP: (&str, &str) = ("RADV_DEBUG", "dumpibs,noibchaining");

    #[track_caller]
    pub fn of(run: &Finished) -> Self {
        let dump = anstream::adapter::strip_str(&run.stderr).to_string();
        let packet = |line: &str| {
            let (header, rest) = line.split_once(' ')?;
            let (name, _) = rest.trim_start().split_once(':')?;
            u32::from_str_radix(header, 16).ok()?;
            Some(name.to_owned())
        };
        let packets: Vec<_> = dump.lines().filter_map(packet).collect();
        assert!(!packets.is_empty(), "nothing was submitted: {run}");
        let named = |name| {
            packets
                .iter()
                .filter(|found| found.starts_with(name))
                .count()
        };
        let events = |name| {
            let types = dump.lines().filter(|line| line.contains("EVENT_TYPE"));
            types.filter(|line| line.ends_with(name)).count()
        };
        let counts = PacketCounts {
            dispatches: named("DISPATCH_"),
            waits: named("WAIT_REG_MEM"),
            cache_flushes: events("CACHE_FLUSH_AND_INV_TS_EVENT"),
            end_of_pipe_writes: events("BOTTOM_OF_PIPE_TS"),
        };
        Self { packets, counts }
    }
}
