//! What the running sessions ask for, kept where a hook can read it with one load.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use prost::Message as _;

use super::outbox::{self, Message};
use super::sdk::{self, Instance, Pending};
use super::startup;
use crate::host::{self, lock};
use crate::link;
use crate::protos::perfetto::DataSourceConfig;
use crate::settings::Settings;
use crate::timeline::{Epoch, Level};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// The highest level of any session, or `None` while there is none.
    pub level: Option<Level>,
    /// The level to put timestamps into command buffers for.
    pub instrument: Option<Level>,
    pub details: bool,
    pub epoch: Epoch,
}

static DEMAND: AtomicU64 = AtomicU64::new(0);

#[inline]
pub fn demand() -> Demand {
    if host::panic::happened() || host::exit::is_forked() {
        return Demand::default();
    }
    Demand::unpack(DEMAND.load(Ordering::Acquire))
}

pub fn any_session_has_started() -> bool {
    Demand::unpack(DEMAND.load(Ordering::Acquire)).epoch > 0
}

impl Demand {
    fn pack(self) -> u64 {
        let level = |level: Option<Level>| level.map_or(0, |level| level as u64 + 1);
        let flags = level(self.level) | level(self.instrument) << 2 | u64::from(self.details) << 4;
        u64::from(self.epoch) << 32 | flags
    }

    #[inline]
    fn unpack(bits: u64) -> Self {
        let level = |bits: u64| (bits as usize & 3).checked_sub(1).map(|at| Level::ALL[at]);
        Self {
            level: level(bits),
            instrument: level(bits >> 2),
            details: bits & 1 << 4 != 0,
            epoch: (bits >> 32) as Epoch,
        }
    }
}

struct Registration {
    instance: Instance,
    session: u64,
    settings: Settings,
    /// Of the instances that one session starts, only the first writes.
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

    fn announce(&self) {
        let started = self.instances.iter().filter(|it| it.started);
        let running = started.map(|it| &it.settings);
        let all = running.clone().chain(&self.standing);
        let inner = all.clone().map(|settings| settings.level).max();
        let demand = Demand {
            level: running.map(|settings| settings.level).max(),
            instrument: inner.filter(|&level| level > Level::Submit),
            details: all.clone().any(|settings| settings.details),
            epoch: self.epoch,
        };
        DEMAND.store(demand.pack(), Ordering::Release);
    }
}

/// Applies the process's own settings, before any session.
pub fn set_standing(settings: &Settings) {
    let mut registry = lock(&REGISTRY);
    registry.standing = settings.always_instrument.then_some(*settings);
    registry.announce();
}

/// The id of the session, and its settings.
fn read_config(config: &[u8]) -> (u64, Settings) {
    host::panic::test_site("session");
    let config = DataSourceConfig::decode(config).unwrap_or_default();
    let mut settings = *startup::settings();
    for error in link::apply_config(&config, &mut settings) {
        host::warn(format_args!(
            "in the legacy_config of {}: {error}",
            config.name()
        ));
    }
    if settings.verbose {
        sdk::print_log();
    }
    (config.tracing_session_id(), settings)
}

/// Hears of sessions on the SDK's thread, and never waits for ours.
pub struct Listener;

impl sdk::Listener for Listener {
    fn set_up(instance: Instance, config: &[u8]) {
        // After a panic the session still runs, so that its trace tells of it.
        let (session, settings) = host::panic::contain(|| read_config(config)).unwrap_or_default();
        lock(&REGISTRY).instances.push(Registration {
            instance,
            session,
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
            session, settings, ..
        } = registry.instances[index];
        let mut others = registry.instances.iter();
        let writer = others.find(|other| other.writes && other.session == session);
        let writer = writer.map(|other| other.instance);
        registry.epoch += 1;
        registry.instances[index].started = true;
        registry.instances[index].writes = writer.is_none();
        if settings.always_instrument {
            registry.standing = Some(settings);
        }
        let (instance, epoch) = (writer.unwrap_or(instance), registry.epoch);
        outbox::send(Message::Start(instance, epoch, settings));
        registry.announce();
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
