//! What an ancestor may learn of a process without stopping it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::ptr;
use std::sync::LazyLock;

use crate::snapshot::{STACK_BYTES, Snapshot};

/// A `/proc` of another PID namespace would tell of strangers.
static IS_OUR_PROC: LazyLock<bool> = LazyLock::new(|| {
    fs::read_link("/proc/self")
        .is_ok_and(|link| link.as_os_str() == &*std::process::id().to_string())
});

fn read(pid: u32, tid: u32, name: &str) -> Option<String> {
    let bytes = IS_OUR_PROC.then(|| fs::read(format!("/proc/{pid}/task/{tid}/{name}")))?;
    Some(String::from_utf8_lossy(&bytes.ok()?).into_owned())
}

/// Returns when the process began, in clock ticks since boot.
pub fn start_time(pid: u32) -> Option<u64> {
    const FIELDS_AFTER_NAME: usize = 19;
    let status = read(pid, pid, "stat")?;
    status
        .rsplit(')')
        .next()?
        .split_whitespace()
        .nth(FIELDS_AFTER_NAME)?
        .parse()
        .ok()
}

/// Returns the id that a thread sees for itself, which differs from ours for it in a container.
pub fn own_id(pid: u32, tid: u32) -> Option<u32> {
    let status = read(pid, tid, "status")?;
    let ids = status
        .lines()
        .find_map(|line| line.strip_prefix("NSpid:"))?;
    ids.split_whitespace().last()?.parse().ok()
}

/// Copies the stack of a blocked thread. It is worthless if the thread has run meanwhile.
pub fn snapshot_of_blocked(pid: u32, tid: u32) -> Option<Snapshot> {
    // The line ends with the stack pointer and the instruction pointer, unless the thread runs.
    let line = read(pid, tid, "syscall")?;
    let mut words = line.split_whitespace().rev();
    let mut next_address = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (instruction_pointer, stack_pointer) = (next_address()?, next_address()?);
    Some(Snapshot {
        instruction_pointer,
        stack_pointer,
        frame_pointer: 0,
        stack: memory_of(tid, stack_pointer),
    })
}

/// Reading `/proc/PID/mem` past the stack's end would go on into guard pages and devices' memory.
/// This call stops there.
#[expect(unsafe_code, reason = "the standard library has no interface to it")]
fn memory_of(tid: u32, address: u64) -> Vec<u8> {
    let mut bytes = vec![0u8; STACK_BYTES];
    let span = |iov_base| libc::iovec {
        iov_base,
        iov_len: STACK_BYTES,
    };
    let ours = span(bytes.as_mut_ptr().cast());
    let theirs = span(ptr::without_provenance_mut(address as usize));
    // SAFETY: the kernel writes no more than our buffer holds, and checks the other address itself.
    let copied = unsafe { libc::process_vm_readv(tid as libc::pid_t, &ours, 1, &theirs, 1, 0) };
    bytes.truncate(copied.max(0) as usize);
    bytes
}

/// Returns a file with the kernel's vDSO, which is the same in all 64-bit processes.
pub fn vdso() -> Option<File> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let line = maps.lines().find(|line| line.ends_with("[vdso]"))?;
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    let [start, end] = [start, end].map(|address| u64::from_str_radix(address, 16));
    let (start, end) = (start.ok()?, end.ok()?);
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem")
        .ok()?
        .read_exact_at(&mut image, start)
        .ok()?;
    let mut file = tempfile::tempfile().ok()?;
    file.write_all(&image).ok()?;
    Some(file)
}
