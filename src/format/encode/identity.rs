//! Who this process is in a trace, and ids that no other process in it uses.

use std::hash::Hasher;
use std::sync::atomic::{AtomicU32, Ordering};

use xxhash_rust::xxh3::xxh3_64_with_seed;

static NEXT_SUBMISSION: AtomicU32 = AtomicU32::new(1);

/// Returns a new id. It is never 0, which readers take for "none".
pub fn next_submission_id() -> u32 {
    match NEXT_SUBMISSION.fetch_add(1, Ordering::Relaxed) {
        0 => next_submission_id(),
        id => id,
    }
}

/// Returns the first of `count` ids for counter tracks. They wrap.
pub fn reserve_counter_ids(process: &Identity, count: u32) -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    // Drivers' own producers count from 0.
    let first = spread(process.seed).wrapping_add(1 << 31);
    first.wrapping_add(NEXT.fetch_add(count, Ordering::Relaxed))
}

/// Returns where a process's 32-bit ids begin. Multiples of the golden ratio put neighbouring seeds
/// as far apart as can be.
fn spread(seed: u32) -> u32 {
    seed.wrapping_mul(0x9e37_79b9)
}

/// Readers take a second uuid for one pid to mean a new process, and likewise for threads. So
/// this is the uuid that a copy of Perfetto's SDK in the program derives.
fn shared_uuid(pid: u32, start_time: u64) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write_u64(start_time);
    hasher.write_u32(pid);
    hasher.finish()
}

/// Returns the uuid that Perfetto's SDK, and so the layer, gives a thread's track. The process
/// began `start_time` clock ticks after boot.
pub fn thread_uuid(pid: u32, start_time: u64, thread: u32) -> u64 {
    shared_uuid(pid, start_time) ^ u64::from(thread)
}

/// Holds what the system says of a process.
pub struct HostProcess {
    pub pid: u32,
    pub name: String,
    /// This is the inode of the PID namespace, or 0 if that is unknown.
    pub pid_namespace: u64,
    /// The process began this many clock ticks after boot.
    pub start_time: Option<u64>,
}

#[derive(Debug)]
pub struct Identity {
    pub pid: u32,
    pub name: String,
    /// These 24 bits tell the processes of a trace apart.
    seed: u32,
    /// The process's own track has this uuid.
    pub uuid: u64,
}

impl Identity {
    /// Makes this the identity of the running process. `index` is the number that `record` gave
    /// it. Without one, the pid and its namespace serve.
    pub fn assume(process: HostProcess, index: Option<u32>) -> Self {
        // Containers reuse each other's pids.
        let namespace_hash = xxh3_64_with_seed(&[], process.pid_namespace) as u32;
        let seed = index.unwrap_or(process.pid.wrapping_add(namespace_hash)) & 0xff_ffff;
        NEXT_SUBMISSION.fetch_add(spread(seed), Ordering::Relaxed);
        Self {
            pid: process.pid,
            name: process.name,
            seed,
            uuid: shared_uuid(process.pid, process.start_time.unwrap_or(seed.into())),
        }
    }

    /// Returns the identity of the only process of a trace that is converted from another format.
    pub fn foreign(pid: u32, name: &str) -> Self {
        Self {
            pid,
            name: crate::timeline::clean_name(name.as_bytes()).into(),
            seed: 0,
            uuid: shared_uuid(pid, 0),
        }
    }

    /// Returns a stage's id in the trace. It is positive as an `i64`, which is how SQL shows it.
    pub fn event_id(&self, stage: u64) -> u64 {
        (u64::from(self.seed) << 39) + stage
    }

    /// Returns the interned id of a queue's track. Older readers tell tracks apart by its low 32
    /// bits alone. It is odd, because interned stages share the range and take the even ids.
    pub fn track_id(&self, track: u64) -> u64 {
        (spread(self.seed).wrapping_add(2 * track as u32) | 1).into()
    }

    pub fn context_id(&self, device: u64) -> u64 {
        (u64::from(self.seed) << 8) + device % 255 + 1
    }

    /// Returns the uuid that Perfetto's SDK gives the thread's track.
    pub fn thread_uuid(&self, thread: u32) -> u64 {
        self.uuid ^ u64::from(thread)
    }

    pub fn track_uuid(&self, name: &str) -> u64 {
        xxh3_64_with_seed(
            name.as_bytes(),
            u64::from(self.seed) << 32 | u64::from(self.pid),
        )
    }
}
