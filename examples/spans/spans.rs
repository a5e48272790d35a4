//! An engine's own spans, through `tracing`. Record them with `spans.pbtxt`.
//!
//! This needs the crates `tracing`, `tracing-subscriber` and `tracing-perfetto-sdk`.

use tracing_subscriber::prelude::*;

/// The engine calls this once, as it starts.
pub fn start_tracing() {
    tracing_perfetto_sdk::init_system();
    let spans = tracing_perfetto_sdk::PerfettoLayer::new();
    tracing_subscriber::registry().with(spans).init();
}

pub fn render_frame(submit: impl FnOnce()) {
    tracing::info_span!("render_frame").in_scope(submit);
}
