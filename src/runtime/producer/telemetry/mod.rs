//! The thread that polls the sensors of the process's cards for the sessions that want them.
//!
//! A read may block in the kernel for milliseconds, so it has a thread of its own. That starts only
//! once there is a card with sensors and a session that wants them.

mod job;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use stagelight_format::counters::Counter;
use stagelight_format::counters::sensors::{self, SensorRequest};
use stagelight_format::timeline::{Epoch, GpuIdentity};
use stagelight_sampler::Roots;

use super::sdk::Instance;
use crate::host::{self, lock};
use crate::worker;
use job::Job;

static WISHES: Mutex<Wishes> = Mutex::new(Wishes {
    subscriptions: Vec::new(),
    devices: Vec::new(),
    have_changed: false,
    has_thread: false,
});
static CHANGED: Condvar = Condvar::new();
static IS_POLLING: AtomicBool = AtomicBool::new(false);
static ROOTS: OnceLock<Roots> = OnceLock::new();
/// This is the same in all processes that write to one trace, and differs in others.
static SERVICE: OnceLock<u64> = OnceLock::new();

/// Says what one session wants of each card.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Subscription {
    pub session: u64,
    /// The samples go to this instance, which started in this epoch.
    pub instance: Instance,
    pub epoch: Epoch,
    pub request: SensorRequest,
}

/// Describes a device of the program's, of which a card may have several.
#[derive(Clone)]
struct Device {
    number: u64,
    gpu: GpuIdentity,
    gpu_name: String,
    may_have_sensors: bool,
}

struct Wishes {
    subscriptions: Vec<Subscription>,
    devices: Vec<Device>,
    have_changed: bool,
    has_thread: bool,
}

impl Wishes {
    /// Pairs each session with the latest device on each card that it wants something of.
    fn pairs(&self) -> Vec<(Subscription, Device)> {
        let mut pairs = Vec::<(Subscription, Device)>::new();
        for &subscription in &self.subscriptions {
            for device in self.devices.iter().rev() {
                let is_twin = |(other, known): &(Subscription, Device)| {
                    *other == subscription && known.gpu.gpu_id() == device.gpu.gpu_id()
                };
                let request = subscription.request;
                let is_wanted = device.may_have_sensors || !request.required.is_empty();
                if is_wanted && !pairs.iter().any(is_twin) {
                    pairs.push((subscription, device.clone()));
                }
            }
        }
        pairs
    }
}

fn change_wishes(change: impl FnOnce(&mut Wishes)) {
    let Some(mut wishes) = host::lock_unless_forked(&WISHES) else {
        return;
    };
    change(&mut wishes);
    wishes.have_changed = true;
    if wishes.has_thread {
        return CHANGED.notify_one();
    }
    if !wishes.pairs().is_empty() {
        wishes.has_thread = true;
        if let Err(error) = host::threads::spawn("stagelight-poll", run) {
            host::warn(format_args!(
                "no sensor will be sampled: cannot start a thread: {error}"
            ));
        }
    }
}

/// The program may change its variables at any time, so only its own thread calls this.
pub(super) fn read_environment() {
    ROOTS.get_or_init(|| Roots::from_environment(|name| std::env::var_os(name)));
}

pub(super) fn set_service(key: u64) {
    _ = SERVICE.set(key);
}

pub(super) fn subscribe(subscriptions: Vec<Subscription>) {
    change_wishes(|wishes| wishes.subscriptions = subscriptions);
}

/// Has a device's card sampled until [`remove_device`]. Returns the counters that it may have.
pub fn add_device(number: u64, gpu: GpuIdentity, gpu_name: String) -> Vec<Counter> {
    let may_have_sensors = ROOTS.get().is_some_and(|roots| roots.may_know(&gpu));
    change_wishes(|wishes| {
        wishes.devices.push(Device {
            number,
            gpu,
            gpu_name,
            may_have_sensors,
        })
    });
    if may_have_sensors {
        sensors::counters()
    } else {
        Vec::new()
    }
}

pub fn remove_device(number: u64) {
    change_wishes(|wishes| wishes.devices.retain(|device| device.number != number));
}

/// Tells whether a library of the driver's may be at work for us.
pub(crate) fn is_polling() -> bool {
    IS_POLLING.load(SeqCst)
}

fn run() {
    let Some(roots) = ROOTS.get() else {
        return;
    };
    let mut jobs = Vec::<Job>::new();
    loop {
        let next = jobs.iter().map(|job| job.due).min();
        let pause = next.map_or(Duration::MAX, |due| {
            due.saturating_duration_since(Instant::now())
        });
        let waited =
            CHANGED.wait_timeout_while(lock(&WISHES), pause, |wishes| !wishes.have_changed);
        let (mut wishes, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let pairs = std::mem::take(&mut wishes.have_changed).then(|| wishes.pairs());
        drop(wishes);
        // NVML must not be called, nor shut down, while the process's exit handlers run. They set and
        // read these two flags in the other order, so one of us sees the other's.
        IS_POLLING.store(true, SeqCst);
        while worker::drivers_may_be_gone() {
            IS_POLLING.store(false, SeqCst);
            std::thread::park();
        }
        if let Some(pairs) = pairs {
            jobs.retain(|job| {
                pairs
                    .iter()
                    .any(|(subscription, device)| job.is_for(subscription, device))
            });
            for (subscription, device) in pairs {
                if !jobs.iter().any(|job| job.is_for(&subscription, &device)) {
                    jobs.push(Job::new(subscription, device, roots));
                }
            }
        }
        jobs.iter_mut()
            .filter(|job| job.due <= Instant::now())
            .for_each(Job::poll);
        IS_POLLING.store(false, SeqCst);
    }
}
