//! Workloads that look at the process's file descriptors, or take those that are not theirs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Seek;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::path::{Path, PathBuf};

use integration_tests::workload::{argument, fact, pause};
use integration_tests::workloads;

use super::Stepper;

workloads![
    listing_descriptors,
    short_of_descriptors,
    closing_descriptors,
    reusing_descriptors,
    replacing_event_descriptors
];

const TEXT: &str = "the program's own";

/// Tells how many different tables of descriptors its threads see.
fn listing_descriptors() {
    Stepper::new().run("work");
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let tasks = Vec::from_iter(tasks.map(|task| task.unwrap().path()));
    let tables = BTreeSet::from_iter(tasks.iter().map(|task| sockets_and_events(task)));
    fact("threads", tasks.len());
    fact("tables", tables.len());
}

/// Takes all descriptors but as many as its argument says, from the `low` or the `high` end.
fn short_of_descriptors() {
    const LIMIT: u64 = 64;
    let (free, end): (usize, String) = (argument(0).unwrap(), argument(1).unwrap());
    let limit = libc::rlimit {
        rlim_cur: LIMIT,
        rlim_max: LIMIT,
    };
    // SAFETY: the pointer is to a live value.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
    let mut files = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
    if end == "low" {
        files.reverse();
    }
    files.truncate(files.len() - free);
    Stepper::new().run("work");
}

/// Closes all that it did not open, and leaves the numbers unused.
fn closing_descriptors() {
    work_around(|| {
        close_all();
        Vec::new()
    });
}

/// Closes all that it did not open, and opens files of its own under the same numbers.
fn reusing_descriptors() {
    work_around(|| {
        close_all();
        (0..32).map(create_file).collect()
    });
}

/// Puts a file of its own in the place of each event descriptor, and leaves the sockets alone.
fn replacing_event_descriptors() {
    work_around(|| {
        let mut events = sockets_and_events(Path::new("/proc/self"));
        events.retain(|_, file| file.to_string_lossy().contains("eventfd"));
        assert!(!events.is_empty());
        let replace = |number| {
            let file = create_file(number);
            // SAFETY: `dup2` makes `number` a descriptor that nothing else in the program owns.
            unsafe { File::from_raw_fd(libc::dup2(file.as_raw_fd(), number)) }
        };
        events.into_keys().map(replace).collect()
    });
}

/// Runs work before and after `take_descriptors`, and tells whether its files are as it left them.
fn work_around(take_descriptors: impl FnOnce() -> Vec<File>) {
    Stepper::new().run("before");
    let files = take_descriptors();
    Stepper::new().run("after");
    pause("taken");
    let is_untouched = |mut file: &File| {
        file.stream_position().ok() == Some(0) && std::io::read_to_string(file).unwrap() == TEXT
    };
    fact("untouched", files.iter().all(is_untouched));
}

fn close_all() {
    // SAFETY: nothing in the program owns a descriptor past the standard three.
    unsafe { libc::syscall(libc::SYS_close_range, 3u32, u32::MAX, 0u32) };
}

fn create_file(number: RawFd) -> File {
    let name = format!("file-{number}");
    fs::write(&name, TEXT).unwrap();
    File::options().read(true).write(true).open(name).unwrap()
}

/// Lists the descriptors of a process or thread in `/proc` that stand for no path.
fn sockets_and_events(task: &Path) -> BTreeMap<RawFd, PathBuf> {
    let descriptors = fs::read_dir(task.join("fd")).unwrap().flatten();
    let open_files = descriptors.filter_map(|descriptor| {
        let number = descriptor.file_name().to_str()?.parse().ok()?;
        Some((number, fs::read_link(descriptor.path()).ok()?))
    });
    open_files.filter(|(_, file)| file.is_relative()).collect()
}
