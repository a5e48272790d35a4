//! Samples one card for one session.
//!
//! The processes of a session compete for a name, and only the one that holds it reads the sensors
//! of the whole card. When it ends, the kernel frees the name, and another takes over.

use std::time::{Duration, Instant};

use stagelight_format::counters::sensors::{Sensor, Sensors};
use stagelight_format::facts::{Telemetry, telemetry};
use stagelight_sampler::{Card, Poller, Reading, Roots};

use super::{Device, SERVICE, Subscription};
use crate::host;
use crate::producer::message::TelemetrySample;
use crate::producer::outbox;
use crate::sys::process;
use crate::sys::socket::NameClaim;

/// A card takes up to 25 descriptors. The rest are for the program, which would have had them.
const SPARE_DESCRIPTORS: u64 = 64;
/// What is left out is said again this often, for ring buffers.
const REMINDER_PERIOD: Duration = Duration::from_secs(1);
const LONGEST_PERIOD: Duration = Duration::from_secs(24 * 3600);

pub struct Job {
    subscription: Subscription,
    device: Device,
    pub due: Instant,
    /// Without a card, this says why there is none.
    card: Result<Card, String>,
    claim: Option<NameClaim>,
    of_card: Part,
    of_process: Part,
}

/// Holds the sensors of the whole card, or those of this process.
struct Part {
    sensors: Sensors,
    is_per_process: bool,
    /// The files are opened by the first poll.
    poller: Option<Poller>,
    /// The trace was last told at this time that these sensors are left out.
    told: Option<(Instant, Sensors)>,
}

impl Job {
    pub fn new(subscription: Subscription, device: Device, roots: &Roots) -> Self {
        let service = SERVICE.get().copied().unwrap_or(0);
        let name = format!(
            "stagelight-telemetry-{service:x}-{}-{:x}",
            subscription.session,
            device.gpu.gpu_id()
        );
        let claim = NameClaim::new(name).ok();
        let has_room = |claim: &NameClaim| {
            let wanted = claim.descriptor() as u64 + SPARE_DESCRIPTORS;
            process::descriptor_limit().is_none_or(|limit| wanted <= limit)
        };
        let card = Card::find(&device.gpu, roots);
        let sensors = match &card {
            Ok(card) => card.sensors_for(&subscription.request),
            Err(_) => subscription.request.required,
        };
        let claim = claim.filter(has_room);
        let card = card.and_then(|card| match claim {
            Some(_) => Ok(card),
            None => Err("the process is short of file descriptors".into()),
        });
        let part = |is_per_process| Part {
            sensors: sensors
                .iter()
                .filter(|sensor| sensor.is_per_process() == is_per_process)
                .collect(),
            is_per_process,
            poller: None,
            told: None,
        };
        Self {
            subscription,
            device,
            // A job with nothing to read never wakes the thread.
            due: Instant::now()
                + if sensors.is_empty() {
                    LONGEST_PERIOD
                } else {
                    Duration::ZERO
                },
            card,
            claim: claim.filter(|_| !sensors.is_empty()),
            of_card: part(false),
            of_process: part(true),
        }
    }

    pub fn is_for(&self, subscription: &Subscription, device: &Device) -> bool {
        self.subscription == *subscription && self.device.number == device.number
    }

    pub fn poll(&mut self) {
        let period = self.subscription.request.period().min(LONGEST_PERIOD);
        let leads = self.claim.as_mut().is_none_or(NameClaim::try_to_hold);
        let parts = leads
            .then_some(&mut self.of_card)
            .into_iter()
            .chain([&mut self.of_process]);
        for part in parts.filter(|part| !part.sensors.is_empty()) {
            let time = host::boot_time();
            let mut facts = part.poll(&self.card, time);
            if !facts.readings.is_empty() || !facts.left_out.is_empty() {
                facts.gpu_id = self.device.gpu.gpu_id();
                facts.device = self.device.gpu_name.clone();
                facts.period_ns = period.as_nanos() as u64;
                let Subscription {
                    instance, epoch, ..
                } = self.subscription;
                outbox::publish_telemetry(TelemetrySample {
                    instance,
                    epoch,
                    time,
                    facts,
                });
            }
        }
        // Polls that are late are not made up for.
        self.due = (self.due + period).max(Instant::now() + period / 2);
    }
}

impl Part {
    fn poll(&mut self, card: &Result<Card, String>, time: u64) -> Telemetry {
        let readings: Vec<Reading> = match card {
            Ok(card) => self
                .poller
                .get_or_insert_with(|| Poller::new(card, self.sensors))
                .poll(time),
            Err(cause) => self
                .sensors
                .iter()
                .map(|sensor| (sensor, Err(cause.clone())))
                .collect(),
        };
        let failed: Sensors = readings
            .iter()
            .filter(|(_, value)| value.is_err())
            .map(|&(sensor, _)| sensor)
            .collect();
        let is_known = self
            .told
            .is_some_and(|(when, told)| told == failed && when.elapsed() < REMINDER_PERIOD);
        if !is_known {
            self.told = Some((Instant::now(), failed));
        }
        let mut facts = Telemetry {
            pid: if self.is_per_process {
                process::id()
            } else {
                0
            },
            ..Telemetry::default()
        };
        for (sensor, value) in readings {
            let sensor = Sensor::id(sensor);
            match value {
                Ok(value) => facts.readings.push(telemetry::Reading { sensor, value }),
                Err(cause) if !is_known => {
                    facts.left_out.push(telemetry::LeftOut { sensor, cause })
                }
                Err(_) => {}
            }
        }
        facts
    }
}
