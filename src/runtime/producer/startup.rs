//! Starts the producer: the writer thread, the link to `record`, and the SDK.

use std::ffi::OsString;
use std::hash::BuildHasher;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use stagelight_format::encode::identity::{HostProcess, Identity};
use stagelight_format::timeline::Severity;
use stagelight_format::{limits, link};
use stagelight_protos::stagelight::Welcome;

use super::expectation::{self, TRACED_RESPONSE};
use super::process_settings::settings;
use super::recorder_link::{Greeting, RecorderLink};
use super::registry::{self, Listener};
use super::sdk::{self, Backend};
use super::writer::Writer;
use super::{delivery, log, shader_code, telemetry};
use crate::host::halt::{self, Halt};
use crate::sys::socket::Socket;
use crate::{host, sys};

/// The SDK looks for `traced` at these paths, unless a variable names another.
const TRACED_SOCKETS: [&str; 2] = [
    "/run/perfetto/traced-producer.sock",
    "/tmp/perfetto-producer",
];
const TRACED_SOCKET_VARIABLE: &str = "PERFETTO_PRODUCER_SOCK_NAME";

/// Whether the writer has told `record` of this process, or has found that it cannot.
static HAS_GREETED: AtomicBool = AtomicBool::new(false);

/// Starts the writer thread, on which the SDK then starts. It is called once.
///
/// The writer calls `collect` to have all that the GPU has finished published.
pub fn start(collect: fn()) {
    // The log keeps its lines only while a session is expected, and bad settings belong in it.
    expectation::expect_session(limits::PERFETTO_WAIT);
    host::printer::copy_warnings_to(|text| {
        log::log(Severity::Warning, "stagelight", || text.into());
    });
    host::diagnostics::show(settings().diagnostics());
    tracing::info!(
        version = link::VERSION,
        program = host::process_name(),
        "the layer has started"
    );
    tracing::debug!(settings = ?settings());
    registry::apply_process_settings(settings());
    expect_session(limits::PERFETTO_WAIT);

    // The program may change its variables at any time, so only its own thread reads them.
    let recorder_socket = std::env::var_os(link::SOCKET_VARIABLE);
    expectation::set_promised(recorder_socket.is_some());
    let traced_socket = find_traced_socket();
    telemetry::read_environment();
    let run = move || run_writer(recorder_socket, traced_socket, collect);
    if let Err(error) = host::threads::spawn("stagelight-out", run) {
        return give_up("cannot start a thread", &error);
    }
    // This wait lets `record` know of even the shortest-lived process.
    let has_greeted = || HAS_GREETED.load(Ordering::Acquire) || halt::is_writer_gone();
    host::wait_until(limits::PERFETTO_WAIT, has_greeted);
}

/// Lets the program run untraced, and tells the user why.
pub fn give_up(failure: &str, error: &io::Error) {
    host::warn(format_args!("nothing will be traced: {failure}: {error}"));
    host::unrecorded::tell_recorder(&format!("{failure}: {error}"));
    halt::set(Halt::NoWriter);
}

fn run_writer(recorder_socket: Option<OsString>, traced_socket: Option<PathBuf>, collect: fn()) {
    if let Err(error) = host::descriptors::guard() {
        return give_up("cannot open a descriptor", &error);
    }
    let (welcome, mut link) = greet_recorder(recorder_socket.clone()).unzip();
    if let Some(welcome) = &welcome {
        shader_code::start(welcome.dumps_shaders);
        _ = super::session::NOTES.set(welcome.notes.clone());
    }
    let index = welcome.as_ref().map(|welcome| welcome.index);
    let process = identify(welcome.as_ref(), traced_socket.as_deref());
    let process = Identity::assume(process, index);
    let is_traced_likely = traced_socket.is_some();
    let embedded_config = welcome.and_then(|welcome| welcome.config);
    let backend = match embedded_config {
        Some(_) => Backend::Embedded,
        None => Backend::System,
    };
    telemetry::set_service(service_key(match backend {
        Backend::Embedded => recorder_socket.as_deref().map(Path::new),
        Backend::System => traced_socket.as_deref(),
    }));
    tracing::info!(
        ?backend,
        under_record = link.is_some(),
        is_traced_likely,
        "starting the Perfetto SDK"
    );
    if let Err(error) = sdk::start::<Listener>(backend) {
        return give_up("cannot start a thread", &error);
    }
    match (&mut link, embedded_config) {
        (Some(link), Some(config)) => link.start_embedded(&config),
        // `record --system` has a session of `traced` on its way, unless its config says otherwise.
        (Some(_), None) => expectation::set_promised(false),
        (None, _) if is_traced_likely => expect_session(TRACED_RESPONSE),
        (None, _) => expect_session(Duration::ZERO),
    }
    Writer::new(process, link, collect).run();
}

/// Returns a number that is the same for all processes that write to the service at this address,
/// even if a container shows it under another path.
fn service_key(socket: Option<&Path>) -> u64 {
    let path = socket.unwrap_or(Path::new(""));
    match sys::process::file_identity(path) {
        Some(identity) => FxBuildHasher.hash_one(identity),
        None => FxBuildHasher.hash_one(path),
    }
}

/// Describes this process under the id that it has where the trace is recorded.
fn identify(welcome: Option<&Welcome>, traced_socket: Option<&Path>) -> HostProcess {
    let mut process = host::process();
    let pid_at_recorder = welcome.and_then(|welcome| welcome.pid);
    let uses_traced = welcome.is_none_or(|welcome| welcome.config.is_none());
    let is_outside = |socket: &Path| {
        Socket::connect(socket, limits::PERFETTO_WAIT)
            .is_ok_and(|traced| traced.peer_is_outside_namespace())
    };
    if let Some(pid) = pid_at_recorder.filter(|&pid| pid != process.pid) {
        process.pid = pid;
    } else if uses_traced && host::is_in_pid_namespace() && traced_socket.is_some_and(is_outside) {
        process.pid = host::pid_outside_namespace(&process);
    }
    process
}

/// Returns `None` if the program does not run under `record`, or if that does not answer.
fn greet_recorder(socket: Option<OsString>) -> Option<(Welcome, RecorderLink)> {
    let greeting = socket.and_then(|path| {
        Greeting::send(Path::new(&path))
            .inspect_err(warn_unrecorded)
            .ok()
    });
    delivery::set_awaited(greeting.is_some());
    HAS_GREETED.store(true, Ordering::Release);
    greeting?.await_answer().inspect_err(warn_unrecorded).ok()
}

fn expect_session(within: Duration) {
    expectation::expect_session(within.max(settings().wait_for_session));
}

fn warn_unrecorded(error: &io::Error) {
    let name = host::process_name();
    host::warn(format_args!(
        "{name} is not recorded: cannot reach `stagelight record`: {error}"
    ));
    host::unrecorded::tell_recorder(&format!("it cannot reach `stagelight record`: {error}"));
}

/// Returns the address of `traced`, unless it is certain that nothing is there.
fn find_traced_socket() -> Option<PathBuf> {
    let Some(address) = std::env::var_os(TRACED_SOCKET_VARIABLE).map(PathBuf::from) else {
        let mut defaults = TRACED_SOCKETS.map(PathBuf::from).into_iter();
        return defaults.find(|path| sys::process::exists(path));
    };
    // Abstract and network addresses have no file to look for.
    (!address.is_absolute() || sys::process::exists(&address)).then_some(address)
}
