//! Times `stagelight convert` both ways, on a million HSA calls and on ten million. It needs 8 GB
//! in the temporary directory.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::Stdio;

use integration_tests::harness::{Lab, built, measure};

const THREADS: u64 = 4;
const COPY: &str = "hsa_amd_memory_async_copy";
const ROUNDS: usize = 3;

/// One call in ten is a copy. There are as many kernels, and a marker for every hundred calls.
fn write_session(path: &Path, calls: u64) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    let time = |call: u64| 86_400_000_000_000 + 1000 * call;
    let name = |call: u64| match call % 10 {
        0 => COPY,
        1..5 => "hsa_signal_wait_acquire",
        _ => "hsa_queue_load_write_index_relaxed",
    };
    writeln!(out, "TraceFileVersion=3.2\nApplication=/bin/bench")?;
    let mut section = |title, count, line: &dyn Fn(u64) -> String| {
        writeln!(out, "====={title} Output=====")?;
        (0..THREADS).try_for_each(|thread| {
            writeln!(out, "{}\n{count}", 4000 + thread)?;
            (0..count).try_for_each(|index| writeln!(out, "{}", line(index)))
        })
    };
    section("hsa API Trace", calls / THREADS, &|call| match name(call) {
        COPY => format!(
            "HSA_STATUS_SUCCESS = {COPY} ( {:#x};{{202}};0x55d0c000;{{101}};4096;0;NULL;{{{call}}} )",
            time(call)
        ),
        name => format!(
            "{call} = {name} ( {{{call}}};HSA_SIGNAL_CONDITION_EQ;0;{} )",
            time(call)
        ),
    })?;
    section("hsa Timestamp", calls / THREADS, &|call| {
        let (name, start) = (name(call), time(call));
        let common = format!("{:<5}{name:<45}{start:<21}{:<21}", call % 10, start + 400);
        match name {
            COPY => format!("{common}{:<21}{:<21}", start + 500, start + 900),
            _ => common,
        }
    })?;
    section("Perfmarker", calls / THREADS / 50, &|line| match line % 2 {
        0 => format!("clBeginPerfMarker step {} Default", time(50 * line)),
        _ => format!("clEndPerfMarker {}", time(50 * line)),
    })?;
    writeln!(out, "=====hsa Kernel Timestamp Output=====\n{}", calls / 10)?;
    for id in 0..calls / 10 {
        let (start, end) = (time(id), time(id) + 700);
        writeln!(
            out,
            "kernel{:<44}0x7f3a00 {start:<21}{end:<21}{:<64}{{202}} 0 0 HSA_PACKET_TYPE_KERNEL_DISPATCH \
             {id:<21}{{5122,1,64,1,1,0,4096,1,1,0,0,8337920,0x7f5000,0,{{9}}}}",
            id % 50,
            "gfx900"
        )?;
    }
    // Writing it back would take a core from what is measured.
    out.into_inner()?.sync_all()
}

fn main() {
    let lab = Lab::default();
    let [small, large] = [1_000_000, 10_000_000].map(|calls| {
        write_session(&lab.path("a.atp"), calls).unwrap();
        [("a.atp", "a.pftrace"), ("a.pftrace", "b.atp")].map(|(from, to)| {
            let mut runs = [(); ROUNDS].map(|()| {
                _ = std::fs::remove_file(lab.path(to));
                let mut command = lab.bare(&[&built("stagelight"), "convert", from, "-o", to]);
                command.stderr(Stdio::null());
                measure(command)
            });
            runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            let (run, size) = (runs[ROUNDS / 2], lab.path(from).metadata().unwrap().len());
            println!(
                "{calls} calls, {from} of {} MB: {:.2} s (median of {ROUNDS}), {:.2} s user, {} MB",
                size / 1_000_000,
                run.seconds,
                run.user_seconds,
                run.megabytes
            );
            run
        })
    });
    for (way, (small, large)) in ["to Perfetto", "back"].iter().zip(small.iter().zip(large)) {
        println!(
            "ten times the calls, {way}: {:.1} times as long, {:.1} times the user time, {:.1} times the memory",
            large.seconds / small.seconds,
            large.user_seconds / small.user_seconds,
            large.megabytes as f64 / small.megabytes as f64
        );
    }
}
