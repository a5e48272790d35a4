//! Follows the program's threads through the kernel's records: who they are, and when they do not
//! run.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use rustc_hash::FxHashMap;
use stagelight_format::encode::identity;

use crate::address_space::Change;
use crate::rings::{Kind, Record};
use crate::snapshot::Snapshot;
use crate::{boot_time, procfs};

/// A thread that is off the CPU for less gets no slice. There may be thousands of those a second.
const SHORTEST_STRETCH_NS: u64 = 1_000_000;
/// A longer stretch is written in pieces, so that a flight recorder's save has what lies within it.
const LONGEST_PIECE_NS: u64 = 250_000_000;

/// Describes a thread as the layer does, so that both write to one track.
#[derive(Clone)]
pub struct Thread {
    pub pid: u32,
    /// This is the id within the thread's own PID namespace.
    pub tid: u32,
    pub name: String,
    pub track: u64,
}

pub struct Sample {
    pub thread: Arc<Thread>,
    pub time: u64,
    pub cpu: u32,
    pub in_kernel: bool,
    pub snapshot: Snapshot,
}

pub struct OffCpu {
    pub thread: Arc<Thread>,
    pub time: Range<u64>,
    pub preempted: bool,
    pub snapshot: Option<Arc<Snapshot>>,
}

pub enum Event {
    Sample(Sample),
    OffCpu(OffCpu),
    Space(Change),
    Lost { time: u64, records: u64 },
}

struct Process {
    start_time: u64,
    threads: usize,
}

struct State {
    thread: Arc<Thread>,
    absence: Option<Absence>,
}

/// The thread is off the CPU.
struct Absence {
    since: u64,
    preempted: bool,
    /// After a loss, an absence counts only once the thread has been seen blocked.
    is_certain: bool,
    /// We had copied the thread's stack by this time, or failed to.
    inspection: Option<(u64, Option<Arc<Snapshot>>)>,
}

impl Absence {
    fn until(&self, end: u64, thread: &Arc<Thread>) -> OffCpu {
        let inspection = self
            .inspection
            .as_ref()
            .filter(|(copied_by, _)| *copied_by <= end);
        OffCpu {
            thread: thread.clone(),
            time: self.since..end,
            preempted: self.preempted,
            snapshot: inspection.and_then(|(_, snapshot)| snapshot.clone()),
        }
    }
}

/// Passes events on, and counts those that find no room.
struct Outlet {
    sender: SyncSender<Event>,
    lost: u64,
}

impl Outlet {
    fn offer(&mut self, event: Event) {
        self.lost += u64::from(self.sender.try_send(event).is_err());
    }

    /// Without its mappings, every later stack of a process would be wrong, so this waits for room.
    fn change_space(&self, change: Change) {
        _ = self.sender.send(Event::Space(change));
    }

    fn end_absence(&mut self, state: &mut State, time: u64) {
        // The rest of a stretch that has had a piece written counts, however short it is.
        if let Some(absence) = state.absence.take().filter(|absence| absence.is_certain)
            && (absence.since + SHORTEST_STRETCH_NS <= time
                || absence.inspection.is_some() && absence.since < time)
        {
            self.offer(Event::OffCpu(absence.until(time, &state.thread)));
        }
    }
}

pub struct Threads {
    /// Each thread goes by its id in our PID namespace.
    threads: FxHashMap<u32, State>,
    processes: FxHashMap<u32, Process>,
    last_record: u64,
    outlet: Outlet,
}

impl Threads {
    pub fn new(sender: SyncSender<Event>) -> Self {
        Self {
            threads: FxHashMap::default(),
            processes: FxHashMap::default(),
            last_record: 0,
            outlet: Outlet { sender, lost: 0 },
        }
    }

    pub fn follow(
        &mut self,
        Record {
            time,
            pid,
            tid,
            kind,
        }: Record,
    ) {
        match kind {
            Kind::Lost(records) => return self.doubt_absences(time, records),
            Kind::Throttled => return self.outlet.lost += 1,
            _ => self.last_record = time,
        }
        let inherited_name = match kind {
            Kind::Born { parent_tid, .. } => self
                .threads
                .get(&parent_tid)
                .map(|parent| parent.thread.name.clone()),
            _ => None,
        };
        // The kernel has no id left for a thread in its last moments.
        if tid == u32::MAX {
            return;
        }
        let state = self.threads.entry(tid).or_insert_with(|| {
            let process = self.processes.entry(pid).or_insert_with(|| Process {
                start_time: procfs::start_time(pid).unwrap_or(0),
                threads: 0,
            });
            process.threads += 1;
            let tid = procfs::own_id(pid, tid).unwrap_or(tid);
            let track = identity::thread_uuid(pid, process.start_time, tid);
            let name = inherited_name.unwrap_or_default();
            State {
                thread: Thread {
                    pid,
                    tid,
                    name,
                    track,
                }
                .into(),
                absence: None,
            }
        });
        let outlet = &mut self.outlet;
        match kind {
            Kind::Sample {
                cpu,
                in_kernel,
                snapshot,
            } => {
                state.absence = None;
                let thread = state.thread.clone();
                outlet.offer(Event::Sample(Sample {
                    thread,
                    time,
                    cpu,
                    in_kernel,
                    snapshot,
                }));
            }
            Kind::SwitchedOut { preempted } => {
                state.absence = Some(Absence {
                    since: time,
                    preempted,
                    is_certain: true,
                    inspection: None,
                })
            }
            Kind::SwitchedIn => outlet.end_absence(state, time),
            Kind::Mapped(mapping) => outlet.change_space(Change::Mapped(pid, mapping)),
            Kind::Named { name, by_exec } => {
                Arc::make_mut(&mut state.thread).name = name;
                if by_exec {
                    outlet.change_space(Change::Emptied(pid));
                }
            }
            Kind::Born { parent_pid, .. } if parent_pid != pid => {
                outlet.change_space(Change::Forked {
                    parent: parent_pid,
                    child: pid,
                })
            }
            Kind::Ended => self.forget(pid, tid),
            Kind::Born { .. } | Kind::Lost(_) | Kind::Throttled => {}
        }
    }

    /// Any thread may have come back, or gone to sleep, unseen. So each is looked at again.
    fn doubt_absences(&mut self, time: u64, records: u64) {
        self.outlet.lost += records;
        for state in self.threads.values_mut() {
            self.outlet.end_absence(state, self.last_record);
            state.absence = Some(Absence {
                since: time,
                preempted: false,
                is_certain: false,
                inspection: None,
            });
        }
    }

    fn forget(&mut self, pid: u32, tid: u32) {
        self.threads.remove(&tid);
        if let Some(process) = self.processes.get_mut(&pid) {
            process.threads = process.threads.saturating_sub(1);
            if process.threads == 0 {
                self.processes.remove(&pid);
                self.outlet.change_space(Change::Emptied(pid));
            }
        }
    }

    /// Copies the stack of each thread that has been blocked for a while. All records up to `now`
    /// must have been followed.
    pub fn inspect_blocked(&mut self, now: u64) {
        for (&tid, State { thread, absence }) in &mut self.threads {
            let Some(absence) = absence
                .as_mut()
                .filter(|absence| absence.since + SHORTEST_STRETCH_NS <= now)
            else {
                continue;
            };
            if absence.inspection.is_none() {
                let snapshot =
                    (!absence.preempted).then(|| procfs::snapshot_of_blocked(thread.pid, tid));
                absence.is_certain |= matches!(snapshot, Some(Some(_)));
                absence.inspection = Some((boot_time(), snapshot.flatten().map(Arc::new)));
            } else if absence.is_certain && absence.since + LONGEST_PIECE_NS <= now {
                self.outlet.offer(Event::OffCpu(absence.until(now, thread)));
                absence.since = now;
            }
        }
        let Outlet { sender, lost } = &mut self.outlet;
        if *lost > 0
            && sender
                .try_send(Event::Lost {
                    time: now,
                    records: *lost,
                })
                .is_ok()
        {
            *lost = 0;
        }
    }

    pub fn finish(mut self, now: u64) {
        for state in self.threads.values_mut() {
            self.outlet.end_absence(state, now);
        }
        if let records @ 1.. = self.outlet.lost {
            _ = self.outlet.sender.send(Event::Lost { time: now, records });
        }
    }
}
