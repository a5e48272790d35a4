//! Slices on the program's threads.

use ash::vk;
use stagelight_format::facts::ThreadTimes;
use stagelight_format::timeline::{Call, Epoch, Event, Topic};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::{host, producer};

use crate::collector;
use crate::device::Device;

/// Times one hooked call, if a session wants that.
#[derive(Clone, Copy)]
pub struct Stopwatch(Option<Start>);

#[derive(Clone, Copy)]
struct Start {
    time: u64,
    thread_time: u64,
    epoch: Epoch,
}

impl Stopwatch {
    #[inline]
    pub fn start(topic: Topic) -> Self {
        let demand = producer::demand();
        Self(demand.topics.has(topic).then(|| {
            let time = host::boot_time();
            Start {
                time,
                thread_time: host::thread_time_if_due(time),
                epoch: demand.epoch,
            }
        }))
    }

    /// A wait that may take no time is a poll, which programs make by the million.
    #[inline]
    pub fn for_wait(timeout: u64) -> Self {
        match timeout {
            0 => Self(None),
            _ => Self::start(Topic::Calls),
        }
    }

    pub fn is_running(self) -> bool {
        self.0.is_some()
    }

    /// Returns the slice of the hook at `place`.
    pub fn stop(
        self,
        device: &Device,
        hook: usize,
        category: &'static str,
        result: vk::Result,
    ) -> Option<(Epoch, Call)> {
        let start = self.0?;
        let end = host::boot_time();
        let mut call = Call {
            thread: host::current_thread(end),
            name: device.dispatch.command_name(hook).into(),
            category,
            start: start.time,
            end,
            thread_times: ThreadTimes {
                start_ns: start.thread_time,
                end_ns: host::thread_time_if_due(end),
            },
            ..Call::default()
        };
        if result != vk::Result::SUCCESS {
            call.arguments
                .push(("result", format!("VK_{result:?}").into()));
        }
        Some((start.epoch, call))
    }

    /// Publishes the slice, with what `describe` adds, and heeds a lost device. Returns `result`.
    #[inline]
    pub fn finish(
        self,
        device: &Device,
        hook: usize,
        category: &'static str,
        result: vk::Result,
        describe: impl FnOnce(&mut Call),
    ) -> vk::Result {
        if self.is_running() {
            contain(|| {
                if let Some((epoch, mut call)) = self.stop(device, hook, category, result) {
                    describe(&mut call);
                    producer::publish_event(epoch, Topic::Calls, Event::Call(call));
                }
            });
        }
        check_for_loss(device, result)
    }
}

/// Returns `result`.
#[inline]
pub fn check_for_loss(device: &Device, result: vk::Result) -> vk::Result {
    if result == vk::Result::ERROR_DEVICE_LOST {
        contain(|| collector::deliver_loss(device));
    }
    result
}
