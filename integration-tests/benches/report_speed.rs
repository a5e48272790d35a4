//! Times `stagelight report` beside Perfetto's WebAssembly trace processor, on recorded traces, and
//! times `report` and `diff` on traces with very many names.

use std::time::Instant;

use integration_tests::harness::{Lab, Running, built, measure, sql};
use sim_driver::Card;

fn main() {
    let lab = Lab::simulated([Card::discrete()]).without_truth();
    many_stages(&lab);
    many_names(&lab);
}

/// Records a workload into a file that is named by its argument, and returns the file's megabytes.
fn record(lab: &Lab, workload: &str, argument: &str) -> u64 {
    let record = lab.record(
        &["--details=false"],
        &[&built("workload"), workload, argument],
    );
    print!("{}", Running::start(record).finish_cleanly().stderr);
    std::fs::rename(lab.path("trace.pftrace"), lab.path(argument)).unwrap();
    // Writing it back would take a core from what is measured.
    let file = std::fs::File::open(lab.path(argument)).unwrap();
    file.sync_all().unwrap();
    file.metadata().unwrap().len() / 1_000_000
}

fn many_names(lab: &Lab) {
    for (old, new) in [("100", "101"), ("1000", "1001")] {
        let file = [old, new].map(|size| record(lab, "many_names", size))[0];
        let commands = [
            &["report", old][..],
            &["report", old, "--format=json"],
            &["diff", old, new],
        ];
        for arguments in commands {
            let cost = measure(lab.bare(&[&[&*built("stagelight")], arguments].concat()));
            let (seconds, megabytes) = (cost.seconds, cost.megabytes);
            println!(
                "{arguments:?}, on {old},000 names in {file} MB: {seconds:.2} s, {megabytes} MB"
            );
        }
    }
}

fn many_stages(lab: &Lab) {
    let sizes = ["1500", "15000"];
    for frames in sizes {
        record(lab, "many_stages", frames);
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
