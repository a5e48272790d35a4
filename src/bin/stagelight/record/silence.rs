//! Finds out why no process has loaded the layer, by looking at the program's processes until one
//! does.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::Pid;
use stagelight_format::link::SOCKET_VARIABLE;
use tokio::time::Instant;

use crate::layer::DISABLE_VARIABLE;

/// A short program needs early looks, and a long one must not be slowed by many.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const MOST_PROCESSES: usize = 256;
/// Every Vulkan driver exports this.
const DRIVER_ENTRY_POINT: &[u8] = b"vk_icdGetInstanceProcAddr";
/// A library names its exports within so many bytes of its start.
const EXPORTS_BYTES: u64 = 4 << 20;
const ELF_32_BIT: &[u8] = b"\x7fELF\x01";

/// Holds what one process had loaded and had in its environment.
#[derive(Default)]
struct Sighting {
    name: String,
    libraries: BTreeSet<PathBuf>,
    is_32_bit: bool,
    has_lost_our_variables: bool,
    /// This variable may turn the layer off.
    switch: Option<&'static str>,
}

pub struct Lookout {
    /// Each process is known by its id.
    sightings: BTreeMap<i32, Sighting>,
    pause: Duration,
    pub next_look: Instant,
}

impl Lookout {
    pub fn new() -> Self {
        Self {
            sightings: BTreeMap::new(),
            pause: FIRST_PAUSE,
            next_look: Instant::now() + FIRST_PAUSE,
        }
    }

    pub fn look_at(&mut self, processes: impl Iterator<Item = Pid>) {
        for pid in processes.map(|pid| pid.as_raw_nonzero().get()) {
            let has_room = self.sightings.len() < MOST_PROCESSES;
            let sighting = Sighting::of(pid).filter(Sighting::may_use_a_gpu);
            if let Some(mut sighting) = sighting.filter(|_| has_room) {
                // A program may unload the loader at its end, and keep the driver.
                let earlier = self.sightings.remove(&pid);
                let earlier = earlier.filter(|earlier| earlier.name == sighting.name);
                sighting
                    .libraries
                    .extend(earlier.into_iter().flat_map(|earlier| earlier.libraries));
                self.sightings.insert(pid, sighting);
            }
        }
        self.pause = self.pause.mul_f32(1.2).min(LONGEST_PAUSE);
        self.next_look = Instant::now() + self.pause;
    }

    /// Returns a sentence, if some process has shown why it could not load the layer.
    pub fn obstacle(&self) -> Option<String> {
        let sightings = || self.sightings.values();
        let mut is_driver = BTreeMap::new();
        sightings()
            .find_map(Sighting::why_the_loader_passed_us_over)
            .or_else(|| sightings().find_map(|sighting| sighting.own_driver(&mut is_driver)))
    }

    /// Returns a sentence, if some process had the means to use a GPU.
    pub fn other_use_of_the_gpu(&self) -> Option<String> {
        self.sightings
            .values()
            .find_map(Sighting::other_use_of_the_gpu)
    }
}

impl Sighting {
    fn of(pid: i32) -> Option<Self> {
        let read = |file: &str| fs::read(format!("/proc/{pid}/{file}")).ok();
        let environment = read("environ")?;
        let is_set = |name: &str| {
            let mut entries = environment.split(|&byte| byte == 0);
            entries.any(|entry| {
                entry
                    .strip_prefix(name.as_bytes())
                    .is_some_and(|rest| rest.starts_with(b"="))
            })
        };
        let maps = read("maps")?;
        let paths = maps.split(|&byte| byte == b'\n').filter_map(|line| {
            let path = &line[line.iter().position(|&byte| byte == b'/')?..];
            memchr::memmem::find(path, b".so").map(|_| OsStr::from_bytes(path).into())
        });
        Some(Self {
            name: String::from_utf8_lossy(&read("comm")?)
                .trim_end()
                .to_owned(),
            libraries: paths.collect(),
            is_32_bit: head_of(format!("/proc/{pid}/exe"), ELF_32_BIT.len() as u64) == ELF_32_BIT,
            has_lost_our_variables: !is_set(SOCKET_VARIABLE),
            switch: [DISABLE_VARIABLE, "VK_LOADER_LAYERS_DISABLE"]
                .into_iter()
                .find(|name| is_set(name)),
        })
    }

    /// A shell has only a few libraries, and a launcher may start thousands of those.
    fn may_use_a_gpu(&self) -> bool {
        let is_basic = |path: &&PathBuf| {
            ["ld-", "libc.", "libm.", "libtinfo."]
                .iter()
                .any(|start| is_named(path, start))
        };
        self.libraries.iter().any(|path| !is_basic(&path))
    }

    fn has(&self, start_of_name: &str) -> bool {
        self.libraries
            .iter()
            .any(|path| is_named(path, start_of_name))
    }

    fn has_loader(&self) -> bool {
        self.has("libvulkan.so")
    }

    fn why_the_loader_passed_us_over(&self) -> Option<String> {
        let cause = match self.switch {
            _ if !self.has_loader() => return None,
            Some(variable) => format!("{variable} is set for it, and turns the layer off"),
            None if self.is_32_bit => "it is a 32-bit program, and there is no 32-bit layer".into(),
            None if self.has_lost_our_variables => {
                "it was started without the variables that `record` sets".into()
            }
            None => return None,
        };
        Some(format!("{} was not recorded: {cause}", self.name))
    }

    /// `is_driver` remembers the libraries that have been read.
    fn own_driver<'a>(&'a self, is_driver: &mut BTreeMap<&'a Path, bool>) -> Option<String> {
        // NVIDIA's OpenGL library is its Vulkan driver too.
        let candidates = self
            .libraries
            .iter()
            .filter(|path| !is_named(path, "libGLX_"));
        let driver = candidates.filter(|_| !self.has_loader()).find(|path| {
            *is_driver.entry(path).or_insert_with(|| {
                memchr::memmem::find(&head_of(path, EXPORTS_BYTES), DRIVER_ENTRY_POINT).is_some()
            })
        })?;
        Some(format!(
            "{} was not recorded: it loads the driver {} itself, and only the Vulkan loader adds layers",
            self.name,
            driver.display()
        ))
    }

    fn other_use_of_the_gpu(&self) -> Option<String> {
        let name = &self.name;
        if self.has_loader() {
            return Some(format!(
                "no process used Vulkan: {name} has the Vulkan loader, but created no instance, or did so in a sandbox"
            ));
        }
        (self.has("libGL.so") || self.has("libEGL.so") || self.has("libGLX")).then(|| {
            format!("no process used Vulkan: {name} has OpenGL, which MESA_LOADER_DRIVER_OVERRIDE=zink runs on Vulkan")
        })
    }
}

fn is_named(path: &Path, start: &str) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
}

fn head_of(path: impl AsRef<Path>, bytes: u64) -> Vec<u8> {
    let mut head = Vec::new();
    _ = File::open(path).and_then(|file| file.take(bytes).read_to_end(&mut head));
    head
}
