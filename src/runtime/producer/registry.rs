//! Follows the sessions that the service starts and stops, and sums their settings into the demand.

use std::sync::{Arc, Mutex};

use prost::Message as _;
use stagelight_format::counters::request::Request;
use stagelight_format::link::{self, Source};
use stagelight_format::settings::Settings;
use stagelight_format::timeline::{Boundary, Epoch, Level, Topic, Topics};
use stagelight_protos::perfetto::DataSourceConfig;

use super::demand::{self, Demand};
use super::outbox::{self, Message};
use super::sdk::{self, Instance, Pending};
use super::{expectation, process_settings};
use crate::host::{self, lock};

struct Registration {
    instance: Instance,
    session: u64,
    source: Source,
    settings: Settings,
    request: Option<Arc<Request>>,
    /// Of the instances of one source that a session starts, only the first writes.
    writes: bool,
    started: bool,
}

struct Registry {
    instances: Vec<Registration>,
    /// The settings that stay in force between sessions, if `always_instrument` asked for that.
    standing: Option<Settings>,
    epoch: Epoch,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    instances: Vec::new(),
    standing: None,
    epoch: 0,
});

impl Registry {
    fn find(&self, instance: Instance) -> Option<usize> {
        self.instances.iter().position(|it| it.instance == instance)
    }

    /// Tells a session's writers of stages and of counters what it asks of counters.
    fn pass_on_request(&self, session: u64) {
        let writers = (self.instances.iter()).filter(|it| it.writes && it.session == session);
        if let Some(request) = writers.clone().find_map(|it| it.request.as_ref()) {
            for it in writers.filter(|it| matches!(it.source, Source::Stages | Source::Counters)) {
                outbox::send(Message::Counters(it.instance, request.clone()));
            }
        }
    }

    fn announce(&self) {
        let started = self.instances.iter().filter(|it| it.started);
        let mut topics = Topics::default();
        for it in started.clone() {
            topics |= topics_of(it.source, &it.settings);
        }
        let requests = started
            .clone()
            .filter(|it| it.writes)
            .filter_map(|it| it.request.as_ref());
        let mut requests = requests.filter(|it| !it.is_empty());
        let counted = requests
            .clone()
            .map(|it| it.boundary.level_to_record())
            .max();
        let of_stages = started.filter(|it| it.source == Source::Stages);
        let running = of_stages.map(|it| &it.settings);
        let all = running.clone().chain(&self.standing);
        let inner = all.clone().map(level_needed).max().max(counted);
        let demand = Demand {
            level: running.clone().map(level_needed).max().max(counted),
            instrument: inner.filter(|&level| level > Level::Submit),
            details: all.clone().any(|settings| settings.details),
            counters: counted.is_some(),
            topics,
            epoch: self.epoch,
        };
        let timeouts = running.map(|it| it.hang_timeout).filter(|it| !it.is_zero());
        demand::set(demand, requests.next().cloned(), timeouts.min());
    }
}

/// Labels that stand for frames must be timed even where they are not shown.
fn level_needed(settings: &Settings) -> Level {
    match settings.frames && !settings.frame_label.is_empty() {
        true => settings.level.max(Level::Pass),
        false => settings.level,
    }
}

/// What a session of this source wants besides stages.
fn topics_of(source: Source, settings: &Settings) -> Topics {
    let all = [
        (Source::Stages, Topic::Frames, settings.frames),
        (Source::Stages, Topic::Vsync, settings.vsync),
        (Source::Stages, Topic::Calls, settings.calls),
        (Source::Stages, Topic::Compiles, settings.compiles),
        (
            Source::Stages,
            Topic::Hangs,
            !settings.hang_timeout.is_zero(),
        ),
        (Source::Stages, Topic::DeviceLoss, true),
        // Totals are right only if the process has kept them from its start.
        (
            Source::Memory,
            Topic::Memory,
            settings.memory && process_settings::settings().memory,
        ),
        (
            Source::Counters,
            Topic::Frames,
            settings.frames && settings.counter_boundary == Boundary::Frame,
        ),
        (Source::Log, Topic::Log, settings.log),
    ];
    let wanted = all.into_iter().filter(|&(of, _, on)| of == source && on);
    wanted.map(|(_, topic, _)| topic).collect()
}

/// Returns once the demand includes every session that the writer has been told of.
pub fn wait_for_announcement() {
    drop(lock(&REGISTRY));
}

/// Applies the process's own settings, before any session.
pub fn set_standing(settings: &Settings) {
    let mut registry = lock(&REGISTRY);
    registry.standing = settings.always_instrument.then_some(*settings);
    registry.announce();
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
    if settings.verbose {
        sdk::print_log();
    }
    settings
}

/// Hears of sessions on the SDK's thread, and never waits for ours.
pub struct Listener;

impl sdk::Listener for Listener {
    fn set_up(instance: Instance, config: &[u8]) {
        let config = DataSourceConfig::decode(config).unwrap_or_default();
        // After a panic the session still runs, so that its trace tells of it.
        let settings = host::panic::contain(|| read_settings(&config)).unwrap_or_default();
        let source = Source::named(config.name()).unwrap_or_default();
        let request = (source == Source::Counters).then(|| {
            let counters = config.gpu_counter_config.clone().unwrap_or_default();
            Request::new(counters, &settings).into()
        });
        lock(&REGISTRY).instances.push(Registration {
            instance,
            session: config.tracing_session_id(),
            source,
            request,
            settings,
            writes: false,
            started: false,
        });
    }

    fn start(instance: Instance) {
        let mut registry = lock(&REGISTRY);
        let Some(index) = registry.find(instance) else {
            return;
        };
        let Registration {
            session,
            source,
            settings,
            ..
        } = registry.instances[index];
        let mut others = registry.instances.iter();
        let writer =
            others.find(|other| other.writes && (other.session, other.source) == (session, source));
        let writer = writer.map(|other| other.instance);
        registry.epoch += 1;
        registry.instances[index].started = true;
        registry.instances[index].writes = writer.is_none();
        if settings.always_instrument && source == Source::Stages {
            registry.standing = Some(settings);
        }
        let (instance, epoch) = (writer.unwrap_or(instance), registry.epoch);
        let topics = topics_of(source, &settings);
        outbox::send(Message::Start(
            instance,
            source,
            epoch,
            topics,
            settings.into(),
        ));
        registry.pass_on_request(session);
        registry.announce();
        if source == Source::Log {
            super::log::release_early_lines(epoch);
        }
        let all = registry.instances.iter();
        if all.clone().all(|it| it.started || it.session != session) {
            expectation::note_start(
                all.clone()
                    .any(|it| it.started && it.source == Source::Stages),
            );
        }
    }

    fn flush(instance: Instance, pending: Pending) {
        outbox::send(Message::Flush(instance, pending));
    }

    fn stop(instance: Instance, pending: Pending) {
        let mut registry = lock(&REGISTRY);
        if let Some(index) = registry.find(instance) {
            registry.instances.remove(index);
            registry.epoch += 1;
            outbox::send(Message::Stop(instance, registry.epoch, pending));
            registry.announce();
        }
    }
}
