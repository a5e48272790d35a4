//! What the layer and `stagelight record` agree on.
//!
//! `record` listens on a Unix socket. Each process that loads the layer connects, runs Perfetto's
//! service inside itself, and passes on what that service has gathered several times a second.
//! So the trace is outside the program when the program dies. Messages are those of
//! `protos/stagelight/link.proto`, each after its length as four little-endian bytes.

use prost::Message;

use crate::protos::perfetto::DataSourceConfig;
use crate::settings::{Level, SettingError, Settings};

/// Holds the path of `record`'s socket.
pub const SOCKET_VARIABLE: &str = "STAGELIGHT_RECORD_SOCKET";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The embedded service's buffer. It is emptied long before it is full.
pub const BUFFER_KB: u32 = 4096;
pub const LONGEST_MESSAGE: usize = 4 * 1024 * BUFFER_KB as usize;

/// The plain name makes a stock config work. The other picks us alone.
pub const DATA_SOURCES: [&str; 2] = ["gpu.renderstages", "gpu.renderstages.stagelight"];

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
