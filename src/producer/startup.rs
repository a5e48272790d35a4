//! Starts the producer, and holds the program back until a session that is on its way has begun.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Once, OnceLock};
use std::time::Duration;

use super::identity::Identity;
use super::recorder_link::Greeting;
use super::registry::{self, Listener};
use super::sdk::{self, Backend};
use super::writer::Writer;
use super::{BatchSource, delivery};
use crate::settings::Settings;
use crate::timeline::Severity;
use crate::{host, limits, link};

/// A running `traced` starts a data source about 1.5 ms after it is registered.
const TRACED_RESPONSE: Duration = Duration::from_millis(4);

/// What the program gave to its first `vkCreateInstance`.
static PROGRAMS_SETTINGS: OnceLock<Vec<(String, String)>> = OnceLock::new();
static SETTINGS: OnceLock<Settings> = OnceLock::new();
/// The boot time until which a session is expected.
static EXPECTED_UNTIL: AtomicU64 = AtomicU64::new(0);
static EXPECTATION_MET: AtomicBool = AtomicBool::new(false);

/// Takes the keys and values that the program gives for an instance, before [`start`].
pub fn configure(pairs: &[(String, String)]) {
    static WARNING: Once = Once::new();
    let first = PROGRAMS_SETTINGS.get_or_init(|| pairs.to_vec());
    if !pairs.is_empty() && pairs != first {
        let text = "only the layer settings of a process's first instance count";
        WARNING.call_once(|| host::warn(text));
    }
}

/// The process's own settings, which a session's config may override.
pub fn settings() -> &'static Settings {
    SETTINGS.get_or_init(|| {
        let mut settings = Settings::default();
        let given = PROGRAMS_SETTINGS.get().into_iter().flatten();
        let mut errors =
            Vec::from_iter(given.filter_map(|(key, value)| settings.apply(key, value).err()));
        errors.extend(settings.apply_environment());
        for error in errors {
            host::warn(format_args!("{error}; using the default"));
        }
        settings
    })
}

/// To be called once. It does not wait for the SDK, which starts on the writer thread.
pub fn start(source: &'static dyn BatchSource) {
    static GREETED: AtomicBool = AtomicBool::new(false);
    // Already now, so that the log keeps what is wrong with the settings.
    EXPECTED_UNTIL.store(after(limits::PERFETTO_WAIT), Ordering::Release);
    host::descriptors::copy_warnings_to(|text| {
        super::log(Severity::Warning, "stagelight", || text.into());
    });
    registry::set_standing(settings());
    let recorder = std::env::var_os(link::SOCKET_VARIABLE);
    let traced_is_likely = traced_socket_exists();
    expect_session(limits::PERFETTO_WAIT);

    let spawned = sdk::spawn_writer(move || {
        let greeting = recorder.and_then(|path| {
            let greeting = Greeting::send(Path::new(&path));
            greeting.inspect_err(warn_unrecorded).ok()
        });
        delivery::set_awaited(greeting.is_some());
        GREETED.store(true, Ordering::Release);
        let answer = greeting.and_then(|it| it.answer().inspect_err(warn_unrecorded).ok());
        let (welcome, mut link) = answer.unzip();
        let process = Identity::assume(welcome.as_ref().map(|welcome| welcome.index));
        let config = welcome.and_then(|welcome| welcome.config);
        if settings().verbose {
            sdk::print_log();
        }
        sdk::start::<Listener>(match config {
            Some(_) => Backend::Embedded,
            None => Backend::System,
        });
        match (&mut link, config) {
            (Some(link), Some(config)) => link.start_embedded(&config),
            (Some(_), None) => {}
            (None, _) if traced_is_likely => expect_session(TRACED_RESPONSE),
            (None, _) => expect_session(Duration::ZERO),
        }
        Writer::new(source, process, link).run();
    });
    match spawned {
        // So that `record` knows of even the shortest-lived process.
        Ok(_) => _ = host::wait_until(limits::PERFETTO_WAIT, || GREETED.load(Ordering::Acquire)),
        Err(error) => give_up(&error),
    }
}

/// For when a thread of ours cannot be started.
pub fn give_up(error: &std::io::Error) {
    EXPECTED_UNTIL.store(0, Ordering::Release);
    host::warn(format_args!(
        "nothing will be traced: cannot start a thread: {error}"
    ));
}

/// Returns at once, except in the moments after [`start`].
pub fn wait_for_session() {
    host::wait_until(Duration::MAX, || !is_under_way() || host::exit::is_forked());
}

/// Whether a session is still expected.
pub fn is_under_way() -> bool {
    !EXPECTATION_MET.load(Ordering::Acquire)
        && host::boot_time() < EXPECTED_UNTIL.load(Ordering::Acquire)
}

/// To be called when every data source that has been set up has started.
pub fn note_start(with_stages: bool) {
    if with_stages {
        EXPECTATION_MET.store(true, Ordering::Release);
    } else {
        // A running `traced` sets up one data source after the other, so more may follow.
        let soon = after(10 * TRACED_RESPONSE);
        _ = EXPECTED_UNTIL.fetch_update(Ordering::AcqRel, Ordering::Acquire, |until| {
            (host::boot_time() < until).then_some(soon)
        });
    }
}

fn expect_session(within: Duration) {
    let until = after(within.max(settings().wait_for_session));
    EXPECTED_UNTIL.store(until, Ordering::Release);
}

fn after(time: Duration) -> u64 {
    host::boot_time().saturating_add(time.as_nanos().try_into().unwrap_or(u64::MAX))
}

fn warn_unrecorded(error: &std::io::Error) {
    let name = host::process_name();
    host::warn(format_args!(
        "{name} is not recorded: cannot reach `stagelight record`: {error}"
    ));
}

fn traced_socket_exists() -> bool {
    match std::env::var_os("PERFETTO_PRODUCER_SOCK_NAME") {
        // Abstract and network addresses have no file.
        Some(name) => !Path::new(&name).is_absolute() || Path::new(&name).exists(),
        None => [
            "/run/perfetto/traced-producer.sock",
            "/tmp/perfetto-producer",
        ]
        .iter()
        .any(|path| Path::new(path).exists()),
    }
}
