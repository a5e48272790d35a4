//! Kernels, copies and other commands as render stages, on a track for each queue.

use std::io::{self, Write};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stagelight_format::encode::{ForeignStage, Track};
use stagelight_format::timeline::{Api, Detail, Kind, QueueInfo, clean_name};

use super::Export;
use super::agents::{self, Agents};
use crate::notes;
use crate::session::{
    COPY_RECT, Call, Command, Name, PACKET_TYPE_PREFIX, Packet, Session, Times, Work,
};
use crate::syntax;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Queue {
    Hsa(u64),
    HsaCopies,
    OpenCl(u64),
}

pub struct Queues {
    agents: Rc<Agents>,
    /// Each device's number and queues, by its name.
    devices: FxHashMap<String, (i32, FxHashMap<Queue, Arc<QueueInfo>>)>,
    queues: u64,
    /// These numbers are for the oldest files, which know an agent's queues by their handles alone.
    numbers: FxHashMap<u64, FxHashMap<Name, u64>>,
    stages: u64,
    /// Work that has no stage, for lack of usable times.
    pub untimed: u64,
}

impl Queues {
    pub fn new(session: &Session) -> Self {
        Self {
            agents: Agents::of(session).into(),
            devices: FxHashMap::default(),
            queues: 0,
            numbers: FxHashMap::default(),
            stages: 0,
            untimed: 0,
        }
    }

    fn get(&mut self, device: &str, queue: Queue) -> Arc<QueueInfo> {
        let unused_id = self.devices.len() as i32;
        let entry = self.devices.entry(device.into());
        let (gpu_id, queues) = entry.or_insert_with(|| (unused_id, FxHashMap::default()));
        let info = queues.entry(queue).or_insert_with(|| {
            self.queues += 1;
            Arc::new(QueueInfo {
                number: self.queues,
                device: matches!(queue, Queue::OpenCl(_)).into(),
                api: match queue {
                    Queue::Hsa(_) | Queue::HsaCopies => Api::Hsa,
                    Queue::OpenCl(_) => Api::OpenCl,
                },
                handle: 0,
                gpu_id: *gpu_id,
                name: match queue {
                    Queue::Hsa(number) => format!("HSA queue {number}"),
                    Queue::HsaCopies => "HSA copies".into(),
                    Queue::OpenCl(number) => format!("OpenCL queue {number}"),
                },
                gpu_name: clean_name(device.as_bytes()).into(),
                device_name: clean_name(device.as_bytes()).into(),
                model: clean_name(device.as_bytes()).into(),
                driver: String::new(),
            })
        });
        info.clone()
    }

    fn of_packet(&mut self, packet: &Packet) -> Arc<QueueInfo> {
        let (agent, agents) = (agents::handle_of(packet), self.agents.clone());
        let number = packet.queue_id.unwrap_or_else(|| {
            let numbers = self.numbers.entry(agent).or_default();
            let unused = numbers.len() as u64;
            let handle = packet.queue_handle.clone().unwrap_or_default();
            *numbers.entry(handle).or_insert(unused)
        });
        self.get(agents.name(Some(agent)), Queue::Hsa(number))
    }
}

/// What is known of a stage before it has an id.
struct Outline<'a> {
    queue: Arc<QueueInfo>,
    kind: Kind,
    name: &'a str,
    detail: Detail,
}

impl<'a, W: Write> Export<'a, W> {
    /// Nothing in the format links these to a call, so they get no arrow.
    pub(super) fn packets(&mut self, session: &'a Session) -> io::Result<()> {
        let timeless = Track::Named("Packets without times");
        for (index, packet) in session.packets.iter().enumerate() {
            self.notes.packet(packet);
            self.notes.number("index", index as u64);
            let Some(dispatch) = &packet.dispatch else {
                let kind = packet
                    .contents
                    .as_ref()
                    .map_or("", |contents| &contents.kind);
                let name = kind.trim_start_matches(PACKET_TYPE_PREFIX);
                self.timeless(timeless, notes::PACKET_CATEGORY, name)?;
                continue;
            };
            if !dispatch.times.are_usable() {
                self.note_untimed(dispatch.times);
                self.timeless(timeless, notes::PACKET_CATEGORY, &dispatch.name)?;
                continue;
            }
            let sizes = packet
                .contents
                .as_ref()
                .and_then(|contents| syntax::packet_sizes(&contents.fields));
            if let Some((grid, _)) = sizes {
                self.notes.text("global_size", syntax::join(&grid, "x"));
            }
            let outline = Outline {
                queue: self.queues.of_packet(packet),
                kind: Kind::Dispatch,
                name: &dispatch.name,
                detail: sizes
                    .and_then(|(grid, workgroup)| launch(&grid, &workgroup))
                    .unwrap_or(Detail::None),
            };
            self.stage(outline, dispatch.times, false)?;
        }
        Ok(())
    }

    /// Returns the id of the work's stage. Without one, its notes are left for the call.
    pub(super) fn work(&mut self, call: &'a Call, work: &'a Work) -> io::Result<Option<u64>> {
        let outline = match &work.command {
            Some(command) => self.command(call, command),
            None => self.copy(call),
        };
        if work.times.are_usable() {
            return self.stage(outline, work.times, true).map(Some);
        }
        self.note_untimed(work.times);
        Ok(None)
    }

    fn note_untimed(&mut self, times: Times) {
        self.queues.untimed += 1;
        self.notes.unusable_times(times);
    }

    fn copy(&mut self, call: &Call) -> Outline<'a> {
        let agents = self.queues.agents.clone();
        let transfer = agents.transfer(call);
        self.notes.any_number("bytes", transfer.bytes);
        self.notes.any_text("direction", transfer.direction);
        Outline {
            queue: self.queues.get(transfer.gpu, Queue::HsaCopies),
            kind: Kind::Transfer,
            name: match &*call.name {
                COPY_RECT => "AsyncCopyRect",
                _ => "AsyncCopy",
            },
            detail: Detail::None,
        }
    }

    fn command(&mut self, call: &'a Call, command: &'a Command) -> Outline<'a> {
        self.notes.command(command);
        let (kernel, name) = (command.kernel.as_ref(), &command.name);
        let kind = match kernel {
            Some(_) => Kind::Dispatch,
            None if command.is_transfer() => Kind::Transfer,
            None if name.contains("BARRIER") => Kind::Barrier,
            None => Kind::Other,
        };
        if kind == Kind::Transfer {
            self.notes.any_text("direction", direction(name));
        }
        let device = Some(&*command.device).filter(|name| !name.is_empty());
        let queue = Queue::OpenCl(command.queue_id);
        Outline {
            queue: self.queues.get(device.unwrap_or("unknown device"), queue),
            kind,
            name: kernel.map_or(call.name.trim_start_matches("clEnqueue"), |kernel| {
                &kernel.name
            }),
            detail: (kernel.and_then(|kernel| launch(&kernel.global, &kernel.local)))
                .unwrap_or(Detail::None),
        }
    }

    /// Uses up the notes, and returns the stage's id, which is also that of its submission.
    fn stage(&mut self, outline: Outline, times: Times, has_call: bool) -> io::Result<u64> {
        self.queues.stages += 1;
        let id = self.queues.stages;
        self.file.stage(ForeignStage {
            queue: outline.queue,
            id,
            submission: if has_call { id as u32 } else { 0 },
            start: times.start,
            end: times.end,
            kind: outline.kind,
            name: outline.name,
            detail: outline.detail,
            extras: &self.notes.0,
        })?;
        self.notes.0.clear();
        Ok(id)
    }
}

/// Both APIs count a grid in work-items, and Perfetto in workgroups, of which the last may be
/// short.
fn launch(global: &[u64], local: &[u64]) -> Option<Detail> {
    let (mut groups, mut workgroup) = ([1; 3], [1; 3]);
    for (axis, (&items, &size)) in global.iter().zip(local).enumerate() {
        // HSA leaves the axes that a kernel does not use at 0 or 1.
        let (items, size) = (items.max(1), size.max(1));
        groups[axis] = items.div_ceil(size).try_into().ok()?;
        workgroup[axis] = size.try_into().ok()?;
    }
    (!global.is_empty() && global.len() == local.len()).then_some(Detail::Launch {
        registers: None,
        groups: Some(groups),
        workgroup: Some(workgroup),
    })
}

/// Migrations and copies of shared memory may go either way.
fn direction(command: &str) -> Option<&'static str> {
    let starts = |verb| command.trim_start_matches("CL_COMMAND_").starts_with(verb);
    [
        ("READ", agents::TO_HOST),
        ("MAP", agents::TO_HOST),
        ("WRITE", agents::TO_DEVICE),
        ("UNMAP", agents::TO_DEVICE),
        ("COPY", agents::ON_DEVICE),
    ]
    .into_iter()
    .find_map(|(verb, direction)| starts(verb).then_some(direction))
}
