//! Follows the sessions that the service starts and stops, and sums their settings into the demand.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prost::Message as _;
use stagelight_format::counters::request::Request;
use stagelight_format::counters::sensors::SensorRequest;
use stagelight_format::counters::{BackEnd, Counter};
use stagelight_format::limits;
use stagelight_format::link::{self, Source};
use stagelight_format::settings::Settings;
use stagelight_format::timeline::{Boundary, Epoch, Level, Topic, Topics};
use stagelight_protos::perfetto::DataSourceConfig;

use super::demand::{self, Demand};
use super::message::{Message, SessionStart};
use super::sdk::{self, Instance, Pending};
use super::telemetry::{self, Subscription};
use super::{expectation, log, outbox, process_settings};
use crate::host::{self, halt, lock};

/// One data source that one session has set up.
struct Registration {
    instance: Instance,
    session: u64,
    source: Source,
    settings: Settings,
    counter_request: Option<Arc<Request>>,
    sensor_request: SensorRequest,
    /// The source started in this epoch.
    since: Epoch,
    /// At its stop, the session waits this long for the GPU.
    gpu_wait: Duration,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    SetUp,
    Writing,
    /// The session has started this source under its other name already, and that one writes.
    Duplicate,
}

struct Registry {
    registrations: Vec<Registration>,
    /// These settings stay in force between sessions, because `always_instrument` asked for that.
    standing_settings: Option<Settings>,
    /// The process's devices offer these hardware counters, by id and name.
    hardware_counters: BTreeMap<(u32, String), Counter>,
    epoch: Epoch,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    registrations: Vec::new(),
    standing_settings: None,
    hardware_counters: BTreeMap::new(),
    epoch: 0,
});

impl Registry {
    fn index_of(&self, instance: Instance) -> Option<usize> {
        self.registrations
            .iter()
            .position(|known| known.instance == instance)
    }

    fn started(&self) -> impl Iterator<Item = &Registration> + Clone {
        self.registrations
            .iter()
            .filter(|known| known.state != State::SetUp)
    }

    fn writers(&self) -> impl Iterator<Item = &Registration> + Clone {
        self.registrations
            .iter()
            .filter(|known| known.state == State::Writing)
    }

    fn writers_of(&self, session: u64) -> impl Iterator<Item = &Registration> {
        self.writers()
            .filter(move |writer| writer.session == session)
    }

    fn start(&mut self, index: usize) {
        let Registration {
            instance,
            session,
            source,
            settings,
            ..
        } = self.registrations[index];
        let twin = self
            .writers_of(session)
            .find(|writer| writer.source == source);
        let twin = twin.map(|twin| twin.instance);
        self.epoch += 1;
        self.registrations[index].since = self.epoch;
        self.registrations[index].state = match twin {
            Some(_) => State::Duplicate,
            None => State::Writing,
        };
        if settings.always_instrument && source == Source::Stages {
            self.standing_settings = Some(settings);
        }
        outbox::send(Message::Start(Box::new(SessionStart {
            instance: twin.unwrap_or(instance),
            source,
            epoch: self.epoch,
            topics: topics_of(source, &settings),
            settings,
        })));
        self.pass_on_counter_request(session);
        self.update_demand();
        self.update_subscriptions();
        if source == Source::Log {
            log::release_early_lines(self.epoch);
        }
        self.release_program_if_started(session);
    }

    /// Tells a session's writers of stages and of counters what it asks of counters.
    fn pass_on_counter_request(&self, session: u64) {
        let request = self
            .writers_of(session)
            .find_map(|writer| writer.counter_request.as_ref());
        let Some(request) = request else {
            return;
        };
        request.note_offered(self.hardware_counters.values());
        for writer in self.writers_of(session) {
            if matches!(writer.source, Source::Stages | Source::Counters) {
                outbox::send(Message::Counters(writer.instance, request.clone()));
            }
        }
    }

    /// A program that waits for a session may go on once all of its data sources have started.
    fn release_program_if_started(&self, session: u64) {
        let is_pending =
            |known: &Registration| known.session == session && known.state == State::SetUp;
        if self.registrations.iter().any(is_pending) {
            return;
        }
        if self
            .started()
            .any(|started| started.source == Source::Stages)
        {
            expectation::note_start_with_stages();
        } else {
            expectation::note_start_without_stages();
        }
    }

    /// Each session is sampled for once, whichever of its sources ask.
    fn update_subscriptions(&self) {
        let mut subscriptions = Vec::<Subscription>::new();
        for writer in self
            .writers()
            .filter(|writer| !writer.sensor_request.is_empty())
        {
            let known = subscriptions
                .iter_mut()
                .find(|known| known.session == writer.session);
            match known {
                Some(known) => known.request = known.request.with(writer.sensor_request),
                None => subscriptions.push(Subscription {
                    session: writer.session,
                    instance: writer.instance,
                    epoch: writer.since,
                    request: writer.sensor_request,
                }),
            }
        }
        telemetry::subscribe(subscriptions);
    }

    fn update_demand(&self) {
        let mut topics = Topics::default();
        for started in self.started() {
            topics |= topics_of(started.source, &started.settings);
        }
        let mut requests = self
            .writers()
            .filter_map(|writer| writer.counter_request.as_ref())
            .filter(|request| request.needs_queries());
        let level_for_counters = requests
            .clone()
            .map(|request| request.boundary.level_to_record())
            .max();
        let running = self
            .started()
            .filter(|started| started.source == Source::Stages)
            .map(|started| &started.settings);
        let mut in_force = running.clone().chain(&self.standing_settings);
        let level_to_record = in_force
            .clone()
            .map(level_needed)
            .max()
            .max(level_for_counters);
        let demand = Demand {
            level: running
                .clone()
                .map(level_needed)
                .max()
                .max(level_for_counters),
            instrument: level_to_record.filter(|&level| level > Level::Submit),
            details: in_force.any(|settings| settings.details),
            counters: level_for_counters.is_some(),
            topics,
            epoch: self.epoch,
        };
        let hang_timeout = running
            .map(|settings| settings.hang_timeout)
            .filter(|timeout| !timeout.is_zero())
            .min();
        demand::set(demand, requests.next().cloned(), hang_timeout);
    }
}

/// The service gives up on a source that takes too long to stop, and its last accounts are lost.
fn gpu_wait(config: &DataSourceConfig) -> Duration {
    match config.stop_timeout_ms() {
        0 => limits::STOP_WAIT,
        timeout => limits::STOP_WAIT.min(Duration::from_millis(timeout.into()) / 2),
    }
}

/// Labels that stand for frames must be timed even where they are not shown.
fn level_needed(settings: &Settings) -> Level {
    if settings.frames && !settings.frame_label.is_empty() {
        settings.level.max(Level::Pass)
    } else {
        settings.level
    }
}

/// Returns what a session of this source wants besides stages.
fn topics_of(source: Source, settings: &Settings) -> Topics {
    let choices: &[(Topic, bool)] = match source {
        Source::Stages => &[
            (Topic::Frames, settings.frames),
            (Topic::Vsync, settings.vsync),
            (Topic::Calls, settings.calls),
            (Topic::Compiles, settings.compiles),
            (Topic::Hangs, !settings.hang_timeout.is_zero()),
            (Topic::DeviceLoss, true),
            (Topic::Pipelines, true),
        ],
        // Totals are right only if the process has kept them from its start.
        Source::Memory => &[(
            Topic::Memory,
            settings.memory && process_settings::settings().memory,
        )],
        Source::Counters => &[
            (
                Topic::Frames,
                settings.frames && settings.counter_boundary == Boundary::Frame,
            ),
            (Topic::Telemetry, true),
        ],
        Source::Telemetry => &[(Topic::Telemetry, true)],
        Source::Log => &[(Topic::Log, settings.log)],
    };
    let wanted = choices.iter().filter(|(_, is_wanted)| *is_wanted);
    wanted.map(|(topic, _)| *topic).collect()
}

/// Adds a new device's counters to those that the data source offers.
pub fn advertise_counters(counters: Vec<Counter>) {
    if counters.is_empty() || halt::is_writer_gone() {
        return;
    }
    let Some(mut registry) = host::lock_unless_forked(&REGISTRY) else {
        return;
    };
    let before = registry.hardware_counters.len();
    for counter in counters
        .iter()
        .filter(|counter| counter.back_end == BackEnd::Hardware)
    {
        let key = (counter.id, counter.name.clone());
        registry
            .hardware_counters
            .entry(key)
            .or_insert_with(|| counter.clone());
    }
    // A selection that seemed to be of sensors alone may match one of these too.
    if registry.hardware_counters.len() > before {
        for writer in registry
            .writers()
            .filter(|writer| writer.counter_request.is_some())
        {
            registry.pass_on_counter_request(writer.session);
        }
        registry.update_demand();
    }
    outbox::send(Message::Advertise(counters));
}

/// Returns once the demand includes every session that the writer has been told of.
pub fn wait_for_demand() {
    drop(lock(&REGISTRY));
}

/// Applies the process's own settings, before any session.
pub fn apply_process_settings(settings: &Settings) {
    let mut registry = lock(&REGISTRY);
    registry.standing_settings = settings.always_instrument.then_some(*settings);
    registry.update_demand();
}

fn read_settings(config: &DataSourceConfig) -> Settings {
    host::panic::test_site("session");
    let mut settings = *process_settings::settings();
    for error in link::apply_config(config, &mut settings) {
        host::warn(format_args!(
            "in the legacy_config of {}: {error}",
            config.name()
        ));
    }
    host::diagnostics::show(settings.diagnostics());
    settings
}

/// Hears of sessions on the SDK's thread, and never waits for the writer.
pub struct Listener;

impl sdk::Listener for Listener {
    fn set_up(instance: Instance, config: &[u8]) {
        let config = DataSourceConfig::decode(config)
            .inspect_err(|error| tracing::warn!(%error, "cannot read a data source's config"))
            .unwrap_or_default();
        // After a panic the session still runs, so that its trace tells of it.
        let settings = host::panic::contain(|| read_settings(&config)).unwrap_or_default();
        let source = Source::named(config.name()).unwrap_or_default();
        let session = config.tracing_session_id();
        tracing::info!(
            session,
            source = config.name(),
            level = settings.level.name(),
            options = config.legacy_config(),
            "a session is starting"
        );
        let counters = config.gpu_counter_config.clone().unwrap_or_default();
        let sensor_request = match source {
            Source::Counters => SensorRequest::new(&counters, false),
            Source::Telemetry if settings.telemetry => SensorRequest::new(&counters, true),
            _ => SensorRequest::default(),
        };
        let counter_request =
            (source == Source::Counters).then(|| Request::new(counters, &settings).into());
        lock(&REGISTRY).registrations.push(Registration {
            instance,
            session,
            source,
            settings,
            counter_request,
            sensor_request,
            since: 0,
            gpu_wait: gpu_wait(&config),
            state: State::SetUp,
        });
    }

    fn start(instance: Instance) {
        let mut registry = lock(&REGISTRY);
        if let Some(index) = registry.index_of(instance) {
            registry.start(index);
        }
    }

    fn flush(instance: Instance, pending: Pending) {
        outbox::send(Message::Flush(instance, pending));
    }

    fn stop(instance: Instance, pending: Pending) {
        let mut registry = lock(&REGISTRY);
        let Some(index) = registry.index_of(instance) else {
            return;
        };
        let stopped = registry.registrations.remove(index);
        registry.epoch += 1;
        outbox::send(Message::Stop(
            instance,
            registry.epoch,
            stopped.gpu_wait,
            pending,
        ));
        registry.update_demand();
        registry.update_subscriptions();
        drop(registry);
        tracing::debug!(stopped.session, ?stopped.source, "the service is stopping a session");
    }
}
