//! `stagelight internal`: what the command and the package script ask of another process of ours.
//! It is in no help, man page or completion, and may change at any time.

mod catalogue;
mod child;
mod manual;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use stagelight_driver::inspect::{self, Unavailable, Vulkan};

use catalogue::catalogue;
pub use child::Child;

pub const NAME: &str = "internal";

#[derive(Parser)]
pub enum Request {
    /// Answers with the abilities of each device.
    Devices,
    /// Reads a selection, and answers with a catalogue that has the drivers' plans for it.
    Counters,
    /// Creates an instance, and answers whether that has loaded the library.
    Loads { library: PathBuf },
    /// Reads a workload, runs it on the nth device, and answers with what it observed.
    Workload { device: usize },
    /// Writes man pages and completions into a `share` directory.
    Manual { share: PathBuf },
}

pub type Answer<T> = Result<T, Unavailable>;

pub fn serve(request: Request) -> Result<u8> {
    match request {
        Request::Devices => child::answer(Vulkan::open().map(|vulkan| vulkan.abilities()))?,
        Request::Counters => {
            let selection = serde_json::from_reader(std::io::stdin().lock())?;
            child::answer(Vulkan::open().map(|vulkan| catalogue(&vulkan, &selection)))?;
        }
        Request::Loads { library } => {
            child::answer(Vulkan::open().map(|_| inspect::has_loaded(&library)))?;
        }
        Request::Workload { device } => {
            let workload = serde_json::from_reader(std::io::stdin().lock())?;
            let observed = Vulkan::open()?.run(device, workload);
            child::answer(observed.map_err(|error| format!("VK_{error:?}")))?;
        }
        Request::Manual { share } => manual::write(&share)?,
    }
    Ok(0)
}
