//! The driver's account of what happened. All `_ns` times are true `CLOCK_BOOTTIME`.
//!
//! Handles are the driver's own. They match the program's unless a layer wraps them, as the
//! validation layer does with all but dispatchable ones.

use std::borrow::Cow;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

/// Everything in a record file, each list in the order of writing.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub devices: Vec<Device>,
    /// In order of completion. A batch is written before its fence and semaphores signal.
    pub batches: Vec<Batch>,
    /// In the order in which they were shown or given up.
    pub presents: Vec<Present>,
    pub calibrations: Vec<Calibration>,
    pub violations: Vec<String>,
}

/// One line of the file.
#[derive(Serialize, Deserialize)]
pub(crate) enum Line {
    Device(Device),
    Batch(Batch),
    Present(Present),
    Calibration(Calibration),
    Violation(String),
}

impl Record {
    /// Reads a record, leaving out a last line that a kill cut short.
    pub fn load(path: impl AsRef<Path>) -> io::Result<Self> {
        let bytes = fs::read(path)?;
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let mut record = Self::default();
        for line in lines.filter(|line| line.ends_with(b"\n")) {
            match serde_json::from_slice(line)? {
                Line::Device(device) => record.devices.push(device),
                Line::Batch(batch) => record.batches.push(batch),
                Line::Present(present) => record.presents.push(present),
                Line::Calibration(calibration) => record.calibrations.push(calibration),
                Line::Violation(message) => record.violations.push(message),
            }
        }
        Ok(record)
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.batches.iter().flat_map(|batch| &batch.commands)
    }

    pub fn commands_named(&self, name: &str) -> impl Iterator<Item = &Command> {
        self.commands().filter(move |command| command.name == name)
    }

    pub fn timestamps(&self) -> impl Iterator<Item = &Timestamp> {
        self.commands()
            .filter_map(|command| command.timestamp.as_ref())
    }
}

/// A successful `vkCreateDevice`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    pub process: u32,
    /// Counts the devices of its process from 0.
    pub device: u32,
    /// An index into [`Config::cards`](crate::Config::cards).
    pub card: usize,
    pub extensions: Vec<String>,
    /// The enabled features, by their Vulkan names, such as `hostQueryReset`.
    pub features: Vec<String>,
    /// The raw `sType` of each structure in the `pNext` chain. The loader adds some of its own.
    pub chain: Vec<i32>,
}

/// A batch that ran to its end. A call with no batch counts as one with no commands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub process: u32,
    pub device: u32,
    pub card: usize,
    pub family: u32,
    pub queue: u32,
    /// `vkQueueSubmit`, `vkQueueSubmit2` or `vkQueueBindSparse`.
    pub call: Cow<'static, str>,
    /// Counts the successful ones of those calls on its device from 0.
    pub submit: u64,
    /// The kernel's id of the submitting thread.
    pub thread: i32,
    /// The raw `sType` of each structure in the `pNext` chain.
    pub chain: Vec<i32>,
    /// One for each command buffer, if the submission gave any.
    pub device_masks: Vec<u32>,
    /// Whether the profiling lock was held when it ended.
    pub profiled: bool,
    /// The `frameID` of a `VkFrameBoundaryEXT` that ends a frame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame_end: Option<u64>,
    pub submit_ns: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    /// When the driver noticed the end. The host saw no effect of the batch before this.
    pub completed_ns: u64,
    pub commands: Vec<Command>,
}

/// One swapchain's part in a `vkQueuePresentKHR`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Present {
    pub process: u32,
    pub device: u32,
    /// Counts the swapchains of its device from 0.
    pub swapchain: u32,
    /// Counts the presents of its device from 1.
    pub frame: u64,
    /// Its present id, or 0.
    pub id: u64,
    /// The raw `sType` of each structure in the `pNext` chain.
    pub chain: Vec<i32>,
    /// Whether it asked when its queue's work ended, for which Mesa adds a submit.
    pub adds_a_submit: bool,
    /// When its semaphores, and the work before it on its queue, were done.
    pub ready_ns: Option<u64>,
    /// When it reached the screen, unless it was replaced or its swapchain went first.
    pub shown_ns: Option<u64>,
}

/// One execution of a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    /// The core name where there is one, such as `vkCmdWriteTimestamp2`. Each execution of a buffer
    /// lies between a [`Command::BEGIN_BUFFER`] and a [`Command::END_BUFFER`].
    pub name: Cow<'static, str>,
    pub buffer: u64,
    /// 0 in a primary, 1 in its secondaries, and so on.
    pub depth: u32,
    /// The counter, not cut to the family's valid bits.
    pub start_ticks: u64,
    pub end_ticks: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    /// The text of a label or marker that is begun or inserted, with invalid UTF-8 replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Timestamp>,
}

impl Command {
    pub const BEGIN_BUFFER: &str = "vkBeginCommandBuffer";
    pub const END_BUFFER: &str = "vkEndCommandBuffer";
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timestamp {
    pub pool: u64,
    pub query: u32,
    /// What the query holds: cut to the valid bits, and with any fault applied.
    pub value: u64,
}

/// A call of `vkGetCalibratedTimestamps*`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub process: u32,
    pub card: usize,
    /// The kernel's id of the calling thread. That of a main thread equals `process`.
    pub thread: i32,
    pub time_ns: u64,
    pub deviation_ns: u64,
}
