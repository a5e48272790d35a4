//! Runs SQL in Perfetto's own trace processor.
//!
//! Starting a processor costs five times what a small trace does, and each test is a process of its
//! own. So processors are servers that outlive the test which started them, and end when they are
//! idle. Each has a numbered slot, which is a socket and a log. A test locks the log while it asks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::process::PATIENCE;
use super::tool;

/// Below this size, optimising the processor takes longer than the trace does without.
const LARGE_TRACE_BYTES: u64 = 8 << 20;
const UNOPTIMISED: &[&str] = &["--liftoff-only", "--wasm-lazy-compilation"];

/// A way to start a trace processor.
struct Engine {
    name: &'static str,
    /// The directory that `scripts/setup` has put it in.
    tool: &'static str,
    node_flags: &'static [&'static str],
}

/// v52 is the oldest reader that Stagelight supports.
const V52: Engine = Engine {
    name: "v52",
    tool: "ui",
    node_flags: UNOPTIMISED,
};
const V52_OPTIMISED: Engine = Engine {
    name: "v52-optimised",
    node_flags: &[],
    ..V52
};
const V55: Engine = Engine {
    name: "v55",
    tool: "processor-v55",
    node_flags: UNOPTIMISED,
};

/// Returns each query's rows as objects. Each call loads the trace afresh, so ask in bulk.
#[track_caller]
pub fn sql(trace: &Path, queries: &[&str]) -> Vec<Vec<Value>> {
    let size = trace.metadata().map_or(0, |metadata| metadata.len());
    if size >= LARGE_TRACE_BYTES {
        V52_OPTIMISED.query(trace, queries)
    } else {
        V52.query(trace, queries)
    }
}

/// Asks v55, for what v52 does not keep, such as the GPU of a counter.
#[track_caller]
pub fn sql_v55(trace: &Path, query: &str) -> Vec<Value> {
    V55.query(trace, &[query]).remove(0)
}

/// Returns the names of the slices at the tail and the head of each arrow, ordered by their times.
/// It asks v55, because v52 draws no arrows, and that must find no error in the trace.
#[track_caller]
pub fn arrows(trace: &Path) -> Vec<(String, String)> {
    let arrows = "select tail.name as tail, head.name as head from flow
        join slice tail on tail.id = slice_out join slice head on head.id = slice_in
        order by tail.ts, head.ts";
    let errors = "select name from stats where value > 0 and severity != 'info'";
    let [arrows, errors] = V55.query(trace, &[arrows, errors]).try_into().unwrap();
    assert!(errors.is_empty(), "v55 found errors: {errors:?}");
    let text = |cell: &Value| cell.as_str().unwrap().to_owned();
    let ends = |row: &Value| (text(&row["tail"]), text(&row["head"]));
    arrows.iter().map(ends).collect()
}

impl Engine {
    #[track_caller]
    fn query(&self, trace: &Path, queries: &[&str]) -> Vec<Vec<Value>> {
        let question = json!([std::path::absolute(trace).unwrap(), queries]);
        let slot = (0..).find_map(|number| Slot::lock(self, number)).unwrap();
        let answer = slot.ask(&question).or_else(|_| {
            slot.start(self)?;
            slot.ask(&question)
        });
        match answer {
            Ok(tables) => tables,
            Err(error) => panic!("no answer from {}: {error}\n{}", self.name, slot.log()),
        }
    }
}

/// The exclusive use of one server, which need not be running.
struct Slot {
    socket: PathBuf,
    log: PathBuf,
    _lock: File,
}

impl Slot {
    /// Returns `None` while another test has the slot.
    fn lock(engine: &Engine, number: u32) -> Option<Self> {
        let directory = tool("").join("processors");
        fs::create_dir_all(&directory).unwrap();
        let socket = directory.join(format!("{}-{number}", engine.name));
        let log = socket.with_extension("log");
        let lock = File::options().create(true).append(true).open(&log);
        let lock = lock.unwrap();
        // SAFETY: `lock` keeps the descriptor open.
        if unsafe { libc::flock(lock.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0 {
            let error = io::Error::last_os_error();
            assert_eq!(error.kind(), io::ErrorKind::WouldBlock, "{log:?}: {error}");
            return None;
        }
        Some(Self {
            socket,
            log,
            _lock: lock,
        })
    }

    /// The socket listens before the server runs, so there is nothing to wait for.
    fn start(&self, engine: &Engine) -> io::Result<()> {
        _ = fs::remove_file(&self.socket);
        let listener = UnixListener::bind(&self.socket)?;
        Command::new("node")
            .args(engine.node_flags)
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tools/sql.mjs"))
            .arg(tool(engine.tool))
            .stdin(OwnedFd::from(listener))
            .stdout(Stdio::null())
            .stderr(File::create(&self.log)?)
            // Nextest ends a test's whole group, and other tests may be using the server by then.
            .process_group(0)
            .spawn()?;
        Ok(())
    }

    fn ask(&self, question: &Value) -> io::Result<Vec<Vec<Value>>> {
        let mut connection = UnixStream::connect(&self.socket)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        connection.write_all(format!("{question}\n").as_bytes())?;
        Ok(serde_json::from_str(&io::read_to_string(connection)?)?)
    }

    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }
}
