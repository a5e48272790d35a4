//! What `/proc` and the kernel say of this process.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::{fs, io, ptr};

/// These are fields of `/proc/self/stat`, counted from 1 as its manual does.
const STATE_FIELD: usize = 3;
const START_TIME_FIELD: usize = 22;
const VIRTUAL_SIZE_FIELD: usize = 23;

pub fn id() -> u32 {
    std::process::id()
}

/// Returns the first word of the command line, or nothing if there is no `/proc`.
pub fn program_path() -> Vec<u8> {
    let command_line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let words = command_line.into_iter();
    words.take_while(|&byte| byte != 0).collect()
}

/// Returns the inode that identifies the process's PID namespace.
pub fn pid_namespace() -> Option<u64> {
    Some(fs::metadata("/proc/self/ns/pid").ok()?.ino())
}

/// Returns the process's id in the PID namespace that `/proc` was mounted from.
pub fn id_in_proc() -> Option<u32> {
    fs::read_link("/proc/self").ok()?.to_str()?.parse().ok()
}

/// Returns when the process began, in clock ticks since boot.
pub fn start_time() -> Option<u64> {
    status_field(START_TIME_FIELD)?.parse().ok()
}

/// Whether the main thread is certainly running. This opens no file.
pub fn has_main_thread() -> bool {
    // The kernel removes this link when the main thread ends.
    fs::read_link("/proc/self/exe").is_ok()
}

/// Whether the main thread has ended while others run on.
pub fn is_main_thread_a_zombie() -> bool {
    status_field(STATE_FIELD).as_deref() == Some("Z")
}

/// Counts the process's threads, and a main thread that has ended. This opens no file.
pub fn thread_count() -> Option<u64> {
    // A directory has two links, and one for each directory within it.
    let tasks = fs::metadata("/proc/self/task").ok()?;
    Some(tasks.nlink().saturating_sub(2))
}

/// Returns the size that the C library gives a new thread's stack, if there is a limit.
pub fn stack_limit() -> Option<u64> {
    soft_limit(libc::RLIMIT_STACK)
}

/// Returns the number below which all of the process's descriptors must lie, if there is a limit.
pub fn descriptor_limit() -> Option<u64> {
    soft_limit(libc::RLIMIT_NOFILE)
}

/// Returns how many more bytes the process may map, if there is a limit.
pub fn address_space_left() -> Option<u64> {
    let limit = soft_limit(libc::RLIMIT_AS)?;
    let used = status_field(VIRTUAL_SIZE_FIELD).and_then(|bytes| bytes.parse().ok());
    Some(limit.saturating_sub(used.unwrap_or(0)))
}

fn soft_limit(resource: libc::__rlimit_resource_t) -> Option<u64> {
    let mut limit = libc::rlimit64 {
        rlim_cur: libc::RLIM64_INFINITY,
        rlim_max: libc::RLIM64_INFINITY,
    };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit64(resource, &mut limit) };
    Some(limit.rlim_cur).filter(|&soft| soft != libc::RLIM64_INFINITY)
}

pub fn exists(path: &Path) -> bool {
    path.exists()
}

/// Returns what tells a file from all others, under whichever path it is seen.
pub fn file_identity(path: &Path) -> Option<(u64, u64)> {
    let status = fs::metadata(path).ok()?;
    Some((status.dev(), status.ino()))
}

pub fn make_link(target: &str, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// Returns a new counter, at 0, which this process and its later forks all see.
pub fn counter_shared_with_forks() -> Option<&'static AtomicU64> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
    // SAFETY: a mapping at an address of the kernel's choice disturbs no memory.
    let page = unsafe { libc::mmap(ptr::null_mut(), size_of::<u64>(), access, flags, -1, 0) };
    // SAFETY: the page is aligned, holds zeros, and is never unmapped.
    (page != libc::MAP_FAILED).then(|| unsafe { AtomicU64::from_ptr(page.cast()) })
}

/// Reads a field of `/proc/self/stat`, from the state on.
fn status_field(field: usize) -> Option<String> {
    let status = fs::read("/proc/self/stat").ok()?;
    // The field before the state is the name, which stands in parentheses and may hold anything.
    let from_state = status.rsplit(|&byte| byte == b')').next()?;
    let mut fields = str::from_utf8(from_state).ok()?.split_whitespace();
    fields.nth(field - STATE_FIELD).map(String::from)
}
