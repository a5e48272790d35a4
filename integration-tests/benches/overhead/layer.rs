//! The layer's own threads, memory and size.

use std::collections::BTreeMap;
use std::fs::{self, File};

use integration_tests::harness::{Traced, built, config};
use stagelight_analysis::Summary;

use crate::contender::Contender::{Idle, NoLayer};
use crate::contender::{PASS, simulated, succeed};
use crate::sample::{Sample, Turns, heading, row};

const STAGES_A_FRAME: u32 = 10_000;
const SECONDS: u32 = 2;

fn streaming(frames: u32, stages: u32, rate: u32) -> [String; 5] {
    let [frames, stages, rate] = [frames, stages, rate].map(|it| it.to_string());
    [built("cost"), "stream".into(), frames, stages, rate]
}

pub fn stream() {
    let lab = simulated();
    let _traced = Traced::start(&lab);
    let columns = ["million a second, until delivered", "lost", "bytes a stage"];
    let threads = ["stagelight-gpu", "stagelight-out"];
    let costs = threads.map(|it| format!("ns a stage on {it}"));
    heading(
        "Stages into a real traced",
        columns.map(String::from).into_iter().chain(costs),
    );
    for (millions, details) in [(3, false), (2, true), (5, false)] {
        let rate = millions * 1_000_000;
        let program = streaming(SECONDS * rate / STAGES_A_FRAME, STAGES_A_FRAME, rate);
        let program = program.each_ref().map(String::as_str);
        // In memory, or else the disk would be measured.
        let config = config(&format!(r#"legacy_config: "details={details}""#));
        fs::write(lab.path("config"), config.replace("65536", "1048576")).unwrap();
        let flags = ["--system", "--config", "config"];
        let measure = |_| {
            let (run, path) = (
                succeed(lab.record(&flags, &program)),
                lab.path("trace.pftrace"),
            );
            let written = Summary::read(File::open(&path).unwrap()).unwrap().stages as f64;
            let bytes = fs::metadata(&path).unwrap().len() as f64;
            fs::remove_file(path).unwrap();
            let times = run.fact::<BTreeMap<String, [f64; 2]>>("threads");
            let [reading, writing] = threads.map(|it| times[it][0] / written);
            let (rate, lost) = (
                written / run.fact::<f64>("seconds"),
                f64::from(SECONDS * rate) - written,
            );
            [rate / 1e6, lost, bytes / written, reading, writing]
        };
        let runs: Vec<_> = (0..3).map(measure).collect();
        let cell = |(at, decimals): (usize, usize)| {
            Sample(runs.iter().map(|it| it[at]).collect()).show(decimals)
        };
        let title = format!("offered {millions} million, details={details}");
        row(&title, [2, 0, 1, 0, 0].into_iter().enumerate().map(cell));
    }
}

pub fn memory() {
    let (lab, all) = (simulated(), [NoLayer, Idle, PASS]);
    heading(
        "Peak resident MB added, at 100 frames a second",
        ["idle", "pass"],
    );
    for (frames, stages) in [(100, 1000), (1000, 1000), (100, 10_000)] {
        let program = streaming(frames, stages, 100 * stages);
        let program = program.each_ref().map(String::as_str);
        let turns = Turns::take(1, &all, |who| who.run(&lab, &program).fact::<f64>("peak"));
        let peak = |who| turns.of(who, |it| it / 1e6).median();
        let added = [Idle, PASS].map(|who| format!("{:.1}", peak(who) - peak(NoLayer)));
        row(&format!("{frames} frames of {stages} stages"), added);
    }
}

pub fn library() {
    let lab = simulated();
    succeed(lab.bare(&["strip", "-o", "stripped", &built("libstagelight.so")]));
    let bytes = fs::metadata(lab.path("stripped")).unwrap().len();
    println!("\nThe library takes {:.2} MB stripped.", bytes as f64 / 1e6);
}
