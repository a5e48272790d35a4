//! What the layer and `stagelight record` agree on.
//!
//! `record` listens on a Unix socket. Each process that loads the layer connects, runs Perfetto's
//! service inside itself, and passes on what that service has gathered several times a second.
//! So the trace is outside the program when the program dies. Messages are those of
//! `protos/stagelight/link.proto`, each after its length as four little-endian bytes.

use prost::Message;
use stagelight_protos::perfetto::DataSourceConfig;

use crate::settings::{Level, SettingError, Settings};

/// Holds the path of `record`'s socket.
pub const SOCKET_VARIABLE: &str = "STAGELIGHT_RECORD_SOCKET";
/// A process that cannot be recorded leaves a symbolic link beside the socket. The link's name
/// starts with this, and its target is the process's id, its name and the cause, a line each.
pub const UNRECORDED_PREFIX: &str = "unrecorded-";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The embedded service's buffer. It is emptied long before it is full.
pub const BUFFER_KB: u32 = 4096;
pub const LONGEST_MESSAGE: usize = 4 * 1024 * BUFFER_KB as usize;

/// These are the names of the Perfetto triggers that tell what the program or its GPU did.
pub mod triggers {
    pub const HANG: &str = "stagelight.hang";
    /// A submission that was taken for a hang has finished.
    pub const FINISHED: &str = "stagelight.finished";
    pub const SLOW_FRAME: &str = "stagelight.slow_frame";
    pub const EXIT: &str = "stagelight.exit";
    pub const SIGNAL: &str = "stagelight.signal";
}

/// A data source of ours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    Log,
    Memory,
    Telemetry,
    Counters,
    #[default]
    Stages,
}

impl Source {
    /// The sources stand in the order of registration, which is the order in which a running
    /// `traced` starts them. The program is held back until the last has started.
    pub const ALL: [Self; 5] = [
        Self::Log,
        Self::Memory,
        Self::Telemetry,
        Self::Counters,
        Self::Stages,
    ];

    /// Returns the name that Perfetto gives this kind of source, which makes a stock config work.
    pub const fn stock_name(self) -> &'static str {
        self.names()[0]
    }

    /// Returns the name that picks our source alone, beside a driver's own.
    pub const fn own_name(self) -> &'static str {
        self.names()[1]
    }

    /// Returns the stock name, and then our own.
    pub const fn names(self) -> [&'static str; 2] {
        match self {
            Self::Log => ["gpu.log", "gpu.log.stagelight"],
            Self::Memory => ["vulkan.memory_tracker", "vulkan.memory_tracker.stagelight"],
            Self::Telemetry => ["gpu.telemetry", "gpu.telemetry.stagelight"],
            Self::Counters => ["gpu.counters", "gpu.counters.stagelight"],
            Self::Stages => ["gpu.renderstages", "gpu.renderstages.stagelight"],
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|source| source.names().contains(&name))
    }
}

pub fn frame(message: &impl Message) -> Vec<u8> {
    let length = message.encoded_len();
    let mut bytes = Vec::with_capacity(4 + length);
    bytes.extend((length as u32).to_le_bytes());
    message.encode_raw(&mut bytes);
    bytes
}

/// Applies what a data source's config says to `settings`.
pub fn apply_config(config: &DataSourceConfig, settings: &mut Settings) -> Vec<SettingError> {
    let stages = config.gpu_renderstages_config.as_ref();
    if stages.is_some_and(|stages| stages.low_overhead()) {
        settings.level = Level::Submit;
    }
    settings.apply_pairs(config.legacy_config())
}
