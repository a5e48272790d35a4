//! Times `stagelight report` beside Perfetto's WebAssembly trace processor, on recorded traces.

use std::process::{Command, Stdio};
use std::time::Instant;

use integration_tests::harness::{Driver, Lab, Running, built, sql};
use sim_driver::{Card, Config};

/// The seconds and the peak megabytes of one run.
fn measure(mut command: Command) -> (f64, i64) {
    let start = Instant::now();
    #[expect(
        clippy::zombie_processes,
        reason = "wait4 reaps it, and tells its memory"
    )]
    let child = command.stdout(Stdio::null()).spawn().unwrap();
    // SAFETY: all zeros are a valid `rusage`, and the process is our child.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0);
    (
        start.elapsed().as_secs_f64(),
        usage.ru_maxrss * 1024 / 1_000_000,
    )
}

fn main() {
    let lab = Lab::on(Driver::Simulated(Config::new([Card::discrete()])));
    let sizes = ["1500", "15000"];
    for frames in sizes {
        let mut record = lab.record(
            &["--details=false"],
            &[&built("workload"), "many_stages", frames],
        );
        // Without the driver's own record, which would dwarf the trace.
        record.envs(
            Config::new([Card::discrete()])
                .environment(&lab.path(""))
                .unwrap(),
        );
        print!("{}", Running::start(record).finish_cleanly().stderr);
        std::fs::rename(lab.path("trace.pftrace"), lab.path(frames)).unwrap();
        // Writing it back would take a core from what is measured.
        std::fs::File::open(lab.path(frames))
            .unwrap()
            .sync_all()
            .unwrap();
    }

    // In turn, so that the machine's moods fall on both alike.
    let report = |file| measure(lab.bare(&[&built("stagelight"), "report", file]));
    let rounds: Vec<_> = (0..7).map(|_| sizes.map(report)).collect();
    let [small, large] = [0, 1].map(|size| {
        let mut runs: Vec<_> = rounds.iter().map(|round| round[size]).collect();
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ((seconds, megabytes), least, most) = (runs[3], runs[0].0, runs[6].0);
        println!("report: {seconds:.2} s (median of 7, {least:.2} to {most:.2}), {megabytes} MB");
        seconds
    });
    println!("ten times the stages: {:.1} times as long", large / small);

    let start = Instant::now();
    sql(&lab.path(sizes[0]), &["select 1"]);
    let theirs = start.elapsed().as_secs_f64();
    println!(
        "trace processor, loading the smaller: {theirs:.1} s, {:.1} times as long",
        theirs / small
    );
}
