//! `stagelight install` and `stagelight uninstall`.

use std::path::PathBuf;

use anyhow::Result;
use rustix::fs::Mode;

use crate::layer::{ENABLE_VARIABLE, Installation, installed};
use crate::say;

/// Install the layer, so that STAGELIGHT_ENABLE=1 loads it into any program
///
/// `record` and `run` need no installation. Programs that are running keep the layer that they
/// have.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stagelight install\n  STAGELIGHT_ENABLE=1 vkcube --c 300")]
pub struct Install {
    #[command(flatten)]
    location: Location,
}

/// Remove the layer that `install` has put in place
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stagelight uninstall")]
pub struct Uninstall {
    #[command(flatten)]
    location: Location,
}

#[derive(clap::Args)]
struct Location {
    /// In DIR/lib and DIR/share, such as /usr/local for all users [default: for this user, in
    /// ~/.local/share]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

impl Location {
    fn installation(&self) -> Result<Installation> {
        self.prefix
            .as_deref()
            .map_or_else(Installation::for_user, Installation::under)
    }
}

pub fn install(Install { location }: Install) -> Result<u8> {
    let installation = location.installation()?;
    // A prefix is for other users too. And whoever can write there can run code in their programs.
    let own = rustix::process::umask(Mode::WGRP | Mode::WOTH);
    if location.prefix.is_none() {
        rustix::process::umask(own | Mode::WGRP | Mode::WOTH);
    }
    installation.write()?;
    say(format_args!(
        "installed {}; {ENABLE_VARIABLE}=1 turns the layer on",
        installation.manifest().display()
    ));
    let seen = installed();
    match seen.iter().position(|found| found.is(&installation)) {
        Some(0) => {}
        Some(_) => say(format_args!(
            "but the Vulkan loader prefers {}: uninstall that one",
            seen[0].manifest.display()
        )),
        None if std::env::var_os("VK_IMPLICIT_LAYER_PATH").is_some() => {
            say("but VK_IMPLICIT_LAYER_PATH is set, so the Vulkan loader does not look there");
        }
        None => say(format_args!(
            "the Vulkan loader looks there only if XDG_DATA_DIRS holds {}",
            installation.data.display()
        )),
    }
    Ok(0)
}

pub fn uninstall(Uninstall { location }: Uninstall) -> Result<u8> {
    let installation = location.installation()?;
    let removed = installation.remove()?;
    if removed.is_empty() {
        let manifest = installation.manifest();
        say(format_args!(
            "nothing to remove: there is no {}",
            manifest.display()
        ));
    }
    for path in removed {
        say(format_args!("removed {}", path.display()));
    }
    for other in installed() {
        say(format_args!(
            "{} is still installed",
            other.manifest.display()
        ));
    }
    Ok(0)
}
