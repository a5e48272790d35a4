//! Starts the producer: its thread, its link to `record`, and the SDK.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use stagelight_format::timeline::Severity;
use stagelight_format::{limits, link};

use super::delivery;
use super::expectation::{self, TRACED_RESPONSE};
use super::process_settings::settings;
use super::recorder_link::Greeting;
use super::registry::{self, Listener};
use super::sdk::{self, Backend};
use super::writer::Writer;
use crate::host;
use stagelight_format::encode::identity::Identity;

/// To be called once. It does not wait for the SDK, which starts on the writer thread.
pub fn start() {
    static GREETED: AtomicBool = AtomicBool::new(false);
    // Already now, so that the log keeps what is wrong with the settings.
    expectation::expect_session(limits::PERFETTO_WAIT);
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
        let process = Identity::assume(
            host::process(),
            welcome.as_ref().map(|welcome| welcome.index),
        );
        let config = welcome.and_then(|welcome| welcome.config);
        if settings().verbose {
            sdk::print_log();
        }
        let started = sdk::start::<Listener>(match config {
            Some(_) => Backend::Embedded,
            None => Backend::System,
        });
        if let Err(error) = started {
            delivery::set_awaited(false);
            return give_up(&error);
        }
        match (&mut link, config) {
            (Some(link), Some(config)) => link.start_embedded(&config),
            (Some(_), None) => {}
            (None, _) if traced_is_likely => expect_session(TRACED_RESPONSE),
            (None, _) => expect_session(Duration::ZERO),
        }
        Writer::new(process, link).run();
    });
    match spawned {
        // So that `record` knows of even the shortest-lived process.
        Ok(_) => _ = host::wait_until(limits::PERFETTO_WAIT, || GREETED.load(Ordering::Acquire)),
        Err(error) => give_up(&error),
    }
}

/// For when a thread of ours cannot be started.
pub fn give_up(error: &std::io::Error) {
    expectation::expect_session(Duration::ZERO);
    host::warn(format_args!(
        "nothing will be traced: cannot start a thread: {error}"
    ));
}

fn expect_session(within: Duration) {
    expectation::expect_session(within.max(settings().wait_for_session));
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
