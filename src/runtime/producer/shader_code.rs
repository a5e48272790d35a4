//! Passes the code of shaders to `stagelight record`, which reads and saves it outside the program.

use std::sync::OnceLock;

use prost::Message;
use stagelight_format::link;
use stagelight_format::timeline::Topic;
pub use stagelight_protos::stagelight::Assembly;
use stagelight_protos::stagelight::{Delivery, Module};

use super::outbox::{count_lost_events, publish_code};
use crate::host::halt;

/// This is set once `record` has answered.
static DUMPS_SHADERS: OnceLock<bool> = OnceLock::new();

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
    if is_heard() {
        let code = code.into();
        publish(Delivery {
            module: Some(Module { hash, code }),
            ..Delivery::default()
        });
    }
}

pub fn publish_assembly(assembly: Assembly) {
    if is_heard() {
        publish(Delivery {
            assembly: Some(assembly),
            ..Delivery::default()
        });
    }
}

/// Counts code or a description that `record` will not get.
pub fn count_loss() {
    count_lost_events(super::demand().epoch, Topic::Pipelines, 1);
}

pub(super) fn fits(delivery: &Delivery) -> bool {
    delivery.encoded_len() <= link::LONGEST_MESSAGE
}

fn publish(delivery: Delivery) {
    if !(fits(&delivery) && publish_code(delivery)) {
        count_loss();
    }
}

fn is_heard() -> bool {
    DUMPS_SHADERS.get().is_some() && !halt::any()
}
