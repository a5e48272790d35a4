//! The kernel's rings of samples, one for each CPU.
//!
//! The events are opened on our own thread, switched off. A child inherits them, and its `exec`
//! switches its copies on. So the program is sampled from its first instruction, and we never are.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use perf_event::data::{Record as Parsed, SampleRegsAbi};
use perf_event::events::Software;
use perf_event::{Builder, Clock, SampleFlag};

use crate::Refusal;
use crate::snapshot::{STACK_BYTES, Snapshot};

/// These are the kernel's numbers of `rbp`, `rsp` and `rip`, which a sample lists in this order.
const REGISTERS: u64 = 1 << 6 | 1 << 7 | 1 << 8;
/// All rings together are to take this much, within the bounds for one.
const ALL_RINGS_BYTES: usize = 32 << 20;
const LARGEST_RING: usize = 16 << 20;
/// Any user may lock this much for each CPU, unless another profiler is running.
const USUAL_RING: usize = 512 << 10;
const SMALLEST_RING: usize = 128 << 10;

/// The library cannot parse the kind of record that tells of a context switch.
const SWITCH: u32 = 14;

// These are bits of a record's `misc`, whose meaning depends on the kind of record.
const CPU_MODE: u16 = 7;
const IN_KERNEL: u16 = 1;
const BY_EXEC: u16 = 1 << 13;
const SWITCHED_OUT: u16 = 1 << 13;
const PREEMPTED: u16 = 1 << 14;

pub struct Record {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub kind: Kind,
}

pub enum Kind {
    Sample {
        cpu: u32,
        in_kernel: bool,
        snapshot: Snapshot,
    },
    SwitchedIn,
    SwitchedOut {
        preempted: bool,
    },
    Mapped(Mapping),
    Named {
        name: String,
        by_exec: bool,
    },
    Born {
        parent_pid: u32,
        parent_tid: u32,
    },
    Ended,
    Lost(u64),
    /// The kernel leaves out samples for a while, and does not say how many.
    Throttled,
}

/// Describes executable memory. Code that has no file has a path such as `[vdso]` or `//anon`.
#[derive(Clone)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    pub path: PathBuf,
    pub inode: u64,
}

pub struct Rings {
    rings: Vec<(u32, perf_event::Sampler)>,
    /// These have been read, and may yet be overtaken by records of other CPUs.
    early: Vec<Record>,
}

impl Rings {
    pub fn open(period: Duration) -> Result<Self, Refusal> {
        if !cfg!(target_arch = "x86_64") {
            return Err(Refusal::Architecture);
        }
        let cpus = online_cpus().map_err(Refusal::Other)?;
        let mut builder = builder(period);
        // Where the kernel allows it, the time of a system call goes to the function that made it.
        if builder
            .one_cpu(cpus[0] as usize)
            .exclude_kernel(false)
            .build()
            .is_err()
        {
            builder.exclude_kernel(true);
        }
        let mut bytes = (ALL_RINGS_BYTES / cpus.len())
            .next_power_of_two()
            .clamp(USUAL_RING, LARGEST_RING);
        while bytes >= SMALLEST_RING {
            let mut rings = Vec::new();
            for &cpu in &cpus {
                let event = builder
                    .one_cpu(cpu as usize)
                    .build()
                    .map_err(Refusal::of_opening)?;
                rings.extend(event.sampled(bytes).map(|ring| (cpu, ring)));
            }
            if rings.len() == cpus.len() {
                return Ok(Self {
                    rings,
                    early: Vec::new(),
                });
            }
            bytes /= 2;
        }
        Err(Refusal::LockedMemory)
    }

    /// Returns the records up to a time that has passed, in order.
    pub fn take_until(&mut self, time: u64) -> impl Iterator<Item = Record> {
        for (cpu, ring) in &mut self.rings {
            while let Some(raw) = ring.next_record() {
                let record = parse(&raw, *cpu);
                let is_ahead = record.as_ref().is_some_and(|record| record.time > time);
                self.early.extend(record);
                // A busy CPU must not keep us from the others.
                if is_ahead {
                    break;
                }
            }
        }
        self.early.sort_by_key(|record| record.time);
        let due = self.early.partition_point(|record| record.time <= time);
        self.early.drain(..due)
    }
}

fn builder(period: Duration) -> Builder<'static> {
    let mut builder = Builder::new(Software::CPU_CLOCK);
    builder
        .inherit(true)
        .enable_on_exec(true)
        .clockid(Clock::BOOTTIME)
        .sample_period(period.as_nanos() as u64)
        .sample(SampleFlag::TID | SampleFlag::TIME | SampleFlag::REGS_USER | SampleFlag::STACK_USER)
        .sample_regs_user(REGISTERS)
        .sample_stack_user(STACK_BYTES as u32)
        .sample_id_all(true)
        .context_switch(true)
        .mmap(true)
        .mmap2(true)
        .comm(true)
        .comm_exec(true)
        .task(true);
    builder
}

/// Reads a list such as `0-3,8`, which is never empty.
fn online_cpus() -> io::Result<Vec<u32>> {
    const PATH: &str = "/sys/devices/system/cpu/online";
    let list = fs::read_to_string(PATH).unwrap_or_default();
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    };
    let cpus: Vec<_> = list.trim().split(',').filter_map(range).flatten().collect();
    if cpus.is_empty() {
        return Err(io::Error::other(format!("cannot read {PATH}")));
    }
    Ok(cpus)
}

fn parse(raw: &perf_event::Record, cpu: u32) -> Option<Record> {
    let has = |bit| raw.misc() & bit != 0;
    let parsed = raw.parse_record().ok();
    if let Some(Parsed::Sample(sample)) = parsed {
        let registers = sample
            .regs_user()
            .filter(|registers| registers.abi != SampleRegsAbi::NONE)?;
        let &[frame_pointer, stack_pointer, instruction_pointer] = &*registers.regs else {
            return None;
        };
        // The stack of a 32-bit program cannot be unwound, but its innermost function has a name.
        let stack = sample
            .stack_user()
            .filter(|_| registers.abi == SampleRegsAbi::ABI_64);
        let snapshot = Snapshot {
            instruction_pointer,
            stack_pointer,
            frame_pointer,
            stack: stack.unwrap_or_default().into(),
        };
        let in_kernel = raw.misc() & CPU_MODE == IN_KERNEL;
        return Some(Record {
            time: sample.time()?,
            pid: sample.pid()?,
            tid: sample.tid()?,
            kind: Kind::Sample {
                cpu,
                in_kernel,
                snapshot,
            },
        });
    }

    // Every other record ends with the ids of the running thread, and the time.
    let bytes = raw.to_contiguous();
    let (rest, time) = bytes.split_last_chunk()?;
    let (rest, tid) = rest.split_last_chunk()?;
    let running = [*rest.last_chunk()?, *tid].map(u32::from_ne_bytes);
    let ([pid, tid], kind) = match parsed {
        _ if raw.ty() == SWITCH && has(SWITCHED_OUT) => (
            running,
            Kind::SwitchedOut {
                preempted: has(PREEMPTED),
            },
        ),
        _ if raw.ty() == SWITCH => (running, Kind::SwitchedIn),
        Some(Parsed::Mmap2(map)) => {
            let mapping = Mapping {
                start: map.addr,
                end: map.addr.saturating_add(map.len),
                file_offset: map.pgoff,
                path: OsStr::from_bytes(&map.filename).into(),
                inode: map.ino().unwrap_or(0),
            };
            ([map.pid, map.tid], Kind::Mapped(mapping))
        }
        Some(Parsed::Comm(comm)) => {
            let name = String::from_utf8_lossy(&comm.comm).into();
            (
                [comm.pid, comm.tid],
                Kind::Named {
                    name,
                    by_exec: has(BY_EXEC),
                },
            )
        }
        Some(Parsed::Fork(fork)) => (
            [fork.pid, fork.tid],
            Kind::Born {
                parent_pid: fork.ppid,
                parent_tid: fork.ptid,
            },
        ),
        Some(Parsed::Exit(exit)) => ([exit.pid, exit.tid], Kind::Ended),
        Some(Parsed::Lost(lost)) => (running, Kind::Lost(lost.lost)),
        Some(Parsed::Throttle(_)) => (running, Kind::Throttled),
        None => (running, Kind::Lost(1)),
        Some(_) => return None,
    };
    Some(Record {
        time: u64::from_ne_bytes(*time),
        pid,
        tid,
        kind,
    })
}
