//! The sections' names, in every version.

use super::words::{Parsed, expected};
use crate::session::Api;

pub const RULE: &str = "=====";

/// Which of its three lines a section has for each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aspect {
    Signature,
    Timing,
    Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Calls(Api, Aspect),
    Packets,
    Markers,
}

impl Section {
    /// As the latest writers have it.
    pub fn name(self) -> String {
        match self {
            Self::Calls(api, Aspect::Signature) => format!("{} API Trace Output", api.prefix()),
            Self::Calls(api, Aspect::Timing) => format!("{} Timestamp Output", api.prefix()),
            Self::Calls(api, Aspect::Source) => format!("{} Stack Trace Output", api.prefix()),
            Self::Packets => "hsa Kernel Timestamp Output".into(),
            Self::Markers => "Perfmarker Output".into(),
        }
    }

    /// Returns the section that a line such as `=====Perfmarker Output=====` starts, if it is a
    /// known one.
    pub fn started_by(line: &str) -> Parsed<Option<Self>> {
        let name = line
            .strip_prefix(RULE)
            .and_then(|rest| rest.strip_suffix(RULE));
        let name = name.ok_or_else(|| expected("a section's name between two `=====`", line))?;
        let name = (["CodeXL ", "AMD "].iter())
            .fold(name.trim_ascii(), |name, old| name.trim_start_matches(old));
        let name = match name {
            "APP Profiler Trace Output" => "ocl API Trace Output",
            "APP Profiler Timestamp Output" => "ocl Timestamp Output",
            "OpenCL Perfmarker Output" => "Perfmarker Output",
            _ => name,
        };
        let aspects = [Aspect::Signature, Aspect::Timing, Aspect::Source];
        let calls = Api::ALL.map(|api| aspects.map(|aspect| Self::Calls(api, aspect)));
        let mut all = (calls.into_iter().flatten()).chain([Self::Packets, Self::Markers]);
        Ok(all.find(|section| section.name().eq_ignore_ascii_case(name)))
    }
}
