//! What an `.atp` file says, whatever its version and layout. Text is held without escapes.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use stagelight_analysis::text;
use stagelight_protos::LATEST_TIME;

/// Text that is likely to repeat.
pub type Name = Rc<str>;

#[derive(Debug, Default)]
pub(super) struct Names(FxHashSet<Name>);

impl Names {
    pub fn get(&mut self, text: &str) -> Name {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.0.insert(name.clone());
            name
        })
    }
}

/// One profiled run of a program.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Session {
    pub(super) header: Vec<(String, String)>,
    pub(super) threads: BTreeMap<u64, Thread>,
    /// This is what the program put into its HSA queues.
    pub(super) packets: Vec<Packet>,
    pub(super) cut_off: bool,
    /// Lines of the file that it lacks, other than by a cut.
    pub(super) left_out: u64,
}

impl Session {
    /// They often hold secrets.
    pub fn drop_environment(&mut self) {
        self.header.retain(|(key, _)| key != ENVIRONMENT_KEY);
    }

    pub(super) fn header_value(&self, key: &str) -> Option<&str> {
        let entry = self.header.iter().find(|entry| entry.0 == key);
        entry
            .map(|entry| &*entry.1)
            .filter(|value| !value.is_empty())
    }

    pub(super) fn calls(&self, api: Api) -> impl Iterator<Item = &Call> {
        self.threads
            .values()
            .flat_map(move |thread| thread.calls(api))
    }

    /// Such as `12 calls, 3 kernels, 2 transfers and 1 marker`.
    pub fn contents(&self) -> String {
        let calls = || Api::ALL.into_iter().flat_map(|api| self.calls(api));
        let work = || calls().filter_map(|call| call.work.as_deref());
        let kernels = work().filter(|work| work.kernel().is_some()).count()
            + (self
                .packets
                .iter()
                .filter(|packet| packet.dispatch.is_some()))
            .count();
        let transfers = work().filter(|work| work.is_transfer()).count();
        let markers = (self.threads.values().flat_map(|thread| &thread.markers))
            .filter(|marker| matches!(marker, Marker::Begin { .. }));
        let count = |count: usize, thing| text::count(count as u64, thing);
        format!(
            "{}, {}, {} and {}",
            count(calls().count(), "call"),
            count(kernels, "kernel"),
            count(transfers, "transfer"),
            count(markers.count(), "marker")
        )
    }
}

pub const ENVIRONMENT_KEY: &str = "EnvVar";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Api {
    Hsa,
    OpenCl,
}

impl Api {
    pub const ALL: [Self; 2] = [Self::Hsa, Self::OpenCl];

    /// Returns what its sections' names start with.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Hsa => "hsa",
            Self::OpenCl => "ocl",
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Thread {
    /// These are the calls for each [`Api`], in the order of the file, which need not be that of
    /// their starts.
    pub calls: [Vec<Call>; 2],
    pub markers: Vec<Marker>,
}

impl Thread {
    pub fn calls(&self, api: Api) -> &[Call] {
        &self.calls[api as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    pub start: u64,
    pub end: u64,
}

impl Times {
    /// Whether a device's times can be shown. Zero stands for one that was never collected.
    pub fn are_usable(self) -> bool {
        0 < self.start && self.start <= self.end && self.end <= LATEST_TIME
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Call {
    pub name: Name,
    /// The profiler's number for the function. It differs between versions.
    pub id: u32,
    pub times: Times,
    /// `None` if the file has only the call's times.
    pub signature: Option<Signature>,
    pub source: Option<Rc<Source>>,
    pub work: Option<Box<Work>>,
}

impl Call {
    pub fn arguments(&self) -> &str {
        self.signature
            .as_ref()
            .map_or("", |signature| &signature.arguments)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Signature {
    pub result: Option<Box<str>>,
    pub arguments: Box<str>,
    /// This is what follows the arguments, with its `/*` and `*/`.
    pub comment: Option<Name>,
}

/// Where a call was made.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    /// A function, or an address and offset.
    pub caller: Name,
    pub line_and_file: Option<(u32, Name)>,
}

pub const COPY: &str = "hsa_amd_memory_async_copy";
pub const COPY_RECT: &str = "hsa_amd_memory_async_copy_rect";

/// Describes what a call started on a device.
#[derive(Debug, PartialEq, Eq)]
pub struct Work {
    pub times: Times,
    /// `None` for an HSA copy, which the call's arguments describe.
    pub command: Option<Command>,
}

impl Work {
    pub fn kernel(&self) -> Option<&Kernel> {
        self.command.as_ref()?.kernel.as_ref()
    }

    pub fn is_transfer(&self) -> bool {
        self.command.as_ref().is_none_or(Command::is_transfer)
    }
}

/// Describes what an OpenCL call enqueued.
#[derive(Debug, PartialEq, Eq)]
pub struct Command {
    pub id: u32,
    /// Such as `CL_COMMAND_READ_BUFFER`.
    pub name: Name,
    pub queued: u64,
    pub submitted: u64,
    pub queue_id: u64,
    pub queue_handle: Name,
    pub context_id: u64,
    pub context_handle: Name,
    pub device: Name,
    pub bytes: Option<u64>,
    pub kernel: Option<Kernel>,
}

impl Command {
    pub fn is_transfer(&self) -> bool {
        let verbs = ["READ", "WRITE", "COPY", "FILL", "MAP", "MIGRATE", "MEMCPY"];
        self.kernel.is_none()
            && (self.bytes.is_some() || verbs.iter().any(|verb| self.name.contains(verb)))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: Name,
    pub handle: Name,
    /// The sizes are in work-items. Each has one to three values, or none where the program passed
    /// `NULL`.
    pub global: Vec<u64>,
    pub local: Vec<u64>,
}

/// A line of the HSA kernel section. Each writer tells the queue by other fields.
#[derive(Debug, PartialEq, Eq)]
pub struct Packet {
    /// `None` for barriers and other packets without a name or times.
    pub dispatch: Option<Dispatch>,
    pub agent_name: Name,
    /// What stands between the braces.
    pub agent: Name,
    pub agent_index: Option<u64>,
    pub queue_id: Option<u64>,
    pub queue_handle: Option<Name>,
    pub contents: Option<Contents>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Dispatch {
    pub name: Name,
    pub handle: Name,
    pub times: Times,
}

pub const PACKET_TYPE_PREFIX: &str = "HSA_PACKET_TYPE_";

#[derive(Debug, PartialEq, Eq)]
pub struct Contents {
    /// Such as `HSA_PACKET_TYPE_BARRIER_AND`.
    pub kind: Name,
    pub id: u64,
    /// These are the fields with their braces.
    pub fields: Box<str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Title {
    pub name: Name,
    pub group: Name,
}

/// An end closes the thread's latest open marker, if there is one.
#[derive(Debug, PartialEq, Eq)]
pub enum Marker {
    Begin { time: u64, title: Title },
    End { time: u64, new_title: Option<Title> },
}

impl Marker {
    pub fn time(&self) -> u64 {
        let (Self::Begin { time, .. } | Self::End { time, .. }) = *self;
        time
    }
}
