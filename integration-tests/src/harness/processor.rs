//! Runs SQL in Perfetto's own trace processor.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::{Running, tool};

/// Below this size, optimising the processor takes longer than the trace does without.
const LARGE_TRACE_BYTES: u64 = 8 << 20;

/// Starting a processor costs five times what a small trace does, so they are used again.
static IDLE: Mutex<Vec<Running>> = Mutex::new(Vec::new());

/// For each query, its rows as objects. Each call loads the trace afresh, so ask in bulk.
#[track_caller]
pub fn sql(trace: &Path, queries: &[&str]) -> Vec<Vec<Value>> {
    let question = json!([trace, queries]).to_string();
    if (trace.metadata()).is_ok_and(|it| it.len() >= LARGE_TRACE_BYTES) {
        return serde_json::from_str(&start(&[]).ask(&question)).unwrap();
    }
    let idle = IDLE.lock().unwrap().pop();
    let mut processor =
        idle.unwrap_or_else(|| start(&["--liftoff-only", "--wasm-lazy-compilation"]));
    let tables = serde_json::from_str(&processor.ask(&question)).unwrap();
    IDLE.lock().unwrap().push(processor);
    tables
}

fn start(node_flags: &[&str]) -> Running {
    let mut command = Command::new("node");
    command.args(node_flags);
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tools/sql.mjs"));
    command.arg(tool("ui"));
    Running::start(command)
}
