//! What the process holds, as facts.

use std::fs;

use integration_tests::workload::{fact, status_bytes};

pub fn report() {
    // SAFETY: it takes no arguments.
    let heap = unsafe { libc::mallinfo2() };
    fact("heap", heap.uordblks + heap.hblkhd);
    fact("resident", status_bytes("VmRSS:"));
    fact("peak", status_bytes("VmHWM:"));

    // Threads may have tables of their own. One that is shared counts once for each.
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let tables: Vec<_> = threads.map(|thread| thread.path().join("fd")).collect();
    fact("threads", tables.len());
    let sizes = tables.iter().flat_map(fs::read_dir).map(Iterator::count);
    fact("descriptors", sizes.sum::<usize>());
}
