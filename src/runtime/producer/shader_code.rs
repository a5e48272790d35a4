//! Passes the code of shaders to `stagelight record`, which reads and saves it outside the program.

use std::sync::OnceLock;

use stagelight_format::link;
pub use stagelight_protos::stagelight::Assembly;
use stagelight_protos::stagelight::{Delivery, Module};

use super::outbox::publish_code;
use crate::host::halt;

/// This is set once `record` has answered.
static DUMPS_SHADERS: OnceLock<bool> = OnceLock::new();

/// A message has this much room besides the code.
const MESSAGE_OVERHEAD: usize = 1024;

pub(super) fn start(dumps_shaders: bool) {
    _ = DUMPS_SHADERS.set(dumps_shaders);
}

/// Whether `record` wants whole modules, and the driver's assembly.
pub fn is_dumped() -> bool {
    DUMPS_SHADERS.get() == Some(&true)
}

/// The module's declarations are the first `declared` bytes of its code.
pub fn publish_module(hash: u64, code: &[u8], declared: usize) {
    let code = if is_dumped() { code } else { &code[..declared] };
    if can_send(code) {
        let code = code.into();
        publish_code(Delivery {
            module: Some(Module { hash, code }),
            ..Delivery::default()
        });
    }
}

pub fn publish_assembly(assembly: Assembly) {
    if can_send(&assembly.data) {
        publish_code(Delivery {
            assembly: Some(assembly),
            ..Delivery::default()
        });
    }
}

fn can_send(code: &[u8]) -> bool {
    DUMPS_SHADERS.get().is_some()
        && !halt::any()
        && code.len() < link::LONGEST_MESSAGE - MESSAGE_OVERHEAD
}
