//! The drivers that tests run on.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{MesaDriver, tool};
use crate::gpu::EXPECT_VALIDATION;

pub const SIMULATED_RECORD: &str = "simulated.jsonl";

#[derive(Clone, Debug)]
pub enum Driver {
    /// The distribution's, with its loader and validation layer.
    Lavapipe,
    /// conda-forge's, with its loader and validation layer.
    NewLavapipe,
    /// Chromium's. It has no calibrated timestamps.
    SwiftShader,
    /// Debian sid's, with conda-forge's validation layer.
    Mesa(MesaDriver),
    Simulated(sim_driver::Config),
}

impl Driver {
    pub fn from_environment() -> Self {
        match std::env::var("STAGELIGHT_TEST_DRIVER").as_deref() {
            Ok("lavapipe") | Err(_) => Self::Lavapipe,
            Ok("new-lavapipe") => Self::NewLavapipe,
            Ok("swiftshader") => Self::SwiftShader,
            Ok(other) => panic!("{other:?} is not lavapipe, new-lavapipe or swiftshader"),
        }
    }

    pub(super) fn select(&self, command: &mut Command, scratch: &Path, validation: bool) {
        // Keeps the machine's implicit layers, such as Mesa's device selection, out of the chain.
        command.env("NODEVICE_SELECT", "1");
        if validation {
            let synchronization = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT";
            command
                .env(EXPECT_VALIDATION, "1")
                .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
            match self {
                Self::NewLavapipe | Self::Mesa(_) => command.env("VK_LAYER_VALIDATE_SYNC", "1"),
                _ => command.env("VK_LAYER_ENABLES", synchronization),
            };
        }
        let manifest = match self {
            Self::Lavapipe => lavapipe_in(Path::new("/usr")),
            Self::SwiftShader => "/usr/lib/chromium/vk_swiftshader_icd.json".into(),
            Self::NewLavapipe => {
                let conda = tool("vulkan");
                command.env("LD_LIBRARY_PATH", conda.join("lib"));
                command.env("VK_LAYER_PATH", conda.join("share/vulkan/explicit_layer.d"));
                lavapipe_in(&conda)
            }
            Self::Mesa(driver) => {
                let layers = tool("vulkan").join("share/vulkan/explicit_layer.d");
                driver.select(command.env("VK_LAYER_PATH", layers))
            }
            Self::Simulated(config) => {
                let config = config.clone().recording_to(scratch.join(SIMULATED_RECORD));
                command.envs(config.environment(scratch).unwrap());
                return;
            }
        };
        assert!(
            manifest.exists(),
            "{} is missing: run scripts/setup",
            manifest.display()
        );
        // Older loaders know only the second.
        command
            .env("VK_DRIVER_FILES", &manifest)
            .env("VK_ICD_FILENAMES", &manifest);
    }
}

fn lavapipe_in(prefix: &Path) -> PathBuf {
    let directory = prefix.join("share/vulkan/icd.d");
    let by_architecture = directory.join(format!("lvp_icd.{}.json", std::env::consts::ARCH));
    match by_architecture.exists() {
        true => by_architecture,
        false => directory.join("lvp_icd.json"),
    }
}
