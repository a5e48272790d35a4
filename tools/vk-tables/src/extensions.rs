//! The versions and the device extensions that the registry knows.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use crate::registry::Registry;

pub fn table(registry: &Registry) -> Result<String> {
    let versions = registry.features().filter_map(|feature| {
        let (major, minor) = feature.attribute("number")?.split_once('.')?;
        Some([major.parse::<u32>().ok()?, minor.parse().ok()?])
    });
    let newest = versions.max().context("no version of Vulkan")?;
    let names: BTreeSet<_> = registry
        .all("extensions", "extension")
        .filter(|extension| extension.attribute("type") == Some("device"))
        .filter(|extension| extension.attribute("supported") != Some("disabled"))
        .filter_map(|extension| extension.attribute("name"))
        .collect();
    let rows: String = names
        .iter()
        .map(|name| format!("    {name:?},\n"))
        .collect();
    Ok(format!(
        "/// This is the newest version of Vulkan, as its major and minor number.\n\
         pub const NEWEST_VERSION: [u32; 2] = {newest:?};\n\n\
         /// These are all device extensions, sorted.\n\
         const DEVICE_EXTENSIONS: &[&str] = &[\n{rows}];\n"
    ))
}
