//! Times `stagelight report` beside Perfetto's WebAssembly trace processor, on recorded traces.

use std::time::Instant;

use integration_tests::harness::{Driver, Lab, Running, built, measure, sql};
use sim_driver::{Card, Config};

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
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let (seconds, megabytes) = (runs[3].seconds, runs[3].megabytes);
        let (least, most) = (runs[0].seconds, runs[6].seconds);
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
